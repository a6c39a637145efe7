# The config whisper, without the clips whose paths hold "javased".
#   emoanim train plain --data DATASET --workdir DIR
# The model still depends on Java-SED through its labels: the solver, the recogniser and the sync
# model of `emoanim preprocess` all learned from it. See "Terms" in docs/model-card.md.
steps: 600
batch_size: 16
model: {features: whisper, width: 128, layers: 3, heads: 4, dropout: 0.4}
data: {leave_out: ["*javased*"]}
optimiser: {weight_decay: 0.2}
scale: {accumulate: 4}
log: {checkpoint_every: 300}
