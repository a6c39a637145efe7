"""`whisper_reference.safetensors` holds what the transformers library gives for one sound."""

import os

import jax
import numpy as np
import pytest
import safetensors.numpy

from emoanim.audio import spectrum, whisper
from emoanim.audio.encoder_config import DEFAULT_ENCODER, EncoderConfig
from emoanim.errors import InputError
from emoanim.training.config import load_config
from tests.conftest import ROOT

REFERENCE = safetensors.numpy.load_file(ROOT / "tests/audio/whisper_reference.safetensors")


def error(config, name):
    encoder = whisper.encoder(config)
    weights = {**encoder.load(), "mel_filters": spectrum.mel_filters()}
    heard = jax.jit(encoder.__call__)(weights, REFERENCE["samples"][None])[0, ::7]
    return np.abs(heard - REFERENCE[name]).max() / REFERENCE[name].std()


@pytest.mark.parametrize(
    ("size", "layer"),
    [
        ("tiny", 1),
        ("tiny", 3),
        pytest.param("base", 3, marks=pytest.mark.slow),
        pytest.param("small", 5, marks=pytest.mark.slow),
    ],
)
def test_an_encoder_equals_the_reference(size, layer):
    assert error(EncoderConfig(size, layer), f"{size}/{layer}") < 1e-3


@pytest.mark.parametrize("name", ["footage", "large", "video"])
def test_a_config_that_names_no_encoder_gets_the_one_that_equals_the_reference(name):
    assert load_config(name).model.encoder_config == EncoderConfig("tiny", 3)


def test_each_size_comes_from_the_named_file_that_holds_it(monkeypatch, tmp_path):
    tiny, other = whisper._download(DEFAULT_ENCODER), tmp_path / "base.safetensors"
    positions = {"model.encoder.embed_positions.weight": np.zeros((1, 512), np.float32)}
    safetensors.numpy.save_file(positions, other)
    monkeypatch.setenv("EMOANIM_WHISPER", f"{other}{os.pathsep}{tiny}")
    monkeypatch.setattr(whisper, "_download", None)
    assert whisper.load_weights()["positions"].shape == (1500, 384)
    assert whisper.load_weights(EncoderConfig("base", 1))["positions"].shape == (1, 512)


def test_a_layer_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="from 1 to 4 for whisper-tiny"):
        load_config("footage", ["model.encoder={size: tiny, layer: 5}"])
