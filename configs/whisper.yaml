steps: 3000
batch_size: 16
model: {features: whisper, width: 128, layers: 3, heads: 4, dropout: 0.2}
log: {checkpoint_every: 250}
