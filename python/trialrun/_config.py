"""Turns the arguments of `run` into a config and the flags of `trialrun run`.

The binary validates both, so what is inside a table is passed on as it is.
"""

import difflib
import functools
import inspect
import json
import os
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

# Under the command, `_worker` is the binary's own copy, which may be older and lack a name.
from . import _worker
from ._fingerprint import Fingerprints
from ._options import Checks, Options, Tasks
from ._worker import simplify

_FLAGS = {
    "out": "--out",
    "run_id": "--run-id",
    "seed": "--seed",
    "stop_early": "--stop-early",
    "no_gate": "--no-gate",
    "against": "--against",
    "common_cases": "--common-cases",
    "history": "--history",
    "case_ids": "--case",
    "tags": "--tag",
    "failed": "--failed",
    "limit": "--limit",
    "shard": "--shard",
    "retry_errors": "--retry-errors",
    "recheck": "--recheck",
    "accept_changed_files": "--accept-changed-files",
}
_GATE_KEYS = ("at_least", "at_most", "method", "min_samples")
_COMPARE_KEYS = ("baseline", "margin", "lower_is_better")
_SHARED_KEYS = ("metric", "range", "over", "confidence", "unknown")
_TIME_KEYS = ("timeout", "check_timeout", "start_timeout", "delay", "max_latency")
# The keys inside these tables are the user's own.
_OPEN_TABLES = ("params", "env", "headers")
# What other tools call an argument.
_OTHER_NAMES = {"threshold": "at_least", "scorers": "checks", "evaluators": "checks"}


class Config:
    """An experiment as the binary takes it. Each function in it is replaced by a label."""

    def __init__(self, task: Tasks, checks: Checks, options: Mapping[str, Any]) -> None:
        _refuse_unknown(options)
        keys = {key: value for key, value in options.items() if value is not None}
        self._keys = keys
        self._add_tasks(task)
        self._add_checks(checks)
        self._add_gate_and_comparison()
        if isinstance(keys.get("retry"), int):
            keys["retry"] = {"attempts": keys["retry"]}
        self.flags = [word for key in _FLAGS for word in _flag(key, keys.pop(key, False))]
        self.functions: dict[str, Callable[..., Any]] = {}
        self._label_functions(keys.pop("code_version", None))

    def text(self, cases: object) -> str:
        """Return the config as TOML."""
        keys = {**self._keys, "cases": cases}
        return "".join(f"{line}\n" for line in _assignments(keys, "", has_times=True))

    def _add_tasks(self, task: Tasks) -> None:
        keys = self._keys
        keys["target"] = dict(keys.get("target", {}))
        variants = dict(keys.get("variant", {}))
        if isinstance(task, Mapping):
            if not task:
                raise ValueError("the dict of variants is empty")
            variants.update(task)
        elif task is not None:
            keys["target"]["python"] = task
        keys["variant"] = {name: _as_table(variant) for name, variant in variants.items()} or None
        if "fields" in keys:
            keys["target"]["fields"] = keys.pop("fields")
        keys.setdefault("name", _name(task) or "experiment")

    def _add_checks(self, checks: Checks) -> None:
        named: list[tuple[str, object]] = list(self._keys.get("check", {}).items())
        if isinstance(checks, Mapping):
            named += checks.items()
        else:
            listed = [checks] if callable(checks) or isinstance(checks, str) else checks
            named += [(_name(it) or f"check_{at}", it) for at, it in enumerate(listed, 1)]
        tables = self._keys["check"] = {}
        for name, check in named:
            if name in tables:
                raise ValueError(f"two checks are named {name!r}; give checks as a dict, by name")
            tables[name] = _as_table(check)

    def _add_gate_and_comparison(self) -> None:
        keys = self._keys
        gate, compare, shared = (
            {key: keys.pop(key) for key in names if key in keys}
            for names in (_GATE_KEYS, _COMPARE_KEYS, _SHARED_KEYS)
        )
        has_base = {"baseline", "against"} & {*keys, *compare, *keys.get("compare", {})}
        if "margin" in compare and not has_base:
            raise TypeError(
                'margin needs something to be no worse than: give baseline="old" with the name of '
                "a variant, or against=RUN. To find the best variant instead, give "
                f'compare={{"margin": {compare["margin"]}}}'
            )
        if gate:
            gates = keys.get("gate", {})
            name = shared.get("metric", "quality")
            if name in gates:
                raise ValueError(f"two gates are named {name!r}; give both in `gate`")
            keys["gate"] = {**gates, name: gate | shared}
        # With no gate, all that variants can stop early for is finding the best.
        finds_best = keys["variant"] and keys.get("stop_early") and "gate" not in keys
        if compare or finds_best or "compare" in keys or "against" in keys:
            keys["compare"] = {**keys.get("compare", {}), **compare, **shared}
        elif shared and not gate:
            raise TypeError(
                f"{next(iter(shared))} is a setting of a gate or a comparison; also give at_least, "
                "at_most, baseline or against"
            )

    def _label_functions(self, code_version: str | None) -> None:
        """Put the hash of its code in each label, where a resume compares it like any setting."""
        keys = self._keys
        targets = _with_functions("task", {"": keys["target"], **(keys["variant"] or {})})
        checks = _with_functions("check", keys["check"])
        self.fingerprints = Fingerprints()
        # Hashing also finds the credentials, so it is done even where a version is given.
        hashed = self.fingerprints.of_tasks([it["python"] for it in targets.values()])
        for name, table in targets.items():
            self._label(table, f"task:{name or 'target'}@{code_version or hashed}")
        for name, table in checks.items():
            hashed = self.fingerprints.of_check(table["python"])
            version = table.pop("code_version", None) or hashed
            self._label(table, f"check:{name}@{version}")

    def _label(self, table: dict[str, Any], label: str) -> None:
        self.functions[label], table["python"] = table["python"], label


