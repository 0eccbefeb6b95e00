"""Progress in a terminal, under pytest and in a notebook."""

import contextlib
import os
import pty
import subprocess
import sys
from typing import Any

import nbclient
import nbformat
import pandas
import pytest
from support import PATIENCE, correct, echo, numbers, write

import trialrun


def test_a_function_gets_the_progress_and_warnings_are_printed(
    capsys: pytest.CaptureFixture[str],
) -> None:
    seen: list[trialrun.Progress] = []
    trialrun.run(
        echo, [{"n": 1, "expected": 2, "solution": 2}], checks=[correct], progress=seen.append
    )
    assert (seen[-1].planned, seen[-1].finished, seen[-1].failed) == (1, 1, 1)
    warning = capsys.readouterr().err
    assert warning.startswith("warning: ")
    assert "solution" in warning


def test_an_error_in_that_function_stops_the_run() -> None:
    with pytest.raises(ZeroDivisionError):
        trialrun.run(echo, numbers(100), rate="1/s", out="out", progress=lambda progress: 1 / 0)
    with pytest.raises(trialrun.RunError, match="unfinished"):
        trialrun.load("out")


@pytest.mark.parametrize("command", ["test_it.py", "-m pytest -p no:cacheprovider test_it.py"])
def test_a_terminal_shows_progress(command: str) -> None:
    write(
        "test_it.py",
        """
        import trialrun
        def test_it():
            trialrun.run(dict, [{}], trials=7).assert_passed()
        if __name__ == "__main__":
            test_it()
        """,
    )
    ours, theirs = pty.openpty()
    # The leader of a new session gets the first terminal that it opens as its own.
    shell = f'exec "$0" {command} <> {os.ttyname(theirs)} >&0 2>&0'
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        ["sh", "-c", shell, sys.executable], env=environment, start_new_session=True
    ) as child:
        assert child.wait(PATIENCE) == 0
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert b"7/7, " in shown


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_notebook_shows_progress_and_the_summary() -> None:
    pandas.DataFrame(numbers(3)).to_parquet("cases.parquet")
    cells = [
        """
import asyncio, pandas, trialrun
cases = pandas.read_parquet("cases.parquet")
async def agent(case):
    await asyncio.sleep(0)
    return 2 // case["n"]
def correct(case, output):
    assert output == case["expected"]
""",
        "trialrun.run(agent, cases, checks=[correct], trials=2)",
        "result = await trialrun.run_async(agent, cases, checks=[correct], trials=2)\nresult",
        "print(pandas.DataFrame(result.rows()).error[0])",
    ]
    v4: Any = nbformat.v4
    notebook = v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=PATIENCE).execute()
    for cell in notebook.cells[1:3]:
        progress, summary = (output.data["text/html"] for output in cell.outputs)
        assert progress.startswith('<progress max="6" value="6">')
        assert summary.startswith("<pre>FAILED: ")
    assert 'return 2 // case["n"]' in notebook.cells[3].outputs[0].text
