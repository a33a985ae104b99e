# SPDX-License-Identifier: BSD-3-Clause
"""
stalling_files.py FOLDER PID: a FUSE file system in which every name is a file of one page. It never
answers a read, nor a close by process PID. Run it in a mount namespace of its own; its end frees
all who wait.
"""

import ctypes
import errno
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT, INTERRUPT, BATCH_FORGET = (
    1, 2, 3, 14, 15, 18, 25, 26, 36, 42)
ROOT, FILE = 1, 2


def attributes(node):
    mode = 0o40755 if node == ROOT else 0o100666
    return struct.pack("6Q10I", node, 4096, 8, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def serve(folder, victim):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    if ctypes.CDLL(None).mount(b"stalling", folder.encode(), b"fuse", 0, options.encode()):
        sys.exit("cannot mount")
    print("mounted", flush=True)
    while True:
        op, unique, node, thread = struct.unpack_from("=4xIQQ8xI", os.read(device, 1 << 17))
        if op in (READ, FORGET, INTERRUPT, BATCH_FORGET) or (
                op == FLUSH and os.path.exists(f"/proc/{victim}/task/{thread}")):
            continue
        body = {INIT: struct.pack("4I2HI", 7, 22, 0, 0, 1, 1, 4096),
                LOOKUP: struct.pack("4Q2I", FILE, 0, 600, 600, 0, 0) + attributes(FILE),
                GETATTR: struct.pack("Q2I", 600, 0, 0) + attributes(node),
                OPEN: bytes(16), FLUSH: b"", RELEASE: b""}.get(op)
        error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
        os.write(device, struct.pack("IiQ", 16 + len(body), error, unique) + body)


if __name__ == "__main__":
    serve(*sys.argv[1:])