def in_python_terms(message: str) -> str:
    """Replace each flag in a message of the binary with the argument that stands for it."""
    arguments = {f"--{key.replace('_', '-')}": key for key in _GATE_KEYS + _COMPARE_KEYS}
    arguments |= {flag: key for key, flag in _FLAGS.items()}

    def replace(found: re.Match[str]) -> str:
        flag, number = found.groups()
        if flag not in arguments:
            return found[0]
        return f"{arguments[flag]}={number}" if number else arguments[flag]

    # One in double quotes is the user's own, as in a command.
    return re.sub(r"(?<![^\s\'])(--[a-z-]+)(?: <\S+>| (?=\d)([\d.]+))?", replace, message)


def _refuse_unknown(options: Mapping[str, Any]) -> None:
    known = ["checks", *Options.__annotations__]
    for key in options:
        if key not in known:
            close = difflib.get_close_matches(key, [*known, *_OTHER_NAMES], n=1)
            advice = (
                f"did you mean {_OTHER_NAMES.get(close[0], close[0])!r}?"
                if close
                else "trialrun.Options lists them all"
            )
            raise TypeError(f"unexpected keyword argument {key!r}; {advice}")


def _as_table(value: object) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {"python": value}


def _name(function: object) -> str | None:
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(function, str):
        return function.rpartition(":")[2]
    name = getattr(function, "__name__", type(function).__name__)
    return name if callable(function) and name.isidentifier() else None


def _with_functions(role: str, tables: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return the tables that have a function, which is imported if need be, and checked."""
    found = {name: table for name, table in tables.items() if "python" in table}
    parameters = ["case"] if role == "task" else ["case", "output"]
    for name, table in found.items():
        if isinstance(table["python"], str):
            table["python"] = pkgutil.resolve_name(table["python"])
        function = table["python"]
        rule = f"the {role} {name!r}" if name else f"the {role}"
        rule += f" must be a function of ({', '.join(parameters)})"
        if not callable(function):
            raise TypeError(f"{rule}, but is of type {type(function).__qualname__}")
        try:
            inspect.signature(function, follow_wrapped=False).bind(*parameters)
        except TypeError as error:
            raise TypeError(f"{rule}: {error}") from None
        except ValueError:
            pass  # Some built-in functions have no signature.
        if role == "check" and (problem := _worker.swapped_parameters(function)):
            raise TypeError(f"the check {name!r} {problem}")
    return found


def _flag(key: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [_FLAGS[key]] * value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    values = [value] if isinstance(value, str) or key not in ("case_ids", "tags") else list(value)
    if not values:
        raise ValueError(f"{key} is empty, so there are no cases")
    return [f"{_FLAGS[key]}={part}" for part in values]


def _assignments(table: Mapping[str, Any], prefix: str, has_times: bool) -> Iterator[str]:
    """Give a line with a dotted key for each value, so that an error quotes only what is wrong."""
    for key, value in table.items():
        name = prefix + _key(key)
        if isinstance(value, Mapping) and any(part is not None for part in value.values()):
            yield from _assignments(value, f"{name}.", has_times and key not in _OPEN_TABLES)
        elif has_times and key in _TIME_KEYS and isinstance(value, (int, float)):
            yield f"{name} = {_value(timedelta(seconds=value), name)}"
        elif value is not None:
            yield f"{name} = {_value(value, name)}"


def _key(key: object) -> str:
    text = str(key)
    return text if text.isascii() and text.isidentifier() else _value(text, text)


def _value(value: Any, name: str) -> str:
    if isinstance(value, (str, int, float)):
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        return text.replace("\x7f", "\\u007f")  # TOML forbids this one character more than JSON.
    if isinstance(value, timedelta):
        return f'"{value.total_seconds():f}s"'
    if isinstance(value, Mapping):
        return f"{{{', '.join(_assignments(value, '', has_times=False))}}}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(_value(part, name) for part in value)}]"
    try:
        simpler = simplify(value)
    except TypeError as error:
        raise TypeError(f"{name} {error}, which a config cannot hold") from None
    return _value(simpler, name)
