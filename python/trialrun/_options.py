"""The arguments of `run` and `run_async`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from ._progress import Progress


class _PandasFrame(Protocol):
    def to_dict(self, *args: Any, **kwargs: Any) -> Any: ...


class _ArrowTable(Protocol):
    def to_pylist(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = Mapping[str, Any]
Duration: TypeAlias = float | str | timedelta
Task: TypeAlias = Callable[[Any], object] | str
Check: TypeAlias = Callable[[Any, Any], object] | str
Tasks: TypeAlias = Task | Mapping[str, Task | Table] | None
Checks: TypeAlias = Check | Iterable[Check] | Mapping[str, Check | Table]
Cases: TypeAlias = PathLike | Iterable[Any] | _PandasFrame | _ArrowTable


class Options(TypedDict, total=False):
    """The keyword arguments of `run`. One that is None counts as not given."""

    # Keys of the config. A table is a dict, and a length of time may be a number of seconds.
    name: str
    trials: int
    concurrency: int
    timeout: Duration
    check_timeout: Duration
    rate: str
    max_cost: float
    env_file: PathLike
    secrets: Sequence[str]
    interpreter: Sequence[str]
    retry: int | Table
    target: Table
    variant: Table
    matrix: Table
    check: Table
    gate: Table
    compare: Table
    langfuse: Table
    meai: Table

    # Keys of the target, of one gate and of the comparison, without their tables.
    fields: Sequence[str]
    at_least: float
    at_most: float
    method: Literal["stratified", "wilson", "observed"]
    min_samples: int
    baseline: str
    margin: float
    lower_is_better: bool
    metric: str
    range: tuple[float, float]
    over: Literal["trials", "cases", "each-case"]
    confidence: float
    unknown: Literal["inconclusive", "fail"]

    # Flags of `trialrun run`.
    out: PathLike
    run_id: str
    seed: int
    stop_early: bool
    no_gate: bool
    against: PathLike
    common_cases: bool
    history: PathLike
    case_ids: Sequence[str | int]
    tags: Sequence[str]
    failed: PathLike
    limit: int
    shard: str
    retry_errors: bool
    recheck: bool
    accept_changed_files: bool

    code_version: str
    progress: bool | Callable[[Progress], object]
