"""Mouth cues in Rhubarb Lip Sync's lettered shapes, for drawn characters."""

import itertools
from pathlib import Path

import numpy as np
from jaxtyping import Float

from emoanim import schema
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.face import mouth, shapes

_REST_HUNDREDTHS = 25  # Lips that stay shut for this long are at rest, and not saying m.
_SHORTEST_HUNDREDTHS = 5  # A drawing that shows for less only flickers.


def letters(weights: Float[np.ndarray, "frames 52"]) -> np.ndarray:
    gap = mouth.lip_gap(weights)
    pucker, lower, upper = (
        weights[:, shapes.INDEX[name]]
        for name in ("mouthPucker", "mouthRollLower", "mouthRollUpper")
    )
    rules = {
        "G": (lower - upper > 0.35) & (gap < 6),
        "A": gap < mouth.SHUT_MM,
        "F": (pucker > 0.45) & (gap < 7),
        "E": pucker > 0.3,
        "B": gap < 8,
        "C": gap < 14,
    }
    return np.select(list(rules.values()), list(rules), "D")


def write_json(frames: Frames, path: Path, _: Staging) -> None:
    cues = _cues(frames)
    document = {
        "metadata": {
            "soundFile": frames.sound.name,
            "duration": cues[-1][0] / 100,
        },
        "mouthCues": [
            {"start": start / 100, "end": end / 100, "value": letter}
            for (start, letter), (end, _) in itertools.pairwise(cues)
        ],
    }
    path.write_bytes(schema.to_json(document))


def write_tsv(frames: Frames, path: Path, _: Staging) -> None:
    path.write_bytes(
        "".join(f"{at / 100:.2f}\t{letter}\n" for at, letter in _cues(frames)).encode()
    )


def _cues(frames: Frames) -> list[tuple[int, str]]:
    """Returns each cue's start in hundredths of a second. The last marks the end of the sound."""
    end = int(frames.sound.seconds * 100)
    nearest = np.rint(np.arange(end) * float(frames.fps) / 100).astype(int)
    cues: list[tuple[int, str]] = []
    start = 0
    for letter, run in itertools.groupby(
        letters(frames.values).take(nearest, mode="clip").tolist()
    ):
        length = len(list(run))
        if letter == "A" and (length >= _REST_HUNDREDTHS or start in (0, end - length)):
            letter = "X"
        is_worth_showing = length >= _SHORTEST_HUNDREDTHS or letter in "AG"
        if not cues or (is_worth_showing and letter != cues[-1][1]):
            cues.append((start, letter))
        start += length
    return [*cues, (end, "X")]
