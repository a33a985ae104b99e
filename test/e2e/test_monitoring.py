# SPDX-License-Identifier: BSD-3-Clause
"""crag status, stats and qps, and the counters' ways out to telemetry and Prometheus."""

import json
import os
import re
import signal
import socket

import pytest

from lab import PERFTEST_PORT, ROOT, STATE, run, wait_for
from watching import hold_qps, load, qps

# Each with what it must come out as.
ODD_NAMES = {
    b"\x1b]0;x\x07\x1b[2J": "?]0;x??[2J",
    b'a"} 1\nb{c="\\': 'a"} 1?b{c="\\',
    b"\xff\xfe\xc2\x9b%s%n{pid}": "????%s%n{pid}",
}
LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\])*)"'


def metrics(host, user=None):
    """Each sample as (metric, labels, value). A line of any other form fails."""
    samples = []
    for line in host.run("crag stats --prometheus", user).stdout.splitlines():
        if not line.startswith(("# HELP ", "# TYPE ")):
            whole = re.fullmatch(rf"(\w+){{((?:{LABEL},?)+)}} (\S+)", line)
            assert whole, line
            labels = {key: re.sub(r"\\(.)", r"\1", text)
                      for key, text in re.findall(LABEL, whole[2])}
            samples.append((whole[1], labels, float(whole[5])))
    return samples


def by_pid(host, metric, user=None):
    return {int(labels["pid"]): value for name, labels, value in metrics(host, user)
            if name == metric}


def telemetry(host, tmp_path, *commands):
    (tmp_path / "commands").write_text("".join(f"{command}\n" for command in commands))
    with open(tmp_path / "commands") as stdin:
        output = run("/usr/bin/python3 /usr/bin/dpdk-telemetry.py", stdin=stdin,
                     env={**os.environ, "RUNTIME_DIRECTORY": str(STATE / host.name)}).stdout
    return [next(iter(json.loads(line).values())) for line in output.splitlines()]


@pytest.mark.parametrize("command, complaint", [
    ("status crag0 crag1", "does not take 'crag1'"),
    ("status eth0", "does not take 'eth0'"),
    ("status --timeout", "--timeout needs a value"),
    ("stats --json --prometheus", "only one of"),
    ("qps --pid 1.5", "a whole number"),
    ("top -d 0", "--delay takes seconds from 0.1"),
    ("top -n nan", "a whole number"),
    ("capture -c -1", "a whole number from 1"),
    ("capture --qp 0x1000000", "to 16777215"),
    ("ping", "needs a host"),
    ("ping 192.0.2.1 -m 1500", "256, 512, 1024, 2048 or 4096"),
    ("ping 224.0.0.1", "not the address of one host"),
    ("ping fe80::1", "fe80::1%crag0"),
])
def test_a_wrong_option_is_explained(command, complaint):
    refused = run(f"crag {command}", check=False)

    assert refused.returncode == 2
    assert complaint in refused.stderr


def test_the_manual_explains_every_counter(lab):
    manual = (ROOT / "doc/monitoring.md").read_text()

    assert [name for name in lab.a.stats()["counters"] if f"`{name}`" not in manual] == []


def test_telemetry_and_prometheus_give_the_counters_of_stats(lab, tmp_path):
    lab.pair("ibv_rc_pingpong -d crag0 -g 0 -n 50")

    first = lab.a.stats()["counters"]
    devices, told, busy, absent = telemetry(lab.a, tmp_path, "/crag/list", "/crag/stats,crag0",
                                            "/crag/busy_ns", "/crag/stats,crag7")
    scraped = {name: value for name, _, value in metrics(lab.a)}
    last = lab.a.stats()["counters"]

    assert (devices, len(busy), absent) == (["crag0"], lab.shape.engines, None)
    assert first["rx_send_requests"] >= 50 and max(busy) > 0
    for name in first:
        assert first[name] <= told[name] <= scraped[f"crag_{name}_total"] <= last[name]
    assert scraped["crag_port_active"] == 1


@pytest.mark.parametrize("program, size", [("write", 8192), ("send", 64)])
def test_a_qp_and_its_client_count_the_frames_that_the_port_does(lab, program, size):
    command = f"ib_{program}_bw -d crag0 -F -s {size} -n 200 -q 2 --wait_destroy 60"
    lab.a.start(command).wait_for_port(PERFTEST_PORT)

    with lab.b.counting() as grown, lab.a.counting() as arrived:
        writer = lab.b.start(f"stdbuf -oL {command} {lab.a.address}")
        writer.wait_for_output(f"\n {size} ")
    own = qps(lab.b, f"--pid {writer.pid}")

    assert [qp["peer"] for qp in own] == [lab.a.address] * 2
    assert min(qp["tx_bytes"] for qp in own) > 200 * size
    assert sum(qp["rx_bytes"] for qp in qps(lab.a)) == arrived["rx_bytes"]
    for counter in ("tx_packets", "tx_bytes", "rx_packets", "rx_bytes"):
        assert sum(qp[counter] for qp in own) == grown[counter]
        assert by_pid(lab.b, f"crag_client_{counter}_total")[writer.pid] == grown[counter]


