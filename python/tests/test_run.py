"""Tasks, arguments and results."""

import asyncio
import contextlib
import contextvars
import dataclasses
import datetime
import functools
import os
import threading
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy
import pydantic
import pytest
from support import PATIENCE, Case, column, correct, echo, numbers, write

import trialrun


class Agent:
    async def __call__(self, case: Case) -> Any:
        return case["n"]


@pytest.mark.parametrize(
    "task",
    [
        echo,
        lambda case: case["n"],
        lambda case: echo(case),
        functools.partial(echo),
        Agent(),
        "support:echo",
    ],
)
def test_any_kind_of_function_is_a_task(task: Any) -> None:
    result = trialrun.run(task, numbers(3), checks=[correct], trials=2)
    result.assert_passed()
    assert column(result, "output") == [0, 0, 1, 1, 2, 2]


def test_the_task_does_not_see_the_answer() -> None:
    assert column(trialrun.run(dict, numbers(1)), "output") == [{"id": "n0", "n": 0}]
    assert column(trialrun.run(dict, numbers(1), fields=["n"]), "output") == [{"n": 0}]


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({}, "failed"),
        ({"at_least": 0.3, "trials": 20}, "passed"),
        ({"at_least": 0.7}, "inconclusive"),
        ({"at_least": 0.7, "method": "observed"}, "passed"),
        ({"gate": {"a": {"at_least": 0.99}}, "at_least": 0.3, "trials": 20}, "failed"),
        ({"limit": 3}, "passed"),
        ({"case_ids": ["n1", "n2"], "timeout": datetime.timedelta(minutes=1), "seed": 0}, "passed"),
        ({"no_gate": True, "rate": None}, None),
    ],
)
def test_only_a_pass_is_a_pass(options: Any, verdict: str | None) -> None:
    result = trialrun.run(lambda case: case["n"] % 3, numbers(4), checks=[correct], **options)
    assert (result.verdict, bool(result)) == (verdict, verdict == "passed")
    if verdict != "passed":
        with pytest.raises(AssertionError, match="trials of 4 cases"):
            result.assert_passed()


def test_a_result_gives_its_summary_figures_and_reports() -> None:
    def task(case: Case) -> str:
        trialrun.report_usage(SimpleNamespace(prompt_tokens=3, completion_tokens=1), cost=0.25)
        trialrun.report_usage({"input_tokens": 4, "cost": 0.25})
        return "<b>\u2028"

    result = trialrun.run(task, numbers(2), checks=[correct], name="<i>", out="-out")
    assert str(result).startswith("FAILED: ")
    assert "&lt;b&gt;" in result._repr_html_()
    assert (result.score, result.cost, result.folder) == (0, 1, Path("-out").absolute())
    assert (column(result, "input_tokens"), column(result, "output")) == ([7, 7], ["<b>\u2028"] * 2)
    assert result.report().startswith("<!doctype html>")
    assert result.report("markdown").startswith("## ")
    assert trialrun.load("-out").figures == result.figures
    with pytest.raises(trialrun.RunError, match="holds no run"):
        trialrun.load("elsewhere")


@pytest.mark.parametrize(
    ("options", "verdict", "winner"),
    [
        ({"baseline": "good", "margin": 0.1}, "failed", None),
        ({"baseline": "bad", "stop_early": True}, "passed", None),
        ({"stop_early": True}, "passed", "good"),
        ({"compare": {}}, "passed", "good"),
        ({"compare": {"margin": 0.05}}, "passed", "good"),
        ({"compare": {"baseline": "good"}, "margin": 0.05}, "failed", None),
        ({"baseline": "bad", "at_least": 0.5}, "failed", None),
        ({}, "failed", None),
    ],
)
def test_variants_are_compared(options: Any, verdict: str, winner: str | None) -> None:
    tasks: Any = {"bad": lambda case: -1, "good": echo}
    result = trialrun.run(tasks, numbers(5), checks=[correct], trials=20, **options)
    assert (result.verdict, result.winner) == (verdict, winner)
    assert {(row["variant"], row["result"]) for row in result.rows()} == {
        ("bad", "failed"),
        ("good", "passed"),
    }


def test_a_run_is_gated_against_an_earlier_result() -> None:
    base = trialrun.run(echo, numbers(5), checks=[correct], trials=10)
    new = trialrun.run(
        lambda case: 0, numbers(5), checks=[correct], trials=10, against=base, margin=0.1
    )
    assert (new.verdict, new.figures["change"]) == ("failed", pytest.approx(-0.8))


