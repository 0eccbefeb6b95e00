"""What the tests share."""

import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import trialrun

ROOT = Path(__file__).parents[2]
PATIENCE = 120
"""Seconds after which a test that waits for something has hung. No test waits this long."""

Case = dict[str, Any]


def numbers(count: int) -> list[Case]:
    return [{"id": f"n{n}", "n": n, "expected": n} for n in range(count)]


async def echo(case: Case) -> Any:
    return case["n"]


def correct(case: Case, output: Any) -> Any:
    return output == case["expected"]


def column(result: trialrun.Result, name: str) -> list[Any]:
    return [row[name] for row in result.rows()]


def write(name: str, text: str) -> None:
    Path(name).write_text(textwrap.dedent(text))


def python(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
