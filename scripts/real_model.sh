#!/usr/bin/env bash
# Runs 20 questions x 3 trials against a real llama.cpp server, with a check and a judge, and then
# stops the server and runs them again from the cache. Before that, it compares two prompts.
#
# Usage: scripts/real_model.sh MODEL.gguf QUESTIONS.jsonl
#
# Each line of QUESTIONS has a `question` and an `answer` that ends with a number, as GSM8K's do.
# LLAMA_SERVER and TRIALRUN name the two programs, if they are not on the PATH.
set -euo pipefail

if [[ $# -ne 2 ]]; then
    echo "usage: $0 MODEL.gguf QUESTIONS.jsonl" >&2
    exit 2
fi
trialrun=${TRIALRUN:-trialrun}
work=$(mktemp -d)
# The judge sees the whole row, and a worked solution would only slow it down.
head -n 20 "$2" | sed -E 's/("answer": *").*#### /\1/' >"$work/cases.jsonl"

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
"${LLAMA_SERVER:-llama-server}" -m "$1" --host 127.0.0.1 --port "$port" -c 4096 -np 4 -t "${THREADS:-2}" \
    --offline >"$work/server.log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true' EXIT
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
    kill -0 "$server" || { cat "$work/server.log" >&2; exit 1; }
    sleep 1
done

cat >"$work/trialrun.toml" <<TOML
cases = "cases.jsonl"
trials = 3
concurrency = 4

[target]
url = "http://127.0.0.1:$port/v1"
model = "local"
system = "Answer in one short sentence that ends with the number."
prompt = "{{ question }}"
params = { temperature = 0.8, max_tokens = 20 }
cache = true

[check.correct]
number = "{{ answer }}"

[check.relevant.judge]
rubric = "The output gives a number in answer to the question."
url = "http://127.0.0.1:$port/v1"
model = "local"
params = { temperature = 0, max_tokens = 256, repeat_penalty = 1.2 }
timeout = "5m"
TOML

"$trialrun" run "$work" --no-gate --out "$work/first"

# A small model gets few sums right, so the prompts are compared on whether it gives a number at all.
cat >"$work/prompts.toml" <<TOML
cases = "cases.jsonl"
trials = 20
concurrency = 4

[target]
url = "http://127.0.0.1:$port/v1"
model = "local"
params = { temperature = 0.8, max_tokens = 8 }

[variant.plain]
prompt = "{{ question }}"
[variant.terse]
prompt = "{{ question }}\\nComplete this line. The answer is the number"

[check.number]
regex = '[0-9]'

[compare]
margin = 0.05
stop_early = true
TOML
"$trialrun" run "$work/prompts.toml" --out "$work/prompts" || [[ $? -eq 3 ]]

# With the server gone, a call would stop the second run.
kill "$server"
wait "$server" || true
"$trialrun" run "$work" --no-gate --out "$work/second" | tee "$work/summary"
grep --quiet '120 responses replayed' "$work/summary"
python3 - "$work"/{first,second}/outcome.json <<'PYTHON'
import json, sys
first, second = (
    [(item["output"], item["metrics"]) for item in json.load(open(path))["result"]["items"]]
    for path in sys.argv[1:]
)
assert first == second, "the second run's outputs or grades differ from the first's"
PYTHON
echo "The second run made no call, and gave the same outputs and grades. Both runs are in $work"
