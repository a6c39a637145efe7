# The shipped model for live use, which needs no download. The Whisper model labels its extra voices.
#   emoanim train causal --data DATASET --speech VOICES --speech PHONES --workdir DIR
# About 45 minutes on two CPU cores. Lip sync on new voices is 0.74: see docs/model-card.md.
steps: 3400
batch_size: 16
model: {features: mel, width: 128, layers: 4, heads: 4, lookahead_frames: 4, context_frames: 10,
        mixing_frames: 4, window_frames: 200}
data: {teacher: whisper, weights: [1, 4], speaker_balance: 0.5, tracked_lip_shapes: false}
optimiser: {kind: muon, learning_rate: 0.003, warmup_steps: 100, weight_decay: 0.05}
scale: {accumulate: 2}
log: {every: 50, checkpoint_every: 500, validation_batches: 24}
