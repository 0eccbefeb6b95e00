"""Hashes of functions, by which a resume notices an edit.

A hash covers a function's code, and all that it reaches by name: the user's other functions and
classes, and the data in globals, closures, defaults and attributes. An object of a library counts
by its type and the `base_url` of any client in it, unless it only holds data, as a namespace, a
dataclass or a pydantic model does. So do the environment variables that a function names.
Credentials, comments and layout do not count. The files that a function names are left to the
binary, which can tell those that the run writes.
"""

import argparse
import ast
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ._credentials import Credentials, names_a_credential
from ._worker import is_users_file

_Describe = Callable[[CodeType], object]
_SCALARS = (str, bytes, int, float, complex, type(None))
# As from `client.chat.completions` to the client, its headers and their values.
_LIBRARY_DEPTH = 3
# A variable holds 128 KiB, and the paths go to the binary in one.
_LONGEST_PATH, _MOST_FILES = 255, 100

# What a run itself changes, such as a counter or a cache, is no edit. So the hash that a function
# has after a run stands for the hash that it had before.
_hash_before_run: dict[str, str] = {}


class Fingerprints:
    """The hashes of the functions of one run."""

    def __init__(self) -> None:
        self._given: list[tuple[Sequence[object], _Describe, str]] = []
        self.credentials = Credentials()
        """Those that the hashed functions reach."""
        self._texts_of_tasks: set[str] = set()
        self._texts_of_checks: set[str] = set()

    def path_variables(self) -> dict[str, str]:
        """List the data files and the folders whose paths the functions reach, for the binary."""
        return {
            "TRIALRUN_PYTHON_FILES": _data_paths(self._texts_of_tasks),
            "TRIALRUN_PYTHON_CHECK_FILES": _data_paths(self._texts_of_checks),
        }

    def of_tasks(self, tasks: Sequence[object]) -> str:
        """Hash the bytecode, which is what runs even if the file has since been edited."""
        return self._of(tasks, _bytecode, self._texts_of_tasks)

    def of_check(self, check: object) -> str:
        """Hash the source, so that runs under different versions of Python can be compared."""
        _hash([check], _bytecode, Credentials(), self._texts_of_checks)
        return self._of([check], _source, set())

    def end_run(self) -> None:
        """Take what has changed since the hashes were given to be the run's own doing."""
        for roots, describe, before in self._given:
            _hash_before_run[_hash(roots, describe, Credentials(), set())] = before

    def _of(self, roots: Sequence[object], describe: _Describe, texts: set[str]) -> str:
        now = _hash(roots, describe, self.credentials, texts)
        before = _hash_before_run.get(now, now)
        self._given.append((roots, describe, before))
        return before


def _data_paths(texts: set[str]) -> str:
    """Return a line for each file or folder that a text names, as `gold/{}.txt` does `gold/`."""
    starts = {it.partition("{")[0] for it in texts if len(it) <= _LONGEST_PATH and it.isprintable()}
    names = {it for it in starts if not it.endswith((".py", ".ipynb"))}
    paths = sorted(filter(os.path.exists, names))
    # A path may come in parts, as in `Path("prompts") / "a.txt"`. The loop visits what it adds.
    for path in paths:
        with contextlib.suppress(OSError):
            if len(paths) < _MOST_FILES and os.path.isdir(path):
                paths += sorted(os.path.join(path, it) for it in os.listdir(path) if it in names)
    relative = {it.removeprefix(os.getcwd() + os.sep) for it in paths}
    return "\n".join(sorted(relative)[:_MOST_FILES])


