"""Shows the binary's line of progress where the user can see it."""

import contextlib
import dataclasses
import html
import os
import sys
import time
from typing import Any, TextIO

_PLAIN_INTERVAL_SECONDS = 15


@dataclasses.dataclass(frozen=True)
class Progress:
    """How far a run is, in trials. A `progress` function gets one about ten times a second."""

    planned: int
    finished: int
    running: int
    failed: int
    unknown: int
    text: str
    """All of it as one line, with the pass rate and the time left."""


class Display:
    """Shows no progress."""

    def show(self, progress: Progress) -> None:
        pass

    def clear(self) -> None:
        pass

    def close(self) -> None:
        self.clear()

    def remark(self, text: str) -> None:
        self.clear()
        print(text, file=sys.stderr, flush=True)


def choose_display() -> Display:
    """Return the display for a notebook, a terminal or a log."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook()
    if os.environ.get("TERM") != "dumb":
        with contextlib.suppress(AttributeError, OSError, ValueError):
            if sys.stderr.isatty():
                return _Terminal(open(os.dup(sys.stderr.fileno()), "w"))
            if "PYTEST_CURRENT_TEST" in os.environ:  # pytest holds back stderr until a test ends.
                return _Terminal(open("/dev/tty", "w"))
    return _Log()


class _Log(Display):
    def __init__(self) -> None:
        self._shown_at = time.monotonic()

    def show(self, progress: Progress) -> None:
        if time.monotonic() - self._shown_at >= _PLAIN_INTERVAL_SECONDS:
            self._shown_at = time.monotonic()
            self.remark(progress.text)


class _Terminal(Display):
    """Draws to the right of the cursor and puts it back, so that other output goes on as usual."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def show(self, progress: Progress) -> None:
        self._write(f"\x1b7\x1b[?7l\x1b[K {progress.text}\x1b[?7h\x1b8")

    def clear(self) -> None:
        self._write("\x1b[K")

    def close(self) -> None:
        self.clear()
        with contextlib.suppress(OSError):
            self._terminal.close()

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # A terminal that has gone stops no run.
            self._terminal.write(text)
            self._terminal.flush()


class _Notebook(Display):
    def __init__(self) -> None:
        display = sys.modules["IPython.display"].display
        self._output: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def show(self, progress: Progress) -> None:
        bar = f'<progress max="{progress.planned}" value="{progress.finished}"></progress>'
        shown = {"text/plain": progress.text, "text/html": f"{bar} {html.escape(progress.text)}"}
        self._output.update(shown, raw=True)
