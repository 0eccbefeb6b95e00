"""A check gets the whole case and the output, and returns a bool, a number or a dict of them."""

from typing import Any


def correct(case: dict[str, Any], output: str) -> bool:
    return output.endswith(f" {case['answer']}.")
