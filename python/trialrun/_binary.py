"""Finds the `trialrun` binary."""

import os
import shutil
import sys
from pathlib import Path


def find_binary() -> str:
    """Return the path in TRIALRUN_BINARY, or of the binary that was installed with this package."""
    if given := os.environ.get("TRIALRUN_BINARY"):
        return given
    packages = Path(__file__).parent.parent
    folders = [
        packages / "bin",  # pip install --target
        packages.parent.parent.parent / "bin",  # A virtual environment, --user or --prefix
        Path(sys.executable).parent,  # pip install --editable
        *os.get_exec_path(),
    ]
    if found := shutil.which("trialrun", path=os.pathsep.join(map(str, folders))):
        return found
    raise FileNotFoundError(
        "the trialrun binary is not beside this package or on PATH; install the package again, or "
        "set TRIALRUN_BINARY to its path"
    )
