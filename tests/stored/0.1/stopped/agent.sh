# Answers with its argument and its seed. Each call adds a line to `calls`.
echo "$TRIALRUN_CASE $TRIALRUN_TRIAL" >> calls
if [ -e "stop-at-$(wc -l < calls | tr -d ' ')" ]; then : > reached; exec sleep 600; fi
case $TRIALRUN_CASE/$TRIALRUN_TRIAL/$TRIALRUN_ATTEMPT in
  retried*/1/1) echo 'busy' >&2; exit 1 ;;
  error/1/*) echo 'broken' >&2; exit 2 ;;
  timeout/1/1) exec sleep 600 ;;
esac
echo "With the seed $TRIALRUN_SEED, it is $1"
