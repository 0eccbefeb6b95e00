"""An async agent with one tool. `ask_model` stands in for a model, so this needs no key."""

import asyncio
import random
import re
from dataclasses import dataclass
from typing import Any

import trialrun

ORDERS = {"A1": "shipped", "B2": "delayed", "C3": "refunded"}

PLAIN = "Help the customer."
STRICT = "Help the customer. Always look the order up."


@dataclass
class Answer:
    text: str
    tools: list[str]


async def look_up(order: str) -> str:
    return ORDERS[order]


async def ask_model(prompt: str, messages: list[str]) -> dict[str, str]:
    """Reply with text or a call of a tool. Unless it is told to look, it often guesses."""
    await asyncio.sleep(0.01)
    trialrun.report_usage(input_tokens=40, output_tokens=10, cost=0.0001)
    if len(messages) > 1:
        return {"text": f"Your order is {messages[-1]}."}
    if "Always" not in prompt and random.Random(trialrun.current_trial().seed).random() < 0.4:
        return {"text": "Your order is shipped."}
    return {"tool": "look_up", "order": re.findall(r"[A-Z]\d", messages[0])[0]}


async def agent(case: dict[str, Any], prompt: str = STRICT) -> Answer:
    messages, tools = [case["question"]], []
    while "tool" in (reply := await ask_model(prompt, messages)):
        tools.append(reply["tool"])
        messages.append(await look_up(reply["order"]))
    return Answer(reply["text"], tools)
