"""Stands in for the system under test."""

import asyncio
import operator
from typing import Any

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


async def answer(case: dict[str, Any]) -> str:
    """Gets a case without its answer. A plain function works too, and runs on threads."""
    await asyncio.sleep(0.05)  # Call your model here.
    left, sign, right = case["question"].split()
    return f"The answer is {OPERATORS[sign](int(left), int(right))}."
