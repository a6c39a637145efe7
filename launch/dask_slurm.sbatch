#!/usr/bin/env bash
# Tried on one node with two workers, and never on several nodes.
#
#   sbatch --ntasks=256 launch/dask_slurm.sbatch /data/videos -o /data/corpus
#
# Preprocesses on a Dask cluster that lasts as long as the job, with a worker for each task. Submit
# it from a folder that every node shares. If it runs out of time, the same command goes on from
# the finished tracks. Each node listens at its host name, or on INTERFACE, such as ib0.
#SBATCH --job-name=emoanim-preprocess
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --open-mode=append
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
private=$(mktemp -d "$PWD/.dask-XXXXXX")
# The cluster holds nothing worth saving, and a worker can hang on a gentler signal.
trap 'rm -rf "$private"; pids=$(jobs -p); disown -a; kill -KILL $pids 2>/dev/null || true' EXIT

# Dask runs any code that it is sent. So both ends of every connection must show this job's own
# certificate, whose key only its user can read.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 365 \
    -subj /CN=emoanim -keyout "$private/key.pem" -out "$private/certificate.pem"
tls=DASK_DISTRIBUTED__COMM__TLS
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True "${tls}__CA_FILE=$private/certificate.pem"
for role in SCHEDULER WORKER CLIENT; do
    export "${tls}__${role}__CERT=$private/certificate.pem" "${tls}__${role}__KEY=$private/key.pem"
done
# Its HTTP servers check no caller and can't be turned off, so they serve nothing, on loopback.
export DASK_DISTRIBUTED__{SCHEDULER,WORKER}__HTTP__ROUTES='[]'
export DASK_LOGGING__DISTRIBUTED=${DASK_LOGGING__DISTRIBUTED:-warning}

# Starts a scheduler or a worker. Told no address, it would listen on all of its node's.
start() {
    local address=(--host "$(hostname)")
    [[ -z ${INTERFACE:-} ]] || address=(--interface "$INTERFACE")
    exec python -m "distributed.cli.dask_$1" "${@:2}" "${address[@]}" --protocol tls \
        --scheduler-file "$private/scheduler.json" --no-dashboard --dashboard-address 127.0.0.1:0
}
export private
export -f start
start scheduler --port 0 &
# The others take over a lost worker's clips. Slurm limits memory: Dask's limit would only pause
# a worker, perhaps for good.
srun --export=ALL --kill-on-bad-exit=0 --wait=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    bash -c 'start worker --nthreads 1 --no-nanny --memory-limit 0' &

flags=(--runner=DaskRunner --dask_scheduler_file="$private/scheduler.json")
# A partition runs on one worker, and several for each even out their loads.
[[ $* =~ --dask_n?partition ]] || flags+=(--dask_npartitions=$((4 * SLURM_NTASKS)))
python -m emoanim preprocess "$@" "${flags[@]}" &
launcher=$!

wait -n || true
if kill -0 "$launcher" 2>/dev/null; then
    echo "Dask's scheduler or all its workers ended. The same command goes on from there." >&2
    exit 1
fi
wait "$launcher"