def test_a_client_keeps_the_counts_of_a_qp_that_it_destroys(lab):
    holder, _ = hold_qps(lab.a, 2)
    holder.signal(signal.SIGUSR1)
    holder.wait_for_output("destroyed")

    assert len(qps(lab.a, f"--pid {holder.pid}")) == 1
    assert by_pid(lab.a, "crag_client_tx_packets_total")[holder.pid] == 1


@pytest.mark.slow
def test_status_shows_load_memory_and_peers(lab):
    def busiest():
        return max(engine["busy_percent"] for engine in lab.b.status()["engines"])

    writer = load(lab)
    [qp] = qps(lab.b, f"--pid {writer.pid}")
    wait_for(lambda: busiest() >= 3, "an engine to be busy")
    text = lab.b.run("crag status").stdout

    assert re.search(r"0: lcore \d+, busy \d+%", text)
    assert f"pid {writer.pid}, uid 0, QPs 1, regions 0 mapped and 1 copied (" in text
    assert f"to QP {qp['peer_qpn']} at {lab.a.address}" in text
    lab.end_programs()
    wait_for(lambda: busiest() < 3, "the engines to rest")


def fill_backlog(host):
    """As the earlier checks of a daemon that has long been stopped would."""
    while True:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as caller:
            if caller.connect_ex(str(host.socket)):
                return


def test_status_fails_when_the_daemon_does_not_answer(lab):
    daemon = lab.a.status()["pid"]

    os.kill(daemon, signal.SIGSTOP)
    try:
        wait_for(lambda: run(f"ps -L -o state= -p {daemon}").stdout.strip("T\n") == "", "a stop")
        unanswered = lab.a.run("crag status --timeout 0.1", check=False)
        fill_backlog(lab.a)
        unconnected = lab.a.run("crag status --timeout 0.1", check=False)
    finally:
        os.kill(daemon, signal.SIGCONT)

    for unhealthy in unanswered, unconnected:
        assert unhealthy.returncode == 1
        assert "has not answered for 0.1 s" in unhealthy.stderr


def test_names_stay_plain_text(lab):
    names = {hold_qps(lab.a, 1, name)[0].pid: shown for name, shown in ODD_NAMES.items()}

    assert {client["pid"]: client["name"] for client in lab.a.status()["clients"]} == names
    assert {qp["pid"]: qp["client"] for qp in qps(lab.a)} == names
    assert {int(labels["pid"]): labels["client"] for _, labels, _ in metrics(lab.a)
            if "client" in labels} == names
    for command in ("status", "qps", "top -n 1 -d 0.1"):
        text = lab.a.run(f"crag {command}").output()
        assert re.fullmatch(rb"[ -~\n]+", text)
        assert all(name.rstrip("\\").encode() in text for name in names.values())


def test_a_user_sees_only_their_own_clients(lab):
    theirs, [hidden] = hold_qps(lab.a, 1, b"secret")
    own, [shown] = hold_qps(lab.a, 1, user="nobody")
    lab.a.run("crag ping 203.0.113.77", check=False)

    assert "203.0.113.77: no route" in lab.a.run("crag status").stdout
    assert set(by_pid(lab.a, "crag_client_qps")) == {theirs.pid, own.pid}
    assert set(by_pid(lab.a, "crag_client_qps", "nobody")) == {own.pid}
    for command in ("status", "status --json", "qps", "top -n 1 -d 0.1"):
        text = lab.a.run(f"crag {command}", "nobody").stdout
        assert re.search(rf"\b{shown}\b", text)
        assert not re.search(rf"secret|203.0.113.77|\b{hidden}\b", text)


@pytest.mark.slow
def test_status_is_bounded_and_the_other_commands_page(lab):
    """A page holds 4096 QPs, so these both split a client and end a page early."""
    holders = [hold_qps(lab.a, count) for count in (10, 4100, 10)]

    status = lab.a.status()

    assert [client["qp_count"] for client in status["clients"]] == [10, 4100, 10]
    assert sum(len(client["qps"]) for client in status["clients"]) <= 2000
    assert [(qp["qpn"], qp["pid"]) for qp in qps(lab.a)] == sorted(
        (qpn, holder.pid) for holder, qpns in holders for qpn in qpns)
    assert list(by_pid(lab.a, "crag_client_qps").values()) == [10, 4100, 10]
    assert " of 4120\n" in lab.a.run("crag top -n 1 -d 0.1").stdout


@pytest.mark.slow
@pytest.mark.lab(link="veth", ports=2)
def test_promtool_accepts_the_metrics(lab, tmp_path):
    # Installing the package would start a server, so it is only unpacked.
    run("apt-get -o APT::Sandbox::User=root download prometheus", cwd=tmp_path)
    run(["dpkg-deb", "-x", *tmp_path.glob("*.deb"), tmp_path])
    for name in ODD_NAMES:
        hold_qps(lab.a, 1, name)
    (tmp_path / "metrics").write_bytes(lab.a.run("crag stats --prometheus").output())

    with open(tmp_path / "metrics") as stdin:
        run([tmp_path / "usr/bin/promtool", "check", "metrics"], stdin=stdin)
    assert {labels["device"] for _, labels, _ in metrics(lab.a)} == {"crag0", "crag1"}
