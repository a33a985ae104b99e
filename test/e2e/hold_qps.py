# SPDX-License-Identifier: BSD-3-Clause
"""
hold_qps.py COUNT NAME-IN-HEX: a client of that name that holds QPs until it is killed.
On SIGUSR1 the last QP sends one datagram to itself, and is destroyed.
"""

import signal
import sys
from pathlib import Path

from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

UD = 4


def send_to_itself(context, pd, cq, qp):
    qp.to_rts(QPAttr())
    ah = AH(pd, attr=AHAttr(is_global=1, gr=GlobalRoute(dgid=context.query_gid(1, 0))))
    request = SendWR(num_sge=1, sg=[SGE(0, 0, 0)])
    request.set_wr_ud(ah, qp.qp_num, 0)
    qp.post_send(request)
    while not cq.poll()[0]:
        pass


def main(count, name):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    Path("/proc/self/comm").write_bytes(bytes.fromhex(name))
    context = Context(name="crag0")
    pd, cq = PD(context), CQ(context, 1)
    wanted = QPInitAttr(qp_type=UD, scq=cq, rcq=cq, cap=QPCap(max_send_wr=1, max_recv_wr=1))
    qps = [QP(pd, wanted) for _ in range(int(count))]
    print(*(qp.qp_num for qp in qps), "ready", flush=True)
    while signal.sigwait([signal.SIGUSR1]):
        send_to_itself(context, pd, cq, qps[-1])
        qps.pop().close()
        print("destroyed", flush=True)


main(*sys.argv[1:])
