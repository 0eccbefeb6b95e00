"""Gates for the agent. Run them with `pytest -s examples/python`."""

from functools import partial
from typing import Any

from support_agent import ORDERS, PLAIN, STRICT, agent

import trialrun

CASES = [
    {"id": order, "question": f"Where is order {order}?", "expected": status}
    for order, status in ORDERS.items()
]


def correct(case: dict[str, Any], output: dict[str, Any]) -> bool:
    return case["expected"] in output["text"]


def used_the_tool(case: dict[str, Any], output: dict[str, Any]) -> None:
    assert output["tools"] == ["look_up"], "it answered without looking"


def test_it_is_right_nine_times_in_ten() -> None:
    result = trialrun.run(
        agent, CASES, checks=[correct, used_the_tool], trials=20, at_least=0.9, concurrency=32
    )
    print(result)
    result.assert_passed()


def test_the_strict_prompt_is_no_worse() -> None:
    prompts = {"plain": partial(agent, prompt=PLAIN), "strict": partial(agent, prompt=STRICT)}
    result = trialrun.run(
        prompts,
        CASES,
        checks=[correct],
        trials=200,
        baseline="plain",
        margin=0.05,
        stop_early=True,
        concurrency=32,
    )
    print(result)
    result.assert_passed()
