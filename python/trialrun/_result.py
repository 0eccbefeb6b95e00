"""What a run gives, or raises. The binary writes every figure and every report."""

import html
import json
import os
import subprocess
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ._binary import find_binary

Verdict: TypeAlias = Literal["passed", "failed", "inconclusive"]


class RunError(Exception):
    """The run has no verdict: it was refused, or it stopped. A failed trial is never this."""

    def __init__(self, message: str, folder: Path | None = None) -> None:
        super().__init__(message)
        self.folder = folder
        """The folder to give as `out` to continue the run, if it can be continued."""


class Result:
    """A finished run. It prints as its summary, is true if it passed, and serves as its path."""

    def __init__(self, figures: dict[str, Any]) -> None:
        self.figures = figures
        """The object that `trialrun show --json` prints, with rates, intervals and variants."""

    @property
    def verdict(self) -> Verdict | None:
        """The verdict, or None if there was nothing to decide, as with `no_gate=True`."""
        decision: Verdict | Literal["notEvaluated"] = self.figures["decision"]
        return None if decision == "notEvaluated" else decision

    @property
    def reason(self) -> str:
        """Why the run has its verdict, in one sentence."""
        return str(self.figures["reason"])

    @property
    def score(self) -> float | None:
        """The pass rate or the mean that was seen. With variants it is None: each has its own."""
        score: float | None = self.figures["score"]
        return score

    @property
    def winner(self) -> str | None:
        """The variant that was found to be the best, if one was."""
        winner: str | None = self.figures["winner"]
        return winner

    @property
    def cost(self) -> float:
        """What all attempts and checks reported that they cost."""
        return float(self.figures["usage"]["cost"])

    @property
    def folder(self) -> Path:
        """The run's folder, with its journal, `outcome.json` and `report.html`."""
        return Path(self.figures["folder"])

    def assert_passed(self) -> None:
        """Raise an AssertionError with the summary, unless the run passed.

        An inconclusive run has not passed, nor has one whose required publication failed.
        """
        __tracebackhide__ = True  # pytest then points at the caller.
        if not self:
            raise AssertionError(str(self))

    def rows(self) -> list[dict[str, Any]]:
        """Return a dict for each trial, as for `pandas.DataFrame(result.rows())`.

        As in the summary, a trial with no output has failed each check. pandas would skip a None.
        """
        rows = [json.loads(line) for line in self.report("jsonl").splitlines()]
        flags = {key for row in rows for key, value in row.items() if isinstance(value, bool)}
        failed = {key: False for key in flags if key.startswith("metric.")}
        return [row | failed if row["result"] in ("error", "timeout") else row for row in rows]

    def report(
        self, format: Literal["html", "markdown", "junit", "csv", "jsonl", "json"] = "html"
    ) -> str:
        """Return the text of a report. The HTML is also in `folder`, as `report.html`."""
        return _output_of("report", f"--format={format}", "--", os.fspath(self))

    def __bool__(self) -> bool:
        return self.verdict == "passed" and self.figures["publication"] != "failed"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return str(self.figures["summary"])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def load(folder: str | os.PathLike[str]) -> Result:
    """Read the result of a finished run or variant, given its folder, its ID or "latest"."""
    figures = json.loads(_output_of("show", "--json", "--", os.fspath(folder)))
    if figures["decision"] is None:
        message = f"the run is unfinished: {figures['error']['message']}"
        raise RunError(message, Path(figures["folder"]))
    return Result(figures)


def runs() -> list[dict[str, Any]]:
    """Return a dict for each run under `.trialrun`, as `trialrun list --json` gives them."""
    entries: list[dict[str, Any]] = json.loads(_output_of("list", "--json"))
    return entries


def _output_of(*arguments: str) -> str:
    ran = subprocess.run([find_binary(), *arguments], capture_output=True, check=False)
    if ran.returncode != 0:
        raise RunError(ran.stderr.decode(errors="replace").removeprefix("error: ").strip())
    return ran.stdout.decode()
