#   emoanim train finetune --data DATASET --workdir DIR
init: default
steps: 300
batch_size: 8
data: {even_amplitude: false}
optimiser: {learning_rate: 0.0005, warmup_steps: 20, weight_decay: 0}
log: {checkpoint_every: 100, validation_batches: 4}
