"""An agent on the `openai` client, with its tokens and cost. It needs OPENAI_API_KEY."""

from typing import Any

from openai import AsyncOpenAI

import trialrun

MODEL = "gpt-4o-mini"
INPUT_PRICE, OUTPUT_PRICE = 0.15, 0.60  # For a million tokens. Put in your model's prices.

# trialrun waits out a rate limit for the whole run, and `retry` below covers other errors.
client = AsyncOpenAI(max_retries=0)


async def agent(case: dict[str, Any]) -> str | None:
    response = await client.chat.completions.create(
        model=MODEL, messages=[{"role": "user", "content": case["question"]}]
    )
    if usage := response.usage:
        cost = (usage.prompt_tokens * INPUT_PRICE + usage.completion_tokens * OUTPUT_PRICE) / 1e6
        trialrun.report_usage(usage, cost=cost)
    return response.choices[0].message.content


if __name__ == "__main__":
    result = trialrun.run(
        agent,
        [{"question": "What is the capital of Peru?", "expected": "Lima"}],
        checks={"correct": {"contains": "{{ expected }}"}},
        trials=30,
        at_least=0.9,
        concurrency=8,
        retry=3,
        max_cost=0.10,
    )
    print(result)
    result.assert_passed()
