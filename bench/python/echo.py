"""A trialrun worker that answers with its question."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"id": request["id"], "output": request["case"]["question"]}), flush=True)
