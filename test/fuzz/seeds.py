# SPDX-License-Identifier: BSD-3-Clause
"""seeds.py TARGET FOLDER: writes the inputs that a fuzzer starts from."""

import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TABLES = "lib/daemon/config/*_settings.c"
VALUES = ["on", "none", "3", "4200", "0x10", "1.5 MiB", "AF31", "root, 1000", "root", "/run/a b",
          "'a;b'", "02:00:00:00:00:01", "1,3-4", "tcp",
          "qps=10, root:ring-memory=2G, cqs=unlimited"]


def configurations() -> Iterator[bytes]:
    """The sample file, and every key with every form of value."""
    sample = (ROOT / "config/crag.conf").read_text()
    keys = [key for file in sorted(ROOT.glob(TABLES))
            for key in re.findall(r'^\t\{"([\w-]+)", ', file.read_text(), re.M)]
    if "mtu" not in keys:
        sys.exit(f"the keys are no longer in {TABLES}: tell seeds.py where they are")
    settings = re.sub(r"(?m)^#.*\n", "", sample)
    yield from (sample.encode(), settings.encode(), settings.encode("utf-16"))
    for heading in "", "[service iser]\n":
        yield from (f"{heading}{key} = {value}\n".encode() for key in keys for value in VALUES)


def choices() -> Iterator[bytes]:
    """The other targets make a plausible story of any bytes."""
    return (random.Random(n).randbytes(32 + 3 * n) for n in range(256))


if __name__ == "__main__":
    for number, seed in enumerate(configurations() if sys.argv[1] == "config" else choices()):
        Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
