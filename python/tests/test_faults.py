"""Errors, timeouts and blocked loops, with many calls in flight."""

import asyncio
import json
import socket
import sys
import threading
import time
import urllib.error
import urllib.request
from email.message import Message
from types import SimpleNamespace
from typing import Any

import openai
import pytest
from support import PATIENCE, Case, column, correct, echo, numbers, python, write

import trialrun


class StatusError(Exception):
    def __init__(self, status: int, code: str | None = None, wait: str = "0.01") -> None:
        self.status_code, self.code = status, code
        self.response = SimpleNamespace(headers={"Retry-After": wait})


class ResponseError(Exception):
    """As `requests` and `httpx` raise."""

    def __init__(self, status: int) -> None:
        self.response = SimpleNamespace(status_code=status, headers={"retry-after": "0.01"})


def raised_while_handling(first: Exception) -> Exception:
    error = RuntimeError("the agent failed")
    error.__context__ = first
    return error


def raised_from(cause: Exception, error: Exception | None = None) -> Exception:
    error = error or RuntimeError("the agent failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "result", "attempts"),
    [
        (ValueError("no"), "error", 2),
        (SystemExit(1), "error", 2),
        (asyncio.CancelledError(), "error", 2),
        (AssertionError(), "error", 2),
        (trialrun.PermanentError("no"), "error", 1),
        (trialrun.ThrottledError(retry_after=0.01), "passed", 4),
        (StatusError(429), "passed", 4),
        (StatusError(429, None, "soon"), "passed", 4),
        (StatusError(400), "error", 2),
        (ResponseError(429), "passed", 4),
        (ResponseError(404), "error", 2),
        (raised_from(raised_from(StatusError(429))), "passed", 4),
        (StatusError(503), "unknown", 2),
        (raised_from(urllib.error.URLError("reset")), "unknown", 2),
        (urllib.error.HTTPError("/", 400, "no credit", Message(), None), "unknown", 2),
        (raised_while_handling(StatusError(429)), "passed", 4),
        (ConnectionError("the device is gone"), "error", 2),
        (raised_from(StatusError(503), trialrun.PermanentError("no")), "error", 1),
    ],
    ids=repr,
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_error_is_handled_by_its_kind(
    error: BaseException, result: str, attempts: int, is_async: bool
) -> None:
    def task(case: Case) -> None:
        if trialrun.current_trial().attempt < 4:
            raise error

    async def async_task(case: Case) -> None:
        task(case)

    [row] = trialrun.run(async_task if is_async else task, numbers(1), retry=2).rows()
    assert (row["result"], row["attempts"]) == (result, attempts)


def test_an_outage_fails_no_sound_agent() -> None:
    def task(case: Case) -> Any:
        if 10 <= case["n"] < 30:
            raise StatusError(502)
        return case["n"]

    result = trialrun.run(task, numbers(40), checks=[correct], at_least=0.8, concurrency=1)
    assert result.verdict == "inconclusive"


def test_a_timeout_inside_urllib_is_not_the_functions_failure() -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        [row] = trialrun.run(lambda case: opener.open(url, timeout=0.05), numbers(1)).rows()
    assert (row["result"], row["error"].startswith("TimeoutError")) == ("unknown", True)


def test_a_server_that_never_answers_stops_the_run() -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        client = openai.OpenAI(base_url=url, api_key="x", max_retries=0)
        with pytest.raises(trialrun.RunError, match=r"the same error.*APIConnectionError"):
            trialrun.run(lambda case: client.models.list(), numbers(40), checks=[correct])


@pytest.mark.parametrize(
    "error",
    [raised_from(StatusError(401)), StatusError(402), StatusError(429, "insufficient_quota")],
    ids=repr,
)
def test_a_bad_key_or_an_empty_account_stops_the_run(error: Exception) -> None:
    def task(case: Case) -> None:
        raise error

    with pytest.raises(trialrun.RunError, match=r"(?s)StatusError.*There is no verdict"):
        trialrun.run(task, numbers(1))


def test_an_error_keeps_its_kind_in_a_task_group() -> None:
    async def fail() -> None:
        raise trialrun.FatalError("no key")

    async def task(case: Case) -> None:
        if sys.version_info < (3, 11):
            await asyncio.gather(fail())
        else:
            async with asyncio.TaskGroup() as group:
                group.create_task(fail())

    with pytest.raises(
        trialrun.RunError, match=r"FatalError: no key \(test_faults.py:\d+, in fail"
    ):
        trialrun.run(task, numbers(1))


def test_an_exit_or_an_interrupt_in_a_subtask_does_not_end_the_loop() -> None:
    async def fail(kind: type[BaseException]) -> None:
        raise kind

    result = trialrun.run(lambda case: asyncio.wait_for(fail(SystemExit), PATIENCE), numbers(1))
    assert column(result, "result") == ["error"]
    with pytest.raises(trialrun.RunError, match="KeyboardInterrupt"):
        trialrun.run(lambda case: asyncio.wait_for(fail(KeyboardInterrupt), PATIENCE), numbers(1))


def test_a_traceback_points_into_the_users_code() -> None:
    def parse(case: Case) -> Any:
        return json.loads("not JSON")

    result = trialrun.run(parse, numbers(1))
    place = f"(test_faults.py:{parse.__code__.co_firstlineno + 1}, in parse)"
    assert place in str(result)
    lines = column(result, "error")[0].splitlines()
    assert lines[0].endswith(place)
    assert (__file__ in lines[2], lines[3].strip()) == (True, 'return json.loads("not JSON")')


def test_a_timeout_cancels_one_call_and_harms_no_neighbour() -> None:
    canceled = asyncio.Event()
    others = 15

    async def task(case: Case) -> Any:
        if case["n"] == 0:
            try:
                await asyncio.Event().wait()
            finally:
                canceled.set()
        # Eight rounds of these outlast the timeout, so some are under way at the cancel.
        await asyncio.sleep(0.5)
        return [case["n"], canceled.is_set()]

    result = trialrun.run(task, numbers(1 + 8 * others), concurrency=1 + others, timeout=3)
    assert column(result, "result") == ["timeout"] + ["passed"] * 8 * others
    numbers_seen, after_the_cancel = zip(*column(result, "output")[1:], strict=True)
    assert numbers_seen == tuple(range(1, 1 + 8 * others))
    assert any(after_the_cancel)


def test_a_thread_that_timed_out_keeps_its_slot_and_its_late_reply_is_dropped() -> None:
    lock, running, most = threading.Lock(), set(), [0]

    def task(case: Case) -> Any:
        with lock:
            running.add(case["n"])
            most[0] = max(most[0], len(running))
        time.sleep(3 if case["n"] == 0 else 0.1)
        running.remove(case["n"])
        return case["n"]

    result = trialrun.run(task, numbers(40), checks=[correct], concurrency=2, timeout=1)
    assert (column(result, "result"), most) == (["timeout"] + ["passed"] * 39, [2])


@pytest.mark.parametrize("task", ["hang", "lambda case: asyncio.to_thread(hang, case)"])
def test_a_hung_thread_does_not_block_the_exit(task: str) -> None:
    write(
        "main.py",
        f"""
        import asyncio, threading, trialrun
        def hang(case):
            return case["n"] or threading.Event().wait()
        result = trialrun.run({task}, [{{"n": 0}}, {{"n": 1}}], concurrency=2, timeout=1)
        print([row["result"] for row in result.rows()])
        """,
    )
    ran = python("main.py")
    assert (ran.stdout, ran.stderr, ran.returncode) == ("['timeout', 'passed']\n", "", 0)


def test_a_blocked_loop_is_charged_only_to_the_call_that_blocks_it() -> None:
    arrived, unblocked = [], asyncio.Event()

    async def block() -> None:
        time.sleep(3)
        unblocked.set()

    async def task(case: Case) -> Any:
        arrived.append(case)
        if case["n"] == 0 and trialrun.current_trial().variant == "a":
            while len(arrived) < 16:
                await asyncio.sleep(0.01)
            await asyncio.gather(block())
        await unblocked.wait()
        await asyncio.sleep(0.2)
        return case["n"]

    result = trialrun.run(
        {"a": task, "b": task}, numbers(8), checks=[correct], concurrency=16, timeout=2
    )
    assert column(result, "result") == ["timeout"] + ["passed"] * 15
    assert (
        "the event loop is blocked at test_faults.py" in (result.folder / "worker.log").read_text()
    )


def test_a_loop_that_stays_stuck_stops_the_run_and_not_the_next() -> None:
    release = threading.Event()

    async def task(case: Case) -> None:
        release.wait(PATIENCE)

    try:
        with pytest.raises(trialrun.RunError, match="There is no verdict"):
            trialrun.run(task, numbers(8), concurrency=8, timeout=0.5)
        trialrun.run(echo, numbers(8)).assert_passed()
    finally:
        release.set()


@pytest.mark.parametrize(("trials", "ending"), [(1, "FAILED: "), (2, "There is no verdict")])
def test_run_async_prints_how_the_run_ended_if_its_loop_is_stuck(trials: int, ending: str) -> None:
    write(
        "main.py",
        f"""
        import asyncio, sys, threading, trialrun
        printed = threading.Event()
        class Stderr:
            def write(self, text):
                print(text)
            def flush(self):
                printed.set()
        sys.stderr = Stderr()
        async def task(case):
            printed.wait()
        options = dict(trials={trials}, concurrency=1, timeout=0.5, progress=False)
        asyncio.run(trialrun.run_async(task, [{{}}], **options))
        """,
    )
    printed = python("main.py").stdout
    assert printed.startswith("run_async cannot return while its event loop is blocked.")
    assert ending in printed


def test_a_worker_of_the_command_that_dies_fails_only_the_guilty_trial() -> None:
    write("cases.jsonl", "\n".join(map(json.dumps, numbers(16))))
    write(
        "agent.py",
        """
        import asyncio, os, trialrun
        async def answer(case):
            print("this is", trialrun.current_trial().case_id)
            await asyncio.sleep(0.1 if case["n"] == 3 else 0.3)
            if case["n"] == 3:
                os._exit(1)
            return case["n"]
        """,
    )
    write("trialrun.toml", "cases = 'cases.jsonl'\ntarget.python = 'agent:answer'")
    ran = python("-m", "trialrun", "run", "-j16", "--out=out")
    assert ran.returncode == 1, ran.stderr
    result = trialrun.load("out")
    assert column(result, "result") == ["passed"] * 3 + ["error"] + ["passed"] * 12
    assert "this is n3" in (result.folder / "worker.log").read_text()
