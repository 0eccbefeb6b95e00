"""One run of the binary."""

import concurrent.futures
import contextlib
import contextvars
import dataclasses
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._binary import find_binary
from ._cases import CASE_FILE
from ._config import in_python_terms
from ._progress import Display, Progress, choose_display
from ._result import Result, RunError

_STOP_SECONDS = 5.0
_PROGRESS_FIELDS = [field.name for field in dataclasses.fields(Progress)]

_ADVICE = {
    "folderTaken": (
        "Give another `out` or `run_id`, or recheck=True to keep its outputs and check each again. "
        "trialrun.load reads the result that is there."
    ),
    "changed": (
        "Give another `out` or `run_id` to start a new run. The text after @ is a hash of the "
        "task's code and data: if an edit to those cannot affect a result, give the earlier hash "
        "as `code_version`."
    ),
    "changedChecks": "Give recheck=True to keep every output and check each again.",
    "changedFiles": (
        "Give another `out` or `run_id` to start a new run or, if the change cannot affect a "
        "result, accept_changed_files=True."
    ),
}


class Process:
    """Starts `trialrun run`. A thread follows it, so that a blocked loop hides nothing."""

    def __init__(
        self,
        config: str,
        flags: list[str],
        variables: dict[str, str],
        socket: Path,
        progress: bool | Callable[[Progress], object],
    ) -> None:
        self.ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        """Done once the binary has exited, or a `progress` function has raised an error."""
        self.ended.set_running_or_notify_cancel()
        self._figures: dict[str, Any] | None = None
        self._other_stderr: list[str] = []
        self._case_file = socket.with_name(CASE_FILE)
        # Files, unlike pipes, need no thread to keep them moving. These have no name.
        self._stdout = tempfile.TemporaryFile(dir=socket.parent)  # noqa: SIM115
        with tempfile.TemporaryFile(dir=socket.parent) as stdin:
            stdin.write(config.encode())
            stdin.seek(0)
            self._process = subprocess.Popen(
                [find_binary(), "run", "-", "--resume", "--json", "--progress=json", *flags],
                stdin=stdin,
                stdout=self._stdout,
                stderr=subprocess.PIPE,
                env={
                    **os.environ,
                    **variables,
                    "TRIALRUN_PYTHON_SOCKET": str(socket),
                    "NO_COLOR": "1",
                },
                # Ctrl-C then reaches it once, through `stop`, also in a notebook.
                start_new_session=True,
            )
        self._display = choose_display() if progress is True else Display()
        self._show = progress if callable(progress) else self._display.show
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=[self._follow], name="trialrun", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        """End the binary, cleanly if it obeys in time, and say how to continue."""
        try:
            self._process.terminate()
            self._thread.join(_STOP_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
        if self._figures:
            self.print_ending()

    def print_ending(self, preface: str = "") -> None:
        """Print the summary, or why there is no verdict, for when the caller cannot be told."""
        try:
            ending = str(self.result())
        except RunError as error:
            ending = str(error)
        self._display.remark(preface + ending)

    def result(self) -> Result:
        """Return the result, once it has `ended`."""
        __tracebackhide__ = True
        if self._figures and self._figures["decision"] is not None:
            return Result(self._figures)
        raise self._error()

    def _error(self) -> RunError:
        if self._figures is None:
            status = self._process.returncode
            # For a bad flag it prints the cause, and then how to use the command.
            said = "".join(self._other_stderr).removeprefix("error: ").partition("\n\n")[0].strip()
            if status >= 0:
                return RunError(
                    in_python_terms(said) or f"the trialrun binary exited with status {status}"
                )
            return RunError(
                f"the trialrun binary was ended by signal {-status}. Finished trials are kept: to "
                f"continue, make the same call with the run's folder as `out`.\n{said}".strip()
            )
        error, folder = self._figures["error"], self._figures["folder"]
        advice = _ADVICE.get(error["kind"], "")
        if folder:
            advice = f"There is no verdict. To continue, make the same call with out={folder!r}."
        # A run that has started may quote what the task said.
        message = error["message"] if folder else in_python_terms(error["message"])
        return RunError(f"{message}\n{advice}".strip(), Path(folder) if folder else None)

    def _follow(self) -> None:
        assert self._process.stderr
        with self._process.stderr, self._stdout, contextlib.closing(self._display):
            for line in self._process.stderr:
                try:
                    self._handle(line.decode(errors="replace"))
                except BaseException as error:
                    self._show = self._display.show
                    if not self.ended.done():
                        self.ended.set_exception(error)
            self._process.wait()
            self._stdout.seek(0)
            with contextlib.suppress(ValueError):
                self._figures = json.load(self._stdout)
        if not self.ended.done():
            self.ended.set_result(None)

    def _handle(self, line: str) -> None:
        if line.startswith('{"progress":'):
            # It has been read by now, and may hold secrets, so a crash must not leave it behind.
            self._case_file.unlink(missing_ok=True)
            progress = json.loads(line)["progress"]
            self._show(Progress(*(progress[name] for name in _PROGRESS_FIELDS)))
        elif line.startswith('{"warning":'):
            self._display.remark(f"warning: {json.loads(line)['warning']}")
        else:
            self._other_stderr.append(line)
