"""Reads the sample JUnit reports in the given folder with junitparser, and checks their counts."""

import sys
from collections import Counter
from pathlib import Path

from junitparser import xunit2

# For each suite: tests, failures, errors, skipped. Then the retries.
EXPECTED = {
    "passed": ([(1, 0, 0, 0), (24, 4, 2, 0)], 6),
    "failed": ([(2, 1, 0, 1), (24, 4, 2, 0)], 6),
    "inconclusive": ([(1, 1, 0, 0), (24, 4, 2, 0)], 6),
    "markup": ([(1, 1, 0, 0), (2, 1, 1, 0)], 1),
    "foundry": ([(3, 2, 0, 1), (2, 0, 2, 0)], 1),
    "variants": ([(1, 1, 0, 0), (40, 35, 0, 0), (41, 39, 0, 0), (41, 8, 0, 0), (41, 41, 0, 0)], 0),
    "unfinished": ([(1, 0, 1, 0), (3, 0, 0, 3)], 0),
    "empty": ([(1, 1, 0, 0), (0, 0, 0, 0)], 0),
}


def counts(path: Path) -> tuple[list[tuple[int, int, int, int]], int]:
    """What the elements add up to, which each suite's attributes must also say."""
    found, retries = [], 0
    for suite in xunit2.JUnitXml.fromfile(str(path)):
        cases = [case for case in suite if isinstance(case, xunit2.TestCase)]
        kinds = Counter(type(result).__name__ for case in cases for result in case.result)
        seen = (len(cases), kinds["Failure"], kinds["Error"], kinds["Skipped"])
        stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
        if seen != stated:
            sys.exit(f"{path}: {suite.name} holds {seen} but states {stated}")
        found.append(seen)
        retries += sum(len(case.rerun_failures()) + len(case.flaky_failures()) for case in cases)
    return found, retries


for name, expected in EXPECTED.items():
    actual = counts(Path(sys.argv[1], f"{name}.xml"))
    if actual != expected:
        sys.exit(f"{name}.xml: expected {expected}, found {actual}")
print(f"junitparser read {len(EXPECTED)} reports with the right counts")
