#!/bin/sh
# A test that fails about once in fifty runs:
#   trialrun run -n 200 --at-least 0.9 -- examples/flaky-test.sh
if [ $((TRIALRUN_SEED % 50)) -eq 0 ]; then
    echo "assertion failed: the queue was not empty" >&2
    exit 1
fi
