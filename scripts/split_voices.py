"""Divides the model card's speech and noise into what is trained on and what is held back.

python scripts/split_voices.py DATA OUT

DATA holds `voices/utterances.csv` and `noise/`. It writes OUT/noise/SPLIT, OUT/voices.csv, and
OUT/probe.csv, which is the part of the train split that the probe is fitted to.
"""

import argparse
import collections
import csv
import os
from pathlib import Path

import numpy as np
from make_music import write_sound

from emoanim import tables
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound

# The speechocean speakers here are children of nine or younger.
HELD_OUT = {
    "validation": "librispeech-1737 librispeech-669 librispeech-7312 speechocean-0005 "
    "speechocean-1044 speechocean-1419 speechocean-3021",
    "test": "librispeech-32 librispeech-2136 librispeech-3664 librispeech-6848 speechocean-0054 "
    "speechocean-0104 speechocean-1203 speechocean-3049",
}
SPLIT_OF = {speaker: split for split, speakers in HELD_OUT.items() for speaker in speakers.split()}
# Many voices are worth more than much of one.
TRAIN_SECONDS = {"librispeech": 450, "speechocean": 24}
HELD_OUT_SECONDS = {"validation": 200, "test": 270}
PROBE_SECONDS = {"librispeech": 150, "speechocean": 6, "emodb": 90}
UNHEARD = ("chainsaw", "sea_waves", "music_strings")
NOISE_SHARES = {"train": (0, 0.7), "validation": (0.7, 0.8), "test": (0.8, 1)}


def split_voices(table: Path, output: Path) -> None:
    taken: dict[str, float] = collections.defaultdict(float)
    written: dict[str, list] = {"voices.csv": [], "probe.csv": []}
    for given in csv.DictReader(table.read_text().splitlines()):
        speaker, split = given["speaker"], SPLIT_OF.get(given["speaker"], "train")
        row = given | {
            "path": os.path.relpath(table.parent / given["path"], output),
            "split": split,
        }
        corpus = speaker.partition("-")[0]
        if taken[speaker] < HELD_OUT_SECONDS.get(split, TRAIN_SECONDS.get(corpus, 720)):
            written["voices.csv"].append(row.values())
        is_known = split == "train" and (row["text"] or row["emotion"])
        if is_known and taken[speaker] < PROBE_SECONDS[corpus]:
            written["probe.csv"].append(row.values())
        taken[speaker] += float(row["end"]) - float(row["start"])
    for name, rows in written.items():
        (output / name).write_bytes(tables.table_bytes(list(row), rows))


def split_noise(folder: Path, output: Path) -> None:
    """No real music is trained on."""
    for path in folder.glob("*.ogg"):
        samples = np.concatenate(list(open_sound(path).chunks(SAMPLE_RATE)))
        shares = NOISE_SHARES
        if path.stem in UNHEARD:
            shares = {"test": (0, 1)}
        elif path.stem.startswith("music"):
            shares = {"validation": (0, 0.5), "test": (0.5, 1)}
        for split, (first, last) in shares.items():
            part = samples[round(first * len(samples)) : round(last * len(samples))]
            write_sound(output / split / f"{path.stem}.wav", part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    split_noise(args.data / "noise", args.output / "noise")
    split_voices(args.data / "voices/utterances.csv", args.output)


if __name__ == "__main__":
    main()
