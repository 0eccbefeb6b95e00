#!/usr/bin/env python3
"""Runs the Langfuse tests, and checks each of their requests, and each reply of their stand-in
server, against Langfuse's OpenAPI document.

Usage: check_langfuse_requests.py OPENAPI.json    (needs `pip install openapi-schema-validator`)
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from openapi_schema_validator import OAS30Validator, oas30_format_checker

TEST = "cargo test --quiet --workspace --all-features --test langfuse"


@dataclass
class Exchange:
    method: str
    target: str
    body: Any = None
    # The status and the body, unless a test answered in the stand-in's place.
    reply: tuple[int, Any] | None = None


# The check must refuse each of these, or its silence about the others means nothing.
CONTROLS = [
    Exchange("GET", "/lf/api/public/nowhere"),
    Exchange("GET", "/lf/api/public/dataset-items?dataset=sums"),
    Exchange("GET", "/lf/api/public/dataset-items?version=yesterday"),
    Exchange("GET", "/lf/api/public/health", reply=(200, {"status": "OK"})),
    Exchange("POST", "/lf/api/public/otel/v1/traces", {"resourceSpans": [{"scopeSpans": {}}]}),
    Exchange("POST", "/lf/api/public/scores", [{"name": "correct", "value": True}]),
]


def problems(api: dict[str, Any], exchange: Exchange) -> Iterator[str]:
    """What the document has against one exchange."""

    def check(what: str, schema: dict[str, Any], value: Any) -> Iterator[str]:
        whole = {**schema, "components": api["components"]}
        for error in OAS30Validator(whole, format_checker=oas30_format_checker).iter_errors(value):
            yield f"{what} {re.sub(r'[0-9]+', '', error.json_path)}: {error.message[:200]}"

    url = urlsplit(exchange.target.removeprefix("/lf"))
    routes = [it for it in api["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", it), url.path)]
    operation = api["paths"][routes[0]].get(exchange.method.lower()) if routes else None
    if operation is None:
        yield "no such operation"
        return
    parameters = {it["name"]: it["schema"] for it in operation["parameters"]}
    for name, text in parse_qsl(url.query):
        if name in parameters:
            yield from check(name, parameters[name], int(text) if text.isdigit() else text)
        else:
            yield f"unknown parameter {name}"
    if exchange.method == "POST":
        # A document from before 4.59 describes one score, not an array of them.
        is_array = url.path.endswith("/scores") and isinstance(exchange.body, list)
        for body in exchange.body if is_array else [exchange.body]:
            yield from check("request", schema_of(operation["requestBody"]), body)
    if exchange.reply and (described := operation["responses"].get(str(exchange.reply[0]))):
        yield from check("reply", schema_of(described), exchange.reply[1])


def schema_of(message: dict[str, Any]) -> Any:
    return message["content"]["application/json"]["schema"]


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    api = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    for control in CONTROLS:
        if not any(problems(api, control)):
            sys.exit(f"the check lets this through: {control}")

    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "TRIALRUN_LANGFUSE_LOG": folder}
        subprocess.run(TEST.split(), cwd=Path(__file__).parent.parent, env=environment, check=True)
        exchanges = [Exchange(**json.loads(path.read_bytes())) for path in Path(folder).iterdir()]
    found = Counter(
        f"{it.method} {it.target}: {problem}" for it in exchanges for problem in problems(api, it)
    )
    for problem, count in found.most_common(20):
        print(f"{count} x {problem}")
    print(f"{len(exchanges)} requests, {found.total()} problems")
    return int(bool(found) or not exchanges)


if __name__ == "__main__":
    sys.exit(main())