def test_runs_are_found_and_their_failures_run_again() -> None:
    first = trialrun.run(lambda case: case["n"] % 2, numbers(3), checks=[correct], run_id="first")
    assert trialrun.load("latest").folder == trialrun.load("first").folder == first.folder
    again = trialrun.run(echo, numbers(3), checks=[correct], failed=first, run_id="again")
    assert column(again, "output") == [2]
    listed = [(run["id"], run["verdict"]) for run in trialrun.runs()]
    assert listed == [("again", "passed"), ("first", "failed")]


def test_a_cap_on_the_cost_stops_the_run_and_a_higher_one_finishes_it() -> None:
    def costly(case: Case) -> None:
        trialrun.report_usage(cost=1)

    with pytest.raises(trialrun.RunError, match="max_cost"):
        trialrun.run(costly, numbers(9), concurrency=1, max_cost=3, out="out")
    assert trialrun.run(costly, numbers(9), max_cost=20, out="out").cost == 9


def test_tables_of_the_config_work_from_the_current_folder() -> None:
    write("cases.csv", "id,n,expected\na,1,1\n")
    write("score.sh", "grep -q 1")
    result = trialrun.run(
        {"python": echo, "shell": {"command": ["echo", "{{ n }}"], "env": {"timeout": 1}}},
        Path("cases.csv"),
        checks={
            'a "b"': {"command": ["sh", "score.sh"], "exit_status": True},
            "quick": {"max_latency": PATIENCE},
        },
        meai={"path": Path("store")},
    )
    result.assert_passed()
    assert Path("store").is_dir()


def test_no_secret_is_stored(monkeypatch: pytest.MonkeyPatch) -> None:
    secrets = ["q8Zr2LmX0pWv7Ty5Hs", "b4Nc9Kd1Fg6Jh3Qw8E"]
    monkeypatch.setenv("MODEL_API_KEY", secrets[0])
    write(".env", f"OTHER_API_KEY={secrets[1]}")
    trialrun.run(
        echo, [{"n": it, "expected": it} for it in secrets], checks=[correct]
    ).assert_passed()
    stored = "".join(it.read_text() for it in Path(".trialrun").rglob("*") if it.is_file())
    assert "[redacted]" in stored
    assert not any(secret in stored for secret in secrets)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"trails": 3}, TypeError, "'trails'; did you mean 'trials'"),
        ({"threshold": 0.9}, TypeError, "did you mean 'at_least'"),
        ({"scorers": [correct]}, TypeError, "did you mean 'checks'"),
        ({"zzz": None}, TypeError, "trialrun.Options lists"),
        ({"stop_early": True}, trialrun.RunError, "^stop_early needs.*such as at_least=0.9"),
        ({"trials": 0}, trialrun.RunError, "a whole number from 1"),
        ({"limit": 0}, trialrun.RunError, "invalid value '0' for 'limit'"),
        ({"at_least": 90}, trialrun.RunError, "90"),
        ({"confidence": 0.9}, TypeError, "also give at_least"),
        (
            {"task": {"a": echo, "b": echo}, "margin": 0.05},
            TypeError,
            'baseline=.*{"margin": 0.05}',
        ),
        ({"tags": []}, ValueError, "tags is empty"),
        ({"name": object()}, TypeError, "name is of type object"),
        ({"task": lambda: 1}, TypeError, r"must be a function of \(case\)"),
        ({"task": {"a": 3}}, TypeError, "the task 'a' must be a function"),
        ({"checks": [echo]}, TypeError, r"'echo' must be a function of \(case, output\)"),
        ({"checks": [correct, correct]}, ValueError, "two checks are named 'correct'"),
    ],
)
def test_a_wrong_argument_is_named(arguments: Any, kind: type[Exception], message: str) -> None:
    with pytest.raises(kind, match=message):
        trialrun.run(**{"task": echo, "cases": numbers(1), **arguments})
    assert os.listdir() == []


@dataclasses.dataclass
class Step:
    value: Any


class Model(pydantic.BaseModel):
    day: datetime.date


