"""Finds the `trialrun` binary."""

import os
import shutil
from pathlib import Path


def find_binary() -> str:
    """Return the path in TRIALRUN_BINARY, or of the binary that was installed with this package."""
    if given := os.environ.get("TRIALRUN_BINARY"):
        return given
    packages = Path(__file__).parent.parent
    # `pip install --target` uses the first folder, and every other way to install uses the second.
    folders = [packages / "bin", packages.parent.parent.parent / "bin", *os.get_exec_path()]
    if found := shutil.which("trialrun", path=os.pathsep.join(map(str, folders))):
        return found
    raise FileNotFoundError(
        "the trialrun binary is not beside this package or on PATH; install the package again, or "
        "set TRIALRUN_BINARY to its path"
    )
