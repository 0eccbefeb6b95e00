"""Repeated trials of a Python function, with an honest verdict.

    result = trialrun.run(agent, cases, checks=[correct], trials=10, at_least=0.9)
    result.assert_passed()

The `trialrun` binary schedules the trials, keeps the journal and decides. This package starts it,
and carries its calls to your functions, which run in your own process.

| Module | Job |
|---|---|
| `_run` | `run` and `run_async`, and the loop that `run` uses |
| `_options`, `_config`, `_cases` | the arguments, and the config and case file made from them |
| `_fingerprint` | the hash by which a resume notices an edited function |
| `_credentials` | the keys in a function's data, which the binary redacts |
| `_binary`, `_process`, `_progress` | finding the binary, one run of it, and its progress |
| `_server`, `_worker` | answering its calls |
| `_result` | what a run gives, or raises |
"""

from ._options import Options
from ._progress import Progress
from ._result import Result, RunError, load, runs
from ._run import run, run_async
from ._worker import (
    FatalError,
    PermanentError,
    ThrottledError,
    Trial,
    current_trial,
    report_usage,
)

__all__ = [
    "FatalError",
    "Options",
    "PermanentError",
    "Progress",
    "Result",
    "RunError",
    "ThrottledError",
    "Trial",
    "current_trial",
    "load",
    "report_usage",
    "run",
    "run_async",
    "runs",
]
