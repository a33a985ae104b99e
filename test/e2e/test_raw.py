# SPDX-License-Identifier: BSD-3-Clause
"""Raw packet QPs, on a port that leaves every offload to software."""

import json

import pytest

from lab import wait_for
from protocol import VERSION
from raw_packets import PORT, TCP, UDP, Frame, Receiver, check_corruption, check_offloads, send

# With two engines, every other QP is not on the one that receives its frames.
pytestmark = pytest.mark.lab(link="veth", engines=2)

MTU = 4200
RSS_KEY = bytes((37 * n + 11) % 256 for n in range(40))

# Asks for a raw packet QP without the library, with the proof that its argument names.
FORGER = """
import ctypes, os, struct, sys
from socket import *
daemon = socket(AF_UNIX, SOCK_SEQPACKET)
daemon.connect(f"/run/crag/net-{os.stat('/proc/self/ns/net').st_ino}.sock")
def call(op, body=b"", fds=()):
    send_fds(daemon, [struct.pack("HHIiI", int(sys.argv[2]), op, len(body), 0, 0) + body], fds)
    return struct.unpack_from("8xi4xI", daemon.recv(2000) + bytes(4))
call(6)
pd = call(9)[1]
if sys.argv[1] == "elsewhere":
    assert not ctypes.CDLL(None).unshare(0x40000000)
proof = socket(AF_INET if sys.argv[1] == "inet" else AF_PACKET, SOCK_DGRAM)
print(call(16, struct.pack("II", 8, pd), [] if sys.argv[1] == "none" else [proof.fileno()])[0])
"""


def toeplitz(data):
    key, bits = int.from_bytes(RSS_KEY, "big"), int.from_bytes(data, "big")
    result = 0
    for n in range(8 * len(data)):
        if bits >> (8 * len(data) - 1 - n) & 1:
            result ^= key >> (8 * len(RSS_KEY) - 32 - n) & 0xffffffff
    return result


def test_large_sends_and_checksums_are_made_in_software(lab, tmp_path):
    grown = check_offloads(lab, lab.b, tmp_path / "wire")

    assert (grown["tx_nic_large_sends"], grown["tx_raw_packets"]) == (0, 2 * 43 + 4)
    offloads = lab.b.status()["port"]["offloads"]
    assert {offloads[job] for job in ("large_send", "tx_checksums", "rx_checksums")} == {"software"}


def test_a_corrupted_checksum_clears_the_flag(lab):
    check_corruption(lab.b, lab.a)


def test_large_sends_of_awkward_sizes(lab):
    sends = [(MTU - 40, 2**17), (1000, 3000), (1000, 0), (7, 100)]
    receiver = Receiver(lab.a, f"trap:0:tcp:{PORT}")

    send(lab.b, *(Frame().large_request(*each) for each in sends))

    frames = [bytes(part).ljust(60, b"\0") for each in sends for part in Frame().segments(*each)]
    assert [arrival.frame for arrival in receiver.take(len(frames))] == frames


def test_a_bad_request_fails_and_sends_nothing(lab):
    longest = Frame(payload=bytes(MTU - 40))
    requests = {
        "plain:" + "00" * 13: "local length error",
        longest.request("plain") + "00": "local length error",
        longest.request("plain") + "00" * 5: "local length error",
        Frame().large_request(MTU - 39, 9000): "local length error",
        Frame().large_request(1000, 2**17 + 1): "local length error",
        Frame(protocol=UDP).large_request(1000, 9000): "local QP operation error",
        longest.request("plain"): "success",
    }
    receiver = Receiver(lab.a, f"trap:0:tcp:{PORT}", f"trap:0:udp:{PORT}")

    assert send(lab.b, *requests) == list(requests.values())
    assert [arrival.frame for arrival in receiver.take(1)] == [bytes(longest)]


def test_a_frame_goes_down_the_priorities_until_a_flow_traps_it(lab):
    receiver = Receiver(lab.a, "trap:2:udp:1", "trap:1:udp:1", "pass:1:udp:1", "sniff:9:udp:1",
                        "trap:0:tcp:1", "trap:1:udp:1")
    unicast, multicast = Frame(4, UDP, port=1), Frame(4, UDP, port=1, mac=b"\xff" * 6)
    stray, other = Frame(4, UDP, port=2), Frame(6, TCP, port=1)

    send(lab.b, *(frame.request("plain") for frame in (unicast, multicast, stray, other)))

    wanted = {unicast: (1, 2, 3), multicast: (1, 2, 3, 5), other: (4,)}
    assert sorted((arrival.flow, arrival.frame) for arrival in receiver.take(8)) == sorted(
        (flow, bytes(frame)) for frame, flows in wanted.items() for flow in flows)


def test_the_kernel_gets_what_no_flow_traps(lab):
    [interface] = json.loads(lab.a.run("ip -j link show crag0").stdout)
    mac = bytes.fromhex(interface["address"].replace(":", ""))
    frames = [Frame(4, UDP, port=port, mac=mac) for port in (1, 2, 3)]
    receiver = Receiver(lab.a, "trap:0:udp:1", "pass:0:udp:2")
    kernel = lab.a.start(["/usr/bin/python3", "-uc", """if True:
        from socket import *
        link = socket(AF_PACKET, SOCK_RAW)
        link.bind(("crag0", 0x800))
        print("ready")
        print(*(link.recv(100).hex() for _ in range(2)))"""])
    kernel.wait_for_output("ready")

    send(lab.b, *(frame.request("plain") for frame in frames))

    # Frames of different flows may arrive at different engines, and so in any order.
    assert set(kernel.wait().stdout.split()[1:]) == {bytes(frame).hex() for frame in frames[1:]}
    assert {arrival.frame for arrival in receiver.take(2)} == set(map(bytes, frames[:2]))


def test_rss_spreads_frames_by_the_toeplitz_hash(lab):
    frames = [Frame(version, UDP, source_port=7919 * n % 2**16)
              for version in (4, 6) for n in range(1, 25)]
    receiver = Receiver(lab.a, f"rss:0:udp:{PORT}")

    send(lab.b, *(frame.request("plain") for frame in frames))

    queues = {arrival.frame: arrival.queue for arrival in receiver.take(len(frames))}
    assert queues == {bytes(frame): toeplitz(frame.addresses + frame.ports) % 4 for frame in frames}
    assert set(queues.values()) == {0, 1, 2, 3}


def test_objects_end_in_order_or_with_their_process(lab):
    assert lab.a.run("verbs-raw objects").stdout == "all destroyed\n"
    receiver = Receiver(lab.a, "rss:0:udp:1", "trap:0:tcp:1")
    assert lab.a.status()["objects"]["flow"] == 2

    receiver.process.kill()

    wait_for(lambda: not any(lab.a.status()["objects"].values()), "the objects to be freed")


def test_a_user_without_cap_net_raw_is_refused(lab):
    refused = lab.a.run("verbs-raw send", "nobody", check=False)

    assert refused.returncode == 1
    assert "CAP_NET_RAW" in refused.stderr and "Operation not permitted" in refused.stderr


@pytest.mark.parametrize("proof, status", [("packet", 0), ("none", -1), ("inet", -1),
                                           ("elsewhere", -1)])
def test_only_a_packet_socket_of_the_daemons_namespace_is_proof(lab, proof, status):
    assert int(lab.a.run(["/usr/bin/python3", "-c", FORGER, proof, VERSION]).stdout) == status
