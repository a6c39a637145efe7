"""Brings what earlier releases stored up to today's formats, as it is loaded.

Only this module knows the earlier formats. Each function takes a file's parsed contents, before
they are checked against today's schema, and returns them in today's form. A `version` stays as it
was stored, since the arrays beside it are migrated by it too.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from emoanim import assets, files
from emoanim.audio.encoder_config import DEFAULT_ENCODER

_Plain = dict[str, Any]

# Runs of format 1 didn't record the shipped poses, and these are the ones that they trained on.
FIRST_POSES = assets.POSES.with_name("poses_v1.yaml")
# The classes of sound of a probe that doesn't list its own.
FIRST_SOUNDS = "pbmfvθtdnlszʃkɡŋhɹwjiɪɛæaʌɔoʊuɚ"
_FIRST_WHISPER = f"{__name__}:FirstWhisper"
ENCODERS = (_FIRST_WHISPER,)  # Migrated models import these, which needs no permission.
# Names that scripts and workdirs may hold, each with the config and settings that it stands for.
FORMER_CONFIGS = {
    "student": "default steps=11000",
    "causal": "default steps=6000",
    "teacher": "whisper steps=4000",
    "plain": "footage steps=600 data.leave_out=['*javased*']",
    "visemes": "finetune init=whisper steps=1200 data.rehearsal=0 optimiser.freeze=[]",
}
_RENAMED_LAYERS = {"feed_in": "mlp_in", "feed_out": "mlp_out", "feed_norm": "mlp_norm"}


def model_info(info: _Plain) -> _Plain:
    """Migrates a `model.json`."""
    if info["version"] >= 3:
        return info
    renamed = {"traits" if key == "manners" else key: value for key, value in info.items()}
    return renamed | {"config": _model_config(info["config"])}


def parameter_path(path: str) -> str:
    """Migrates the name of a parameter, or of a part of the network."""
    return _renamed(path, _RENAMED_LAYERS)


def stored_path(path: str, model_version: int) -> str:
    """Returns the name that a parameter has in the optimiser's state of a checkpoint."""
    earlier = {new: old for old, new in _RENAMED_LAYERS.items()}
    return _renamed(path, earlier) if model_version < 3 else path


def train_config(config: _Plain) -> _Plain:
    """Migrates the settings of a run, in which `optimiser.freeze` may name a renamed layer."""
    optimiser = config.get("optimiser")
    if not (isinstance(optimiser, dict) and isinstance(optimiser.get("freeze"), list | tuple)):
        return config
    parts = [parameter_path(str(part)) for part in optimiser["freeze"]]
    return config | {"optimiser": optimiser | {"freeze": parts}}


def run_info(info: _Plain) -> _Plain:
    """Migrates a workdir's `run.json`."""
    if info["version"] >= 3:
        return info
    config = train_config(info["config"]) | {"model": _model_config(info["config"]["model"])}
    poses = info.get("default_poses") or files.read_yaml(FIRST_POSES)
    # Which emotions were new to `init` wasn't recorded, and a shipped model has the shipped ones.
    new = [name for name in info["emotions"] if config["init"] and name not in poses["emotions"]]
    return info | {"config": config, "default_poses": poses, "new_emotions": new}


def recogniser(arrays: dict[str, np.ndarray], version: int) -> dict[str, np.ndarray]:
    """Migrates an emotion recogniser's arrays, so that it gives the same probabilities.

    Format 1 read no landmarks, and took the plain mean of a speaker for their baseline. Its
    relative logits were added to the frames' whole vote, which is ten times their trusted vote.
    """
    if version >= 2:
        return arrays
    return arrays | {
        "axes": np.zeros((3 * 478, 0), np.float32),
        "calm_floor": np.array(1e6),
        "relative": arrays["relative"] / 10,
        "relative_bias": np.zeros(arrays["relative"].shape[1], np.float32),
        "sharpness": np.array(10, np.float32),
    }


class FirstWhisper:
    """The encoder of Whisper models before format 3, unless they named another.

    It is layer 3 of whisper-tiny, but with a fixed floor under the mel bands and the tanh form of
    GELU, which Whisper doesn't have. Those models learned from its output, and so they keep it.
    """

    width = DEFAULT_ENCODER.width

    def load(self) -> dict[str, Any]:
        from emoanim.audio import whisper  # Late, since it imports JAX.

        return whisper.load_weights(DEFAULT_ENCODER)

    def __call__(self, weights: Mapping[str, Any], samples: Any) -> Any:
        import jax

        from emoanim.audio import spectrum, whisper

        mel = spectrum.log_mel(samples, weights["mel_filters"])
        return whisper.encode(weights, mel, gelu=jax.nn.gelu)


def _model_config(config: _Plain) -> _Plain:
    if config["features"] != "whisper" or config.get("encoder"):
        return config
    return config | {"custom": {"source": _FIRST_WHISPER}}


def _renamed(path: str, names: Mapping[str, str]) -> str:
    return "/".join(names.get(part, part) for part in path.split("/"))
