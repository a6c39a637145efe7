# The config footage, on layer 4 of wav2vec 2.0. Its weights are a 380 MB download.
steps: 1200
model:
  features: custom
  custom: {source: "wav2vec2:Encoder", options: {model: facebook/wav2vec2-base-960h, layer: 4}}
  dropout: 0.4
optimiser: {weight_decay: 0.2}
