# Attention in every layer, and no download to animate. The probe labels its extra voices.
#   emoanim train causal --data DATASET --speech VOICES --speech PHONES --workdir DIR
# About 90 minutes on two slow CPU cores. The config student does better, in less time.
steps: 6000
batch_size: 16
model: {features: levelled, width: 128, layers: 5, speech_layers: 4, heads: 4, lookahead_frames: 5,
        context_frames: 10, mixing_frames: 4, window_frames: 200}
data: {weights: [2, 6, 2], speaker_balance: 0.3, tracked_lip_shapes: false}
loss: {hints: 3, closures: 2, lip_shapes: 2}
optimiser: {kind: muon, learning_rate: 0.003, warmup_steps: 100, weight_decay: 0.05}
scale: {accumulate: 2}
log: {every: 50, checkpoint_every: 500, validation_batches: 12}
