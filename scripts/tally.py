# SPDX-License-Identifier: BSD-3-Clause
"""
Prints "N passed, N failed" for the cases in meson's testlog.json and pytest's JUnit XML files.
A crash, a sanitizer's finding and a missing report each count as a failure.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

CRITERION_CASE = re.compile(r'<testcase name=.* status="(\w+)"')
CRITERION_OUTCOMES = {"PASSED": "passed", "SKIPPED": "skipped"}
# Criterion only warns about what happens after a case has passed, which is when leaks are found.
FINDING = re.compile(r"ERROR: \w+Sanitizer.*|runtime error: .*|.*crashed during its setup.*")


def failure(what: str) -> str:
    print(f"counted as a failure: {what}")
    return "failed"


def meson_outcomes(report: Path) -> Iterator[str]:
    for program in map(json.loads, report.read_text().splitlines()):
        output = program.get("stdout", "") + program.get("stderr", "")
        cases = [CRITERION_OUTCOMES.get(s, "failed") for s in CRITERION_CASE.findall(output)]
        # Meson puts the suites into the name. A program of this one is a case by itself.
        if "+single / " in program["name"]:
            cases = ["passed" if program["result"] == "OK" else "failed"]
        yield from cases
        if not cases:
            yield failure(f"{program['name']} left no Criterion report ({program['result']})")
        elif finding := FINDING.search(output):
            yield failure(f"{program['name']}: {finding[0]}")
        elif program["result"] != "OK" and "failed" not in cases:
            yield failure(f"{program['name']} ended with {program['result']}")
        elif "failed" in cases:
            failure(f"{cases.count('failed')} of the cases of {program['name']}")


def pytest_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        if faults := [child for child in case if child.tag in ("failure", "error")]:
            lines = faults[0].get("message", "").splitlines()
            yield failure(f"{case.get('name')}: {' | '.join(line[-200:] for line in lines[:8])}")
        # An interrupted run ends with a case that has no name.
        elif "name" not in case.attrib:
            yield "failed"
        else:
            yield "passed" if case.find("skipped") is None else "skipped"


def outcomes(report: Path) -> list[str]:
    read = meson_outcomes if report.suffix == ".json" else pytest_outcomes
    try:
        return list(read(report)) or [failure(f"{report} lists no test")]
    except (OSError, ValueError, ElementTree.ParseError) as error:
        return [failure(f"cannot read {report}: {error}")]


def main() -> int:
    total = Counter(outcome for name in sys.argv[1:] for outcome in outcomes(Path(name)))
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
