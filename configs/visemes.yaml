# Teaches a Whisper model the lips' shape for each sound, from speech whose phones are timed.
#   emoanim train visemes --data DATASET --speech PHONES --workdir DIR
# docs/teaching.md describes the tables of phones.
# For a model of your own, add init=WORKDIR.
init: whisper
steps: 1200
batch_size: 16
data: {weights: [1, 1], tracked_lip_shapes: false}
optimiser: {weight_decay: 0.2}
scale: {accumulate: 4}
log: {checkpoint_every: 300}
