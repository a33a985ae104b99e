# SPDX-License-Identifier: BSD-3-Clause
"""Clients for the operator's commands to look at."""

import json
from pathlib import Path

from lab import PERFTEST_PORT

# Given as text, since not every user can read the checkout.
HOLDER = (Path(__file__).parent / "e2e/hold_qps.py").read_text()


def hold_qps(host, count, name=b"holder", user=None):
    """Returns the process and its QPs' numbers."""
    holder = host.start(["/usr/bin/python3", "-c", HOLDER, count, name.hex()], user)
    holder.wait_for_output("ready")
    return holder, [int(qpn) for qpn in holder.stdout.split()[:-1]]


def qps(host, options="", user=None):
    return json.loads(host.run(f"crag qps --json {options}", user).stdout)


def load(lab, options="-s 65536"):
    """Writes from b to a until the test ends. Returns the writer once it is sending."""
    command = f"ib_write_bw -d crag0 -F -D 60 {options}"
    lab.a.start(command).wait_for_port(PERFTEST_PORT)
    writer = lab.b.start(f"{command} {lab.a.address}")
    writer.wait_until(lambda: any(qp["tx_packets"] for qp in qps(lab.b, f"--pid {writer.pid}")),
                      "writing")
    return writer
