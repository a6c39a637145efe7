# The model that `--model whisper` names: a small network that turns what the probe reads into a face.
#   emoanim train whisper --data LABELLED --workdir DIR
# It trains on the data set's stored hints, and so runs no encoder.
steps: 4000
batch_size: 16
model: {features: probe, encoder: {size: small, layer: 5}, width: 128, bottleneck: 48, layers: 2,
        speech_layers: 1, long_layers: 2, speech_attention: false, heads: 4, lookahead_frames: 4,
        context_frames: 10, mixing_frames: 4, window_frames: 250}
data: {prior: 0.7, speaker_balance: 0.25, jaw_gain: 1.1}
loss: {closures: 16, lip_shapes: 1}
optimiser: {kind: muon, learning_rate: 0.006, warmup_steps: 100, decay: linear, weight_decay: 0.05}
scale: {reader_threads: 1}
log: {every: 100, checkpoint_every: 1000, validation_batches: 12}
