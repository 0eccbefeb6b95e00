"""Times an agent on the `openai` async client under trialrun, and under plain `asyncio.gather`.

Usage: openai_agent.py [--rounds N] [--trials N] [--concurrency N] [--latency SECONDS]

Each is a whole process, and trialrun's memory includes its binary. The model is a server on
loopback that answers after a fixed time. Run it where trialrun and openai are installed.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import re
import sys
import tempfile

from measure import medians

AGENT = """
import asyncio, sys
from openai import AsyncOpenAI

runner, url, trials, concurrency = *sys.argv[1:3], *map(int, sys.argv[3:])
client = AsyncOpenAI(base_url=url, api_key="unused", max_retries=0)
cases = [{"question": f"q{n}", "expected": f"Q{n}"} for n in range(trials)]

async def agent(case):
    messages = [{"role": "user", "content": case["question"]}]
    response = await client.chat.completions.create(model="stand-in", messages=messages)
    return response.choices[0].message.content

def correct(case, output):
    return output == case["expected"]

async def gather():
    slots = asyncio.Semaphore(concurrency)
    async def trial(case):
        async with slots:
            return correct(case, await agent(case))
    return sum(await asyncio.gather(*map(trial, cases)))

if runner == "trialrun":
    import trialrun
    result = trialrun.run(agent, cases, checks=[correct], concurrency=concurrency, progress=False)
    print(result.figures["counts"]["passed"])
else:
    print(asyncio.run(gather()))
"""


async def answer(
    latency: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Answer each request on a connection with its last message in capitals."""
    with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = int(re.findall(rb"content-length: *(\d+)", head.lower())[0])
            question = json.loads(await reader.readexactly(length))["messages"][-1]["content"]
            await asyncio.sleep(latency)
            message = {"role": "assistant", "content": question.upper()}
            body = json.dumps(
                {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
            )
            headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}".encode())


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=2560)
    parser.add_argument("--concurrency", type=int, default=256)
    parser.add_argument("--latency", type=float, default=0.5)
    arguments = parser.parse_args()
    serve = functools.partial(answer, arguments.latency)
    async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=4096) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        shared = [url, str(arguments.trials), str(arguments.concurrency)]
        commands = {
            name: [sys.executable, "-c", AGENT, name, *shared] for name in ("gather", "trialrun")
        }
        with tempfile.TemporaryDirectory() as folder:
            found = await asyncio.to_thread(
                medians, commands, folder, arguments.rounds, arguments.trials
            )
    plain, ours = found["gather"], found["trialrun"]
    print(f"time: {ours.seconds / plain.seconds:.2f} times that of gather (at most 1.1)")
    print(f"memory: {ours.megabytes - plain.megabytes:.0f} MB more (at most 50)")


if __name__ == "__main__":
    asyncio.run(main())
