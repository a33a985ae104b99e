# SPDX-License-Identifier: BSD-3-Clause
"""
Usage: run_pyverbs.py FOLDER MODULE...

Runs modules of rdma-core's test suite, unpacked in FOLDER/tests, on crag0. Prints a JSON object
that gives each test's outcome, and the reason unless it passed.
"""

import json
import sys
import unittest


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.passed = []

    def addSuccess(self, test):
        self.passed.append((test, ""))

    def by_name(self):
        lists = {"pass": self.passed, "skip": self.skipped, "fail": self.failures + self.errors}
        return {test.id().removeprefix("tests."): [outcome, why]
                for outcome, tests in lists.items() for test, why in tests}


def main(folder, *modules):
    sys.path[:0] = [folder, f"{folder}/tests"]
    sys.argv[1:] = ["--dev", "crag0", "--gid", "0"]
    from args_parser import parser
    parser.parse_args()

    # Given a port, later versions ask `rdma link`, which knows only the kernel's devices.
    from tests.base import RDMATestCase
    from_sysfs = RDMATestCase.get_net_name
    RDMATestCase.get_net_name = staticmethod(lambda device, port=None: from_sysfs(device))

    outcomes = Outcomes()
    unittest.defaultTestLoader.loadTestsFromNames(f"tests.{name}" for name in modules).run(outcomes)
    print(json.dumps(outcomes.by_name()))


if __name__ == "__main__":
    main(*sys.argv[1:])
