# SPDX-License-Identifier: BSD-3-Clause
"""crag and crag-lab as their users meet them, mistakes included."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from lab import PERFTEST_PORT, STATE, Process, leftovers, run, wait_for


def with_env(**settings):
    return {**os.environ, **settings}


@pytest.fixture
def no_daemon(tmp_path):
    return with_env(CRAG_SOCKET=str(tmp_path / "absent.sock"))


@pytest.mark.parametrize("command, complaint", [
    ("crag", "no command given"),
    ("crag sing", "unknown command 'sing'"),
    ("crag run", "needs a program"),
    ("crag env now", "does not take 'now'"),
    ("crag status --jsno", "does not take '--jsno'"),
    ("crag-lab", "no command given"),
    ("crag-lab sideways", "unknown command 'sideways'"),
    ("crag-lab up --link wifi", "veth, shared and udp, not 'wifi'"),
    ("crag-lab up --nodes", "--nodes needs a value"),
    ("crag-lab up --nodes 27", "1 to 26"),
    ("crag-lab up --engines 0", "1 to 8"),
    ("crag-lab up --link memif --nodes 3", "need --link veth"),
    ("crag-lab exec a", "needs a host and a program"),
    ("crag-lab stop a --signal LOUD", "no signal 'LOUD'"),
])
def test_a_wrong_command_line_is_explained(command, complaint):
    refused = run(command, check=False)

    assert refused.returncode == 2
    assert complaint in refused.stderr
    assert "--help" in refused.stderr


def test_help_and_version():
    assert "status [--json]" in run("crag --help").stdout
    assert "Usage: crag stats" in run("crag stats --help").stdout
    assert "crag-lab exec" in run("crag-lab --help").stdout
    assert re.fullmatch(r"crag \d+\.\d+\.\d+\n", run("crag --version").stdout)


@pytest.mark.parametrize("before, after", [
    ("", "{crag}"),
    ("/one:/two", "{crag}:/one:/two"),
    ("/one:{crag}:/it's $HOME", "{crag}:/one:/it's $HOME"),
])
def test_run_and_env_put_the_libraries_first(prefix, before, after):
    folder = prefix / "lib/crag"
    env = with_env(LD_LIBRARY_PATH=before.format(crag=folder))

    for script in ("crag run printenv", 'eval "$(crag env)"; printenv'):
        path = run(["sh", "-c", f"{script} LD_LIBRARY_PATH"], env=env).stdout
        assert path == after.format(crag=folder) + "\n"


@pytest.mark.parametrize("command, status", [
    ("sh -c 'exit 7'", 7), ("/no/such/program", 127), ("/etc/passwd", 126)])
def test_run_exits_as_a_shell_would(command, status):
    assert run(f"crag run {command}", check=False).returncode == status


def test_run_never_falls_back_on_the_stock_library(prefix, tmp_path):
    (tmp_path / "bin").mkdir()
    stray = shutil.copy(prefix / "bin/crag", tmp_path / "bin")

    refused = run([stray, "run", "true"], check=False)

    assert refused.returncode == 125
    assert "lib/crag/libibverbs.so.1" in refused.stderr


@pytest.mark.parametrize("command", ["status", "stats --json", "run ibv_devinfo -d crag0"])
def test_a_missing_daemon_is_named(no_daemon, command):
    failed = run(f"crag {command}", env=no_daemon, check=False)

    assert failed.returncode > 0
    assert f"no daemon listens at {no_daemon['CRAG_SOCKET']}: start cragd" in failed.stderr
    assert failed.stdout == ""


def test_without_a_lab(no_lab):
    run("crag-lab down")
    refused = run("crag-lab exec a true", check=False)

    assert refused.returncode == 1
    assert re.search("no lab .*is up", refused.stderr)


def test_up_needs_root(no_lab):
    refused = run("crag-lab up", user="nobody", check=False)

    assert refused.returncode == 1
    assert "need root" in refused.stderr


def test_a_failed_up_shows_the_log_and_leaves_nothing(no_lab):
    failed = run("crag-lab up --link veth -- --no-such-option", check=False)

    assert failed.returncode == 1
    assert "no-such-option" in failed.stderr
    assert leftovers() == []


@pytest.mark.lab(link="veth", nodes=3, ports=2)
@pytest.mark.slow
def test_down_ends_what_runs_on_the_hosts_and_nothing_else(lab, labs):
    sockets = [Path(f"{host.socket}{end}") for host in lab.hosts for end in ("", ".1")]
    assert all(socket.exists() for socket in sockets)
    stubborn = lab.a.start(["sh", "-c", "trap '' TERM; echo ready; exec sleep 600"])
    stubborn.wait_for_output("ready")
    lab.b.stop_daemon("KILL")

    with Process("sleep 600") as bystander:
        # As if the dead daemon's pid had been given to another process.
        record = STATE / "b/pid"
        record.write_text(f"{bystander.pid} {record.read_text().split()[1]}\n")
        run("crag-lab down")
        assert bystander.returncode is None

    assert stubborn.wait(check=False).returncode == -signal.SIGKILL
    assert not any(socket.exists() for socket in sockets)
    assert leftovers() == []
    labs.down()


@pytest.mark.lab(link="veth")
def test_a_daemon_stops_and_starts_again(lab):
    first = lab.a.status()["pid"]

    lab.a.stop_daemon()
    assert "no daemon listens" in lab.a.run("crag status", check=False).stderr
    lab.a.start_daemon()

    assert lab.a.status()["pid"] != first
    assert "200 iters in" in lab.pair("ibv_rc_pingpong -d crag0 -g 0 -n 200")[1].stdout


@pytest.mark.lab(link="veth")
def test_a_daemon_inherits_nothing_from_its_caller(lab, tmp_path):
    lab.a.stop_daemon()
    with open(tmp_path / "held", "w") as held:
        run("crag-lab start a", stdin=held, pass_fds=[held.fileno()],
            env=with_env(LD_LIBRARY_PATH="/nowhere"))

    daemon = Path(f"/proc/{lab.a.status()['pid']}")
    assert tmp_path / "held" not in [fd.resolve() for fd in (daemon / "fd").iterdir()]
    assert b"LD_LIBRARY_PATH" not in (daemon / "environ").read_bytes()


@pytest.mark.lab(link="veth")
def test_status_fails_while_the_link_is_down(lab):
    lab.a.run("ip link set wire0 down")
    wait_for(lambda: lab.a.status()["port"]["state"] == "down", "the port to go down")
    unhealthy = lab.a.run("crag status", check=False)
    lab.a.run("ip link set wire0 up")

    assert unhealthy.returncode == 1
    assert "the port is down" in unhealthy.stderr
    wait_for(lambda: lab.a.run("crag status", check=False).returncode == 0, "the port to return")


@pytest.mark.parametrize("command, complaint", [
    ("up", "is already up"),
    ("exec c true", "no host 'c': this lab has a b"),
    ("exec --user no-such-user a true", "no user 'no-such-user'"),
    ("start a", "already running"),
])
def test_a_refusal_leaves_the_lab_alone(lab, command, complaint):
    daemon = lab.a.status()["pid"]

    refused = run(f"crag-lab {command}", check=False)

    assert refused.returncode == 1
    assert complaint in refused.stderr
    assert lab.a.status()["pid"] == daemon


def test_exec_passes_on_streams_status_and_signals(lab, tmp_path):
    (tmp_path / "input").write_text("in\n")
    with open(tmp_path / "input") as stdin:
        shell = lab.b.run(["sh", "-c", "cat; id -un >&2; exit 9"], "nobody", check=False,
                          stdin=stdin)
    assert (shell.stdout, shell.stderr, shell.returncode) == ("in\n", "nobody\n", 9)

    sleeper = lab.b.start(["sh", "-c", "echo pid $$; exec sleep 600"], "nobody")
    sleeper.wait_for_output(f"pid {sleeper.pid}\n")
    os.kill(sleeper.pid, signal.SIGUSR1)
    assert sleeper.wait(check=False).returncode == -signal.SIGUSR1


def test_status_and_stats_describe_the_device(lab):
    status = lab.b.run("crag status", user="nobody").stdout
    stats = lab.b.run("crag stats", user="nobody").stdout

    for fact in ("Port: active", "link MTU 4200, RoCE MTU 4096", "0: 192.0.2.2, RoCE v2"):
        assert fact in status
    for counter in lab.b.stats()["counters"]:
        assert re.search(rf"^  {counter} +\d+$", stats, re.M)


def test_a_client_cannot_drive_the_terminal_with_its_name(lab, tmp_path):
    program = shutil.copy(shutil.which("ibv_rc_pingpong"), tmp_path / "x\x1b[2J\u009by")
    lab.a.start([program, "-d", "crag0", "-g", 0]).wait_for_port(PERFTEST_PORT)

    text, as_json = (lab.a.run(f"crag status {form}").stdout for form in ("", "--json"))

    assert re.search(r"x.*\[2J.*y: pid \d+, uid 0, QPs 1", text)
    assert re.fullmatch(r"[ -~\n]+", text + as_json)
