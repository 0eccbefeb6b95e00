"""Serves a Python function to trialrun, as a task or as a scorer.

The `trialrun` binary runs this file with `python -c SOURCE module:function task|scorer`, and the
`trialrun` package imports it as `trialrun._worker`. So it is one file, and needs only the standard
library. docs/processes.md describes the lines that it reads and writes.

In order: what a function can use, JSON, errors and check results, threads, the connection, and the
program.
"""

# It also runs on Python 3.9, which is the `python3` of macOS.
# ruff: noqa: B905, RUF007

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import dataclasses
import dis
import enum
import functools
import importlib
import importlib.util
import inspect
import io
import json
import math
import os
import queue
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import FrameType
from typing import Any

# What a function can use


class PermanentError(Exception):
    """Raise this to fail the trial with no retry."""

    __module__ = "trialrun"


class FatalError(Exception):
    """Raise this when the set-up is broken. The run stops with no verdict, and can be resumed."""

    __module__ = "trialrun"


class ThrottledError(Exception):
    """Raise this at a rate limit.

    The whole run pauses for `retry_after` seconds, and the attempt is repeated without using a
    retry.
    """

    __module__ = "trialrun"

    def __init__(self, message: object = "rate limited", *, retry_after: float = 1.0) -> None:
        super().__init__(message)
        self.retry_after = float(retry_after)
        if not 0 <= self.retry_after < math.inf:
            raise ValueError(f"retry_after must be a number of seconds, not {retry_after!r}")


@dataclasses.dataclass(frozen=True)
class Trial:
    """The trial that a task or a check is running for."""

    case_id: str
    number: int
    """Which trial of its case this is, from 1."""
    attempt: int
    """Which attempt of the trial this is, from 1."""
    seed: int
    """An integer below 2**53, the same for all attempts and variants of the trial."""
    variant: str | None
    _dir: str = dataclasses.field(repr=False)

    @property
    def dir(self) -> Path:
        """A folder for this attempt alone. Its checks see it too, and then it is removed."""
        os.makedirs(self._dir, exist_ok=True)
        return Path(self._dir)


def current_trial() -> Trial:
    """Return the trial that the calling task or check is running for."""
    call = _current_call.get(None)
    if call is None:
        raise LookupError(
            "no trial is running here: current_trial() works in a task or a check, in the asyncio "
            "tasks that it starts, and in asyncio.to_thread"
        )
    request = call.request
    return Trial(
        case_id=request["case_id"],
        number=request["trial"],
        attempt=request["attempt"],
        seed=request["seed"],
        variant=request.get("variant"),
        _dir=request.get("dir", ""),
    )


def report_usage(
    usage: object = None, /, *, input_tokens: int = 0, output_tokens: int = 0, cost: float = 0.0
) -> None:
    """Add to what the current attempt has spent. Outside a trial it does nothing.

    `usage` is an object or a dict as model APIs return it, with `input_tokens` or `prompt_tokens`,
    `output_tokens` or `completion_tokens`, and perhaps `cost`.
    """
    call = _current_call.get(None)
    if call is None:
        return

    def given(name: str) -> Any:
        return (usage.get(name) if isinstance(usage, Mapping) else getattr(usage, name, 0)) or 0

    spent = (
        float(input_tokens + (given("input_tokens") or given("prompt_tokens"))),
        float(output_tokens + (given("output_tokens") or given("completion_tokens"))),
        float(cost) + float(given("cost")),
    )
    if not all(0 <= figure < math.inf for figure in spent):
        raise ValueError(f"tokens and cost must be finite and not negative, but are {spent}")
    call.usage.append(spent)


class _Call:
    """One request that has not been answered yet."""

    __slots__ = ("is_canceled", "request", "task", "unawaited", "unfinished_log", "usage")

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.is_canceled = False
        self.task: asyncio.Task[None] | None = None
        self.unawaited: str | None = None
        self.unfinished_log = b""
        self.usage: list[tuple[float, float, float]] = []


_current_call: contextvars.ContextVar[_Call] = contextvars.ContextVar("trialrun_call")


# JSON


