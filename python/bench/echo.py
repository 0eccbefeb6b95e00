"""Runs an echoing async task with an equality check, and prints how many trials passed.

Usage: echo.py CASES.jsonl

The `python` workload of `bench` times it, beside the peers in bench/python/peers.py.
"""

import json
import sys
from pathlib import Path

import trialrun


async def echo(case: dict[str, str]) -> str:
    return case["question"]


def correct(case: dict[str, str], output: str) -> bool:
    return output == case["answer"]


if __name__ == "__main__":
    rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    result = trialrun.run(echo, rows, checks=[correct], concurrency=16, progress=False)
    print(result.figures["counts"]["passed"])
