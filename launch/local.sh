#!/usr/bin/env bash
# Trains with several processes on this machine, joined over loopback.
#
#   launch/local.sh 2 tiny --data dataset --workdir runs/two
#
# With GPUS=1, each process gets the GPU of its own number (never run). If one process fails, the
# others are ended, and the same command resumes. PYTHON names the interpreter, and PORT (12355)
# must differ between runs that go on at once.
set -uo pipefail
count=$1
shift
python=${PYTHON:-python}

# A signal goes on to the processes, which save a checkpoint and stop together.
trap 'kill -TERM $(jobs -p) 2>/dev/null; wait; exit 1' TERM INT
for ((id = 0; id < count; id++)); do
    [ -n "${GPUS:-}" ] && export CUDA_VISIBLE_DEVICES=$id
    "$python" -m emoanim train "$@" \
        --coordinator "127.0.0.1:${PORT:-12355}" --processes "$count" --process-id "$id" &
done
for ((id = 0; id < count; id++)); do
    wait -n && continue
    status=$?
    sleep 3
    kill -KILL $(jobs -p) 2>/dev/null
    ((status > 2)) && echo "a process ended with status $status. The same command resumes." >&2
    exit "$status"
done
