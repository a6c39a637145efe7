# Adapts the shipped model to a speaker, or teaches it a new emotion.
#   emoanim train finetune --data DATASET --workdir DIR
# About a minute on two CPU cores. See "Fine-tuning" in docs/training.md.
init: default
steps: 150
batch_size: 8
data: {even_amplitude: false, tracked_lip_shapes: false, rehearsal: 0.5}
# The speech layers are frozen, since a few sentences would overwrite what they know of voices.
optimiser: {learning_rate: 0.003, warmup_steps: 20, weight_decay: 0, freeze: [speech]}
loss: {closures: 2, lip_shapes: 2}
log: {checkpoint_every: 50, validation_batches: 4}
