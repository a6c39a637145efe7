#!/usr/bin/env bash
# UNTRIED: this has never run on Dataflow.
#
#   docker build --platform linux/amd64 -f launch/Dockerfile -t "$IMAGE" . && docker push "$IMAGE"
#   PROJECT=p REGION=r IMAGE=i BUCKET=b launch/dataflow.sh gs://b/corpus.csv -o gs://b/dataset
#
# The launcher prints the job's URL, and publishes the data set at the end. Ctrl-C cancels the job.
# With --detach, or if the launcher is killed, the job runs on. When it has finished, run:
#
#   emoanim preprocess --publish -o gs://b/dataset
set -euo pipefail
# Workers refuse a job from any other Python or Beam than their image's.
image=$(grep -o 'python[0-9.]*_sdk:[0-9.]*' "$(dirname "$0")/Dockerfile")
here=$(python -c 'import importlib.metadata as m, sys
print("python%d.%d_sdk:%s" % (*sys.version_info[:2], m.version("apache-beam")))')
if [[ $here != "$image" ]]; then
    echo "The image has $image and this launcher has $here." \
        "Run: pip install -c constraints.txt '.[preprocess,gcs]'" >&2
    exit 2
fi
exec python -m emoanim preprocess "$@" \
    --runner=DataflowRunner --project="$PROJECT" --region="$REGION" \
    --temp_location="gs://$BUCKET/tmp" --sdk_container_image="$IMAGE" --sdk_location=container \
    --number_of_worker_harness_threads=1
