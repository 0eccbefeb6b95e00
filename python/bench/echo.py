"""Times 10,000 trials of an echoing async task with an equality check, beside two peers.

Usage: echo.py [--rounds N] [--trials N]

Each is a whole process at concurrency 16, and trialrun writes its journal and reports. Run it where
trialrun and bench/python/requirements.txt are installed. The figure is the best peer's median time
divided by ours.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measure import medians

PEERS = Path(__file__).resolve().parents[2] / "bench/python/peers.py"

OURS = """
import json, sys, trialrun

async def echo(case):
    return case["question"]

def correct(case, output):
    return output == case["answer"]

rows = [json.loads(line) for line in open(sys.argv[1])]
result = trialrun.run(echo, rows, checks=[correct], concurrency=16, progress=False)
print(result.figures["counts"]["passed"])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--peers", nargs="*", default=["langfuse", "pydantic-evals"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = ({"question": f"q{n}", "answer": f"q{n}"} for n in range(arguments.trials))
        Path(folder, "cases.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        commands = {
            name: [sys.executable, str(PEERS), name, "cases.jsonl"] for name in arguments.peers
        }
        commands["trialrun"] = [sys.executable, "-c", OURS, "cases.jsonl"]
        found = medians(commands, folder, arguments.rounds, passed=arguments.trials)
    ours = found.pop("trialrun")
    if found:
        print(f"python: {min(it.seconds for it in found.values()) / ours.seconds:.2f} (target 4)")


if __name__ == "__main__":
    main()
