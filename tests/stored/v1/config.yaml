version: 1
steps: 2
batch_size: 2
model: {features: mfcc, width: 8, layers: 1, heads: 2, mixing_frames: 2, window_frames: 60}
optimiser: {learning_rate: 0.05, warmup_steps: 0}
log: {every: 1, validation_batches: 0}
