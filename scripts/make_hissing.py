"""Writes speech under loud hiss, with the phones that were aligned to it while it was clean.

python scripts/make_hissing.py probe.csv hissing --minutes 15

Hiss hides m, b and p from the probe. Once labelled, these teach a model on the probe's features
to shut the lips on the faint signs that remain.
"""

import argparse
from pathlib import Path

import numpy as np
from make_music import write_sound

from emoanim import tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.corpus.recordings import list_recordings, pieces


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("output", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    args = parser.parse_args()
    rng, seconds = np.random.default_rng(0), 0.0
    every = (piece for recording in list_recordings([args.table]) for piece in pieces(recording))
    for number, piece in enumerate(every):
        if number % 2 or not (phones := piece.phones()):  # Every second one, for more voices.
            continue
        level = piece.samples.std() * 10 ** (rng.uniform(-15, -5) / 20)
        path = args.output / f"{number:04d}.wav"
        write_sound(path, piece.samples + level * rng.standard_normal(len(piece.samples)))
        table = tables.table_bytes(("phone", "start", "end"), phones)
        path.with_suffix(".phones.csv").write_bytes(table)
        if (seconds := seconds + len(piece.samples) / SAMPLE_RATE) > 60 * args.minutes:
            break


if __name__ == "__main__":
    main()
