"""What a check returns or raises, and the metric that follows."""

import re
from typing import Any

import numpy
import pytest
from support import ROOT, Case, echo, numbers, python, write

import trialrun


def holds(case: Case, output: Any) -> None:
    assert output == 0


async def does_not_hold(case: Case, output: Any) -> None:
    assert output == 1, "it is not one"


def forgets_to_return(case: Case, output: Any) -> None:
    output.__eq__("assert")


def asserts_and_finds_nothing(case: Case, output: Any) -> Any:
    assert output == 0
    return re.search("a", "b")


async def judge(output: Any) -> bool:
    return False


async def asserts_with_no_await(case: Case, output: Any) -> None:
    assert judge(output)  # type: ignore[truthy-bool, unused-ignore]


async def returns_with_no_await(case: Case, output: Any) -> Any:
    return judge(output)


@pytest.mark.parametrize(
    ("check", "result", "reason"),
    [
        (lambda case, output: True, "passed", ""),
        (lambda case, output: numpy.int64(1) == 2, "failed", "x returned False"),
        (lambda case, output: {"passed": True, "reason": "fine"}, "unknown", "use `pass`"),
        (holds, "passed", ""),
        (does_not_hold, "failed", "it is not one"),
        (asserts_with_no_await, "unknown", "never awaited judge(); add `await`"),
        (lambda case, output: bool(judge(output)), "unknown", "never awaited judge()"),
        (returns_with_no_await, "unknown", "add `await`"),
        (lambda case, output: judge(output), "failed", ""),
        (forgets_to_return, "unknown", "the check returned None"),
        (asserts_and_finds_nothing, "unknown", "the check returned None"),
        (lambda case, output: "yes", "unknown", "a value of type str"),
        (lambda case, output: float("nan"), "unknown", "is nan"),
        (lambda case, output: {}, "unknown", ""),
        (lambda case, output: case["missing"], "unknown", "KeyError: 'missing' (test_checks.py:"),
        (lambda case, output: {"pass": False, "reason": "rude"}, "failed", "rude"),
        ({"python": lambda case, output: 0.5, "at_least": 0.4}, "passed", ""),
        ({"python": lambda case, output: 0.5, "at_least": 0.6}, "failed", ""),
    ],
)
def test_only_a_check_that_says_so_passes(check: Any, result: str, reason: str) -> None:
    [row] = trialrun.run(echo, numbers(1), checks={"x": check}).rows()
    assert row["result"] == result
    assert reason in f"{row['reason.x']} {row['error']}"


def test_a_dict_gives_a_metric_for_each_key_and_a_gate_can_take_one() -> None:
    def style(case: Case, output: Any) -> Any:
        return {"polite": True, "length": numpy.float32(output)}

    result = trialrun.run(
        echo, numbers(3), checks=style, metric="style.length", at_most=1.5, method="observed"
    )
    assert (result.verdict, result.score) == ("passed", 1)
    assert result.figures["metrics"]["style.polite"] == 1


def test_a_bare_assert_outside_pytest_gives_its_line_as_the_reason() -> None:
    write(
        "main.py",
        """
        import trialrun
        def holds(case, output):
            assert output > 0
        rows = trialrun.run(lambda case: case["n"], [{"n": 0}, {"n": 1}], checks=[holds]).rows()
        print(rows[0]["reason.holds"], rows[1]["result"])
        """,
    )
    assert python("main.py").stdout == "assert output > 0 passed\n"
    # With -O nothing is asserted, so nothing may pass.
    assert python("-O", "main.py").stdout.endswith(" unknown\n")


@pytest.mark.parametrize("parameters", ["output, case", "output, expected", "reply, c", "o, case"])
@pytest.mark.parametrize("decorator", ["", "@functools.cache"])
def test_a_check_that_takes_the_output_first_is_refused(parameters: str, decorator: str) -> None:
    source = f"import functools\n{decorator}\ndef check({parameters}): return True"
    scope: dict[str, Any] = {}
    exec(source, scope)
    message = f"must be a function of (case, output), but takes ({parameters})"
    with pytest.raises(TypeError, match=re.escape(message)):
        trialrun.run(echo, numbers(1), checks=[scope["check"]])

    write("scorers.py", source)
    # The binary starts a scorer of a TOML config in this way.
    ran = python("-c", (ROOT / "python/trialrun/_worker.py").read_text(), "scorers:check", "scorer")
    assert (ran.returncode, message in ran.stderr) == (1, True)
