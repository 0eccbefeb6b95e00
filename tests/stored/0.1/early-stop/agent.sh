# Answers with its argument and its seed. Each call adds a line to `calls`.
echo "$TRIALRUN_CASE $TRIALRUN_TRIAL" >> calls
if [ -e "stop-at-$(wc -l < calls | tr -d ' ')" ]; then : > reached; exec sleep 600; fi
echo "With the seed $TRIALRUN_SEED, it is $1"
