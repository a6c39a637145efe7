# The shipped model: a small transformer on the frozen Whisper encoder.
#   emoanim train whisper --data DATASET --workdir DIR
# About ten minutes on two CPU cores. Lip sync on new voices is 0.81: see docs/model-card.md.
steps: 1200
batch_size: 16
model: {features: whisper, width: 128, layers: 3, heads: 4, dropout: 0.4}
optimiser: {weight_decay: 0.2}
log: {checkpoint_every: 300}
