# SPDX-License-Identifier: BSD-3-Clause
"""Reads what perftest's programs print."""

import re


def result_rows(output: str) -> list[tuple[int, int]]:
    """
    The size and the iterations of each. Its times may be `inf`: perftest calibrates its clock
    after the traffic, and fails to if it is preempted meanwhile.
    """
    return [(int(size), int(iterations)) for size, iterations in
            re.findall(r"^ *(\d+)\s+(\d+)\s+(?:\d+\.\d+|inf\b)", output, re.MULTILINE)]


def sizes_measured(output: str) -> list[int]:
    return [size for size, _ in result_rows(output)]
