# SPDX-License-Identifier: BSD-3-Clause
"""The rows for `crag restart`."""

import os
import signal
import tempfile
from functools import partial

from bench.crag import USER, brief_lab
from bench.machine import cpus
from bench.model import Row, pick
from restarts import restart


def gap(link: str, qps: int) -> dict[str, float]:
    """First the sender's daemon restarts, and then the target's. Each shares its program's CPU."""
    with brief_lab(link=link) as lab, tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        sender, _target = (host.start(f"taskset -c {cpu} verbs-gap {qps} {folder} {role}", USER)
                           for host, cpu, role in zip(lab.hosts, cpus(), ("sender", "target")))
        sender.wait_for_output("under way")
        pause = max(restart(host) for host in lab.hosts)
        os.kill(sender.pid, signal.SIGUSR1)
        return {"gap": float(sender.wait().stdout), "pause": pause}


RESTARTS = [
    Row(f"restart-{link}-{qps}", f"{title}: longest gap in completions, {qps:,} QPs", "ms",
        pick(partial(gap, link, qps), "gap"), at_most=most,
        note=lambda result: f"the longer pause was {result['pause']:.0f} ms")
    for link, title in (("veth", "af_packet"), ("udp", "UDP socket"), ("shared", "shared NIC"))
    for qps, most in ((1000, 50), (20_000, 250))]
