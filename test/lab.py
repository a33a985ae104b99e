# SPDX-License-Identifier: BSD-3-Clause
"""Drives crag-lab and the programs on its hosts, for the tests and the benchmark."""

import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CRAG_BUILD", ROOT / "build")).resolve()
# Only a hang may reach a time limit. Beside the other tests, one can take ten times as long.
TIMEOUT = 120.0
PERFTEST_PORT = 18515
ROCE_PORT = 4791
HUGEPAGES = Path("/sys/kernel/mm/hugepages/hugepages-2048kB")
# Engines reach pinned pages from Linux 6.12 on.
KERNEL = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
HEAP_WAY = "pinned" if KERNEL >= [6, 12] else "relayed"
# What crag-lab adds to the names of this process's lab.
SUFFIX = f"-{os.environ['CRAG_LAB']}" if os.environ.get("CRAG_LAB") else ""
STATE = Path(f"/run/crag/lab{SUFFIX}")
SWITCH = f"crag{SUFFIX}-switch"
ON_SWITCH = ("ip", "netns", "exec", SWITCH)

# A string is split as a shell would split it, and is never given to one.
Command = str | Sequence[object]
T = TypeVar("T")


def words(command: Command) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = TIMEOUT) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


class Process:
    """A program in a process group of its own. Its output goes to files, so it never blocks."""

    def __init__(self, command: Command, **options: Any) -> None:
        self.command = words(command)
        self._files = [tempfile.TemporaryFile("a+b") for _ in range(2)]
        options = {"stdin": subprocess.DEVNULL, "cwd": "/", **options}
        self.popen: subprocess.Popen[bytes] = subprocess.Popen(
            self.command, stdout=self._files[0], stderr=self._files[1], start_new_session=True,
            **options)
        self.pid = self.popen.pid

    def output(self, stream: int = 0) -> bytes:
        """All that it has written so far to stdout (0) or stderr (1)."""
        fd = self._files[stream].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0)

    @property
    def stdout(self) -> str:
        return self.output(0).decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.output(1).decode(errors="replace")

    @property
    def returncode(self) -> int | None:
        """None while it runs."""
        return self.popen.poll()

    def __str__(self) -> str:
        state = "still running" if self.returncode is None else f"exit status {self.returncode}"
        return f"{shlex.join(self.command)}: {state}\n{self.stdout[-4000:]}{self.stderr[-4000:]}"

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def signal(self, number: int) -> None:
        """Signals the whole group, as a terminal does."""
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.popen.wait()

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> "Process":
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(f"killed after {timeout} s: {self}") from None
        if check and self.returncode:
            raise ChildProcessError(str(self))
        return self

    def wait_until(self, condition: Callable[[], object], what: str,
                   timeout: float = TIMEOUT) -> None:
        """Like wait_for, but gives up at once if the program ends first."""
        wait_for(lambda: self.returncode is not None or condition(), what, timeout)
        if self.returncode is not None and not condition():
            raise ChildProcessError(f"ended before {what}: {self}")

    def wait_for_output(self, text: str, timeout: float = TIMEOUT) -> None:
        self.wait_until(lambda: text in self.stdout + self.stderr, f"printing {text!r}", timeout)

    def wait_for_port(self, port: int) -> None:
        """Waits until a TCP port listens in the program's network namespace."""
        def listens() -> bool:
            with suppress(OSError):
                # Until it has entered its own namespace, it sees the machine's ports.
                if not os.path.samefile(f"/proc/{self.pid}/ns/net", "/proc/self/ns/net"):
                    rows = [line.split() for table in ("tcp", "tcp6") for line in
                            Path(f"/proc/{self.pid}/net/{table}").read_text().splitlines()]
                    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)
            return False

        self.wait_until(listens, f"listening on TCP port {port}")


def run(command: Command, timeout: float = TIMEOUT, check: bool = True, **options: Any) -> Process:
    """Runs a program outside the lab."""
    with Process(command, **options) as process:
        return process.wait(timeout, check)


@contextmanager
def locked(path: Path | str, kind: int = fcntl.LOCK_EX) -> Iterator[int]:
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, kind)
        yield fd
    finally:
        os.close(fd)


