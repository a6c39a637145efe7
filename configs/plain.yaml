# The config whisper without Java-SED, for plainer terms: of the model card's corpus, it sees GRID.
#   emoanim train plain --data DATASET --workdir DIR
# It has not been scored. Preprocess with --no-sync and named emotions, since the sync model and
# the recogniser learned from Java-SED too.
steps: 600
batch_size: 16
model: {features: whisper, width: 128, layers: 3, heads: 4, dropout: 0.4}
data: {leave_out: ["*javased*"]}
optimiser: {weight_decay: 0.2}
scale: {accumulate: 4}
log: {checkpoint_every: 300}
