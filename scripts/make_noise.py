"""Writes short sounds with no voice, each with a table of phones that says so.

python scripts/make_noise.py noise/train/*.wav -o voiceless --minutes 30

The sounds are changed as training changes them, and some are only hum or hiss. Once labelled, they
teach a model on the probe's features to rest where the probe wrongly hears a voice.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from make_music import write_sound

from emoanim import tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.phones import PAUSE
from emoanim.training import augment

BARE_SHARE = 0.4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    noises, rng, total = augment.read_noises(args.sounds), np.random.default_rng(0), 0.0
    assert noises
    for number in itertools.count():
        length = round(min(rng.uniform(1.5, 8), 5) * SAMPLE_RATE)  # The probe's window is 5 s.
        is_bare = rng.random() < BARE_SHARE
        samples = np.zeros(length, np.float32) if is_bare else noises.alone(length, rng)
        if (samples := augment.degraded(samples, rng)).any():
            write_sound(path := args.output / f"{number:04d}.wav", samples)
            table = tables.table_bytes(("phone", "start", "end"), [(PAUSE, 0, 5)])
            path.with_suffix(".phones.csv").write_bytes(table)
            if (total := total + length / SAMPLE_RATE) >= 60 * args.minutes:
                break


if __name__ == "__main__":
    main()