@contextmanager
def hugepages(wanted: int) -> Iterator[None]:
    """
    Makes sure of that many free 2 MiB pages, for one caller at a time. Any daemon that starts
    meanwhile helps itself to 64 or more, so a test that wants so many is marked `alone`.
    """
    def read(name: str) -> int:
        return int((HUGEPAGES / name).read_text())

    with locked(HUGEPAGES):
        before = read("nr_hugepages")
        try:
            lacking = max(0, wanted - read("free_hugepages"))
            (HUGEPAGES / "nr_hugepages").write_text(str(before + lacking))
            if read("free_hugepages") < wanted:
                raise OSError(f"cannot reserve {wanted} hugepages of 2 MiB: free some memory")
            yield
        finally:
            (HUGEPAGES / "nr_hugepages").write_text(str(before))


@contextmanager
def installed() -> Iterator[Path]:
    """Puts a copy of the build on PATH that every user can read, as the checkout may not be."""
    with tempfile.TemporaryDirectory(prefix="crag-") as folder:
        prefix = Path(folder)
        # ./dev holds this lock while it builds or installs.
        with locked(BUILD, fcntl.LOCK_SH):
            shutil.copytree(BUILD / "stage", prefix, symlinks=True, dirs_exist_ok=True)
        for program in (*BUILD.glob("test/e2e/*"), *BUILD.glob("test/apps/*")):
            if program.is_file() and os.access(program, os.X_OK):
                shutil.copy(program, prefix / "bin")
        run(["chmod", "-R", "a+rX", prefix])
        path = os.environ["PATH"]
        os.environ["PATH"] = f"{prefix}/bin:{path}"
        try:
            yield prefix
        finally:
            os.environ["PATH"] = path


def leftovers() -> list[Path]:
    """The files and namespaces of this process's lab, if there are any."""
    return [*Path("/run/netns").glob(f"crag{SUFFIX}-?"), *Path("/run/netns").glob(SWITCH),
            *STATE.parent.glob(STATE.name)]


@dataclass(frozen=True)
class Shape:
    link: str = "memif"
    nodes: int = 2
    engines: int = int(os.environ.get("CRAG_ENGINES", 1))  # of each device
    options: str = ""  # of cragd
    ports: int = 1
    impair: str = ""  # net_impair's arguments
    idle: str = ""  # cragd's --idle, if not its default


class Host:
    def __init__(self, name: str, number: int, link: str = "veth") -> None:
        self.name = name
        self.interface = "wire0" if link in ("shared", "udp") else "crag0"
        self.namespace = f"crag{SUFFIX}-{name}"
        self.address = f"192.0.2.{number}"
        self.address6 = f"2001:db8::{number}"
        self.processes: list[Process] = []

    @property
    def socket(self) -> Path:
        """Where the daemon of its first device listens."""
        return Path(f"/run/crag/net-{os.stat(f'/run/netns/{self.namespace}').st_ino}.sock")

    def start(self, command: Command, user: str | None = None, **options: Any) -> Process:
        """Starts a program under `crag run`. It is killed when the test ends."""
        as_user = ["--user", user] if user else []
        self.processes.append(
            Process(["crag-lab", "exec", *as_user, self.name, *words(command)], **options))
        return self.processes[-1]

    def run(self, command: Command, user: str | None = None, timeout: float = TIMEOUT,
            check: bool = True, **options: Any) -> Process:
        return self.start(command, user, **options).wait(timeout, check)

    def ip(self, *commands: str) -> None:
        """Runs each as the arguments of ip(8)."""
        for command in commands:
            run(["ip", "-n", self.namespace, *words(command)])

    def _report(self, name: str) -> Any:
        process = run(["crag-lab", "exec", self.name, "crag", name, "--json"], check=False)
        if not process.stdout:
            raise ChildProcessError(str(process))
        return json.loads(process.stdout)

    def status(self) -> Any:
        return self._report("status")

    def stats(self) -> Any:
        return self._report("stats")

    @contextmanager
    def counting(self) -> Iterator[dict[str, int]]:
        """When the block ends, the dictionary holds how much each counter grew in it."""
        before = self.stats()["counters"]
        grown: dict[str, int] = {}
        yield grown
        grown.update({name: n - before[name] for name, n in self.stats()["counters"].items()})

    def stop_daemon(self, signal_name: str = "TERM") -> None:
        run(["crag-lab", "stop", self.name, "--signal", signal_name])

    def start_daemon(self) -> None:
        run(["crag-lab", "start", self.name])

    def log(self) -> str:
        return run(["crag-lab", "log", self.name], check=False).stdout


