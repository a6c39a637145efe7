"""Writes instrumental music, for a model to learn that it is no voice.

python scripts/make_music.py FluidR3_GM.sf2 noise/music --minutes 30

It needs `pip install --no-deps tinysoundfont`, and a General MIDI sound font, such as the MIT one
in Debian's fluid-soundfont-gm. The tunes are random walks over a scale.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.signal
import soundfile

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.errors import InputError

SECONDS = 12
DRUMS = 9  # General MIDI's channel.
CHOIRS = {52, 53, 54, 85, 91}
INSTRUMENTS = [program for program in range(119) if program not in CHOIRS]
SCALES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9)
Note = tuple[float, float, int, int]  # Its start, length, channel and key.


def notes(rng: np.random.Generator) -> Iterator[Note]:
    """A tune, and perhaps a second tune, chords, a bass and drums."""
    beat, root, scale = 60 / rng.uniform(55, 170), rng.integers(12), SCALES[rng.integers(3)]
    keys = [key for key in range(128) if (key - root) % 12 in scale]
    parts = (
        (1.0, rng.uniform(48, 90), (0.25, 0.5, 0.5, 1, 1, 2), (0,)),
        (0.4, rng.uniform(48, 84), (0.25, 0.5, 1, 3), (0,)),
        (0.65, rng.uniform(48, 62), (1, 2, 4), (0, 2, 4)),
        (0.55, rng.uniform(30, 46), (0.5, 1, 2), (0,)),
    )
    for channel, (chance, middle, lengths, chord) in enumerate(parts):
        time, step, home = 0.0, 0, int(np.searchsorted(keys, middle))
        held, plays = rng.uniform(0.5, 1.05), rng.random() < chance
        while plays and time < SECONDS:
            length = beat * rng.choice(lengths)
            step = int(np.clip(step + rng.integers(-2, 3), -6, 6))
            if rng.random() < 0.88:
                yield from ((time, held * length, channel, keys[home + step + n]) for n in chord)
            time += length
    if rng.random() < 0.4:
        kit = [36, 38, 42, *rng.integers(35, 82, 2)]
        pattern = rng.random((8, len(kit))) < 0.3
        for count in range(int(2 * SECONDS / beat)):
            hits = np.compress(pattern[count % 8], kit)
            yield from ((count * beat / 2, 0.1, DRUMS, int(key)) for key in hits)


def play(synth: Any, font: int, rng: np.random.Generator) -> np.ndarray:
    synth.sounds_off()
    for channel in range(4):
        synth.program_select(channel, font, 0, int(rng.choice(INSTRUMENTS)))
    synth.program_select(DRUMS, font, 0, 0, is_drums=True)
    events = [
        event
        for start, length, channel, key in notes(rng)
        for event in (
            (start, channel, key, rng.integers(55, 120)),
            (start + length, channel, key, 0),
        )
    ]
    blocks, done = [], 0
    for time, channel, key, velocity in sorted(events):
        if count := round(time * SAMPLE_RATE) - done:
            blocks.append(np.frombuffer(synth.generate(count), np.float32).reshape(-1, 2).mean(1))
            done += count
        if velocity:
            synth.noteon(channel, key, int(velocity))
        else:
            synth.noteoff(channel, key)
    return np.concatenate(blocks)[: SECONDS * SAMPLE_RATE]


def performed(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adds vibrato and a hall to some tunes. Without them, a real violin passes for a voice."""
    clock = np.arange(len(samples)) / SAMPLE_RATE
    if rng.random() < 0.4:
        radians, depth = 2 * np.pi * rng.uniform(4.5, 7), rng.uniform(0.003, 0.02)
        samples = np.interp(clock + depth / radians * np.sin(radians * clock), clock, samples)
    if rng.random() < 0.5:
        hall = rng.standard_normal(len(clock)) * np.exp(-6.9 * clock / rng.uniform(0.6, 2.5))
        echo = scipy.signal.fftconvolve(samples, hall / np.linalg.norm(hall))[: len(samples)]
        samples = samples + rng.uniform(0.2, 1.5) * echo
    return samples


def write_sound(path: Path, samples: np.ndarray) -> None:
    """An .ogg is Opus at about 16 kbit/s, as the speech is, so that no codec gives it away."""
    path.parent.mkdir(parents=True, exist_ok=True)
    opus = {"subtype": "OPUS", "compression_level": 0.96} if path.suffix == ".ogg" else {}
    soundfile.write(path, 0.763 * samples / max(np.abs(samples).max(), 1e-6), SAMPLE_RATE, **opus)


def main() -> None:
    import tinysoundfont  # Here, since the other scripts import this one and don't need it.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("font")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    synth = tinysoundfont.Synth(samplerate=SAMPLE_RATE)
    font = synth.sfload(args.font)
    for number in range(round(args.minutes * 60 / SECONDS)):
        rng = np.random.default_rng([args.seed, number])
        path = args.output / f"{number:04d}.ogg"
        write_sound(path, performed(play(synth, font, rng), rng))
        try:
            list(open_sound(path).chunks(SAMPLE_RATE))
        except InputError:  # FFmpeg's Opus decoder overflows on about one tune in 500.
            path.unlink()


if __name__ == "__main__":
    main()
