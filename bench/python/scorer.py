"""A trialrun scorer that stays running, and passes an output that is its case's answer."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    is_right = request["output"] == request["case"]["answer"]
    print(json.dumps({"id": request["id"], "output": is_right}), flush=True)
