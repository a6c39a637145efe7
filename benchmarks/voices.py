"""The model card's tables on speech with no video: articulation, Mandarin, noise and effort.

python -m benchmarks.voices MODEL LABELLED NOISE DATA [--test] [--emotions]

LABELLED is the model card's labelled speech, and NOISE the folder that split_voices.py wrote. DATA
holds `mandarin_curves` and `speech`. Without --test it reads only what is for validation.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.quality import CONDITIONS, QUIET, Trial
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import SpeechRecord
from emoanim.evaluation import metrics
from emoanim.evaluation.articulation import articulation
from emoanim.face import mouth, shapes

PARTED_MM = 3
LONGEST_SECONDS = 60  # Of each noise.


def read(path: Path) -> np.ndarray:
    return np.concatenate(list(open_sound(path).chunks(SAMPLE_RATE)))


def articulation_table(trial: Trial, records: Sequence[SpeechRecord], emotions: bool) -> None:
    adults, children = ([r for r in records if name in r.speaker] for name in ("libri", "ocean"))
    cases = {"Adults": (adults, None, np.asarray), "Children": (children, None, np.asarray)}
    cases |= {name: (adults[::2], None, change) for name, change in CONDITIONS.items()}
    cases |= {name: (adults[::2], name, np.asarray) for name in trial.model.emotions[1:] * emotions}
    for number, (name, (chosen, emotion, change)) in enumerate(cases.items()):
        takes = [(trial.weights(change(r.samples), emotion), r.phones) for r in chosen if r.phones]
        scores = articulation(takes)
        if not number:
            print("| |", " | ".join(metrics.METRICS[key].title for key in scores), "|")
        print(f"| {name} |", " | ".join(f"{value:.3f}" for value in scores.values()), "|")


def mandarin(trial: Trial, folder: Path, test: bool) -> None:
    """Against the rig's jaw. The first take is for validation."""
    tables, scores = sorted(folder.glob("*.csv")), []
    for table in tables[1:] if test else tables[:1]:
        curves = np.genfromtxt(table, delimiter=",", names=True)
        weights = trial.weights(read(table.with_suffix(".ogg")))
        ours = weights[:, shapes.INDEX["jawOpen"]], mouth.lip_gap(weights)
        scores.append(
            [metrics.lip_sync(x, curves["time"], curves["mouth_stretch_c"])[0] for x in ours]
        )
    print("\nMandarin: r of the jaw {:.3f}, and of the gap {:.3f}".format(*np.mean(scores, axis=0)))


def other_sounds(trial: Trial, folder: Path, records: Sequence[SpeechRecord]) -> None:
    sounds = {
        p.stem: read(p)[: LONGEST_SECONDS * SAMPLE_RATE] for p in sorted(folder.glob("*.wav"))
    }
    parted = {n: (mouth.lip_gap(trial.weights(s)) > PARTED_MM).mean() for n, s in sounds.items()}
    print("Parted:", ", ".join(f"{name} {share:.1%}" for name, share in parted.items()))
    for kind, is_music in ("music", True), ("everyday noise", False):
        shares = [share for name, share in parted.items() if name.startswith("music") == is_music]
        print(f"Parted in {kind}: {np.mean(shares):.1%}")
    widest = {name: mouth.lip_gap(trial.weights(sound)).max() for name, sound in QUIET.items()}
    print("Widest gap:", ", ".join(f"{mm:.2f} mm in {name}" for name, mm in widest.items()))

    music = np.concatenate([sound for name, sound in sounds.items() if name.startswith("music")])
    spoken = [r.samples for r in records if "libri" in r.speaker][::3]
    clean = [mouth.lip_gap(trial.weights(samples)) for samples in spoken]
    for decibels in 10, 5:
        scores = []
        for number, (samples, gap) in enumerate(zip(spoken, clean, strict=True)):
            under = np.resize(np.roll(music, -7 * SAMPLE_RATE * number), len(samples))
            mixed = samples + under * samples.std() / under.std() / 10 ** (decibels / 20)
            scores.append(np.corrcoef(gap, mouth.lip_gap(trial.weights(mixed)))[0, 1])
        print(
            f"Speech {decibels} dB over music follows the clean take at r = {np.mean(scores):.3f}"
        )


def song_and_effort(trial: Trial, folder: Path) -> None:
    gap = mouth.lip_gap(trial.weights(read(folder / "song.ogg")))
    print(f"Song: parted in {(gap > PARTED_MM).mean():.0%}, up to {np.percentile(gap, 95):.1f} mm")
    shout, murmur = (
        np.percentile(mouth.lip_gap(trial.weights(read(folder / name))), 95)
        for name in ("english_anger.wav", "english_sad_44k.wav")
    )
    print(f"A shout opens {shout:.1f} mm and a murmur {murmur:.1f}: {shout / murmur - 1:.0%} more")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("labelled", type=Dataset)
    parser.add_argument("noise", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--test", action="store_true", help="only for a model that is final")
    parser.add_argument("--emotions", action="store_true", help="articulation under each emotion")
    args = parser.parse_args()
    trial, split = Trial(args.model), "test" if args.test else "validation"
    records = list(args.labelled.split(split))
    articulation_table(trial, records, args.emotions)
    mandarin(trial, args.data / "mandarin_curves", args.test)
    other_sounds(trial, args.noise / split, records)
    if args.test:
        song_and_effort(trial, args.data / "speech")


if __name__ == "__main__":
    main()
