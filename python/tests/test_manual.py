"""The Python blocks of the manual, the example, and what the manual says of the arguments."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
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


def test_the_openai_example_reports_its_cost_and_outlasts_rate_limits(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    statuses = [429] * 3
    reply = {
        "choices": [{"message": {"content": "Lima"}}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 500},
    }

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(statuses.pop() if statuses else 200)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after", "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        ran = python(str(ROOT / "examples/python/with_openai.py"))
        server.shutdown()
    assert ran.returncode == 0, ran.stderr
    assert trialrun.load("latest").cost == pytest.approx(30 * 0.00045)


def test_every_option_is_in_the_manual() -> None:
    pages = PAGE + (ROOT / "docs/config.md").read_text()
    options = trialrun.Options.__annotations__
    assert [name for name in options if not re.search(rf"`\[?{name}\b", pages)] == []


def test_every_key_of_the_config_is_a_typed_option() -> None:
    write("trialrun.toml", "zzzzzzzz = 1")
    refusal = python("-m", "trialrun", "run").stderr
    keys = refusal.partition("expected one of ")[2].splitlines()[0].split(", ")
    assert set(keys) - trialrun.Options.__annotations__.keys() == {"cases"}
