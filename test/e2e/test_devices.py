# SPDX-License-Identifier: BSD-3-Clause
"""One daemon on several ports: as a device each, and as one bond."""

import json
import os
import signal

import pytest

from lab import ON_SWITCH, Process, run, wait_for
from verbs_check import Check, check

two_devices = pytest.mark.lab(link="veth", ports=2, options="--pause on --pfc 3")
bonded = pytest.mark.lab(link="veth", ports=2, options="--bond")

# Host a's address on each device.
ADDRESSES = {"crag0": "192.0.2.1", "crag1": "198.18.1.1"}


def report(host, command):
    return json.loads(host.run(f"crag {command} --json").stdout)


def writes(host):
    return {device: report(host, f"stats {device}")["counters"]["rx_write_requests"]
            for device in ADDRESSES}


def written_since(host, before):
    return [device for device, count in writes(host).items() if count > before[device]]


@two_devices
def test_each_port_is_a_device_with_engines_of_its_own(lab):
    first, second = (report(lab.a, f"status {device}") for device in ADDRESSES)
    listed = lab.a.run("ibv_devices").stdout

    assert [(each["device"], each["name"]) for each in report(lab.a, "devices")] == [
        ("crag0", "net_af_packet0"), ("crag1", "net_af_packet1")]
    assert lab.a.status()["device"] == "crag0"
    assert first["guid"] != second["guid"]
    for status in first, second:
        assert status["guid"].replace(":", "") in listed
        assert len(status["engines"]) == lab.shape.engines
    assert first["engines"][-1]["lcore"] < second["engines"][0]["lcore"]
    assert lab.a.run("ls /sys/class/infiniband/crag1/device/net").stdout == "crag1\n"
    assert "no device crag2" in lab.a.run("crag status crag2", check=False).stderr


@two_devices
def test_status_and_the_log_say_what_the_nic_does_not_do(lab):
    text = lab.a.run("crag status").stdout

    assert "by the NIC: nothing\n  in software: ipv4_checksum, rss," in text
    assert "pause unsupported, PFC unsupported" in text
    assert "pause and PFC is unsupported by net_af_packet" in lab.a.log()


@two_devices
@pytest.mark.parametrize("device", ADDRESSES)
def test_verbs_work_on_each_device(lab, device):
    before = writes(lab.a)

    check(lab.a, lab.b, f"--device {device} --scenarios mix,ud --rounds 1 --max-size 20000")

    assert written_since(lab.a, before) == [device]


@two_devices
@pytest.mark.parametrize("listening_on, devices", [
    ("0.0.0.0", ["crag1", "crag0"]), (ADDRESSES["crag1"], ["crag1"])])
def test_a_connection_takes_the_device_of_its_address(lab, listening_on, devices):
    server = lab.a.start(f"rping -s -P -a {listening_on} -p 7174")
    wait_for(lambda: "LISTEN" in json.dumps(report(lab.a, "status crag1")).upper(), "the listener")

    for device in devices:
        before = writes(lab.b)
        lab.b.run(f"rping -c -V -C 3 -a {ADDRESSES[device]} -p 7174")
        assert written_since(lab.b, before) == [device]

    server.kill()
    wait_for(lambda: not any(report(lab.a, "status crag1")["objects"].values()), "the ids to go")


@two_devices
def test_the_daemons_death_reaches_the_clients_of_every_device(lab):
    watchers = [lab.a.start(f"ibv_asyncwatch -d {device}") for device in ADDRESSES]
    for watcher in watchers:
        watcher.wait_for_output("async event FD")

    lab.a.stop_daemon("KILL")

    for watcher in watchers:
        watcher.wait_for_output("IBV_EVENT_DEVICE_FATAL")
    lab.a.start_daemon()
    assert len(report(lab.a, "devices")) == 2


@pytest.mark.parametrize("ports, options, cure", [
    (2, "", "2 devices need an lcore each"), (1, "--bond", "a bond needs two ports")])
def test_ports_that_do_not_add_up_are_refused(ports, options, cure):
    nulls = " ".join(f"--vdev net_null{i}" for i in range(ports))

    refused = run(f"unshare --net cragd --no-pci {nulls} -- --config /dev/null {options}",
                  check=False)

    assert refused.returncode == 1 and cure in refused.stderr


def set_link(port, state):
    run([*ON_SWITCH, "ip", "link", "set", port, state])


def await_members(host, *states):
    wait_for(lambda: tuple(each["state"] for each in host.status()["port"]["members"]) == states,
             f"the members to be {states}")


def await_traffic(host, mix):
    enough = host.stats()["counters"]["rx_write_requests"] + 50
    mix.client.wait_until(lambda: host.stats()["counters"]["rx_write_requests"] > enough, "traffic")


@bonded
def test_qps_outlive_the_loss_of_either_link_of_a_bond(lab):
    watcher = lab.a.start("ibv_asyncwatch -d crag0")
    watcher.wait_for_output("async event FD")
    mix = Check(lab.a, lab.b, "--scenarios mix --seconds 100 --qps 2 --mtu 4096 --max-size 20000")
    mix.wait_until_mixing()
    await_members(lab.a, "active", "standby")

    with Process([*ON_SWITCH, "dumpcap", "-q", "-i", "port-a1", "-c", 1, "-w", "-",
                  "-f", "rarp"]) as announcement:
        announcement.wait_for_output("File:")
        set_link("port-a", "down")
        announcement.wait()
    await_members(lab.a, "down", "active")
    await_traffic(lab.a, mix)

    set_link("port-a", "up")
    await_members(lab.a, "standby", "active")
    set_link("port-a1", "down")
    await_members(lab.a, "active", "down")
    await_traffic(lab.a, mix)

    set_link("port-a1", "up")
    os.kill(mix.client.pid, signal.SIGUSR1)
    mix.finish()
    assert "PORT_ERR" not in watcher.stdout


@bonded
def test_a_bond_is_down_only_while_all_its_links_are(lab):
    watcher = lab.a.start("ibv_asyncwatch -d crag0")
    watcher.wait_for_output("async event FD")

    set_link("port-a", "down")
    set_link("port-a1", "down")
    watcher.wait_for_output("IBV_EVENT_PORT_ERR")
    set_link("port-a1", "up")
    watcher.wait_for_output("IBV_EVENT_PORT_ACTIVE")

    check(lab.a, lab.b, "--scenarios atomics")
    set_link("port-a", "up")
