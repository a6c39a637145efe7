version: 1
steps: 2
batch_size: 2
model: {features: whisper, width: 8, layers: 1, heads: 2, window_frames: 60}
optimiser: {kind: muon, learning_rate: 0.05, warmup_steps: 0, freeze: [blocks/0/feed_out]}
log: {every: 1, validation_batches: 0}
