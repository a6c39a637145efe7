#!/usr/bin/env bash
# UNTRIED: this has never run on Dataflow.
#
#   docker build -f launch/Dockerfile -t "$IMAGE" . && docker push "$IMAGE"
#   PROJECT=p REGION=r IMAGE=i BUCKET=b launch/dataflow.sh gs://b/corpus.csv -o gs://b/dataset
#
# The launcher needs emoanim[preprocess,gcs] on Python 3.11, like the image. It must stay running,
# since it publishes the data set at the end. If it stops, a rerun reuses every track.
set -euo pipefail
exec python -m emoanim preprocess "$@" \
    --runner=DataflowRunner --project="$PROJECT" --region="$REGION" \
    --temp_location="gs://$BUCKET/tmp" --sdk_container_image="$IMAGE" --sdk_location=container \
    --number_of_worker_harness_threads=1