def simplify(value: Any) -> Any:
    """Turn a value that `json` does not know into one that is closer to JSON."""
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):  # pydantic
            return value.model_dump(mode="json")
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, enum.Enum):
            return value.value
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if hasattr(value, "isoformat"):
            return value.isoformat()
        if hasattr(value, "tolist"):  # numpy, whose tolist() turns some times into integers
            is_time = getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m")
            return (value.astype(str) if is_time else value).tolist()
        if type(value).__module__ in ("decimal", "uuid"):
            return str(value)
    raise TypeError(f"is of type {_type_name(value)}")


def _type_name(value: object) -> str:
    return type(value).__qualname__ + (" (add `await`)" if inspect.isawaitable(value) else "")


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=simplify
).encode


def to_json(value: object, name: str) -> str:
    """Return `value` as JSON, or raise a ValueError that names the part that JSON cannot hold."""
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        try:
            problem = _find_problem(value, name) or f"{name} gave the error {error}"
        except RecursionError:
            problem = f"{name} holds itself, or is nested too deeply"
        raise ValueError(
            f"{problem}, which JSON cannot hold; use text, numbers, booleans, None, lists, dicts, "
            "dataclasses or pydantic models"
        ) from None


def _find_problem(value: object, path: str) -> str | None:
    parts: Iterable[tuple[object, object]]
    if isinstance(value, float) and not math.isfinite(value):
        return f"{path} is {value}"
    if value is None or isinstance(value, (str, int, float)):
        return None
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, (list, tuple)):
        parts = enumerate(value)
    else:
        try:
            return _find_problem(simplify(value), path)
        except TypeError as error:
            return f"{path} {error}"
        except ValueError as error:
            return f"{path} cannot be converted ({error})"
    for key, part in parts:
        if not (key is None or isinstance(key, (str, int, float))):
            return f"{path} has a key of type {type(key).__qualname__}"
        if problem := _find_problem(part, f"{path}[{key!r}]"):
            return problem
    return None


# Errors and check results


def _error_fields(error: BaseException) -> dict[str, object]:
    """Return the fields of the reply for `error`: a headline, the traceback and its kind."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    causes = _ungrouped(error)
    headline = traceback.format_exception_only(type(causes[0]), causes[0])
    text = next(line for line in headline if not line.startswith(" "))
    if frames:
        stack = traceback.extract_tb(causes[0].__traceback__ or frames)
        first, _, _ = text.partition("\n")
        lines = traceback.format_exception(type(error), error, frames)
        text = f"{first} ({_place(stack)})\n{''.join(lines)}"
    fields: dict[str, object] = {"error": text.rstrip()}
    for cause in map(_meaning, causes):
        if isinstance(cause, (FatalError, KeyboardInterrupt)):
            fields["fatal"] = True
        elif isinstance(cause, ThrottledError):
            fields["retry_after"] = cause.retry_after
        elif isinstance(cause, PermanentError):
            fields["permanent"] = True
        elif isinstance(cause, _OutageError):
            fields["outage"] = True
    return fields


class _OutageError(Exception):
    """A server gave no answer, and nobody can tell whether the request was at fault."""


# The base classes of requests that failed.
_CLIENT_ERRORS = (
    "APIError",  # the clients of model vendors
    "ClientError",  # aiohttp, botocore
    "HTTPError",  # httpx, urllib3
    "RequestException",  # requests
    "URLError",  # urllib
)
# The clients that let other errors through, such as a plain TimeoutError. urllib uses the second.
_CLIENT_MODULES = ("aiohttp", "http.client")


def _meaning(error: BaseException | None) -> BaseException | None:
    """Return the error of this file that `error`, or else one that led to it, stands for."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, (FatalError, KeyboardInterrupt, PermanentError, ThrottledError)):
            return error
        with contextlib.suppress(Exception):  # An attribute may be a property that raises.
            if meaning := _meaning_of_client_error(error):
                return meaning
        seen.add(id(error))
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return None


