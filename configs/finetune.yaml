# Adapts the shipped model to a speaker, or teaches it a new emotion.
#   emoanim train finetune --data DATASET --workdir DIR
# It has not been timed or scored from the default model. See "Fine-tuning" in docs/training.md.
init: default
steps: 150
batch_size: 8
data: {even_amplitude: false, tracked_lip_shapes: false}
# A few sentences would overwrite what the first layers know of other speech.
optimiser: {learning_rate: 0.0005, warmup_steps: 20, weight_decay: 0,
            freeze: [project, convolve, blocks/0, blocks/1]}
loss: {closures: 2, lip_shapes: 2}
log: {checkpoint_every: 50, validation_batches: 4}
