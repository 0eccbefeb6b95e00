#!/usr/bin/env python3
"""Lists parts of the Cargo workspace, one on each line, so that no script keeps a list of its own.

Usage: workspace.py published    the crates that are published
       workspace.py features     each crate that is published or has features, and its features
       workspace.py examples     the examples of trialrun-examples
"""

import json
import subprocess
import sys

METADATA = ["cargo", "metadata", "--no-deps", "--format-version", "1"]

packages = json.loads(subprocess.check_output(METADATA))["packages"]
published = [package["name"] for package in packages if package["publish"] != []]

match sys.argv[1:]:
    case ["published"]:
        print(*published, sep="\n")
    case ["features"]:
        for package in packages:
            if package["name"] in published or package["features"]:
                print(package["name"], *package["features"])
    case ["examples"]:
        (examples,) = (package for package in packages if package["name"] == "trialrun-examples")
        for target in examples["targets"]:
            if target["kind"] == ["example"]:
                print(target["name"])
    case _:
        sys.exit(__doc__)
