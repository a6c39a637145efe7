#!/usr/bin/env bash
# UNTRIED: this has never run on a TPU.
#
#   TPU=my-pod ZONE=us-central2-b launch/tpu_pod.sh large --data gs://b/corpus --workdir gs://b/run
#
# Run it from the checkout. It installs this commit on every host, and JAX finds the hosts itself.
# The hosts' python3 must be 3.11 or later.
set -euo pipefail
on_every_host=(--zone="$ZONE" --worker=all)
archive=$(mktemp -d)/emoanim.tar.gz
git archive --prefix=emoanim/ -o "$archive" HEAD

gcloud compute tpus tpu-vm scp "$archive" "$TPU:emoanim.tar.gz" "${on_every_host[@]}"
gcloud compute tpus tpu-vm ssh "$TPU" "${on_every_host[@]}" --command="
    tar xzf emoanim.tar.gz && python3 -m venv venv && venv/bin/pip install './emoanim[train,tpu,gcs]' &&
    venv/bin/emoanim train $(printf '%q ' "$@") --coordinator auto"
