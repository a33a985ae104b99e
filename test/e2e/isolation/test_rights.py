# SPDX-License-Identifier: BSD-3-Clause
"""The rights that the daemon keeps, those that it asks for, and the memory that it reaches."""

import errno
import mmap
import os
import re
import socket
import struct

import pytest

import protocol as p
from lab import ROOT
from users import ALICE, SHARED_LAB, daemon_folder, field, python, refused

pytestmark = SHARED_LAB

CAPABILITIES = {"NET_ADMIN": 12, "IPC_LOCK": 14, "SYS_RESOURCE": 24}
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
# As after running a program with file capabilities: a user whose capabilities are only effective.
NOT_INHERITABLE = f"""if True:
    import ctypes, os, pyverbs.qp
    PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP = 28, 4
    assert not ctypes.CDLL(None).prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0)
    os.setuid({ALICE})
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
    assert int(lab.a.run(["/usr/bin/python3", "-c", NOT_INHERITABLE + script]).stdout) == code


# Opens the device as a user, hands the connection to the test, and waits.
HAND_OVER = """if True:
    import os, socket, sys
    import lab, protocol
    client = protocol.Client(lab.Host("a", 1), int(sys.argv[1]))
    client.call(protocol.OPEN)
    socket.send_fds(socket.socket(fileno=os.dup(0)), [b"."], [client.sock.fileno()])
    os.read(0, 1)
"""


def test_a_client_ends_with_its_process_though_its_socket_lives_on(lab):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = python(lab.a, HAND_OVER, ALICE, stdin=theirs)
        process.wait_until(lambda: p.is_readable(ours), "handing over")
        with socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]) as sock:
            sock.settimeout(p.PATIENCE)

            process.kill()

            assert sock.recv(1) == b""


@pytest.mark.parametrize("uid", [0, ALICE])
@pytest.mark.parametrize("flags", [0, p.MAPPED, p.PINNED, p.RELAYED, p.MAPPED | p.PINNED])
def test_an_address_alone_gives_no_region(connect, uid, flags):
    client, memory = connect(uid), mmap.mmap(-1, p.PAGE)
    addr = p.address_of(memory)

    with refused(errno.EINVAL):
        client.call(p.REG_MR, struct.pack("4Q4I", addr, p.PAGE, addr, 0, client.pd, 1, flags, 0))


def test_a_bank_is_lent_only_through_a_seccomp_listener(connect):
    client = connect(ALICE)

    with refused(errno.EINVAL, "seccomp listener"):
        client.call(p.LEND_BANK, struct.pack("QII", 0, 0, 16), [client.events])


def test_a_file_that_the_client_may_only_read_is_not_mapped(connect):
    client = connect(ALICE)
    client.fds.append(os.memfd_create("file"))
    os.write(client.fds[-1], bytes(p.PAGE))

    with open(f"/proc/self/fd/{client.fds[-1]}", "rb") as file, refused(errno.ENODATA):
        client.register(fd=file.fileno())


def test_the_daemon_touches_no_page_that_a_shared_file_lacks(connect):
    """It would be charged for it."""
    client = connect(ALICE)
    cq, source = client.cq(), client.register_memfd()
    client.fds.append(sparse := os.memfd_create("sparse"))
    os.ftruncate(sparse, p.PAGE)
    sink = client.register(mmap.mmap(sparse, p.PAGE), sparse)

    assert client.perform(cq, client.pair(cq)[0], p.WRITE, source, sink) == p.REM_ACCESS_ERR
    assert os.fstat(sparse).st_blocks == 0
