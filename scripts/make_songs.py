"""Turns read speech into singing, so that a model which ignores music still follows a song.

python scripts/make_songs.py voices.csv songs --minutes 20

It needs the `speech` extra. The WORLD vocoder holds each vowel on a note, and the phones' new
times are written beside the sound. It takes the train split alone.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pyworld
from make_music import SCALES, write_sound
from scipy.ndimage import gaussian_filter1d

from emoanim import curves, tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.phones import Phone
from emoanim.corpus.recordings import list_recordings, pieces

HOP_SECONDS = 0.01
SPOKEN_SECONDS = 7
VOWELS = set("ɑæʌɔaɛɚeɪioʊu")


def sung(
    samples: np.ndarray, phones: list[Phone], rng: np.random.Generator
) -> tuple[np.ndarray, list[Phone]]:
    pitch, times = pyworld.dio(samples, SAMPLE_RATE, frame_period=1000 * HOP_SECONDS)
    envelope = pyworld.cheaptrick(samples, pitch, times, SAMPLE_RATE)
    breath = pyworld.d4c(samples, pitch, times, SAMPLE_RATE)

    is_vowel = np.array([phone[0] in VOWELS for phone, _, _ in phones])
    spoken = np.array([phones[0][1], *(end for _, _, end in phones)])
    held = rng.uniform(0.14, 0.3) * rng.choice([1, 1, 1, 2, 2, 4], len(phones))
    edges = np.cumsum([0, *np.where(is_vowel, held, np.diff(spoken))])
    clock = np.arange(0, edges[-1], HOP_SECONDS)
    source = np.interp(clock, edges, spoken)

    scale = SCALES[rng.integers(len(SCALES))]
    steps = np.clip(np.cumsum(rng.integers(-2, 3, len(phones)) * is_vowel), -4, 5)
    keys = 12 * (steps // len(scale)) + np.take(scale, steps % len(scale)) + rng.uniform(0, 10)
    tune = gaussian_filter1d(keys[np.searchsorted(edges, clock, "right") - 1], rng.uniform(2, 6))
    tune += rng.uniform(0, 0.6) * np.sin(2 * np.pi * rng.uniform(4.5, 6.5) * clock)
    is_voiced = np.interp(source, times, pitch > 0) > 0.5
    sound = pyworld.synthesize(
        np.median(pitch[pitch > 0]) * 2 ** (tune / 12) * is_voiced,
        curves.resample(envelope, times, source),
        curves.resample(breath, times, source),
        SAMPLE_RATE,
        1000 * HOP_SECONDS,
    )
    ends = itertools.pairwise(edges.round(3).tolist())
    return sound, [(phone, a, b) for (phone, _, _), (a, b) in zip(phones, ends, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    args = parser.parse_args()
    rng, seconds = np.random.default_rng(0), 0.0
    recordings = [
        recording
        for recording in list_recordings([args.table])
        if recording.split == "train" and recording.utterances[0].text
    ]
    for number in rng.permutation(len(recordings)):
        piece = next(pieces(recordings[number]))
        phones = [phone for phone in piece.phones() if phone[2] <= SPOKEN_SECONDS]
        if sum(phone[0] in VOWELS for phone, _, _ in phones) < 4:
            continue
        sound, phones = sung(
            piece.samples[: SPOKEN_SECONDS * SAMPLE_RATE].astype(float), phones, rng
        )
        write_sound(args.output / f"{number:03d}.wav", sound)
        table = tables.table_bytes(("phone", "start", "end"), phones)
        (args.output / f"{number:03d}.phones.csv").write_bytes(table)
        if (seconds := seconds + len(sound) / SAMPLE_RATE) > 60 * args.minutes:
            break


if __name__ == "__main__":
    main()
