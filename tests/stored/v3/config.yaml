version: 1
steps: 2
batch_size: 2
model: {features: levelled, width: 8, bottleneck: 4, layers: 2, speech_layers: 1, long_layers: 1,
        speech_attention: false, heads: 2, mixing_frames: 2, window_frames: 60}
data: {teacher: probe}
optimiser: {learning_rate: 0.05, warmup_steps: 0}
log: {every: 1, validation_batches: 0}
