# SPDX-License-Identifier: BSD-3-Clause
"""The rights that the daemon keeps, those that it asks for, and the memory that it reaches."""

import mmap
import os
import re
import socket

import pytest

import protocol as p
from lab import ROOT
from users import ALICE, SHARED_LAB, TRUSTED, daemon_folder, field, python

pytestmark = SHARED_LAB

CAPABILITIES = {"DAC_OVERRIDE": 1, "NET_ADMIN": 12, "IPC_LOCK": 14, "SYS_PTRACE": 19,
                "SYS_RESOURCE": 24, "CHECKPOINT_RESTORE": 40}
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def test_every_thread_keeps_only_the_documented_capabilities(lab):
    page = (ROOT / "doc/security.md").read_text()
    offered = int(field(daemon_folder(lab.a).parent / "self/status", "CapPrm"), 16)
    kept = sum(1 << bit for bit in CAPABILITIES.values()) & offered
    threads = list(daemon_folder(lab.a).glob("task/*/status"))

    assert set(re.findall(r"^\| `CAP_(\w+)` \| always", page, re.M)) == set(CAPABILITIES)
    assert len(threads) >= 4
    for thread in threads:
        sets = [int(field(thread, f"Cap{name}"), 16) for name in "Prm Eff Bnd Inh Amb".split()]
        assert sets == [kept, kept, kept, 0, 0] and field(thread, "NoNewPrivs") == "1"


def with_only(capability):
    return f"{NOBODY} --inh-caps +{capability} --ambient-caps +{capability}"


BIND = """if True:
    import ctypes, socket, struct
    cm, channel, made = ctypes.CDLL("librdmacm.so.1", use_errno=True), None, ctypes.c_void_p()
    assert not cm.rdma_create_id(channel, ctypes.byref(made), None, 0x106)
    address = struct.pack("=H", socket.AF_INET) + struct.pack("!H12x", 1023)
    print(ctypes.get_errno() if cm.rdma_bind_addr(made, address) else 0)
"""
SET_QKEY = """if True:
    from pyverbs import cq, device, enums, pd, qp, pyverbs_error
    context = device.Context(name="crag0")
    domain, queue = pd.PD(context), cq.CQ(context, 1)
    made = qp.QP(domain, qp.QPInitAttr(enums.IBV_QPT_UD, scq=queue, rcq=queue))
    attributes = qp.QPAttr()
    attributes.qkey = 0x80010000
    try:
        made.to_init(attributes)
        print(0)
    except pyverbs_error.PyverbsRDMAError as error:
        print(error.error_code)
"""


@pytest.mark.parametrize("script, capability, other, code", [
    pytest.param(BIND, "net_bind_service", "net_raw", 13, id="low port"),
    pytest.param(SET_QKEY, "net_raw", "net_bind_service", 1, id="Q_Key"),
])
def test_what_needs_a_capability_in_linux_needs_it_here(lab, script, capability, other, code):
    expected = {
        "": 0,
        with_only(capability): 0,
        with_only(other): code,
        f"setpriv --bounding-set -{capability}": code,
        "unshare --user --map-root-user": code,
    }
    assert {who: int(lab.a.run([*who.split(), "/usr/bin/python3", "-c", script]).stdout)
            for who in expected} == expected


# Opens the device as a user, hands the connection to the test, and becomes another program.
HAND_OVER = """if True:
    import ctypes, os, socket, sys, types
    import protocol
    client = protocol.Client(types.SimpleNamespace(name="a"), int(sys.argv[1]))
    with open("/proc/self/mem", "r+b", 0) as memory:
        client.call(protocol.OPEN, fds=[memory.fileno()])
    socket.send_fds(socket.socket(fileno=os.dup(0)), [b"."], [client.sock.fileno(), *client.fds])
    os.read(0, 1)
    os.execvp("cat", ["cat"])
"""


@pytest.fixture
def handed(lab, connect):
    """Gives a client whose process is another, and a function that makes that run cat as root."""
    ours, theirs = socket.socketpair()

    def make(uid):
        process = python(lab.a, HAND_OVER, uid, stdin=theirs)
        process.wait_until(lambda: p.is_readable(ours), "handing over")
        client = connect(uid, opened=False)
        client.sock.close()
        sock, *client.fds = socket.recv_fds(ours, 1, 4)[1]
        client.sock = socket.socket(fileno=sock)
        client.sock.settimeout(p.PATIENCE)
        client.take_up()

        def become_cat():
            ours.send(b".")
            ours.send(b"running")
            process.wait_for_output("running")

        return client, process, become_cat

    with ours, theirs:
        yield make


def first_mapping(process):
    with open(f"/proc/{process.pid}/maps") as maps:
        return int(maps.read().split("-")[0], 16)


def test_after_an_exec_the_new_programs_memory_is_out_of_reach(handed):
    client, process, become_cat = handed(ALICE)
    cq, sink = client.cq(), client.register_memfd()

    def read_its_start():
        start = client.register(addr=first_mapping(process))
        return client.perform(cq, client.pair(cq)[0], p.READ, sink, start)

    assert read_its_start() == p.SUCCESS and sink.memory[:4] == b"\x7fELF"
    sink.memory[:4] = bytes(4)
    become_cat()

    assert read_its_start() != p.SUCCESS and sink.memory[:4] == bytes(4)


def test_a_trusted_client_ends_at_an_exec_though_its_socket_lives_on(lab, handed):
    client, _, become_cat = handed(TRUSTED)

    become_cat()

    assert client.sock.recv(1) == b""
    assert "it runs another program now" in lab.a.log()


def test_a_client_ends_with_its_process_though_its_socket_lives_on(handed):
    client, process, _ = handed(ALICE)

    process.kill()

    assert client.sock.recv(1) == b""


def test_the_daemon_maps_nothing_of_a_process_that_is_no_longer_the_users(connect):
    """As after a setuid program's exec, the process behind these connections is root's."""
    memory = mmap.mmap(-1, p.PAGE)

    assert connect(0).register(memory, shared=True).mapped
    assert not connect(ALICE).register(memory, shared=True).mapped


def test_a_file_that_the_client_may_only_read_is_not_written(connect):
    client = connect(ALICE)
    cq, source = client.cq(), client.register()
    source.memory[:8] = b"changed!"
    client.fds.append(os.memfd_create("file"))
    os.ftruncate(client.fds[-1], p.PAGE)
    with open(f"/proc/self/fd/{client.fds[-1]}", "rb") as file, \
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
        with open("/proc/self/maps") as maps:
            [addr] = [int(line.split("-")[0], 16) for line in maps if "/memfd:file" in line]
        target = client.register(fd=file.fileno(), addr=addr)

        assert client.perform(cq, client.pair(cq)[0], p.WRITE, source, target) != p.SUCCESS
        assert view[:8] == bytes(8)
