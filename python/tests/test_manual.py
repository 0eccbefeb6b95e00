"""The Python blocks of the manual, the example, and what the manual says of the arguments."""

import re

from support import ROOT, python, write

import trialrun

PAGE = (ROOT / "docs/python.md").read_text()


def test_every_block_runs_in_order() -> None:
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    # As in a notebook, a block may await.
    source = re.sub(r"await (trialrun\..*)", r"asyncio.run(\1)", "\n".join(blocks))
    write("test_page.py", f"import asyncio\n{source}\nresult.assert_passed()")
    ran = python("-m", "pytest", "test_page.py")
    assert "1 passed" in ran.stdout, ran.stdout


def test_the_example_passes() -> None:
    ran = python("-m", "pytest", "-p", "no:cacheprovider", str(ROOT / "examples/python"))
    assert "2 passed" in ran.stdout, ran.stdout


def test_every_option_is_in_the_manual() -> None:
    pages = PAGE + (ROOT / "docs/config.md").read_text()
    options = trialrun.Options.__annotations__
    assert [name for name in options if not re.search(rf"`\[?{name}\b", pages)] == []


def test_every_key_of_the_config_is_a_typed_option() -> None:
    write("trialrun.toml", "zzzzzzzz = 1")
    refusal = python("-m", "trialrun", "run").stderr
    keys = refusal.partition("expected one of ")[2].splitlines()[0].split(", ")
    assert set(keys) - trialrun.Options.__annotations__.keys() == {"cases"}
