"""The model card's tables: new voices, closures under each emotion, bad sound, and silence.

python -m benchmarks.quality MODEL DATASET grid_words.csv [--test]

DATASET is the model card's corpus. Without --test it reads the validation split alone.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy.signal

import emoanim
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.evaluation import metrics
from emoanim.evaluation.bootstrap import Bootstrap
from emoanim.evaluation.scoring import Words, read_words
from emoanim.face import mouth, shapes

Change = Callable[[np.ndarray], np.ndarray]


def noise(length: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(length)


def telephone(samples: np.ndarray) -> np.ndarray:
    """300 to 3400 Hz at 8 kHz, in eight bits of mu-law."""
    band = scipy.signal.butter(4, (300, 3400), "band", fs=SAMPLE_RATE, output="sos")
    narrow = scipy.signal.resample_poly(scipy.signal.sosfiltfilt(band, samples), 1, 2)
    coded = np.round(127 * np.sign(narrow) * np.log1p(255 * np.abs(narrow)) / np.log(256)) / 127
    return scipy.signal.resample_poly(np.sign(coded) * (256 ** np.abs(coded) - 1) / 255, 2, 1)


def _at_level(samples: np.ndarray, level: float) -> np.ndarray:
    return level * samples / samples.std()


CONDITIONS: dict[str, Change] = {
    "White noise at 10 dB": lambda x: x + noise(len(x)) * x.std() / 10**0.5,
    "Gain of -30 dB, in 16 bits": lambda x: np.round(x * 32768 / 10**1.5) / 32768,
    "Telephone line": telephone,
}
_CLOCK = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
QUIET = {
    "silence": 0 * _CLOCK,
    "hiss at -50 dB": 0.003 * noise(len(_CLOCK)),
    "hiss at -30 dB": 0.03 * noise(len(_CLOCK)),
    "rumble at -30 dB": _at_level(scipy.signal.lfilter([1], [1, -0.995], noise(len(_CLOCK))), 0.03),
    "50 Hz hum at -30 dB": sum(0.035 / n * np.sin(100 * np.pi * n * _CLOCK) for n in range(1, 9)),
}


class Trial:
    def __init__(self, model: str) -> None:
        self.model = emoanim.load(model)

    def weights(self, samples: np.ndarray, timeline: str | None = None) -> np.ndarray:
        return self.model.animate(samples, timeline, fps=FRAME_RATE, sample_rate=SAMPLE_RATE).values

    def gaps(
        self, records: Sequence[Record], emotion: str | None = None, change: Change = np.asarray
    ) -> list[np.ndarray]:
        return [mouth.lip_gap(self.weights(change(r.samples), emotion)) for r in records]


def lip_sync(gaps: Sequence[np.ndarray], records: Sequence[Record]) -> np.ndarray:
    """Each record's r and delay."""
    return np.array([
        metrics.lip_sync(gap, r.times[r.valid] - r.audio_delay, r.lip_gap[r.valid].astype(float))
        for gap, r in zip(gaps, records, strict=True)
    ])  # fmt: skip


def articulation(gaps: Sequence[np.ndarray], words: Sequence[Words]) -> str:
    pairs = list(zip(gaps, words, strict=True))
    closure, shut = np.nanmean([metrics.closure(*pair) for pair in pairs], axis=0)
    peaks = [
        gap[int(start * FRAME_RATE) : int(end * FRAME_RATE) + 1].max()
        for gap, said in pairs
        for _, start, end in said
    ]
    return f"{closure:.0%} | {shut:.0%} | {np.median(peaks):.1f}"


def changes(trial: Trial) -> tuple[float, float]:
    """Between any two emotions: the latest that one is half done, and its largest step."""
    halves, steps = [], []
    for first in trial.model.emotions:
        for second in set(trial.model.emotions) - {first, "laughing"}:
            if first != "laughing":  # It never settles.
                face = trial.weights(QUIET["silence"], f"0-2 {first}, 2-4 {second}")
                face = face[:, ~shapes.GENERATED]
                way = face[-1] - face[0]
                done = (face - face[0]) @ way / (way @ way)
                halves.append(abs((done >= 0.5).argmax() / FRAME_RATE - 2))
                steps.append(np.abs(np.diff(done)).max())
    return max(halves), max(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Dataset)
    parser.add_argument("words", type=Path)
    parser.add_argument("--test", action="store_true", help="only for a model that is final")
    args = parser.parse_args()
    trial, words = Trial(args.model), read_words(args.words)
    validation = list(args.dataset.split("validation"))
    known = [r for r in validation if r.path in words]
    groups = {
        "Javanese actors": [r for r in validation if r.path.startswith("javased/")],
        "New voices, validation": [r for r in validation if r.path.startswith("unseen/")],
        **({"New voices, test": list(args.dataset.split("test"))} if args.test else {}),
    }
    new = [r for name, records in groups.items() if name.startswith("New") for r in records]

    print("| Clips | Count | Lip sync | 95% interval |\n|---|--:|--:|--:|")
    for name, records in {"GRID's known voice": known, **groups}.items():
        scores = lip_sync(trial.gaps(records), records)[:, 0]
        found = Bootstrap([r.speaker for r in records]).estimate(scores)
        print(
            f"| {name} | {len(records)} | {found.value:.3f} | {found.low:.3f} to {found.high:.3f} |"
        )
    in_sync = [r for r in new if "hdtf" not in r.path]
    print(f"\nMedian delay: {np.median(lip_sync(trial.gaps(in_sync), in_sync)[:, 1]):.0f} ms\n")

    plain = lip_sync(trial.gaps(new), new)[:, 0].mean()
    print("| | Lip sync lost | Closures | Shut | Peak, mm |\n|---|--:|--:|--:|--:|")
    cases = {name: (name, np.asarray) for name in trial.model.emotions}
    for name, case in (cases | {name: (None, f) for name, f in CONDITIONS.items()}).items():
        lost = plain - lip_sync(trial.gaps(new, *case), new)[:, 0].mean()
        spoken = articulation(trial.gaps(known, *case), [words[r.path] for r in known])
        print(f"| {name} | {lost:z.3f} | {spoken} |")

    widest = {name: mouth.lip_gap(trial.weights(sound)).max() for name, sound in QUIET.items()}
    print("\nWidest gap:", ", ".join(f"{mm:.2f} mm in {name}" for name, mm in widest.items()))
    half, step = changes(trial)
    print(f"A change is half done within {1000 * half:.0f} ms, by at most {step:.0%} in 20 ms")


if __name__ == "__main__":
    main()
