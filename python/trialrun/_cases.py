"""Turns the `cases` argument into the config's `cases`."""

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._worker import simplify, to_json

CASE_FILE = "cases.jsonl"
_PLAIN = (str, int, bool, type(None))


def case_source(cases: Any, scratch: Path) -> object:
    """Return the value for the config. Cases that are in memory go to a file in `scratch`."""
    if isinstance(cases, (str, os.PathLike)):
        return os.fspath(cases)
    if isinstance(cases, Mapping):
        if cases.keys().isdisjoint({"file", "langfuse"}):
            raise TypeError("cases is one dict; give a list with a dict for each case")
        return cases
    path = scratch / CASE_FILE
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for index, row in enumerate(_rows(cases)):
            try:
                row = _with_none_for_missing(row)
            except RecursionError:
                raise ValueError(f"cases[{index}] holds itself, or is nested too deeply") from None
            file.write(to_json(row, f"cases[{index}]") + "\n")
        if not file.tell():
            raise ValueError("there are no cases")
    return str(path)


def _rows(cases: Any) -> Iterable[Any]:
    rows: Iterable[Any] = cases
    if hasattr(cases, "to_dicts"):  # polars
        rows = cases.to_dicts()
    elif hasattr(cases, "to_pylist"):  # Arrow
        rows = cases.to_pylist()
    elif hasattr(cases, "reset_index") and hasattr(cases, "columns"):  # pandas
        named = [name for name in cases.index.names if name and name not in cases.columns]
        rows = (cases.reset_index(named) if named else cases).to_dict("records")
    return rows


def _with_none_for_missing(value: Any) -> Any:
    """Replace NaN, NaT and pandas.NA, which are how data frames say that a value is missing."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, dict):
        return {key: _with_none_for_missing(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_none_for_missing(part) for part in value]
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m"):  # numpy's times
        if value.ndim:
            return [_with_none_for_missing(part) for part in value]
        return None if str(value) == "NaT" else value
    try:
        simpler = simplify(value)
    except TypeError:
        return value
    return _with_none_for_missing(simpler)
