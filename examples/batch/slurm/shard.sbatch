#!/bin/sh
# One shard. Arguments: CONFIG RUN_ID SHARDS. Add your partition, time and memory below.
#SBATCH --job-name=trialrun
#SBATCH --cpus-per-task=1
#SBATCH --requeue
#SBATCH --output=trialrun-%A_%a.log
#SBATCH --open-mode=append

exec trialrun run "$1" --run-id "$2" --shard "$SLURM_ARRAY_TASK_ID/$3"
