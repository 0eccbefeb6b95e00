"""Stopping a run, and continuing it with the same call."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import Any

import pytest
from support import PATIENCE, Case, column, correct, echo, numbers, python, write

import trialrun

# With the argument `hang`, it finishes 8 trials, holds 8 more, and prints the ID of the binary.
SCRIPT = """
    import asyncio, os, signal, sys, threading, trialrun
    from pathlib import Path

    signal.signal(signal.SIGINT, signal.default_int_handler)

    def note(case):
        with open("calls", "a") as calls:
            print(case["n"], file=calls)
        return case["n"] >= 8 and "hang" in sys.argv

    async def on_loop(case):
        if note(case):
            await asyncio.Event().wait()

    def on_thread(case):
        if note(case):
            threading.Event().wait()

    def tell(progress):
        if (progress.finished, progress.running) == (8, 8) and "hang" in sys.argv:
            print(Path(f"/proc/self/task/{{os.getpid()}}/children").read_text(), flush=True)

    cases = [{{"n": n}} for n in range(24)]
    options = dict(concurrency=8, out="out", progress=tell)
    print({call}.figures["counts"]["passed"])
"""


def wait_for_exit(pid: int) -> None:
    deadline = time.monotonic() + PATIENCE
    with contextlib.suppress(OSError):
        while "(zombie)" not in Path(f"/proc/{pid}/status").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the binary in /proc")
@pytest.mark.parametrize(
    "call",
    [
        "trialrun.run(on_loop, cases, **options)",
        "trialrun.run(on_thread, cases, **options)",
        "asyncio.run(trialrun.run_async(on_loop, cases, **options))",
    ],
)
@pytest.mark.parametrize(
    ("victim", "number", "message"),
    [
        ("python", signal.SIGINT, "Stopped with 8 of 24 trials finished and kept"),
        ("python", signal.SIGKILL, ""),
        ("binary", signal.SIGKILL, "RunError: the trialrun binary was ended by signal 9"),
    ],
)
def test_a_signal_leaves_no_process_and_a_run_that_resumes(
    call: str, victim: str, number: int, message: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    write("main.py", SCRIPT.format(call=call))
    monkeypatch.setenv("TMPDIR", ".")
    with subprocess.Popen(
        [sys.executable, "main.py", "hang"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as script:
        try:
            assert script.stdout
            binary = int(script.stdout.readline())
            os.kill(binary if victim == "binary" else script.pid, number)
            assert message in script.communicate(timeout=PATIENCE)[1]
        finally:
            script.kill()
    wait_for_exit(binary)
    assert list(Path().rglob("cases.jsonl")) == []
    with pytest.raises(trialrun.RunError, match="unfinished: 8 trials finished"):
        trialrun.load("out")

    Path("calls").unlink()
    assert python("main.py").stdout == "24\n"
    assert sorted(map(int, Path("calls").read_text().split())) == list(range(8, 24))


def test_canceling_run_async_cancels_its_calls() -> None:
    started, ended = asyncio.Event(), []

    async def task(case: Case) -> None:
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            ended.append(case["n"])

    async def main() -> None:
        running = asyncio.create_task(trialrun.run_async(task, numbers(1)))
        await started.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert (ended, asyncio.all_tasks()) == ([0], {asyncio.current_task()})

    asyncio.run(main())


def test_a_loop_that_cancels_its_other_tasks_first_stops_the_run_cleanly(
    capsys: pytest.CaptureFixture[str],
) -> None:
    calls: list[Any] = []
    started = asyncio.Event()

    async def task(case: Case) -> None:
        try:
            calls.append(asyncio.current_task())
            started.set()
            await asyncio.Event().wait()
        finally:
            time.sleep(0.3)  # Time for the binary to notice a connection that was closed too soon.

    async def main() -> None:
        running = asyncio.create_task(trialrun.run_async(task, numbers(1), progress=True))
        await started.wait()
        others = asyncio.all_tasks() - {asyncio.current_task(), running, *calls}
        for canceled in [*others, *calls, running]:
            canceled.cancel()
        await asyncio.wait([running])

    asyncio.run(main())
    assert "Stopped with 0 of 1 trial finished" in capsys.readouterr().err


def test_the_same_call_continues_an_unfinished_run_and_no_other() -> None:
    calls = []

    def task(case: Case) -> Any:
        calls.append(case["n"])
        if calls == [0, 1, 2]:
            raise trialrun.FatalError("no key")
        return case["n"]

    def call(**changes: Any) -> trialrun.Result:
        arguments: Any = {
            "cases": numbers(4),
            "checks": [correct],
            "concurrency": 1,
            "run_id": "a/b",
        }
        return trialrun.run(task, **arguments | changes)

    with pytest.raises(trialrun.RunError, match=r"(?s)no key.*same call with out=") as stopped:
        call()
    assert stopped.value.folder
    assert (
        "make the same call" in python("-m", "trialrun", "resume", str(stopped.value.folder)).stderr
    )
    change: Any
    for change in [
        {"cases": numbers(5)},
        {"at_least": 0.1},
        {"trials": 2},
        {"limit": 3},
        {"no_gate": True},
    ]:
        with pytest.raises(trialrun.RunError, match="start a new run"):
            call(**change)
    call(run_id=None, out=stopped.value.folder, concurrency=2).assert_passed()
    assert sorted(calls) == [0, 1, 2, 2, 3]
    with pytest.raises(trialrun.RunError, match=r"(?s)already holds a run.*recheck=True"):
        call()

    other = {"correct": lambda case, output: output < 2}
    assert column(call(checks=other, recheck=True), "metric.correct") == [True, True, False, False]
    assert len(calls) == 5


def test_the_command_says_where_a_run_of_functions_goes_on() -> None:
    trialrun.run(echo, numbers(1), checks=[correct], out="run")
    for verb in ["resume run", "rerun run", "score run --out scored"]:
        command = [sys.executable, "-m", "trialrun", *verb.split()]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        assert ran.returncode == 2
        assert "the Python program that called `trialrun.run`" in ran.stderr


def test_errors_of_a_finished_run_can_be_retried() -> None:
    def task(case: Case) -> float:
        return 1 / (trialrun.current_trial().attempt - 1)

    assert trialrun.run(task, numbers(1), out="out").verdict == "failed"
    assert trialrun.run(task, numbers(1), out="out", retry_errors=True).verdict == "passed"


EDITED = """
    import argparse, functools, openai, os, pathlib, prompts, pydantic, trialrun, types

    LIMIT = 10
    TOOLS = [{"name": "search"}, {"one", "two", "three"}]
    UNUSED = 1
    ARGS = argparse.Namespace(model="first", file=pathlib.Path("a.txt"), stop_token="END OF TEXT")
    STYLE = types.SimpleNamespace(tone="warm", api_key="0f1e2d3c4b5a6978")
    CHAT = openai.OpenAI(base_url="http://127.0.0.1:1/v1", api_key="0f1e2d3c4b5a6978").chat

    class Reply(pydantic.BaseModel):
        text: str = pydantic.Field(description="one word")

    @functools.cache
    def helper(text="default"):
        return Reply(text=text).text + prompts.SYSTEM

    class Agent:
        def __init__(self, model):
            self.model = model

        def answer(self, case, style):  # a comment
            if case["n"] == 1 and not os.path.exists("fixed"):
                raise trialrun.FatalError("not yet")
            assert ARGS and STYLE and CHAT
            return len(helper() + self.model + style) + len(TOOLS) - LIMIT

    def check(case, output):
        return output != 1000

    task = functools.partial(Agent("small").answer, style="terse")
    print(trialrun.run(task, [{"n": 0}, {"n": 1}], checks=[check], out="out", rate="2/s").verdict)
