# For hundreds of hours of footage: 313M parameters, split over eight accelerators.
#   sbatch launch/slurm.sbatch large --data DATASET --workdir DIR
# Never trained. A test checks its shapes and its memory on each device, without allocating.
steps: 200000
batch_size: 256
model: {features: whisper, width: 1024, layers: 24, heads: 16, dropout: 0.1, window_frames: 512}
data: {prior: 0.4}
optimiser: {learning_rate: 0.0003, warmup_steps: 2000, weight_decay: 0.1}
scale: {fsdp: 8, precision: bfloat16, rematerialise: true, scan_layers: true, reader_processes: 8}
log: {every: 100, checkpoint_every: 2000}
