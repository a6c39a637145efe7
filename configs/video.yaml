# Learns from the clips' own pictures, with no parameter labels. It needs preprocess --crops.
#   emoanim train video --data DATASET --workdir DIR
# About five minutes on two CPU cores. See "Forms of the method" in docs/training.md.
steps: 600
batch_size: 8
model: {features: whisper, width: 128, layers: 2, dropout: 0.2, window_frames: 100}
loss: {parameters: 0, video: 1}
data: {prior: 0, speaker_balance: 0.2}
optimiser: {learning_rate: 0.001}
log: {checkpoint_every: 250, validation_batches: 4}
