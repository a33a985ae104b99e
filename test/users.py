# SPDX-License-Identifier: BSD-3-Clause
"""The users of test/e2e/isolation, the lab that they share, and looks at its daemon."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from protocol import Refusal

ALICE, BOB = 65534, 1  # nobody and daemon
SMALL_QUOTAS = {
    "connections": "3", "descriptors": "13", "ring-memory": "1MiB", "arenas": "2", "mappings": "3",
    "mapped-memory": "12K", "event-memory": "1K", "multicast-groups": "3", "cm-joins": "3",
    "cm-requests": "3", "pds": "3", "xrc-domains": "3", "channels": "3", "cqs": "3", "regions": "3",
    "address-handles": "3", "srqs": "3", "qps": "3", "windows": "3", "cm-channels": "3",
    "cm-ids": "3", "flows": "3", "cm-ports": "3", "pinned-memory": "64K",
}
# For each quota, a user who has only that one lowered.
SHORT_OF = {quota: 61000 + i for i, quota in enumerate(SMALL_QUOTAS)}
SHARED_LAB = pytest.mark.lab(link="veth", options="--quota " + ",".join(
    f"{SHORT_OF[quota]}:{quota}={limit}" for quota, limit in SMALL_QUOTAS.items()))


@contextmanager
def refused(code, words=""):
    with pytest.raises(Refusal) as raised:
        yield
    assert raised.value.errno == code and words in raised.value.strerror, raised.value


def daemon_folder(host):
    return Path(f"/proc/{host.status()['pid']}")


def field(status_file, name):
    return re.search(rf"^{name}:\s*(\w+)", status_file.read_text(), re.M)[1]


def descriptor_count(folder):
    return len(list((folder / "fd").iterdir()))


def python(host, script, *arguments, prefix=(), **options):
    """Starts a script as root on a host, with the test helpers at hand."""
    return host.start([*prefix, "env", f"PYTHONPATH={Path(__file__).parent}", "/usr/bin/python3",
                       "-B", "-u", "-c", script, *arguments], **options)
