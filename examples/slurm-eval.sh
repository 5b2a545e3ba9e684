#!/bin/bash
# Scores samples as a Slurm job array, one shard for each task.
#
#   sbatch --array=0-7 slurm-eval.sh SAMPLES PROBLEMS DIRECTORY [EVAL-OPTION...]
#   mayfly report DIRECTORY/shard-*.jsonl
#
# Each node needs mayfly on its PATH and a Docker engine, and all must see the same files.
# A task that is requeued, or submitted again, goes on from its last row. To submit only some
# tasks again, give the original number: SHARDS=8 sbatch --array=3,5 ...
#
#SBATCH --job-name=mayfly-eval
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [ $# -lt 3 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
    echo "usage: sbatch --array=0-7 slurm-eval.sh SAMPLES PROBLEMS DIRECTORY [EVAL-OPTION...]" >&2
    exit 2
fi
samples=$1 problems=$2 directory=$3
shift 3
mkdir -p -- "$directory"

# The engine knows nothing of the allocation, so -j keeps the task within its CPUs.
# With exec, Slurm's SIGTERM reaches mayfly, which removes its containers.
exec mayfly eval "$samples" --problems "$problems" \
    --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" \
    --resume -o "$directory/shard-$SLURM_ARRAY_TASK_ID.jsonl" \
    -j "${SLURM_CPUS_PER_TASK:-1}" "$@"
