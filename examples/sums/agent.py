"""A worker: reads a request from each line of stdin, and prints a reply to it."""

import json
import random
import re
import sys


def answer(question: str, luck: random.Random) -> str:
    """Stands in for a model: it slips on long sums, and its connection can drop."""
    if luck.random() < 0.03:
        raise ConnectionError("the connection was reset")
    numbers = [int(number) for number in re.findall(r"\d+", question)]
    if luck.random() < 0.15 * (len(numbers) - 2):
        numbers.pop()
    return f"That makes {sum(numbers)}."


for line in sys.stdin:
    request = json.loads(line)
    luck = random.Random(f"{request['seed']}/{request['attempt']}")
    try:
        reply = {"output": answer(request["case"]["question"], luck)}
    except ConnectionError as error:
        reply = {"error": str(error)}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
