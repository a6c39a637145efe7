# Trains only the layers that follow the emotion, so that a change of poses takes minutes.
#   emoanim train emotions --data LABELLED --workdir DIR "data.poses=[default, mine.yaml]"
init: default
steps: 2000
batch_size: 16
data: {prior: 0.8, speaker_balance: 0.25, jaw_gain: 1.2}
loss: {closures: 24, lip_shapes: 1}
optimiser: {kind: muon, learning_rate: 0.0015, warmup_steps: 50, weight_decay: 0.02, freeze: [speech]}
scale: {reader_threads: 1}
log: {every: 100, checkpoint_every: 1000, validation_batches: 12}
