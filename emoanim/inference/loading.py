"""Curves from a file, as evenly spaced frames with a sound."""

import math
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
from jaxtyping import Float

from emoanim import curves, files
from emoanim.audio.channels import USUAL, Selection
from emoanim.audio.decode import Sound, open_sound
from emoanim.errors import InputError, InputWarning, located
from emoanim.export.frames import Frames
from emoanim.export.reading import read_curves
from emoanim.inference.frame_rate import MAX_FPS, FrameRate, parse_frame_rate

_USUAL_FPS = Fraction(30)
_USUAL_RATES = tuple(map(parse_frame_rate, (24, 25, 30, 50, 60, 120, 23.976, 29.97, 59.94)))
_MAX_FRAMES, _MAX_SECONDS = 2_000_000, 86_400
_ROUNDING_SECONDS = 0.0051  # A spreadsheet may keep only hundredths.
_MISMATCH_SECONDS = 0.25
_SILENCE_RATE = 8000
_SLOWEST_FPS = 9.9  # Rows further apart are keys, to be filled in between.


def load_frames(
    path: Path, audio: files.PathLike | None, fps: FrameRate | None, selection: Selection = USUAL
) -> Frames:
    """Reads `path`. With `audio`, the frames last as long as that does."""
    wanted = None if fps is None else parse_frame_rate(fps)
    read = read_curves(path)
    parts = read.weights, read.points, read.head
    count = next(len(part) for part in parts if part is not None)
    if read.times is None:
        with located(path):
            own = parse_frame_rate(read.fps) if read.fps else wanted or _USUAL_FPS
        times = np.arange(count) / float(own)
    else:
        own, times = _regular(read.times)
    seconds = Fraction(round(times[-1] * own) + 1) / own
    rate = wanted or own
    if seconds * rate > _MAX_FRAMES or seconds > _MAX_SECONDS:
        raise InputError(f"{path} would last {float(seconds):g} s. Are its times in seconds?")

    if audio is None:
        silence = np.broadcast_to(np.float32(0), math.ceil(seconds * _SILENCE_RATE))
        sound = Sound((silence, _SILENCE_RATE), seconds)
    else:
        sound = open_sound(audio, selection=selection)
    if abs(sound.seconds - seconds) > _MISMATCH_SECONDS + 1 / own:
        note = f"the curves last {float(seconds):.2f} s, and are fitted to {audio}"
        warnings.warn(f"{note}, which lasts {float(sound.seconds):.2f} s", InputWarning, 3)
    clock = np.arange(math.ceil(sound.seconds * rate)) / float(rate)
    weights, points, head = (
        None if part is None else curves.resample(part, times, clock).astype(np.float32)
        for part in parts
    )
    return Frames(weights, rate, sound, points, head, title="" if audio else path.stem)


def _regular(times: Float[np.ndarray, "frames"]) -> tuple[Fraction, Float[np.ndarray, "frames"]]:
    """Returns the rate that `times` were written at, and those times without their rounding."""
    steps = np.diff(times)
    if not steps.any():
        return _USUAL_FPS, times
    # Rows may be missing, so each step is counted in the usual one.
    step = steps[(steps > 0) & (steps < 1.6 * np.median(steps[steps > 0]))].mean()
    measured = np.round(steps / step).sum() / (times[-1] - times[0])
    if not _SLOWEST_FPS <= measured <= MAX_FPS:
        return _USUAL_FPS, times
    nearest = min(_USUAL_RATES, key=lambda rate: abs(rate - measured))
    is_near = abs(nearest - measured) < 0.03 * measured
    candidates = [nearest] * bool(is_near) + [Fraction(measured).limit_denominator(100)]
    for rate in candidates:
        exact = np.round(times * float(rate)) / float(rate)
        if np.abs(exact - times).max() < _ROUNDING_SECONDS:
            return rate, exact
    return (nearest if is_near else _USUAL_FPS), times
