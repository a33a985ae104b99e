# SPDX-License-Identifier: BSD-3-Clause
"""ceph_load.py POOL FILE: writes objects and checks what it reads back, until FILE exists."""

import os
import random
import sys
import time

import rados

SIZES = 100, 4096, 70000, 1 << 20
MOST_SECONDS = 600


def main(pool_name, last_file):
    deadline, source = time.monotonic() + MOST_SECONDS, random.Random(1)
    with rados.Rados(conffile="") as cluster, cluster.open_ioctx(pool_name) as pool:
        while not os.path.exists(last_file) and time.monotonic() < deadline:
            objects = {f"load{size}": source.randbytes(size) for size in SIZES}
            for write in [pool.aio_write_full(name, data) for name, data in objects.items()]:
                write.wait_for_complete()
            for name, data in objects.items():
                if pool.read(name, len(data) + 1) != data:
                    sys.exit(f"{name} does not hold what was written")
            print("a round is right", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
