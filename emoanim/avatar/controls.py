"""Turning ARKit weights into an avatar's controls: ARKit's shapes, VRM presets and visemes."""

import numpy as np
from jaxtyping import Float, Float32

from emoanim.avatar import moods, names
from emoanim.avatar.mapping import Adaptation, Lips
from emoanim.face import mouth, oculus, presets, shapes

_LID_SHAPES = ("Squint", "LookDown", "LookUp", "Wide")
PRESSED_MM = -0.5  # Lips that meet overlap this much, so that no line shows between them.
# The shapes that may bring the lips together, and how far each can go and still look natural.
_CLOSERS = {
    "mouthShrugLower": 0.6, "mouthClose": 0.25, "mouthRollLower": 0.3, "mouthRollUpper": 0.3,
    "mouthPressLeft": 0.5, "mouthPressRight": 0.5, "PP": 1.0,
}  # fmt: skip


def from_weights(
    weights: Float[np.ndarray, "frames 52"], adaptation: Adaptation
) -> Float32[np.ndarray, "frames controls"]:
    """Returns the value of each of `names.CONTROLS`, limiting mixtures that distort a face."""
    safe = mouth.without_folding(
        np.nan_to_num(weights[:, shapes.MIRROR] if adaptation.mirror else weights)
    )
    parts = moods.parts(safe)
    # A blink alone shuts the eye, so the other lid shapes get only the room that it leaves.
    for side in ("Left", "Right"):
        lids = [shapes.INDEX[f"eye{name}{side}"] for name in _LID_SHAPES]
        safe[:, lids] = np.minimum(safe[:, lids], 1 - safe[:, [shapes.INDEX[f"eyeBlink{side}"]]])
    controls = np.hstack([safe, presets.from_weights(safe), oculus.consonants(safe), parts])
    rest = _vector(adaptation.rest)
    controls = rest + (1 - rest) * gains(adaptation) * controls
    if adaptation.lips:
        controls = _with_fitted_lips(controls, adaptation.lips)
    return controls.astype(np.float32)


def head(
    angles: Float[np.ndarray, "*frames 3"], adaptation: Adaptation
) -> Float[np.ndarray, "*frames 3"]:
    return angles * [-1, 1, -1] if adaptation.mirror else angles


def gains(adaptation: Adaptation) -> Float[np.ndarray, " controls"]:
    inherited = {part: adaptation.gains.get(mood, 1) for part, mood in moods.PARTS.items()}
    return _vector(inherited | adaptation.gains, 1)


def lip_remedies(lips: Lips) -> dict[str, np.ndarray]:
    """Returns the vectors over the controls that `_with_fitted_lips` uses, for the browser too."""
    gaps = _vector(lips.gap_mm)
    is_expressive = np.pad(shapes.EXPRESSIVE, (0, len(gaps) - len(shapes.NAMES)))
    return {
        "usual": np.pad(mouth.LIP_GAP_MM, (0, len(gaps) - len(shapes.NAMES))),
        "gaps": gaps,
        "openers": 1.0 * ((gaps > 0.5) & ~is_expressive),
        "closers": _vector(_CLOSERS) * (gaps < -0.5),
        "smiles": 0.5 * ((gaps > 0.5) & is_expressive),
        "jaw": _vector({"jawOpen": 1}),
    }


def _with_fitted_lips(
    controls: Float[np.ndarray, "frames controls"], lips: Lips
) -> Float[np.ndarray, "frames controls"]:
    """Gives the avatar's lips the gap that the reference head's would have."""
    by = lip_remedies(lips)
    usual = controls @ by["usual"]
    # A gap that looks shut on the reference head may show another's teeth, so it is shut outright.
    wanted = np.maximum(np.minimum(usual, 2 * (usual - mouth.SHUT_MM)), PRESSED_MM)
    # Each change goes only as far as is needed, and the least visible ones come first.
    for change in (
        -controls * by["openers"],
        np.maximum(by["closers"] - controls, 0),
        -controls * by["smiles"],
        np.maximum(by["jaw"] - controls, 0),
    ):
        missing, effect = wanted - lips.rest_mm - controls @ by["gaps"], change @ by["gaps"]
        step = np.divide(missing, effect, out=np.zeros_like(effect), where=np.abs(effect) > 1e-6)
        controls = controls + np.clip(step, 0, 1)[:, None] * change
    return controls


def _vector(values: dict[str, float], default: float = 0) -> Float[np.ndarray, " controls"]:
    return np.array([values.get(name, default) for name in names.CONTROLS], float)
