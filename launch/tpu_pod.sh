#!/usr/bin/env bash
# UNTRIED: this has never run on a TPU.
#
#   TPU=my-pod ZONE=us-central2-b launch/tpu_pod.sh large --data gs://b/corpus --workdir gs://b/run
#
# Run it from the checkout. It installs this commit on every host, and JAX finds the hosts itself.
# Training goes on in the background, into train.log on each host. Create the pod with
# --autocheckpoint-enabled, or maintenance ends it with no SIGTERM, and so with no checkpoint.
set -euo pipefail
on_every_host=(--zone="$ZONE" --worker=all)
archive=$(mktemp -d)/emoanim.tar.gz
git archive --prefix=emoanim/ -o "$archive" HEAD

gcloud compute tpus tpu-vm scp "$archive" "$TPU:emoanim.tar.gz" "${on_every_host[@]}"
# The stock image has Python 3.10, so uv fetches a later one.
gcloud compute tpus tpu-vm ssh "$TPU" "${on_every_host[@]}" --command="
    tar xzf emoanim.tar.gz && pip install --user uv==0.14.0 &&
    python3 -m uv venv --allow-existing --python 3.11 venv &&
    python3 -m uv pip install --python venv/bin/python --reinstall-package emoanim \
        -c emoanim/constraints.txt './emoanim[train,tpu,gcs]'"
# gcloud repeats a command when its connection drops, and the lock keeps that from training twice.
gcloud compute tpus tpu-vm ssh "$TPU" "${on_every_host[@]}" --command="
    nohup flock -n train.lock venv/bin/emoanim train $(printf '%q ' "$@") --coordinator auto \
        </dev/null >>train.log 2>&1 &"
