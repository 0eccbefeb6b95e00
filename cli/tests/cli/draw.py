"""A worker that passes a case as often as one system did, by the field that SYSTEM names."""

import json
import os
import random
import sys

system = os.environ["SYSTEM"]
for line in sys.stdin:
    request = json.loads(line)
    # Variants share a trial's seed, but two real systems do not share their luck.
    luck = random.Random(f"{request['seed']} {os.environ.get('TRIALRUN_VARIANT')}").random()
    passes = luck < float(request["case"][system]) / 10
    print(json.dumps({"id": request["id"], "output": passes, "usage": {"cost": 0.01}}), flush=True)