CYCLE: list[Any] = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("output", "recorded", "error"),
    [
        (Step([Model(day=datetime.date(2026, 1, 2))]), {"value": [{"day": "2026-01-02"}]}, None),
        ((numpy.int64(1), numpy.array([0.5]), 10**30), [1, [0.5], 10**30], None),
        (None, None, None),
        ("a\ud800", "a?", None),
        ({"steps": [1, Step(b"")]}, None, "the output['steps'][1]['value'] is of type bytes"),
        ([float("nan")], None, "the output[0] is nan"),
        ({(1, 2): 3}, None, "the output has a key of type tuple"),
        (CYCLE, None, "the output holds itself"),
    ],
    ids=range(8),
)
def test_an_output_is_json_or_a_clear_error(output: Any, recorded: Any, error: str | None) -> None:
    [row] = trialrun.run(lambda case: output, numbers(1), retry=3).rows()
    assert (row["output"], row["attempts"]) == (recorded, 1)
    assert row["error"] is None if error is None else row["error"].startswith(error)


def test_large_cases_and_outputs_pass_each_other() -> None:
    cases = [{"n": str(n) * 500_000, "expected": n} for n in range(10)]
    whole = {"whole": lambda case, output: output == case["n"]}
    trialrun.run(echo, cases, checks=whole, concurrency=10).assert_passed()


def test_a_function_knows_its_trial_and_its_check_sees_its_folder() -> None:
    async def task(case: Case) -> Any:
        trial = await asyncio.to_thread(trialrun.current_trial)
        (trial.dir / "seed").write_text(str(trial.seed))
        return [trial.variant, trial.case_id, trial.number, trial.attempt, trial.seed]

    def wrote(case: Case, output: Any) -> bool:
        return (trialrun.current_trial().dir / "seed").read_text() == str(output[4])

    result = trialrun.run({"a": task, "b": task}, numbers(1), checks=[wrote], trials=2)
    result.assert_passed()
    outputs = column(result, "output")
    assert [it[:4] for it in outputs] == [[v, "n0", n, 1] for v in "ab" for n in (1, 2)]
    assert outputs[0][4] == outputs[2][4] != outputs[1][4]
    with pytest.raises(LookupError, match="no trial is running"):
        trialrun.current_trial()


def test_all_slots_are_in_use_at_once() -> None:
    barrier, everyone, arrived = threading.Barrier(64), asyncio.Event(), []

    async def wait(case: Case) -> None:
        arrived.append(case)
        if len(arrived) == 256:
            everyone.set()
        await everyone.wait()

    trialrun.run(wait, numbers(256), concurrency=256, timeout=PATIENCE).assert_passed()
    trialrun.run(lambda case: barrier.wait(PATIENCE), numbers(64), concurrency=64).assert_passed()


def test_functions_get_the_loop_and_the_context_that_they_should() -> None:
    variable: contextvars.ContextVar[str] = contextvars.ContextVar("variable")
    loops = []

    async def task(case: Case) -> str:
        loops.append(asyncio.get_running_loop())
        return variable.get()

    async def main() -> None:
        variable.set("the caller's")
        checks = {"same": lambda case, output: output == variable.get()}
        trialrun.run(task, numbers(1), checks=checks).assert_passed()
        trialrun.run(task, numbers(1), checks=checks).assert_passed()
        both = [trialrun.run_async(task, numbers(1), checks=checks) for _ in range(2)]
        assert all(await asyncio.gather(*both))
        assert loops[0] is loops[1] is not loops[2] is loops[3] is asyncio.get_running_loop()
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def test_print_goes_where_it_always_does(capfd: pytest.CaptureFixture[str]) -> None:
    trialrun.run(lambda case: print('{"id": 1, "error": "no"}'), numbers(1)).assert_passed()
    assert capfd.readouterr().out == '{"id": 1, "error": "no"}\n'


def test_a_forgotten_await_is_an_error() -> None:
    coroutine = echo({})
    with contextlib.closing(coroutine):
        [error] = column(trialrun.run(lambda case: [coroutine], numbers(1)), "error")
    assert "the output[0] is of type coroutine (add `await`)" in error
    running = trialrun.run_async(echo, numbers(1))
    with pytest.raises(TypeError, match="add `await`"):
        bool(running)
    asyncio.run(running).assert_passed()


def test_a_trial_with_no_output_fails_each_check_in_the_rows() -> None:
    def task(case: Case) -> Any:
        if case["n"] == 1:
            raise ValueError("no answer")
        return case["n"]

    result = trialrun.run(task, numbers(2), checks=[correct])
    for name in ["metric.passed", "metric.correct"]:
        assert column(result, name) == [True, False]
