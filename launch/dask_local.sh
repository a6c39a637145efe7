#!/usr/bin/env bash
# Preprocesses on a Dask cluster of a scheduler and two workers, all on this machine.
#
#   launch/dask_local.sh videos/ -o dataset
#
# It listens on loopback, and takes work from any user of this machine. On a shared machine or a
# network, do as launch/dask_slurm.sbatch does, which admits only its own job.
set -euo pipefail
python=${PYTHON:-python}
port=${PORT:-8786}
address=tcp://127.0.0.1:$port
logs=$(mktemp -d)
export OMP_NUM_THREADS=1

# The cluster holds nothing worth saving, and a worker can hang on a gentler signal.
trap 'pids=$(jobs -p); disown -a; kill -KILL $pids 2>/dev/null' EXIT
"$python" -m distributed.cli.dask_scheduler --host 127.0.0.1 --port "$port" \
    --no-dashboard --dashboard-address 127.0.0.1:0 >"$logs/scheduler" 2>&1 &
for worker in $(seq "${WORKERS:-2}"); do
    "$python" -m distributed.cli.dask_worker "$address" --host 127.0.0.1 --nthreads 1 --no-nanny \
        --no-dashboard --dashboard-address 127.0.0.1:0 >"$logs/worker$worker" 2>&1 &
done
echo "the cluster's logs are in $logs" >&2

"$python" -m emoanim preprocess "$@" --runner=DaskRunner --dask_client_address="$address"
