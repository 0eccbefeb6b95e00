#!/usr/bin/env python3
"""Checks the requests of the Langfuse tests against Langfuse's OpenAPI document.

Usage: check_langfuse_requests.py OPENAPI.json    (needs `pip install openapi-schema-validator`)
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from openapi_schema_validator import OAS30Validator, oas30_format_checker

TEST = "cargo test -q -p trialrun-providers --all-features --test langfuse each_generation"


def problems(api: dict[str, Any], method: str, target: str, body: Any) -> Iterator[str]:
    """What the document has against one request."""

    def check(schema: dict[str, Any], value: Any) -> Iterator[str]:
        whole = {**schema, "components": api["components"]}
        for error in OAS30Validator(whole, format_checker=oas30_format_checker).iter_errors(value):
            yield f"{error.json_path}: {error.message}"

    url = urlsplit(target.removeprefix("/lf"))
    routes = [it for it in api["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", it), url.path)]
    operation = api["paths"][routes[0]].get(method.lower()) if routes else None
    if operation is None:
        yield "no such operation"
        return
    parameters = {it["name"]: it["schema"] for it in operation["parameters"]}
    for name, text in parse_qsl(url.query):
        if name in parameters:
            yield from check(parameters[name], int(text) if text.isdigit() else text)
        else:
            yield f"unknown parameter {name}"
    if method == "POST":
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        # A document from before 4.59 describes one score, not an array of them.
        for value in body if isinstance(body, list) else [body]:
            yield from check(schema, value)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    api = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "TRIALRUN_LANGFUSE_REQUESTS": folder}
        subprocess.run(TEST.split(), cwd=Path(__file__).parent.parent, env=environment, check=True)
        requests = [it for path in Path(folder).iterdir() for it in json.loads(path.read_bytes())]
    found = [f"{it[0]} {it[1]}: {problem}" for it in requests for problem in problems(api, *it)]
    print(*found, f"{len(requests)} requests, {len(found)} problems", sep="\n")
    return int(bool(found) or not requests)


if __name__ == "__main__":
    sys.exit(main())
