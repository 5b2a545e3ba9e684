#!/bin/bash
# Stands in for sbatch: runs an array's tasks in turn. scripts/slurm-test uses the real one.
set -eu
while [[ $1 == --* ]]; do
    [[ $1 != --array=0-* ]] || export SLURM_ARRAY_TASK_COUNT=$((${1#*=0-} + 1))
    shift
done
for ((task = 0; task < SLURM_ARRAY_TASK_COUNT; task++)); do
    SLURM_ARRAY_TASK_ID=$task bash "$@"
done
