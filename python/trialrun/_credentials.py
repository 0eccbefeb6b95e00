"""Finds the credentials in a function's data, so that the binary can redact them."""

import re
from types import CodeType

_NAME = re.compile(
    r"((api|access|auth|secret).?(key|token)|secret(_value)?|password|authorization)$", re.I
)
# These also name ordinary data, such as a sort key or a stop token, so the value decides.
_VAGUE_NAME = re.compile(r"(key|token)$", re.I)
_RANDOM = re.compile(r"(?=[a-z]*\d)[a-z\d]{16}|[a-f\d-]{36}", re.I)
# The binary redacts nothing shorter, and a variable can hold neither a NUL nor much more.
_VALUE = re.compile(r"[^\0]{8,16000}")
_MOST_VARIABLES = 1000


class Credentials:
    """The credentials that have been seen so far."""

    def __init__(self) -> None:
        self._named: set[str] = set()
        self._likely: set[str] = set()

    def take(self, name: object, value: object) -> object:
        """Return `value`, or note it and return a fixed text if it is a credential."""
        if type(name) is not str or type(value) is not str:
            return value
        if _NAME.search(name) and _VALUE.fullmatch(value):
            self._named.add(value)
        elif _VAGUE_NAME.search(name) and _looks_random(value):
            self._likely.add(value)
        else:
            return value
        return "a credential"

    def take_literals(self, code: CodeType) -> None:
        """Note the random text in code that names a credential, as in `Client(api_key="...")`."""
        parts = [it if type(it) is tuple else (it,) for it in code.co_consts]
        texts = [it for part in parts for it in part if type(it) is str]
        if any(map(_NAME.search, [*texts, *code.co_names, *code.co_varnames])):
            self._likely.update(filter(_looks_random, texts))

    def variables(self) -> dict[str, str]:
        """Return them under names that the binary takes for secrets with no word in the config."""
        # A table of data may have a random `key` in more rows than an environment can hold.
        values = [*sorted(self._named), *sorted(self._likely)][:_MOST_VARIABLES]
        return {f"TRIALRUN_PYTHON_{at}_SECRET": value for at, value in enumerate(values)}


def names_a_credential(name: str) -> bool:
    return bool(_NAME.search(name) or _VAGUE_NAME.search(name))


def _looks_random(text: str) -> bool:
    return bool(_VALUE.fullmatch(text) and len(text.split()) == 1 and _RANDOM.search(text))
