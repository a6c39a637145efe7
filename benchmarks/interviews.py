"""An edited interview, a split screen and a subtitled stream, cut together from real clips."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from benchmarks.footage import write_clip
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.tracking import video

FPS = 25
_SIZE = (320, 288)


class Take(NamedTuple):
    speaker: str
    pictures: list[np.ndarray]
    sound: np.ndarray


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str  # Empty where the picture doesn't show the mouth that speaks.


def read_take(path: Path, speaker: str) -> Take:
    """Reads a clip at 25 frames a second, without the black frames that it may open on."""
    with path.open("rb") as file:
        probe = video.probe(file, lambda: None, needs_video=True)
        sound = video.read_sound(file, probe.origin, 0, probe.seconds) / 32768
        frames = [f for f in video.read_pictures(file, probe.origin, 0, 99) if f[1].mean() > 20]
    times = np.arange(frames[0][0], min(frames[-1][0], len(sound) / SAMPLE_RATE - 0.04), 1 / FPS)
    nearest = np.abs(np.array([time for time, _ in frames]) - times[:, None]).argmin(axis=1)
    pictures = [np.asarray(ImageOps.fit(Image.fromarray(frames[n][1]), _SIZE)) for n in nearest]
    heard = sound[round(times[0] * SAMPLE_RATE) :][: len(times) * SAMPLE_RATE // FPS]
    return Take(speaker, pictures, 0.5 * heard / np.abs(heard).max())


def interview(path: Path, takes: Sequence[Take]) -> list[Turn]:
    """Cuts to each speaker in turn. In every fourth, the camera stays on the one who listens."""
    shown = [
        take._replace(speaker="", pictures=_listening(takes[n - 1], len(take.pictures)))
        if n % 4 == 3
        else take
        for n, take in enumerate(takes)
    ]
    return _written(path, shown)


def split_screen(path: Path, takes: Sequence[Take]) -> list[Turn]:
    """Shows two people side by side, who take turns."""
    shown = []
    for n, take in enumerate(takes):
        sides = take.pictures, _listening(takes[n - 1], len(take.pictures))
        pairs = zip(*(sides[::-1] if n % 2 else sides), strict=True)
        shown.append(take._replace(pictures=[np.hstack(pair) for pair in pairs]))
    return _written(path, shown)


def subtitled(path: Path, takes: Sequence[Take], mouth_height: float) -> list[Turn]:
    """Subtitles every take: each third one over the mouth, and the others at the bottom."""
    shown = []
    for n, take in enumerate(takes):
        is_hidden = n % 3 == 1
        pictures = [lettered(p, mouth_height if is_hidden else 0.95) for p in take.pictures]
        shown.append(Take("" if is_hidden else take.speaker, pictures, take.sound))
    return _written(path, shown)


def lettered(picture: np.ndarray, height: float) -> np.ndarray:
    image = Image.fromarray(picture)
    place, style = (_SIZE[0] / 2, height * _SIZE[1]), {"stroke_width": 2, "stroke_fill": "black"}
    ImageDraw.Draw(image).text(place, "so we went home", "white", None, "mm", font_size=30, **style)
    return np.asarray(image)


def _listening(take: Take, count: int) -> list[np.ndarray]:
    """Plays the take's quietest half second back and forth."""
    level = activity.loudness_db(take.sound)[:: FRAME_RATE // FPS][: len(take.pictures)]
    first = int(np.convolve(level, np.ones(FPS // 2), "valid").argmin())
    still = take.pictures[first : first + FPS // 2]
    return list(itertools.islice(itertools.cycle(still + still[::-1]), count))


def _written(path: Path, takes: Sequence[Take]) -> list[Turn]:
    pictures = (picture for take in takes for picture in take.pictures)
    write_clip(path, pictures, np.concatenate([take.sound for take in takes]))
    edges = np.cumsum([0, *(len(take.pictures) / FPS for take in takes)]).tolist()
    return [Turn(*edges[n : n + 2], take.speaker) for n, take in enumerate(takes)]
