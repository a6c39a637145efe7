# A first run, with no download.
#   emoanim train tiny --data DATASET --workdir DIR
# Under a minute on two CPU cores. Its lips follow new voices poorly.
steps: 400
batch_size: 8
model: {features: mel, width: 64, layers: 2, heads: 2, lookahead_frames: 5, window_frames: 100}
optimiser: {learning_rate: 0.004}
log: {checkpoint_every: 200, validation_batches: 4}
