"""A trialrun worker that fails each first attempt, and then answers with its question."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    reply = {"output": request["case"]["question"]} if request["attempt"] > 1 else {"error": "busy"}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
