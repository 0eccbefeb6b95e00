"""`run` and `run_async`."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import os
import tempfile
import threading
from collections.abc import Coroutine, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ._cases import case_source
from ._config import Config
from ._options import Cases, Checks, Options, Tasks
from ._process import Process
from ._result import Result
from ._server import CLEANUP_SECONDS, Server
from ._worker import new_loop

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The path of a socket holds about 100 bytes, and the names that are added here take 25.
_LONGEST_TEMPORARY_FOLDER = 70
# A loop that has not dealt with the end of a run by then is taken to be stuck.
_STUCK_SECONDS = CLEANUP_SECONDS + 1


def run(task: Tasks, cases: Cases, *, checks: Checks = (), **options: Unpack[Options]) -> Result:
    """Run trials of `task` on each case, check the outputs, and give a verdict.

    It works whether or not a loop is running. Async functions run on a loop that trialrun keeps on
    another thread, so use `run_async` if they need objects that belong to your own loop.

    Args:
        task: A function of the case, plain or async, or a dict of them by the name of the variant.
            It gets the case as a dict, without `expected`, and returns what JSON can hold.
        cases: A path, an iterable of dicts, or a data frame.
        checks: Functions of the whole case and the output, in a list or in a dict by name. Each
            returns a bool, a number or a dict of them, and a failed assert is false. In a dict, a
            check may also be a table of the config, such as `{"contains": "{{ city }}"}`.
        **options: Any key of the config, and the others that `Options` lists. The usual ones:

            - `trials`, `concurrency`, `timeout`, `retry`: how to run.
            - `at_least`: the pass rate to require. By default every trial must pass.
            - `baseline` or `against`, and `margin`: the variant or the run to be no worse than.
            - `stop_early`: stop once the verdict is known.
            - `out`: the run's folder. If it holds an unfinished run, that is continued.
            - `progress`: False for none, or a function that gets each `Progress`.

    Raises:
        RunError: The experiment was refused, or the run stopped with no verdict.
    """
    __tracebackhide__ = True
    with _started(task, cases, checks, options) as (process, server):
        loop = _background_loop()

        async def serve() -> None:
            async with server.serving():
                await asyncio.wait([_when_done(process.ended)])

        serving = asyncio.run_coroutine_threadsafe(serve(), loop)
        try:
            process.ended.result()
        except BaseException:
            server.mute()
            process.stop()
            raise
        finally:
            if concurrent.futures.wait([serving], _STUCK_SECONDS).not_done:
                _forget_loop()  # It is stuck, so the next run needs another.
    return process.result()


def run_async(
    task: Tasks, cases: Cases, *, checks: Checks = (), **options: Unpack[Options]
) -> Coroutine[Any, Any, Result]:
    """Do what `run` does, with async functions on the running loop.

    Canceling it stops the run cleanly, as Ctrl-C does.
    """
    return _MustAwait(_run_async(task, cases, checks, options))


class _MustAwait(Coroutine[Any, Any, Result]):
    """A coroutine that is neither true nor false, so that an `assert` with no `await` fails."""

    def __init__(self, coroutine: Coroutine[Any, Any, Result]) -> None:
        self._coroutine = coroutine

    def __bool__(self) -> NoReturn:
        raise TypeError("run_async has no result until it is awaited; add `await`")

    def __await__(self) -> Generator[Any, None, Result]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()


async def _run_async(task: Tasks, cases: Cases, checks: Checks, options: Options) -> Result:
    __tracebackhide__ = True
    with _started(task, cases, checks, options) as (process, server):
        ended, has_returned = _when_done(process.ended), threading.Event()

        def remark_if_stuck(_: object) -> None:
            # If the binary has ended already, this is called at once, and must not wait.
            if threading.get_ident() != caller and not has_returned.wait(_STUCK_SECONDS):
                process.print_ending("run_async cannot return while its event loop is blocked.\n")

        caller = threading.get_ident()
        process.ended.add_done_callback(remark_if_stuck)
        async with server.serving():
            try:
                await asyncio.wait([ended])
                process.ended.result()
            except BaseException:
                has_returned.set()
                server.mute()
                process.stop()
                raise
            has_returned.set()
    return process.result()


@contextlib.contextmanager
def _started(
    task: Tasks, cases: Cases, checks: Checks, options: Options
) -> Iterator[tuple[Process, Server]]:
    progress = options.pop("progress", None)
    config = Config(task, checks, options)
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
    # Only this user can enter the folder, and so call the functions or read the cases.
    with tempfile.TemporaryDirectory(prefix="trialrun-", dir=None if is_short else "/tmp") as name:
        text, socket = config.text(case_source(cases, Path(name))), Path(name, "socket")
        server = Server(socket, config.functions)
        try:
            variables = config.fingerprints.credentials.variables()
            variables |= config.fingerprints.path_variables()
            process = Process(
                text, config.flags, variables, socket, True if progress is None else progress
            )
        except BaseException:
            server.close()
            raise
        try:
            yield process, server
        finally:
            config.fingerprints.end_run()


def _when_done(future: concurrent.futures.Future[None]) -> asyncio.Future[None]:
    """Return a future of the running loop that is done when `future` is, and never fails."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[None] = loop.create_future()

    def notify(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(done.set_result, None)

    future.add_done_callback(notify)
    return done


# One loop serves every call of `run`, since a client or a lock that is made once, as a global,
# works only on the loop that first used it.
_shared: dict[int, tuple[asyncio.AbstractEventLoop, threading.Thread]] = {}
_shared_lock = threading.Lock()


def _background_loop() -> asyncio.AbstractEventLoop:
    with _shared_lock:
        # It is kept by process ID, because a forked child has none of its parent's threads.
        loop, thread = _shared.get(os.getpid(), (None, None))
        if loop and thread is not threading.current_thread():
            return loop
        loop = new_loop()
        thread = threading.Thread(
            target=_keep_running, args=[loop], name="trialrun-loop", daemon=True
        )
        thread.start()
        _shared[os.getpid()] = (loop, thread)
        return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these out of any task. The call that awaits that task gets them too.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _forget_loop() -> None:
    _shared.pop(os.getpid(), None)
