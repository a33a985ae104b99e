# SPDX-License-Identifier: BSD-3-Clause
"""crag-perf, in each of its modes."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from lab import HEAP_WAY, TIMEOUT, Process, run, wait_for, words

TCP_PORT = 18600
BRIEFLY = "--seconds 0.05 --json"
# With af_packet on a loopback interface of its own, which carries nothing.
ONE_DEVICE = ["unshare", "--net", "sh", "-c",
              'ip link set lo up && exec crag-perf --no-pci --vdev net_af_packet0,iface=lo -- '
              '--address 192.0.2.1/24 "$@"', "sh"]


def results(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def pair(options):
    result, = results(run(f"crag-perf pair {options} {BRIEFLY}"))
    assert result["verified"] is True
    return result


def obeying(tmp_path, commands, options=BRIEFLY, check=True):
    (tmp_path / "commands").write_text(commands)
    return run(f"crag-perf pair --cmdline-file {tmp_path}/commands {options}", check=check)


@pytest.mark.parametrize("op", ["write", "read", "send"])
def test_a_pair_moves_the_right_bytes(no_lab, tmp_path, op):
    large, small, many, ping = all = results(obeying(tmp_path, """
        run
        set size 1  # a comment
        run
        set size 1000
        set qps 4
        run
        set latency on
        run""", f"--op {op} {BRIEFLY}"))

    assert [(each["op"], each["size"], each["qps"]) for each in all] == [
        (op, 65536, 1), (op, 1, 1), (op, 1000, 4), (op, 1000, 4)]
    for each in all:
        assert each["verified"] is True and each["path"] == "direct"
        assert each["gbps"] == pytest.approx(
            each["messages"] * each["size"] * 8 / each["seconds"] / 1e9, rel=1e-4)
        assert min(each["mmsgs"], each["cycles_per_packet"], each["peer_cycles_per_packet"]) > 0
        assert each["counters"]["rx_bytes" if op == "read" else "tx_bytes"] > (
            each["messages"] * each["size"])
    points = [ping["latency"][point] for point in ("min", "p50", "p90", "p99", "p99.9", "max")]
    assert 0 < points[0] and points == sorted(points) and ping["usec"] == points[1]
    assert ping["latency"]["samples"] == ping["messages"]
    assert 2 * ping["latency"]["mean"] * ping["messages"] <= ping["seconds"] * 1e6


def test_a_sweep_measures_each_size_on_one_device(no_lab):
    swept = results(run([*ONE_DEVICE, *words(f"--size 3..13,1K --memory heap {BRIEFLY}")]))

    assert [(each["size"], each["verified"]) for each in swept] == [
        (3, True), (6, True), (12, True), (1024, True)]
    assert all(each["counters"]["local_packets"] >= each["messages"] > 0 for each in swept)


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_heap_memory_goes_the_same_way_for_every_user(no_lab, user):
    assert pair(f"--memory heap --user {user}")["path"] == HEAP_WAY


def test_idle_qps_are_made_in_the_daemon_and_their_memory_is_measured(no_lab, tmp_path):
    result, shown = results(obeying(tmp_path, "run\nshow qp",
                                    f"--attach --size 64 --idle-qps 300 {BRIEFLY}"))

    assert result["verified"] and result["setup_seconds"] > 0
    assert shown["qp_count"] == 301 and {qp["state"] for qp in shown["qps"]} == {"RTS"}
    assert 256 < result["daemon_bytes_per_qp"] < 8192


def test_pings_beside_a_bulk_qp(no_lab):
    # On a busy machine a brief run may hold one ping, which leaves before any bulk packet.
    def overlapping():
        bulk = pair("--op send --size 64 --latency --bulk 64K")["bulk"]
        return bulk if bulk["bytes_in_flight"] >= 4096 else None

    bulk = wait_for(overlapping, "pings that meet the bulk QP's packets")

    assert bulk["bytes_in_flight"] <= 2 << 20
    assert bulk["drain_usec"] == pytest.approx(
        bulk["bytes_in_flight"] * 8 / bulk["gbps"] / 1e3, rel=1e-3)


def test_loss_is_recovered_from(no_lab):
    # The first messages alone are 512 packets.
    assert pair("--loss 3 --selective-repeat off")["counters"]["packet_seq_err"] > 0
    selective = pair("--loss 3")["counters"]
    assert selective["sr_probes"] > 0 and selective["retransmitted_packets"] > 0


@pytest.mark.parametrize("op", ["write", "read", "send"])
def test_packets_are_counted_where_the_data_leaves(no_lab, op):
    clean = pair(f"--op {op} --size 5000 --early-resend off")
    lossy = pair(f"--op {op} --impair loss=5%")["packets"]

    needed = 2 * clean["messages"]
    assert clean["packets"] == {"needed": needed, "sent": needed, "resent": 0}
    assert lossy["sent"] > lossy["needed"] and lossy["resent"] > 0


@pytest.mark.slow
def test_resends_of_both_ends_are_added_up(no_lab):
    def enough_to_lose_some():
        result, = results(run("crag-perf pair --op send --size 64 --latency --impair loss=20% "
                              f"--json --seconds {next(durations)}"))
        return result if result["messages"] >= 50 else None

    durations = (0.5 * 2 ** n for n in count())
    result = wait_for(enough_to_lose_some, "50 pings in one run")

    own = sum(result["counters"].get(name, 0)
              for name in ("retransmitted_packets", "early_resends"))
    assert result["packets"]["resent"] > own
    assert result["packets"]["needed"] == 2 * result["messages"]
    assert result["packets"]["sent"] is None


def test_an_impaired_link_acts_in_both_directions_and_goes_with_loss(no_lab):
    result = pair("--impair delay=1ms,seed=4294967295 --loss 3")

    assert result["latency"]["min"] >= 990
    assert result["packets"]["sent"] > result["packets"]["needed"]


def test_a_server_outlives_its_clients_and_shows_their_traffic(lab):
    server = lab.a.start("crag-perf --attach --server --stats-period 0.1 --json")
    server.wait_for_port(TCP_PORT)
    client = f"crag-perf --attach --op send --size 4K --json --client {lab.a.address}"

    killed = lab.b.start(f"{client} --seconds 60")
    server.wait_for_output("rx_send_requests")
    killed.kill()
    result, = results(lab.b.run(f"{client} --seconds 0.05", user="nobody"))
    server.signal(signal.SIGINT)

    assert result["verified"] is True
    assert "the other end has disconnected" in server.wait().stderr
    assert any(shown["rx_bps"] > shown["tx_bps"] > 0 for shown in results(server))


def test_a_pair_leaves_no_file(no_lab, prefix):
    """It gets a /tmp of its own, which hides the installation there."""
    left = run(["unshare", "--mount", "sh", "-ec",
                f"mount --bind {prefix} /mnt; mount -t tmpfs tmpfs /tmp; "
                f"/mnt/bin/crag-perf pair {BRIEFLY} >/dev/null; ls -A /tmp"])

    assert left.stdout == ""


def test_a_client_and_a_server_on_ports_of_their_own(no_lab, tmp_path):
    def on_memif(role, cpu):
        return (f"unshare --net crag-perf --no-pci --lcores 0@{cpu} --vdev net_memif0,role={role},"
                f"bsize=8192,socket-abstract=no,socket={tmp_path}/memif -- --mtu 4200")

    cpus = sorted(os.sched_getaffinity(0))
    with Process(f"{on_memif('server', cpus[0])} --address 192.0.2.1/24 --server --once") as server:
        server.wait_for_port(TCP_PORT)
        client = run(f"{on_memif('client', cpus[-1])} --address 192.0.2.2/24 --client 192.0.2.1 "
                     f"--op read {BRIEFLY}")
        server.wait()

    assert [each["verified"] for each in results(client)] == [True]


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, command, stack):
        self.master, self.slave = pty.openpty()
        stack.callback(os.close, self.master)
        stack.callback(os.close, self.slave)
        self.popen = subprocess.Popen(words(command), stdin=self.slave, stdout=self.slave,
                                      stderr=self.slave)
        stack.callback(self.popen.wait)
        stack.callback(self.popen.terminate)

    def type(self, keys, until=r"\ncrag-perf> $"):
        os.write(self.master, keys.encode())
        shown = ""
        while not re.search(until, shown):
            assert select.select([self.master], [], [], TIMEOUT)[0], f"no {until!r} in {shown!r}"
            shown += os.read(self.master, 4096).decode()
        return shown

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self.slave)[3] & termios.ECHO)


@pytest.fixture
def prompt(no_lab):
    with ExitStack() as stack:
        terminal = Terminal("crag-perf pair -i", stack)
        terminal.type("", until="crag-perf> $")
        wait_for(lambda: not terminal.echoes, "the prompt to take the terminal over")
        yield terminal


def test_the_prompt_completes_and_remembers(prompt):
    def packets(shown):
        return int(re.search(r"TX-packets: (\d+)", shown)[1])

    prompt.type("set si\t4K\n")
    prompt.type("se\top r\t\n")
    assert "give a whole number" in prompt.type("set qps 0\n")
    assert "start it first" in prompt.type("stop\n")
    prompt.type("star\t\n")
    assert "stop it first" in prompt.type("set qps 2\n")
    assert re.search(r"RC +RTS .* 192\.0\.2\.1\s+1 of 1 QP", prompt.type("show qp\n"))
    first = packets(prompt.type("show port stats all\n"))
    assert re.search("read of 4096 B on 1 QP.* are right", prompt.type("stop\n"))
    assert packets(prompt.type("\x1b[A\x1b[A\n")) >= first > 0
    prompt.type("clear\n")
    assert "rx_packets" not in (cleared := prompt.type("show port stats\n"))
    assert packets(cleared) < first
    assert "set idle-qps N" in prompt.type("help\n")
    prompt.type("start\n")
    prompt.type("quit\n", until="are right")

    assert prompt.popen.wait(TIMEOUT) == 0 and prompt.echoes


def test_a_signal_leaves_the_terminal_as_it_was(prompt):
    prompt.popen.terminate()

    assert prompt.popen.wait(TIMEOUT) == 1 and prompt.echoes


def test_a_file_ends_at_its_first_mistake(no_lab, tmp_path):
    refused = obeying(tmp_path, "set size 64\n\nset op wirte\nrun\n", check=False)

    assert (refused.returncode, refused.stdout) == (1, "")
    assert 'commands:3: "set op wirte" is not a command' in refused.stderr


@pytest.mark.parametrize("options, cure", [
    ("pair --size 2G", "size"), ("pair --size 64..8", "size"), ("pair --size 64,", "size"),
    ("pair --op swap", "write|read|send"), ("pair --seconds nan", "above 0"),
    ("pair --qps", "needs a value"), ("pair --qps 200000 --idle-qps 200000", "lower qps"),
    ("pair --depth 4 --batch 8", "raise depth"), ("pair --loss 101", "percentage"),
    ("pair --server", "another role"), ("pair --mtu 1", "--mtu"), ("-l 1", 'before "--"'),
    ("--attach --mtu 4200", "--attach"), ("-- --address 192.0.2.1", "prefix length"),
    ("-- --loss 1", "net_impair"), ("pair --json=yes", "no value"),
    ("-- --impair loss=1%", "net_impair"), ("pair --impair paths=8", "add skew="),
    ("pair --impair port=1", "leave out port="), ("pair --impair loss=1% --loss 1", "only one"),
])
def test_a_mistake_is_refused_with_its_cure(options, cure):
    refused = run(f"crag-perf {options}", check=False)

    assert refused.returncode == 2 and cure in refused.stderr


def test_an_engine_makes_no_system_call_in_steady_direct_traffic(no_lab, tmp_path):
    def traced(options):
        """Both engines' calls by name, and the kernel's own frames that crossed meanwhile."""
        (tmp_path / "commands").write_text("start\nshow config\nsleep 60")
        with Process(f"crag-perf pair --cmdline-file {tmp_path}/commands --stats-period 0.1 --json "
                     f"{options}") as perf:
            def shown():
                return [line for line in perf.stdout.splitlines(True) if line.endswith("}\n")]

            def await_traffic():
                seen = len(shown())
                perf.wait_until(lambda: sum(json.loads(line)["tx_pps"] > 0
                                            for line in shown()[seen:]) >= 3, "traffic")
                counters = json.loads(shown()[-1])["counters"]
                return sum(counters.get(f"{way}_kernel_packets", 0) for way in ("rx", "tx"))

            perf.wait_for_output("set op")
            before = await_traffic()
            # The engine of a pair's end is the main thread of its process.
            engines = Path(f"/proc/{perf.pid}/task/{perf.pid}/children").read_text().split()
            # Reading the clock is a system call on machines whose clock source has no vDSO.
            with Process(f"strace -c -o {tmp_path}/calls -e trace=!clock_gettime,gettimeofday "
                         f"-p {','.join(engines)}") as strace:
                strace.wait_until(lambda: strace.stderr.count("attached") == 2, "attaching")
                await_traffic()
                strace.signal(signal.SIGINT)
                strace.wait(check=False)
            frames = await_traffic() - before
            perf.signal(signal.SIGTERM)
            perf.wait(check=False)
        rows = [line.split() for line in (tmp_path / "calls").read_text().splitlines()[2:-2]]
        return {row[-1]: int(row[3]) for row in rows}, frames

    calls, frames = traced("--memory shared")

    # A frame that is not RoCE, such as IPv6's router solicitation, wakes the tap's thread.
    assert calls.pop("write", 0) <= frames and not calls
    assert traced("--memory heap")[0]["io_uring_enter" if HEAP_WAY == "pinned" else "sendto"] > 0
