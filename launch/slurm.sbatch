#!/usr/bin/env bash
# Tried on one node with two CPU tasks, and never on several nodes or with GPUs.
#
#   sbatch launch/slurm.sbatch large --data /data/corpus --workdir /runs/large
#
# One task a GPU. JAX reads the hosts from Slurm. Near the time limit, or when it is preempted in a
# partition that has a GraceTime, the job saves a checkpoint, requeues itself, and later resumes.
#SBATCH --job-name=emoanim
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=12
#SBATCH --mem=0
#SBATCH --open-mode=append
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
set -euo pipefail
# With a driver that is too old, JAX would otherwise fall back to the CPU.
export JAX_PLATFORMS=${JAX_PLATFORMS:-cuda,cpu}
said=$(mktemp)
trap 'rm -f "$said"' EXIT
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    python -m emoanim train "$@" --coordinator slurm 2>&1 | tee "$said" && exit
# Slurm takes a job that ends by itself within its grace time for a failed one.
grep -q "stopped by a signal" "$said" && scontrol requeue "$SLURM_JOB_ID"
