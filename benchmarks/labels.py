"""Measures a data set's labels, and the sync model on clips with known faults put in.

python -m benchmarks.labels DATASET grid_words.csv
"""

import argparse
import collections
import dataclasses
from pathlib import Path

import numpy as np

from benchmarks.footage import delayed
from emoanim import assets
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.evaluation.scoring import Words, read_words
from emoanim.face import mouth, shapes
from emoanim.labellers.sync_model import SyncModel
from emoanim.labels import sync

MODEL = SyncModel.from_bytes(assets.SYNC_MODEL.read_bytes(), "the sync model")


def agreement(record: Record, samples: np.ndarray) -> sync.Agreement:
    times = record.times[record.valid] - record.audio_delay
    gap = record.lip_gap[record.valid].astype(np.float32)
    return sync.agreement(MODEL.openness(samples), times, gap, record.valid.mean() * record.seconds)


def report_sync(name: str, records: list[Record], rng: np.random.Generator) -> None:
    """A shift is measured from the delay found in the untouched clip, and also from zero."""
    errors, own, dubbed = [], [], []
    for record in records * max(1, 100 // len(records)):
        shift = rng.uniform(-0.4, 0.4)
        error = agreement(record, delayed(record.samples, shift)).delay - shift
        errors.append((error, error - record.audio_delay))
        own.append(agreement(record, record.samples).is_own_voice)
        other = rng.choice([r for r in records if r is not record])
        dubbed.append(agreement(record, np.resize(other.samples, len(record.audio))).is_own_voice)
    absolute, relative = (np.abs(errors) <= 0.04).mean(axis=0)
    print(
        f"| {name} | {len(records)} | {relative:.0%} | {absolute:.0%} | {np.mean(own):.0%} | "
        f"{1 - np.mean(dubbed):.0%} |"
    )


def report_short_clips(name: str, records: list[Record], rng: np.random.Generator) -> None:
    """Stretches of 3 s that start a second apart, each also dubbed with eight of other clips."""
    stretches = [
        _stretch(record, start)
        for record in records
        for start in range(max(int(record.seconds) - 2, 1))
    ]
    own = [agreement(one, one.samples).is_own_voice for one in stretches]
    dubbed = [
        agreement(one, np.resize(other.samples, len(one.audio))).is_own_voice
        for one in stretches
        for other in rng.choice([s for s in stretches if s.path != one.path], 8)
    ]
    print(f"| {name} | {len(own)} | {np.mean(own):.0%} | {1 - np.mean(dubbed):.0%} |")


def _stretch(record: Record, start: int) -> Record:
    inside = (record.times >= start) & (record.times < start + 3)
    return dataclasses.replace(
        record,
        audio=record.audio[start * SAMPLE_RATE : (start + 3) * SAMPLE_RATE],
        times=record.times[inside] - start,
        valid=record.valid[inside],
        lip_gap=record.lip_gap[inside],
    )


def report_mouth(records: list[Record], words: dict[str, Words]) -> None:
    matches = [
        np.corrcoef(mouth.lip_gap(r.weights[r.valid]), r.lip_gap[r.valid])[0, 1] for r in records
    ]
    print(
        f"lip gap on the head against the tracked one: mean r {np.mean(matches):.4f}, least "
        f"{min(matches):.4f}"
    )
    closures, rounding = [], collections.defaultdict(list)
    for record in records:
        times = record.times - record.audio_delay
        for word, start, end in words.get(record.path, [])[1:]:
            if word[0] in "bp":
                near = np.abs(times - start) <= 0.1
                closures.append(
                    [
                        gap[near].min() <= mouth.SHUT_MM
                        for gap in (mouth.lip_gap(record.weights), record.lip_gap)
                    ]
                )
            pucker = record.weights[:, shapes.INDEX["mouthPucker"]].astype(np.float32)
            rounding[word].append(np.interp(np.linspace(start, end, 9)[2:-1], times, pucker).max())
    print("shut at b and p: labels {:.1%}, video {:.1%}".format(*np.mean(closures, axis=0)))
    shown = ("two", "blue", "soon", "at", "five", "e", "c", "please")
    print("mouthPucker:", ", ".join(f"{word} {np.median(rounding[word]):.2f}" for word in shown))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("words", type=Path)
    parser.add_argument("--test", action="store_true", help="add the test split, for reporting")
    args = parser.parse_args()
    dataset = Dataset(args.dataset)
    records = list(dataset.split("validation"))
    report_mouth(records, read_words(args.words))
    groups = collections.defaultdict(list)
    for record in records:
        groups[f"{record.path.partition('/')[0]}, validation"].append(record)
    if args.test:
        groups["unseen, test"] = list(dataset.split("test"))
    print(
        "\n| Clips | Count | Shift recovered | From the file's timing | Own voice kept | "
        "Dubbed skipped |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, group in groups.items():
        report_sync(name, group, np.random.default_rng(0))
    print("\n| Stretches of 3 s | Count | Own voice kept | Dubbed skipped |\n|---|--:|--:|--:|")
    for name, group in groups.items():
        report_short_clips(name, group, np.random.default_rng(0))


if __name__ == "__main__":
    main()
