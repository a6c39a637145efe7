"""Stores what the reference Whisper encoders give, for the tests to compare ours with.

python scripts/make_whisper_reference.py tests/audio/whisper_reference.safetensors

It needs `pip install torch transformers`, and not emoanim.
"""

import sys

import numpy as np
import safetensors.numpy
import torch
import transformers

LAYERS = {"tiny": (1, 2, 3), "base": (3,), "small": (5,)}
SECONDS = 1


def main() -> None:
    clock = np.arange(16_000 * SECONDS) / 16_000
    glide = np.sign(np.sin(2 * np.pi * (110 * clock + 60 * clock**2))) * np.sin(9 * clock) ** 4
    noise = np.random.default_rng(0).normal(0, 0.01, len(clock))
    # It ends in silence, so that the floor under the mel bands is reached.
    samples = ((0.3 * glide + noise) * (clock < 0.8)).astype(np.float32)
    extractor = transformers.WhisperFeatureExtractor(chunk_length=SECONDS)
    mel = extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features
    arrays = {"samples": samples}
    for size, layers in LAYERS.items():
        encoder = transformers.WhisperModel.from_pretrained(f"openai/whisper-{size}").encoder
        frames = encoder.config.max_source_positions = 50 * SECONDS
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(
            encoder.embed_positions.weight[:frames]
        )
        with torch.no_grad():
            states = encoder.float()(mel, output_hidden_states=True).hidden_states
        arrays |= {f"{size}/{layer}": states[layer][0, ::7].numpy().copy() for layer in layers}
    safetensors.numpy.save_file(arrays, sys.argv[1])


if __name__ == "__main__":
    main()
