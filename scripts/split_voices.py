"""Divides the model card's speech and noise into what is trained on and what is held back.

python scripts/split_voices.py DATA OUT

DATA holds `voices/`, `aishell1/` and `noise/`. It writes OUT/noise/SPLIT and three tables:
OUT/mandarin.csv has the Mandarin that is trained on, OUT/voices.csv has all the other speech, and
OUT/probe.csv has the part of that which the probe is fitted to.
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
    "speechocean-1044 speechocean-1419 speechocean-3021 emodb-03 emodb-08",
    "test": "librispeech-32 librispeech-2136 librispeech-3664 librispeech-6848 speechocean-0054 "
    "speechocean-0104 speechocean-1203 speechocean-3049 emodb-11 emodb-14",
}
SPLIT_OF = {speaker: split for split, speakers in HELD_OUT.items() for speaker in speakers.split()}
SPLIT_OF |= {"aishell1-S0150": "validation", "aishell1-S0252": "test"}  # Never for training.
# The most of each speaker. For the probe, many voices are worth more than much of one.
HELD_OUT_SECONDS = {"librispeech": 120, "speechocean": 60, "emodb": 300, "aishell1": 240}
PROBE_SECONDS = {"librispeech": 100, "speechocean": 5, "emodb": 300}
UNHEARD = ("chainsaw", "sea_waves", "music_strings")
NOISE_SHARES = {"train": (0, 0.7), "validation": (0.7, 0.8), "test": (0.8, 1)}


def split_voices(sources: list[Path], output: Path) -> None:
    taken: dict[str, float] = collections.defaultdict(float)
    written: dict[str, list] = collections.defaultdict(list)
    for table in sources:
        for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
            speaker = row["speaker"]
            corpus, split = speaker.partition("-")[0], SPLIT_OF.get(speaker, "train")
            row |= {"path": os.path.relpath(table.parent / row["path"], output), "split": split}
            if split == "train":
                # The probe's own guess at the phones serves, and spares aligning hours of text.
                name = "mandarin.csv" if row["language"] == "zh" else "voices.csv"
                written[name].append((row | {"text": ""}).values())
                if (row["text"] or row["emotion"]) and taken[speaker] < PROBE_SECONDS[corpus]:
                    written["probe.csv"].append(row.values())
            elif taken[speaker] < HELD_OUT_SECONDS[corpus]:
                written["voices.csv"].append(row.values())
            taken[speaker] += float(row["end"]) - float(row["start"])
    for name, chosen in written.items():
        (output / name).write_bytes(tables.table_bytes(list(row), chosen))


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
    sources = [args.data / name / "utterances.csv" for name in ("voices", "aishell1")]
    split_voices(sources, args.output)


if __name__ == "__main__":
    main()