def _hash(
    roots: Sequence[object], describe: _Describe, credentials: Credentials, texts: set[str]
) -> str:
    """Return the hash, and add each text and path on the way to `texts`."""
    digest = hashlib.sha256()
    pending = list(roots)
    # It holds the objects too, so that their IDs are not used again.
    seen: dict[int, tuple[int, object]] = {}
    while pending:
        value = pending.pop()
        if type(value) is str or issubclass(type(value), PurePath):
            texts.add(str(value))
        if type(value) in _SCALARS:
            text = hex(value) if type(value) is int else repr(value)
        elif id(value) in seen:
            text = f"object {seen[id(value)][0]}"
        else:
            if type(value) is not tuple:
                seen[id(value)] = (len(seen), value)
            parts: list[object] = []
            # A proxy, or an object that another thread is changing, may raise anything.
            with contextlib.suppress(Exception):
                parts = _parts(value, describe, credentials)
            pending += parts
            text = f"{type(value).__name__} of {len(parts)}"
        digest.update(text.encode(errors="backslashreplace") + b"\n")
    return digest.hexdigest()[:12]


def _parts(value: Any, describe: _Describe, credentials: Credentials) -> list[object]:
    """Return what the behaviour of `value` depends on."""
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return [value.name, value.value]
    if issubclass(kind, _SCALARS):
        return [str(value)]
    if issubclass(kind, dict):
        items = list(value.items())
        return [part for key, it in items for part in (key, credentials.take(key, it))]
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return list(map(credentials.take, value._fields, value))
    if issubclass(kind, (list, tuple)):
        return list(value)
    if issubclass(kind, (set, frozenset)):
        return [sorted(repr(part) for part in list(value) if type(part) in _SCALARS)]
    if kind is FunctionType:
        return _function_parts(value, describe, credentials)
    if kind is MethodType:
        return [value.__func__, value.__self__]
    if kind is property:
        return [value.fget]
    if issubclass(kind, functools.partial):
        return [value.func, value.args, value.keywords]
    if kind.__module__ in ("re", "string"):
        return [getattr(value, "pattern", None), getattr(value, "template", None)]
    if issubclass(kind, type):
        return _class_parts(value, credentials)
    if issubclass(kind, ModuleType):
        for name, it in list(vars(value).items()):  # As after `openai.api_key = "..."`.
            credentials.take(name, it)
        return [value.__name__]
    if _is_users_class(kind):
        slots = [
            credentials.take(name, getattr(value, name, None))
            for name in getattr(kind, "__slots__", ())
        ]
        return [kind, getattr(value, "__dict__", None), *slots]
    if dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields"):
        return [vars(value)]
    if issubclass(kind, (argparse.Namespace, SimpleNamespace)):
        items = list(vars(value).items())
        return [{name: os.fspath(it) if isinstance(it, os.PathLike) else it for name, it in items}]
    wrapped = inspect.getattr_static(value, "__dict__", None) and vars(value).get("__wrapped__")
    return [wrapped, *sorted(_base_urls(value, credentials))]


def _base_urls(root: object, credentials: Credentials) -> set[str]:
    """Find the servers that a library's object calls, and note its credentials.

    The rest of it is left out, because it holds state that differs between two processes.
    """
    urls: set[str] = set()
    level: list[Any] = [root]
    for _ in range(_LIBRARY_DEPTH):
        inner: dict[int, object] = {}
        for value in level:
            with contextlib.suppress(Exception):
                members = value if issubclass(type(value), dict) else vars(value)
                for name, member in list(members.items()):
                    credentials.take(name, member)
                    if not issubclass(type(member), (*_SCALARS, type, ModuleType)):
                        inner[id(member)] = member
                if inspect.getattr_static(value, "base_url", None):
                    url = str(value.base_url)
                    # The default text of an object is its address in memory.
                    if " at 0x" not in url:
                        urls.add(url)
        level = list(inner.values())
    return urls


