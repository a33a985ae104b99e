# SPDX-License-Identifier: BSD-3-Clause
"""hold_qps.py COUNT [NAME-IN-HEX]: a client of that name that holds QPs until it is killed."""

import signal
import sys
from pathlib import Path

from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.pd import PD
from pyverbs.qp import QP, QPCap, QPInitAttr

RC = 2


def main(count, name="686f6c646572"):
    Path("/proc/self/comm").write_bytes(bytes.fromhex(name))
    context = Context(name="crag0")
    pd, cq = PD(context), CQ(context, 1)
    wanted = QPInitAttr(qp_type=RC, scq=cq, rcq=cq, cap=QPCap(max_send_wr=1, max_recv_wr=1))
    qps = [QP(pd, wanted) for _ in range(int(count))]
    print(*(qp.qp_num for qp in qps), "ready", flush=True)
    signal.pause()


main(*sys.argv[1:])