def _meaning_of_client_error(error: Any) -> Exception | None:
    """Return what an HTTP client's error stands for, if it need not be the function's fault."""
    response = getattr(error, "response", None)
    places = ((error, "status_code"), (response, "status_code"), (error, "status"), (error, "code"))
    values = (getattr(owner, name, None) for owner, name in places)
    status = next((it for it in values if isinstance(it, int)), 0)
    if status in (401, 402) or getattr(error, "code", None) == "insufficient_quota":
        return FatalError()
    if status == 429:
        try:
            headers = getattr(error, "response", error).headers
            wait = next(it for name, it in headers.items() if name.lower() == "retry-after")
            return ThrottledError(retry_after=wait)
        except Exception:
            return ThrottledError()
    is_of_client = any(kind.__name__ in _CLIENT_ERRORS for kind in type(error).__mro__) or any(
        frame.f_globals.get("__name__", "").startswith(_CLIENT_MODULES)
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    # Even a 400 or a 403 may only say that the account has no credit left.
    return _OutageError() if is_of_client or 500 <= status < 600 else None


def _ungrouped(error: BaseException) -> list[BaseException]:
    """Return the errors in an exception group, as `asyncio.TaskGroup` raises, or else `error`."""
    if not any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        return [error]
    return [cause for part in getattr(error, "exceptions", ()) for cause in _ungrouped(part)]


def _place(stack: traceback.StackSummary) -> str:
    """Name the innermost line of `stack` that is the user's own, and not a library's."""
    ours = _place.__code__.co_filename
    own = [frame for frame in stack if frame.filename != ours and is_users_file(frame.filename)]
    frame = (own or stack)[-1]
    return f"{os.path.basename(frame.filename)}:{frame.lineno}, in {frame.name}"


def is_users_file(path: str) -> bool:
    """Tell whether `path` is neither in the standard library nor in an installed package."""
    is_standard = path.startswith((os.path.dirname(os.__file__) + os.sep, "<frozen"))
    return not is_standard and {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


_OUTPUT_NAME = re.compile(
    r"(.*_)?(out|output|actual|answer|completion|pred|prediction|reply|response|result)s?"
)


def swapped_parameters(check: Callable[..., Any]) -> str | None:
    """Say what is wrong if the names of a check's parameters show that it wants the output first.

    Such a check would look at the case, and one that looks for a fault would always pass.
    """
    for follow_wrapped in (False, True):  # A decorator may take only `*args`.
        try:
            parameters = inspect.signature(check, follow_wrapped=follow_wrapped).parameters
        except (TypeError, ValueError):
            continue
        names = [name for name, it in parameters.items() if it.kind < it.VAR_POSITIONAL]
        if len(names) < 2:
            continue
        if _OUTPUT_NAME.fullmatch(names[0]) or names[1] in ("case", "expected"):
            return (
                f"must be a function of (case, output), but takes ({names[0]}, {names[1]}); "
                'the case comes first, and the answer is case["expected"]'
            )
        break
    return None


def _failed_assert(error: AssertionError) -> dict[str, object]:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return {"pass": False, "reason": str(error) or frame.line or f"assert on line {frame.lineno}"}


def _check_result(value: Any, name: str, none_passes: bool) -> object:
    """Turn what a check returned into what a scorer answers."""
    if value is False:
        return {"pass": False, "reason": f"{name} returned False"}
    if isinstance(value, (int, float)):
        return value
    if value is None and none_passes:
        return True
    if isinstance(value, dict):
        is_one_score = value.keys() <= {"pass", "score", "reason", "scores"}
        if not is_one_score and isinstance(value.get("reason"), str):
            raise ValueError(
                f"the check returned the keys {list(value)}; with a reason, use `pass` or `score`, "
                'as in {"pass": True, "reason": "..."}, and put other metrics in `scores`'
            )
        return value if is_one_score else {"scores": value}
    try:
        simpler = simplify(value)
    except TypeError:
        kind = "None" if value is None else f"a value of type {_type_name(value)}"
        raise ValueError(
            f"the check returned {kind}; return a bool, a number or a dict of them"
        ) from None
    return _check_result(simpler, name, none_passes=False)


@functools.cache
def _notice_unawaited_coroutines() -> None:
    """Note in a check's call that it dropped a coroutine, which is true to an `assert` or an `if`.

    CPython calls this hook for each one. Its warning would not do: filters hide all but the first.
    """
    warn = getattr(warnings, "_warn_unawaited_coroutine", lambda coroutine: None)

    def notice(coroutine: Any) -> None:
        call = _current_call.get(None)
        if call and "output" in call.request:
            call.unawaited = coroutine.__qualname__
        else:
            warn(coroutine)

    vars(warnings)["_warn_unawaited_coroutine"] = notice


def _only_asserts(function: Any) -> bool:
    """Tell whether `function` asserts something and never returns a value.

    Only for such a check does None mean a pass. In any other it is a forgotten `return`, or a
    result such as that of `re.search`, and must not pass.
    """
    try:
        steps = list(dis.get_instructions(_definition(function)))
    except TypeError:
        return False
    returned = [
        before if step.opname == "RETURN_VALUE" else step
        for before, step in zip(steps, steps[1:])
        if step.opname in ("RETURN_VALUE", "RETURN_CONST")
    ]
    names = [step.opname + ("" if step.opcode in dis.hasconst else step.argrepr) for step in steps]
    return any("assert" in name.lower() for name in names) and all(
        "CONST" in step.opname and step.argrepr == "None" for step in returned
    )


def _definition(function: Any) -> Any:
    """Return the `def` behind a partial, a decorator or an object that can be called."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    return function if inspect.isroutine(function) else type(function).__call__


# Threads


class _Threads(ThreadPoolExecutor):
    """Starts each job at once on a daemon thread, so that one that hangs cannot block the exit.

    It inherits only because asyncio accepts no other type as a loop's executor.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        # One entry for each idle thread. Unlike a counter, a list needs no lock.
        self._idle: list[None] = []

    def start(self, job: Callable[[], object]) -> None:
        try:
            self._idle.pop()
        except IndexError:
            threading.Thread(target=self._work, name="trialrun-call", daemon=True).start()
        self._jobs.put(job)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        self.start(job)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
            self._idle.append(None)
        self._jobs.put(None)


def new_loop() -> asyncio.AbstractEventLoop:
    """Make a loop on which a hung `asyncio.to_thread` cannot block the exit either."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Threads())
    return loop


# The connection

_HEARTBEAT_SECONDS = 0.1


class Connection:
    """Answers the requests on a pair of blocking descriptors, which the caller owns.

    Make it on the running loop, and call `close` there. The loop does the reading and writing, in
    batches. An async function runs on it too, and a plain one on threads.
    """

    def __init__(
        self, reads: int, writes: int, function: Callable[..., Any], role: str, name: str
    ) -> None:
        self._reads, self._writes, self._function, self._name = reads, writes, function, name
        self._is_scorer = role == "scorer"
        self._is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
            type(function).__call__
        )
        self._none_passes = self._is_scorer and _only_asserts(function)
        if self._is_scorer:
            _notice_unawaited_coroutines()
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._threads = _Threads()
        self._calls: dict[int, _Call] = {}
        self._received = bytearray()
        self._unsent: list[str] = []
        self._is_flush_due = False
        self._write_lock = threading.Lock()
        self._is_muted = False
        self._last_heartbeat = time.monotonic()
        self.closed: asyncio.Future[None] = self._loop.create_future()

        self._write('{"ready":{"in_flight":null}}', '{"alive":true}')
        self._loop.add_reader(reads, self._read)
        self._loop.call_later(_HEARTBEAT_SECONDS, self._send_heartbeat)
        threading.Thread(target=self._watch_loop, name="trialrun-watch", daemon=True).start()

    def mute(self) -> None:
        """Write nothing more, so that calls that a stop breaks are not recorded as failures.

        Any thread may call this.
        """
        self._is_muted = True

    def close(self) -> list[asyncio.Task[None]]:
        """Stop using the descriptors. Cancel the async calls under way, and return their tasks."""
        self.mute()
        if not self.closed.done():
            with self._write_lock:
                self.closed.set_result(None)
            self._loop.remove_reader(self._reads)
            self._threads.shutdown()
            for call in list(self._calls.values()):
                self._cancel(call)
        return [call.task for call in list(self._calls.values()) if call.task]

    def log(self, call: _Call, line: bytes) -> None:
        """Write a log line of `call` now, so that a crash cannot lose it."""
        self._write(_encode({"log": line.decode(errors="replace"), "for": call.request["id"]}))

    def _read(self) -> None:
        try:
            chunk = os.read(self._reads, 1 << 16)
        except OSError:
            chunk = b""
        if not chunk:
            self.close()
        self._received += chunk
        if b"\n" in chunk:
            *lines, self._received = self._received.split(b"\n")
            for request in json.loads(b"[%b]" % b",".join(it for it in lines if it.strip())):
                if "cancel" not in request:
                    self._start(_Call(request))
                elif call := self._calls.get(request["id"]):
                    self._cancel(call)

    def _start(self, call: _Call) -> None:
        self._calls[call.request["id"]] = call
        if self._is_async:
            call.task = self._loop.create_task(self._run_async(call))
            return
        try:
            self._threads.start(functools.partial(contextvars.copy_context().run, self._run, call))
        except RuntimeError as error:
            self._fail(call, FatalError(f"{error}; lower the concurrency"))

    def _cancel(self, call: _Call) -> None:
        # A task that is canceled before its first step never runs, and so would never reply.
        if call.task and not call.is_canceled:
            self._loop.call_soon(call.task.cancel)
        call.is_canceled = True

    def _invoke(self, call: _Call) -> Any:
        _current_call.set(call)
        if self._is_scorer:
            return self._function(call.request["case"], call.request["output"])
        return self._function(call.request["case"])

    async def _run_async(self, call: _Call, started: Awaitable[object] | None = None) -> None:
        try:
            value = await (self._invoke(call) if started is None else started)
        except GeneratorExit:
            raise
        except BaseException as error:
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and isinstance(error, KeyboardInterrupt):
                raise  # Ctrl-C arrives in whichever call is running, and is meant for the caller.
            self._fail(call, error)
        else:
            self._succeed(call, value)

    def _run(self, call: _Call) -> None:
        try:
            value = self._invoke(call)
        except BaseException as error:
            self._fail(call, error)
        else:
            if hasattr(type(value), "__await__"):  # As from `lambda case: agent(case, prompt)`.
                self._on_loop(self._continue_async, call, value)
            else:
                self._succeed(call, value)

    def _continue_async(self, call: _Call, started: Awaitable[object]) -> None:
        call.task = self._loop.create_task(self._run_async(call, started))
        if call.is_canceled:
            self._loop.call_soon(call.task.cancel)

    def _succeed(self, call: _Call, value: object) -> None:
        try:
            if call.unawaited:
                raise ValueError(f"the check never awaited {call.unawaited}(); add `await`")
            if self._is_scorer:
                result = _check_result(value, self._name, self._none_passes)
                text = to_json(result, "the check's result")
            else:
                text = to_json(value, "the output")
        except Exception as error:
            self._reply(
                call, _encode({"error": str(error) or repr(error), "permanent": True})[1:-1]
            )
        else:
            self._reply(call, f'"output":{text}')

    def _fail(self, call: _Call, error: BaseException) -> None:
        if self._is_scorer and isinstance(error, AssertionError):
            self._succeed(call, _failed_assert(error))
        else:
            self._reply(call, _encode(_error_fields(error))[1:-1])

    def _reply(self, call: _Call, fields: str) -> None:
        if call.unfinished_log:
            self.log(call, call.unfinished_log)
        if call.usage:
            totals = zip(("input_tokens", "output_tokens", "cost"), map(sum, zip(*call.usage)))
            fields += f',"usage":{_encode(dict(totals))}'
        request_id = call.request["id"]
        del self._calls[request_id]
        self._unsent.append(f'{{"id":{request_id},{fields}}}')
        if not self._is_flush_due:
            self._is_flush_due = True
            self._on_loop(self._flush)

    def _on_loop(self, callback: Callable[..., object], *args: object) -> None:
        if threading.get_ident() == self._loop_thread:
            self._loop.call_soon(callback, *args)
        else:
            with contextlib.suppress(RuntimeError):  # The loop was closed while a thread ran on.
                self._loop.call_soon_threadsafe(callback, *args)

    def _flush(self) -> None:
        self._is_flush_due = False
        self._write()

    def _write(self, *lines: str) -> None:
        """Write the replies that wait, and then `lines`. Any thread may call this."""
        with self._write_lock:
            batch = self._unsent[:]
            del self._unsent[: len(batch)]
            data = memoryview("\n".join([*batch, *lines, ""]).encode(errors="replace"))
            try:
                while data and not self._is_muted:
                    data = data[os.write(self._writes, data) :]
            except OSError:
                self.mute()

    def _send_heartbeat(self) -> None:
        self._last_heartbeat = time.monotonic()
        # With only canceled calls left, silence tells the binary that they have hung.
        if any(not call.is_canceled for call in list(self._calls.values())):
            self._write('{"alive":true}')
        if not self._is_muted:
            self._loop.call_later(_HEARTBEAT_SECONDS, self._send_heartbeat)

    def _watch_loop(self) -> None:
        """Name the call that keeps the heartbeat from being sent. This runs on its own thread."""
        named: tuple[float, _Call | None] | None = None
        logged: set[str] = set()
        while not self._is_muted:
            time.sleep(_HEARTBEAT_SECONDS)
            heartbeat = self._last_heartbeat
            if time.monotonic() - heartbeat < 2 * _HEARTBEAT_SECONDS:
                continue
            frame = sys._current_frames().get(self._loop_thread)
            call = _call_running_in(frame)
            is_ours = call is not None and self._calls.get(call.request["id"]) is call
            if named != (heartbeat, call):
                named = (heartbeat, call)
                self._write(
                    _encode({"blocked_by": call.request["id"] if call and is_ours else None})
                )
            elif (
                call and is_ours and (place := _place(traceback.extract_stack(frame))) not in logged
            ):
                logged.add(place)
                self.log(call, f"the event loop is blocked at {place}".encode())


def _call_running_in(frame: FrameType | None) -> _Call | None:
    """Find the call on whose behalf the loop runs `frame`, even in a task that the call started."""
    while frame and frame.f_code is not asyncio.Handle._run.__code__:
        frame = frame.f_back
    context = getattr(frame.f_locals.get("self"), "_context", None) if frame else None
    return context.get(_current_call) if context else None


# The program


class _Logs(io.RawIOBase):
    """Stands in for stdout and stderr, and sends each line with the call that printed it."""

    name = "<logs>"
    connection: Connection | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        text, call = bytes(data), _current_call.get(None)
        if call is None or self.connection is None:
            return os.write(2, text)
        *lines, call.unfinished_log = (call.unfinished_log + text).split(b"\n")
        if len(call.unfinished_log) > io.DEFAULT_BUFFER_SIZE:
            lines.append(call.unfinished_log)
            call.unfinished_log = b""
        for line in lines:
            self.connection.log(call, line)
        return len(text)


def _import_function(name: str) -> Any:
    # `import trialrun` must give the function this module's state, with or without the package.
    sys.path.insert(0, os.getcwd())
    package = importlib.util.find_spec("trialrun")
    sys.modules["trialrun._worker" if package and package.origin else "trialrun"] = sys.modules[
        __name__
    ]
    module, _, attributes = name.partition(":")
    try:
        function = functools.reduce(getattr, attributes.split("."), importlib.import_module(module))
    except Exception as error:
        frames = error.__traceback__
        while frames and (
            frames.tb_frame.f_globals is globals()
            or frames.tb_frame.f_globals.get("__name__", "").startswith("importlib")
        ):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
    if not callable(function):
        sys.exit(f"{name} is not a function")
    return function


def _main(name: str, role: str) -> None:
    # The protocol moves to private descriptors, where no `print` or child process can disturb it.
    reads, writes = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    logs = _Logs()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        logs, encoding="utf-8", errors="backslashreplace", write_through=True
    )
    loop = new_loop()
    asyncio.set_event_loop(loop)
    function = _import_function(name)
    if role == "scorer" and (problem := swapped_parameters(function)):
        sys.exit(f"{name} {problem}")

    async def serve() -> None:
        logs.connection = connection = Connection(reads, writes, function, role, name)
        await connection.closed
        if tasks := connection.close():
            await asyncio.wait(tasks)

    loop.run_until_complete(serve())


if __name__ == "__main__":
    arguments, sys.argv[1:] = sys.argv[1:], []
    _main(*arguments)
