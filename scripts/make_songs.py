"""Turns read speech into songs, held vowels and laughs, which a model would else take for music.

python scripts/make_songs.py voices.csv songs --minutes 20

It needs the `speech` extra. The WORLD vocoder changes the pitch and the length of each phone,
and the phones' new times are written beside the sound.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyworld
from make_music import SCALES, write_sound
from scipy.ndimage import gaussian_filter1d

from emoanim import curves, tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.phones import PAUSE, Phone
from emoanim.corpus.recordings import list_recordings, pieces

HOP_SECONDS = 0.01
SPOKEN_SECONDS = 4
VOWELS = set("ɑæʌɔaɛɚeɪioʊu")


class Speech(NamedTuple):
    times: np.ndarray
    pitch: np.ndarray  # 0 where it is unvoiced.
    phones: list[Phone]

    @property
    def is_vowel(self) -> np.ndarray:
        return np.array([phone[0] in VOWELS for phone, _, _ in self.phones])

    @property
    def usual_pitch(self) -> float:
        return float(np.median(self.pitch[self.pitch > 0]))


class Score(NamedTuple):
    """What the vocoder plays in each hop, and the phones that this makes."""

    source: np.ndarray  # The time in the speech whose spectrum is used.
    pitch: np.ndarray
    phones: list[Phone]
    power: np.ndarray = np.ones(1)


def lengthened(speech: Speech, seconds: np.ndarray) -> Score:
    """Gives each phone a length, where `seconds` is not 0. A vowel dwells on its middle."""
    starts, ends = np.array([phone[1:] for phone in speech.phones]).T
    edges = np.cumsum([0, *np.where(seconds > 0, seconds, ends - starts)])
    inset = 0.35 * np.minimum(ends - starts, np.diff(edges))
    old = np.column_stack([starts, starts + inset, ends - inset]).ravel()
    new = np.column_stack([edges[:-1], edges[:-1] + inset, edges[1:] - inset]).ravel()
    clock = np.arange(0, edges[-1], HOP_SECONDS)
    source = np.interp(clock, [*new, edges[-1]], [*old, ends[-1]])
    voiced = speech.pitch > 0
    pitch = np.interp(source, speech.times[voiced], speech.pitch[voiced])
    is_voiced = np.interp(source, speech.times, voiced) > 0.5
    is_voiced |= (seconds > 0)[np.searchsorted(edges, clock, "right") - 1]
    spans = itertools.pairwise(edges.round(3).tolist())
    phones = [(phone, a, b) for (phone, _, _), (a, b) in zip(speech.phones, spans, strict=True)]
    return Score(source, pitch * is_voiced, phones)


def sung(speech: Speech, rng: np.random.Generator) -> Score:
    count, is_vowel = len(speech.phones), speech.is_vowel
    beats = rng.choice([1, 1, 1, 1, 2, 2, 4, 9], count)
    score = lengthened(speech, rng.uniform(0.14, 0.3) * beats * is_vowel)
    clock = np.arange(len(score.source)) * HOP_SECONDS
    scale = SCALES[rng.integers(len(SCALES))]
    steps = np.clip(np.cumsum(rng.integers(-2, 3, count) * is_vowel), -4, 5)
    keys = 12 * (steps // len(scale)) + np.take(scale, steps % len(scale)) + rng.uniform(0, 10)
    notes = np.searchsorted([start for _, start, _ in score.phones], clock, "right") - 1
    tune = gaussian_filter1d(keys[notes], rng.uniform(2, 6))
    tune += rng.uniform(0, 0.6) * np.sin(2 * np.pi * rng.uniform(4.5, 6.5) * clock)
    return score._replace(pitch=speech.usual_pitch * 2 ** (tune / 12) * (score.pitch > 0))


def held(speech: Speech, rng: np.random.Generator) -> Score:
    """Holds the three longest vowels, as in a cry, and speaks the rest."""
    lengths = speech.is_vowel * np.array([end - start for _, start, end in speech.phones])
    seconds = np.zeros(len(lengths))
    seconds[np.argsort(lengths)[-3:]] = rng.uniform(1.2, 3.5, 3)
    return lengthened(speech, seconds)


def laughed(speech: Speech, rng: np.random.Generator) -> Score:
    """Makes two bouts of "ha ha ha" from one open vowel, each falling in pitch and in power."""
    vowel, start, end = max(speech.phones, key=lambda p: (p[0] in "ɑæʌɛ") * (p[2] - p[1]))

    def parts() -> Iterator[tuple[str, float, float, float]]:
        for _ in range(2):
            yield PAUSE, rng.uniform(0.3, 0.6), 0, 1e-5
            pitch, period = speech.usual_pitch * rng.uniform(1.3, 2.2), rng.uniform(0.17, 0.26)
            for pulse in range(rng.integers(4, 10)):
                share, power = rng.uniform(0.35, 0.6), 0.8**pulse * rng.uniform(0.6, 1)
                yield "h", (1 - share) * period, 0, power * 10 ** rng.uniform(-2.3, -1)
                yield vowel, share * period, pitch * 0.96**pulse, power

    names, seconds, pitches, powers = zip(*parts(), strict=True)
    hops = np.round(np.array(seconds) / HOP_SECONDS).astype(int)
    spans = itertools.pairwise((np.cumsum([0, *hops]) * HOP_SECONDS).round(3).tolist())
    phones = [(name, a, b) for name, (a, b) in zip(names, spans, strict=True)]
    pitch = np.repeat(pitches, hops) * np.concatenate([np.linspace(1.1, 0.9, n) for n in hops])
    power = np.exp(gaussian_filter1d(np.log(np.repeat(powers, hops)), 1.2))
    return Score(np.full(len(pitch), (start + end) / 2), pitch, phones, power)


def played(score: Score, speech: Speech, samples: np.ndarray) -> np.ndarray:
    envelope, breath = (
        curves.resample(
            analyse(samples, speech.pitch, speech.times, SAMPLE_RATE), speech.times, score.source
        )
        for analyse in (pyworld.cheaptrick, pyworld.d4c)
    )
    envelope *= score.power[:, None]
    return pyworld.synthesize(score.pitch, envelope, breath, SAMPLE_RATE, 1000 * HOP_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--split", default="train")
    args = parser.parse_args()
    rng, seconds = np.random.default_rng(0), 0.0
    recordings = [
        recording
        for recording in list_recordings([args.table])
        if recording.split == args.split and recording.utterances[0].text
    ]
    kinds = itertools.cycle((held, sung, laughed, held, sung))
    for number in rng.permutation(len(recordings)):
        piece = next(pieces(recordings[number]))
        samples = piece.samples[: SPOKEN_SECONDS * SAMPLE_RATE].astype(float)
        pitch, times = pyworld.dio(samples, SAMPLE_RATE, frame_period=1000 * HOP_SECONDS)
        speech = Speech(times, pitch, [p for p in piece.phones() if p[2] <= SPOKEN_SECONDS])
        if speech.is_vowel.sum() < 4:
            continue
        score = (kind := next(kinds))(speech, rng)
        path = args.output / f"{kind.__name__}_{number:03d}.wav"
        write_sound(path, played(score, speech, samples))
        table = tables.table_bytes(("phone", "start", "end"), score.phones)
        path.with_suffix(".phones.csv").write_bytes(table)
        if (seconds := seconds + score.phones[-1][2]) > 60 * args.minutes:
            break


if __name__ == "__main__":
    main()
