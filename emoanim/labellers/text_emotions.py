"""The emotion that a sentence's words suggest: a logistic regression on a multilingual MiniLM."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from jaxtyping import Float

from emoanim import assets, hub, tensors
from emoanim.labellers.mlp import softmax
from emoanim.labellers.transformer import Layers
from emoanim.labellers.voice_emotions import FORMAT_VERSION, Header

_REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_DEPTH, _HEADS, _WIDTH, _MOST_TOKENS = 12, 12, 384, 128
_WORDS = "embeddings.word_embeddings.weight"


def chances(sentences: Sequence[str]) -> tuple[tuple[str, ...], Float[np.ndarray, "rows classes"]]:
    """Returns the names of the emotions, and the probability of each for each sentence."""
    data = assets.TEXT_EMOTIONS.read_bytes()
    arrays, header = tensors.unpack_with_header(data, Header, FORMAT_VERSION, "the classifier")
    return header.classes, softmax(embeddings(sentences) @ arrays["kernel"] + arrays["bias"])


def embeddings(sentences: Sequence[str]) -> Float[np.ndarray, "rows 384"]:
    """Returns the mean of each sentence's encoded tokens, with a length of 1."""
    tokenizer, path, layers = _model()
    rows = np.zeros((len(sentences), _WIDTH), np.float32)
    # The table of tokens is four fifths of the file, so only the rows that are used are read.
    with safetensors.safe_open(path, "numpy") as file:
        table = file.get_slice(_WORDS)
        for row, sentence in zip(rows, sentences, strict=True):
            tokens = tokenizer.encode(sentence).ids[:_MOST_TOKENS]
            row[:] = _encode(layers, np.concatenate([table[n : n + 1] for n in tokens])).mean(0)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _encode(bert: Layers, x: Float[np.ndarray, "tokens 384"]) -> Float[np.ndarray, "tokens 384"]:
    x = x + bert.weights["embeddings.position_embeddings.weight"][: len(x)]
    x = bert.norm(
        "embeddings.LayerNorm", x + bert.weights["embeddings.token_type_embeddings.weight"][0]
    )
    for layer in (f"encoder.layer.{number}" for number in range(_DEPTH)):
        parts = (bert.dense(f"{layer}.attention.self.{p}", x) for p in ("query", "key", "value"))
        x = x + bert.dense(f"{layer}.attention.output.dense", bert.attend(*parts))
        x = bert.norm(f"{layer}.attention.output.LayerNorm", x)
        x = x + bert.mlp(f"{layer}.intermediate.dense", f"{layer}.output.dense", x)
        x = bert.norm(f"{layer}.output.LayerNorm", x)
    return x


@functools.cache
def _model() -> tuple[Any, Path, Layers]:
    import tokenizers

    vocabulary, path = (
        hub.download(_REPOSITORY, name, hub.COPY_THE_CACHE, _REVISION)
        for name in ("tokenizer.json", "model.safetensors")
    )
    layers = Layers(path, lambda name: name != _WORDS, _HEADS, epsilon=1e-12)
    return tokenizers.Tokenizer.from_file(str(vocabulary)).compile(), path, layers
