# The default model, which needs no download. It learns from a data set that `emoanim label` made.
#   emoanim train default --data LABELLED --workdir DIR "data.noise=[NOISE]"
# About two hours on one CPU core. `make models` runs it, as docs/model-card.md describes.
steps: 18000
batch_size: 16
model: {features: levelled, width: 128, bottleneck: 64, layers: 7, speech_layers: 6, long_layers: 3,
        speech_attention: false, heads: 4, lookahead_frames: 5, context_frames: 10, mixing_frames: 4,
        window_frames: 200}
data: {prior: 0.7, speaker_balance: 0.25, jaw_gain: 1.2}
loss: {hints: 6, closures: 24, lip_shapes: 1}
optimiser: {kind: muon, learning_rate: 0.006, warmup_steps: 200, decay: linear, weight_decay: 0.05}
scale: {reader_threads: 1}
log: {every: 100, checkpoint_every: 1000, validation_batches: 12}
