"""Runs an echoing task with an equality check under a Python framework, and prints how many passed.

Usage: peers.py langfuse|pydantic-evals CASES.jsonl

Each framework is imported only when it is asked for, and has tracing off.
"""

import json
import sys
from pathlib import Path
from typing import Any

CONCURRENCY = 16

Row = dict[str, str]


def langfuse(rows: list[Row]) -> int:
    from langfuse import Evaluation, Langfuse
    from langfuse.experiment import LocalExperimentItem

    async def echo(*, item: Any, **_: Any) -> Any:
        return item["input"]

    def equals(*, output: Any, expected_output: Any, **_: Any) -> Evaluation:
        return Evaluation(name="correct", value=output == expected_output)

    client = Langfuse(
        public_key="none", secret_key="none", base_url="http://127.0.0.1:9", tracing_enabled=False
    )
    data = [LocalExperimentItem(input=r["question"], expected_output=r["answer"]) for r in rows]
    result = client.run_experiment(
        name="echo", data=data, task=echo, evaluators=[equals], max_concurrency=CONCURRENCY
    )
    return sum(item.evaluations[0].value is True for item in result.item_results)


def pydantic_evals(rows: list[Row]) -> int:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    async def echo(question: str) -> str:
        return question

    cases = [Case[str, str, None](inputs=r["question"], expected_output=r["answer"]) for r in rows]
    dataset = Dataset[str, str, None](name="echo", cases=cases, evaluators=[EqualsExpected()])
    report = dataset.evaluate_sync(echo, max_concurrency=CONCURRENCY, progress=False)
    return sum(case.assertions["EqualsExpected"].value for case in report.cases)


if __name__ == "__main__":
    run = {"langfuse": langfuse, "pydantic-evals": pydantic_evals}[sys.argv[1]]
    print(run([json.loads(line) for line in Path(sys.argv[2]).read_text().splitlines()]))
