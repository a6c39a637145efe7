# Adapts the shipped model to a speaker, or teaches it a new emotion.
#   emoanim train finetune --data DATASET --workdir DIR
# Under a minute on two CPU cores. See "Fine-tuning" in docs/training.md.
init: default
steps: 150
batch_size: 8
data: {even_amplitude: false, tracked_lip_shapes: false}
# Only the emotions' way in and the output learn. A few sentences would overwrite the rest.
optimiser: {learning_rate: 0.005, warmup_steps: 20, weight_decay: 0, freeze: [project, convolve, blocks]}
loss: {closures: 2, lip_shapes: 2}
log: {checkpoint_every: 50, validation_batches: 4}