def _function_parts(
    function: FunctionType, describe: _Describe, credentials: Credentials
) -> list[object]:
    code, take = function.__code__, credentials.take
    closure = []
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # Its variable has no value yet.
            closure.append(take(name, cell.cell_contents))
    if not is_users_file(code.co_filename):
        # It may be a library's decorator around a function of the user's.
        return [function.__qualname__, *filter(callable, closure)]
    for inner in _with_nested(code):
        credentials.take_literals(inner)
    steps = [step for inner in _with_nested(code) for step in dis.get_instructions(inner)]
    names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    # pytest rewrites an assert to use globals whose names start with @.
    scope = function.__globals__
    reached = [take(it, scope[it]) for it in sorted(loaded & scope.keys()) if it.isidentifier()]
    reached += closure
    modules: list[ModuleType] = []
    for value in reached:  # This also visits what it appends, as for `package.prompts.SYSTEM`.
        if type(value) is ModuleType and _is_users_module(value) and value not in modules:
            modules.append(value)
            reached += [take(name, vars(value)[name]) for name in names if name in vars(value)]
    reached += [_module_source(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
    if {"environ", "getenv"} & {*names}:
        reached.append(_variables_named([*reached, *(step.argval for step in steps)]))
    if defaults := function.__defaults__:
        defaults = tuple(
            map(take, code.co_varnames[: code.co_argcount][-len(defaults) :], defaults)
        )
    return [describe(code), defaults, function.__kwdefaults__, *reached]


def _module_source(name: str) -> str | None:
    """Return the source of a module of the user's, without importing it."""
    spec = None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, spec.submodule_search_locations if spec else None)
        if spec is None:
            return None
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        if spec and spec.origin and is_users_file(spec.origin):
            return ast.unparse(ast.parse(Path(spec.origin).read_bytes()))
    return None


def _variables_named(values: list[object]) -> list[tuple[str, str]]:
    """Return the environment variables whose names are among `values`, except credentials."""
    names = {it for it in values if type(it) is str} & {*os.environ}
    return [(name, os.environ[name]) for name in sorted(names) if not names_a_credential(name)]


def _class_parts(kind: type, credentials: Credentials) -> list[object]:
    if not _is_users_class(kind):
        return [kind.__qualname__]
    # A dataclass's `__init__` is generated, and differs between versions of Python.
    special = ("__call__", "__post_init__" if dataclasses.is_dataclass(kind) else "__init__")
    members: list[object] = [
        (
            name,
            it.__func__
            if isinstance(it, (staticmethod, classmethod))
            else credentials.take(name, it),
        )
        for name, it in vars(kind).items()
        if not name.startswith("__") or name in special
    ]
    if hasattr(kind, "model_json_schema"):  # A model is shown the descriptions of pydantic fields.
        with contextlib.suppress(Exception):
            members.append(kind.model_json_schema())
    return [*kind.__bases__, *members]


def _is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users_module(module)


def _is_users_module(module: ModuleType) -> bool:
    # A notebook's module has no file, and a package with no `__init__.py` has only a path.
    path = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return module.__name__ == "__main__" or (path is not None and is_users_file(path))


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _bytecode(code: CodeType) -> object:
    return [
        (inner.co_code, inner.co_names, inner.co_consts, getattr(inner, "co_exceptiontable", b""))
        for inner in _with_nested(code)
    ]


def _source(code: CodeType) -> object:
    """Return the source without comments or layout, or the bytecode if its source is in doubt."""
    linecache.checkcache(code.co_filename)
    try:
        tree, compiled = _compile("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return _bytecode(code)
    # The file may have been edited since it was imported. What pytest has rewritten never matches.
    is_current = code in compiled or any("@pytest_ar" in it.co_names for it in _with_nested(code))
    found = [
        ast.unparse(node)
        for node in ast.walk(tree)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda))
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    # Lambdas that share a line cannot be told apart by their place.
    return found if is_current and len(found) == 1 else _bytecode(code)


@functools.lru_cache(maxsize=8)
def _compile(source: str) -> tuple[ast.Module, list[CodeType]]:
    tree = ast.parse(source)
    return tree, list(_with_nested(compile(tree, "<source>", "exec", dont_inherit=True)))