"""


@pytest.mark.parametrize(
    ("old", "new", "refusal"),
    [
        ("# a comment", "\n        # another", None),
        ("UNUSED = 1", "UNUSED = 2", None),
        ('rate="2/s"', "concurrency=3", None),
        ("0f1e2d3c", "a9b8c7d6", None),
        ("first", "second", "code_version"),
        ("a.txt", "b.txt", "code_version"),
        ("END OF TEXT", "END OF REPLY", "code_version"),
        ("warm", "cold", "code_version"),
        ("/v1", "/v2", "code_version"),
        ("- LIMIT", "+ LIMIT", "code_version"),
        ("LIMIT = 10", "LIMIT = 11", "code_version"),
        ("search", "browse", "code_version"),
        ("default", "other", "code_version"),
        ("one word", "two words", "code_version"),
        ("small", "large", "code_version"),
        ("terse", "long", "code_version"),
        ("Be kind", "Be very brief", "code_version"),
        ("!= 1000", "< 1000", "recheck=True"),
    ],
)
def test_an_edit_is_refused_if_it_can_affect_a_result(
    old: str, new: str, refusal: str | None
) -> None:
    files = {"main.py": textwrap.dedent(EDITED), "prompts.py": "SYSTEM = 'Be kind'"}
    for name, text in files.items():
        write(name, text)
    assert "not yet" in python("main.py").stderr
    for name, text in {**files, "fixed": ""}.items():
        write(name, text.replace(old, new))
    ran = python("main.py")
    assert refusal in ran.stderr if refusal else ran.stdout == "passed\n", ran.stderr


def test_the_earlier_hash_as_code_version_accepts_an_edit() -> None:
    def broken(case: Case) -> None:
        if case["n"] == 1:
            raise trialrun.FatalError("a typing error")

    options: Any = {"out": "out", "name": "agent", "concurrency": 1}
    with pytest.raises(trialrun.RunError, match="a typing error"):
        trialrun.run(broken, numbers(2), **options)
    with pytest.raises(trialrun.RunError, match="code_version") as refused:
        trialrun.run(lambda case: 1, numbers(2), **options)
    earlier = str(refused.value).split("@")[1][:12]
    result = trialrun.run(lambda case: 1, numbers(2), code_version=earlier, **options)
    assert column(result, "output") == [None, 1]


def test_runs_whose_checks_differ_are_compared_only_under_one_code_version() -> None:
    def call(check: Any, **options: Any) -> trialrun.Result:
        return trialrun.run(echo, numbers(2), checks={"x": check}, trials=20, **options)

    with pytest.raises(trialrun.RunError, match=r"check\.x"):
        call(lambda case, output: True, against=call(correct), margin=0.5)
    base = call({"python": correct, "code_version": "1"})
    call(
        {"python": lambda case, output: True, "code_version": "1"}, against=base, margin=0.5
    ).assert_passed()


READS = """
    import os, pathlib, sys, trialrun

    STYLE = pathlib.Path("style.txt")

    def task(case):
        with open("log.txt", "a") as log, open("prompt.txt") as prompt:
            print(case, file=log)
            if case["n"] == 1 and not os.path.exists("fixed"):
                raise trialrun.FatalError("not yet")
            texts = [prompt.read(), STYLE.read_text(), pathlib.Path("more", "tone.txt").read_text()]
            return [*texts, os.getenv("MODEL"), os.getenv("MY_API_KEY")]

    options = dict(out="out", concurrency=1, accept_changed_files="accept" in sys.argv)
    print(trialrun.run(task, [{"n": 0}, {"n": 1}], **options).verdict)
