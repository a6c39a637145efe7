"""How well preprocessing tells who is who.

python -m benchmarks.speakers people NAMED [--test]    # a data set with names, and its cache
python -m benchmarks.speakers film DATA FOLDER         # writes three edited videos, and turns.csv
python -m benchmarks.speakers turns DATASET FOLDER     # scores a data set that was made from FOLDER
python -m benchmarks.speakers scale
"""

import argparse
import collections
import csv
import dataclasses
import io
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks import interviews
from emoanim import tables
from emoanim.corpus import labelling, ledger
from emoanim.corpus.speakers import ALIKE, SAME_PERSON
from emoanim.dataset.reader import Dataset
from emoanim.labellers import signature
from emoanim.labellers.fitting.signature import fit
from emoanim.labellers.subject import Subject
from emoanim.labels import clustering

FOLDS = 2


def pairwise_f1(truth: Sequence, found: Sequence) -> float:
    def pairs(labels: Sequence) -> int:
        return sum(count * (count - 1) for count in collections.Counter(labels).values())

    return 2 * pairs(list(zip(truth, found, strict=True))) / (pairs(truth) + pairs(found))


def relit(subject: Subject, rng: np.random.Generator) -> Subject:
    """Gives a clip another tint, exposure, contrast and sharpness, and a light from one side."""
    across = np.linspace(-1, 1, 160)
    slope = rng.normal(0, 0.3) * np.tanh(3 * across) + rng.normal(0, 0.25) * across[:, None]
    gain = np.exp(slope[..., None] + rng.normal(0, 0.08, 3) + rng.normal(-0.1, 0.2))
    gamma, blur = np.exp(rng.normal(0, 0.2)), ImageFilter.GaussianBlur(rng.uniform(0, 1.5))

    def changed(portrait: bytes) -> bytes:
        lit = (np.asarray(Image.open(io.BytesIO(portrait))) / 255) ** gamma * gain
        picture, jpeg = Image.fromarray((255 * lit.clip(0, 1)).astype(np.uint8)), io.BytesIO()
        picture.filter(blur).save(jpeg, "JPEG", quality=85)
        return jpeg.getvalue()

    return dataclasses.replace(subject, portraits=[(t, changed(p)) for t, p in subject.portraits])


def people(dataset: str, test: bool) -> None:
    """The signature is fitted to half of the training speakers, and tried on everybody else."""
    segments = [s for s in ledger.kept_segments(dataset) if test or s.split != "test"]
    names, rng, shipped = (
        np.array([s.speaker for s in segments]),
        np.random.default_rng(0),
        signature.shipped(),
    )
    plain, lit = [], []
    for subject in map(labelling.speaker_of, segments):
        plain.append(signature.features(subject, shipped))
        lit.append(signature.features(relit(subject, rng), shipped))
    trained = sorted({s.speaker for s in segments if s.split == "train"})
    print("| Clips | Fold | Count | People | Found | Pairwise F1 | Parted by splits |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for fold in range(FOLDS):
        is_fitted = np.isin(names, trained[fold::FOLDS])
        model = fit([plain[n] for n in np.flatnonzero(is_fitted)], names[is_fitted].tolist())
        for title, clips in ("As filmed", plain), ("Each relit", lit):
            signed = [signature.projected(clips[n], model) for n in np.flatnonzero(~is_fitted)]
            sums, truth = clustering.sums_of(signed), names[~is_fitted]
            found = clustering.cluster(sums, SAME_PERSON)
            speakers = np.stack([sums[found == n].sum(axis=0) for n in range(found.max() + 1)])
            groups = clustering.cluster(speakers, ALIKE)[found]
            torn = sum(len(set(groups[truth == name])) > 1 for name in set(truth))
            cells = len(truth), len(set(truth)), found.max() + 1, f"{pairwise_f1(truth, found):.3f}"
            print(f"| {title} | {fold + 1} | {' | '.join(map(str, cells))} | {torn} |")


def film(data: Path, folder: Path) -> None:
    def takes(*actors: int) -> list[interviews.Take]:
        paths = [sorted(data.glob(f"javased/{actor:02d}-*"))[1::5] for actor in actors]
        turns = [path for turn in zip(*paths, strict=True) for path in turn][:8]
        return [interviews.read_take(path, path.name[:2]) for path in turns]

    made = {
        "interview.mp4": interviews.interview(folder / "interview.mp4", takes(9, 4)),
        "split.mp4": interviews.split_screen(folder / "split.mp4", takes(10, 9)),
        "stream.mp4": interviews.subtitled(folder / "stream.mp4", takes(10), 0.655),
    }
    rows = [(name, *turn) for name, turns in made.items() for turn in turns]
    (folder / "turns.csv").write_bytes(tables.table_bytes(("path", *interviews.Turn._fields), rows))


def turns(location: str, folder: Path) -> None:
    """Counts the valid frames in which somebody is heard, by whose record each is in."""
    truth = list(csv.DictReader((folder / "turns.csv").read_text().splitlines()))
    dataset, counts = Dataset(location), collections.Counter[tuple[str, str, str]]()
    for split in map(dataset.split, dataset.manifest.splits):
        for number, entry in enumerate(split.entries):
            for turn in (turn for turn in truth if entry.path.endswith(turn["path"])):
                record = split[number]
                times = record.times[record.valid]
                heard = record.sounding[(times * 50).astype(int).clip(0, len(record.sounding) - 1)]
                times = times[heard] + record.start - record.audio_delay
                inside = (times >= float(turn["start"])) & (times < float(turn["end"]))
                counts[turn["path"], turn["speaker"] or "hidden", entry.speaker] += inside.sum()
    print("| Video | Who speaks | In the records of | Seconds of speech |\n|---|---|---|--:|")
    for key, frames in sorted((+counts).items()):
        print(f"| {' | '.join(key)} | {frames / interviews.FPS:.1f} |")


def scale() -> None:
    """Clusters generated signatures, ten to a person, as far apart as real ones are."""
    print("| Signatures | Pairwise F1 | CPU time for each, against the first |\n|--:|--:|--:|")
    rng, first = np.random.default_rng(0), 0.0
    size = signature.FACE_SIZE + signature.VOICE_SIZE
    # Real faces differ in a few dozen ways, and not in every direction at once.
    axes = np.linalg.qr(rng.normal(size=(size, 40)))[0].T
    for count in 5_000, 20_000, 80_000:
        truth = rng.permutation(count) // 10
        values = rng.normal(0, (2.5 / 40) ** 0.5, (count // 10, 40))[truth] @ axes
        values += rng.normal(0, (0.5 / signature.FACE_SIZE) ** 0.5, values.shape)
        sums = clustering.sums_of([row.tobytes() for row in values.astype(np.float16)])
        started = time.process_time()
        found = clustering.cluster(sums, SAME_PERSON)
        each = (time.process_time() - started) / count
        first = first or each
        cost = f"{each / first:.1f} ({1e3 * each:.2f} ms)"
        print(f"| {count} | {pairwise_f1(truth, found):.3f} | {cost} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("people", "film", "turns", "scale"))
    parser.add_argument("source", nargs="?")
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--test", action="store_true", help="add the test split, for reporting")
    args = parser.parse_args()
    {
        "people": lambda: people(args.source, args.test),
        "film": lambda: film(Path(args.source), args.folder),
        "turns": lambda: turns(args.source, args.folder),
        "scale": scale,
    }[args.what]()


if __name__ == "__main__":
    main()
