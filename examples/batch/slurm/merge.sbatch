#!/bin/sh
# Joins the shards. Argument: RUN_ID. The job's exit status is the verdict.
#SBATCH --job-name=trialrun-merge
#SBATCH --output=trialrun-%j.log

exec trialrun merge ".trialrun/$1"/shard-* --out ".trialrun/$1/merged"
