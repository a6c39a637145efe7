#!/usr/bin/env bash
# UNTRIED: this has never run on a Slurm cluster.
#
#   sbatch launch/slurm.sbatch large --data /data/corpus --workdir /runs/large
#
# One task a GPU. JAX reads the hosts from Slurm. The early SIGTERM saves a checkpoint before the
# time limit, and submitting the same command again resumes.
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
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    python -m emoanim train "$@" --coordinator auto
