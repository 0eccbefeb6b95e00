"""`python -m trialrun` is the `trialrun` command."""

import os
import sys

from ._binary import find_binary

if __name__ == "__main__":
    os.execv(find_binary(), ["trialrun", *sys.argv[1:]])
