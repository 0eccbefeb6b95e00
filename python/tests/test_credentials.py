"""Keys that are given in code."""

from pathlib import Path
from typing import Any

import openai
import pydantic
import pytest
from support import column, numbers

import trialrun

KEY = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"


def fail(text: object) -> None:
    raise ValueError(f"the server does not know {text}")


def task_of(source: str) -> Any:
    scope: dict[str, Any] = {"fail": fail, "openai": openai, "pydantic": pydantic}
    exec(source.replace("?", repr(KEY)), scope)
    return scope["task"]


@pytest.mark.parametrize(
    "source",
    [
        "client = openai.AsyncOpenAI(api_key=?)\ndef task(case): fail(client.api_key)",
        "chat = openai.OpenAI(api_key=?).chat\ndef task(case): fail(chat._client.api_key)",
        "def task(case): fail(openai.OpenAI(api_key=?).api_key)",
        "KEY = ?\ndef task(case): fail(KEY)",
        "settings = {'token': ?}\ndef task(case): fail(settings['token'])",
        "it = pydantic.SecretStr(?)\ndef task(case): fail(it.get_secret_value())",
        "def task(case, password=?): fail(password)",
        "task = (lambda secret: lambda case: fail(secret))(?)",
        "import functools\ntask = functools.partial(lambda case, token: fail(token), token=?)",
    ],
)
@pytest.mark.parametrize("version", [None, "1"])
def test_a_key_in_code_is_not_stored(source: str, version: Any) -> None:
    result = trialrun.run(task_of(source), numbers(1), code_version=version)
    assert "does not know [redacted]" in column(result, "error")[0]
    assert not any(KEY.encode() in it.read_bytes() for it in Path().rglob("*") if it.is_file())


def test_ordinary_data_under_such_a_name_is_kept() -> None:
    data = {"model_key": "gpt-4o-mini-2024-07-18", "stop_token": "FINAL ANSWER:", "api_key": "none"}
    assert column(trialrun.run(lambda case: data, numbers(1)), "output") == [data]


def test_a_run_with_a_key_is_compared_with_one_without() -> None:
    base = trialrun.run(lambda case: 1, numbers(2), trials=20)
    task = task_of("API_KEY = ?\ndef task(case): return len(API_KEY)")
    trialrun.run(task, numbers(2), trials=20, against=base, margin=0.5).assert_passed()