class Hosts:
    """Hosts that can reach each other."""
    hosts: Sequence[Host]

    @property
    def a(self) -> Host:
        return self.hosts[0]

    @property
    def b(self) -> Host:
        return self.hosts[1]

    def end_programs(self) -> None:
        for host in self.hosts:
            while host.processes:
                host.processes.pop().kill()

    def pair(self, server: Command, client: Command | None = None, port: int = PERFTEST_PORT,
             user: str | None = None, timeout: float = TIMEOUT) -> tuple[Process, Process]:
        """
        Runs a server on a and a client on b, and returns them in that order if both succeed.
        The client's command defaults to the server's, followed by a's address.
        """
        serving = self.a.start(server, user)
        serving.wait_for_port(port)
        try:
            calling = self.b.run(client or [*words(server), self.a.address], user, timeout)
        except (ChildProcessError, TimeoutError) as error:
            error.add_note(f"The server: {serving}")
            raise
        return serving.wait(timeout), calling


class Lab(Hosts):
    """A lab that is up, until `down`."""

    def __init__(self, shape: Shape = Shape()) -> None:
        self.shape = shape
        links = shape.link.split(",")
        self.hosts = [Host(chr(ord("a") + i), i + 1, links[i % len(links)])
                      for i in range(shape.nodes)]
        up = Process(["crag-lab", "up", "--link", shape.link, "--nodes", shape.nodes,
                      "--engines", shape.engines, "--ports", shape.ports,
                      *(["--impair", shape.impair] if shape.impair else []),
                      "--", *(["--idle", shape.idle] if shape.idle else []), *words(shape.options)])
        try:
            up.popen.wait()
        except KeyboardInterrupt:
            # SIGKILL would not let it remove what it has made.
            up.signal(signal.SIGTERM)
            if up.popen.wait() == 0:
                self.down()
            raise
        up.wait()

    def down(self) -> None:
        self.end_programs()
        Process("crag-lab down").wait()

    @contextmanager
    def single_frames(self) -> Iterator[None]:
        """Otherwise a run of packets from a host that shares its veth crosses the bridge as one."""
        def offload(state: str) -> None:
            for host in self.hosts:
                if host.interface != "crag0":
                    run(["ip", "netns", "exec", host.namespace, "ethtool", "-K", host.interface,
                         "tx", state])

        offload("off")
        try:
            yield
        finally:
            offload("on")

    @contextmanager
    def capture(self, file: Path, only: str = f"udp port {ROCE_PORT}",
                interface: str = "br0") -> Iterator[None]:
        """Records the frames that cross the bridge, or one port, in the block. See `decode`."""
        # dumpcap loses the frames that it has not yet read when it is stopped, so a last frame
        # of the local experimental EtherType is sent after the others, and waited for.
        mark = "end of the capture"
        frame = b"\xff" * 6 + b"\x02\0\0\0\0\0\x88\xb5" + mark.encode().ljust(46)
        with Process([*ON_SWITCH, "dumpcap", "-q", "-i", interface, "-B", 64, "-w", "-",
                      "-f", f"ether proto 0x88b5 or ({only})"]) as dumpcap:
            dumpcap.wait_for_output("File:")
            with self.single_frames():
                yield
            run([*ON_SWITCH, "/usr/bin/python3", "-c",
                 "from socket import *; "
                 f"socket(AF_PACKET, SOCK_RAW).sendto({frame!r}, ('br0', 0))"])
            dumpcap.wait_for_output(mark)
            dumpcap.signal(signal.SIGTERM)
            dumpcap.wait()
            file.write_bytes(dumpcap.output(0))

    @contextmanager
    def dropping(self, percent: float) -> Iterator[Callable[[], int]]:
        """Drops RoCE frames at random on the bridge. Yields a function that counts them."""
        def dropped() -> int:
            listing = run([*ON_SWITCH, "nft", "-j", "list counter bridge loss dropped"])
            return int(json.loads(listing.stdout)["nftables"][-1]["counter"]["packets"])

        run([*ON_SWITCH, "nft", f"""
            add table bridge loss
            add counter bridge loss dropped
            add chain bridge loss cross {{ type filter hook forward priority 0; }}
            add rule bridge loss cross udp dport {ROCE_PORT} \
                numgen random mod 10000 <= {round(percent * 100) - 1} counter name dropped drop
            """])
        try:
            with self.single_frames():
                yield dropped
        finally:
            run([*ON_SWITCH, "nft", "delete table bridge loss"])


def decode(file: Path, *fields: str, where: str = "ip or ipv6") -> list[list[str]]:
    """The given tshark fields of each captured frame that passes the display filter."""
    output = run(["tshark", "-n", "-o", "ip.check_checksum:TRUE", "-r", file, "-Y", where,
                  "-T", "fields", *(f"-e{field}" for field in fields)]).stdout
    return [line.split("\t") for line in output.splitlines()]
