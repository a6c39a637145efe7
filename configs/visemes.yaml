# Teaches a Whisper model the lips' shape for each sound, from speech whose phones are timed.
#   emoanim train visemes --data DATASET --speech PHONES --workdir DIR
# About eight minutes on two CPU cores. It is the second half of the shipped Whisper model's training.
init: whisper
steps: 1200
batch_size: 16
data: {teacher: whisper, weights: [1, 1], tracked_lip_shapes: false}
optimiser: {weight_decay: 0.2}
scale: {accumulate: 4}
log: {checkpoint_every: 300}
