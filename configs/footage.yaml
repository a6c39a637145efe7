# A small transformer on the frozen Whisper encoder. It learns straight from video.
#   emoanim train footage --data DATASET --workdir DIR
# About ten minutes on two CPU cores.
steps: 1200
batch_size: 16
model: {features: whisper, width: 128, layers: 3, heads: 4, dropout: 0.4}
optimiser: {weight_decay: 0.2}
log: {checkpoint_every: 300}