"""


@pytest.mark.parametrize(
    ("changed", "refusal"),
    [
        ("log.txt", None),
        ("MY_API_KEY", None),
        ("MODEL", "code_version"),
        ("prompt.txt", "accept_changed_files"),
        ("style.txt", "accept_changed_files"),
        ("more/tone.txt", "accept_changed_files"),
    ],
)
def test_the_files_and_variables_that_a_task_names_are_held(
    changed: str, refusal: str | None, monkeypatch: pytest.MonkeyPatch
) -> None:
    def give(name: str, value: str) -> None:
        if name.isupper():
            monkeypatch.setenv(name, value)
        else:
            write(name, value)

    write("main.py", READS)
    Path("more").mkdir()
    for name in ["log.txt", "prompt.txt", "style.txt", "more/tone.txt", "MODEL", "MY_API_KEY"]:
        give(name, "old")
    assert "not yet" in python("main.py").stderr
    give("fixed", "")
    give(changed, "new")
    ran = python("main.py")
    assert refusal in ran.stderr if refusal else ran.stdout == "passed\n", ran.stderr
    if refusal == "accept_changed_files":
        assert python("main.py", "accept").stdout == "passed\n"


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        ("return output in open('gold/a.txt').read()", True),
        ("return output in Path('gold', case['id'] + '.txt').read_text()", True),
        ("return output in (Path(__file__).parent / f'gold/{case[\"id\"]}.txt').read_text()", True),
        ("import accepted; return output in accepted.ALL", True),
        ("return output == 'good'", False),
    ],
)
def test_a_check_whose_data_was_edited_is_another_check(body: str, is_refused: bool) -> None:
    write(
        "main.py",
        f"""
        import sys, trialrun
        from pathlib import Path
        def ok(case, output):
            {body}
        options = dict(against="base", margin=0.9) if sys.argv[1:] else dict(out="base")
        cases = [{{"id": "a"}}]
        result = trialrun.run(lambda case: "good", cases, checks=[ok], trials=9, **options)
        print(result.verdict)
        """,
    )
    os.mkdir("gold")
    write("gold/a.txt", "good")
    write("accepted.py", "ALL = ['good']")
    assert python("main.py").stdout == "passed\n"
    write("gold/a.txt", "good or bad")
    write("accepted.py", "ALL = ['good', 'bad']")
    ran = python("main.py", "again")
    assert "check.ok" in ran.stderr if is_refused else ran.stdout == "passed\n", ran.stderr
