"""Measures how a model acts each emotion, and how the real faces of a data set do.

python -m benchmarks.acting SPEECH... [--model DIR] [--data DATASET]
"""

import argparse
import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

import emoanim
from emoanim import curves
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples, open_sound
from emoanim.face import mouth, shapes
from emoanim.inference.step import amplitude
from emoanim.motion.prosody import prosody
from emoanim.motion.stage import Clock, Context, Frames

SEEDS = range(3)
_BLOCK_FRAMES = 500
_LEAST_MEAN = 0.15  # Under this, the tracker's noise is most of a shape's variation.
_BLINK, _RAISED = shapes.group("eyeBlink"), shapes.group("browInnerUp", "browOuterUp")
_COLUMNS = "Main shapes | Variation | Jitter | Swell | Sides differ | Left stronger"


@dataclasses.dataclass(frozen=True, eq=False)
class Take:
    """One line, real or animated, at 50 frames a second."""

    samples: Samples
    weights: Float[np.ndarray, "frames 52"]
    head: Float[np.ndarray, "frames 3"]

    @property
    def in_speech(self) -> Bool[np.ndarray, "frames"]:
        return np.resize(activity.speaking(self.samples, 0.1), len(self.weights))

    @property
    def stress(self) -> Float[np.ndarray, "frames"]:
        count = len(self.weights)
        padded = -count % _BLOCK_FRAMES + count  # So that few lengths are compiled.
        weights = np.pad(self.weights, [(0, padded - count), (0, 0)])
        samples = np.pad(self.samples, (0, (padded - count + 6) * SAMPLES_PER_FRAME))
        return np.asarray(_stress(weights, amplitude(samples, padded)))[:count]


@jax.jit
def _stress(weights: jax.Array, heard: jax.Array) -> jax.Array:
    clock, stage = Clock(jax.numpy.int32(0), len(heard), len(heard)), prosody()
    context = Context(clock, emotions=None, amplitude=heard, phones=None, style=None, seed=None)
    return stage.update(stage.state, Frames.still(weights), context)[1].prosody.stress


def holding(take: Take) -> list[float] | None:
    """The figures of `_COLUMNS`, for the expressive shapes within a tenth of the strongest."""
    weights, stress = take.weights[take.in_speech], take.stress[take.in_speech]
    means = weights.mean(axis=0) * shapes.EXPRESSIVE
    if len(weights) < FRAME_RATE or means.max() < _LEAST_MEAN:
        return None
    main = np.flatnonzero(means >= 0.9 * means.max())
    shares = weights[:, main] / means[main]
    jitter = shares - ndimage.uniform_filter1d(shares, FRAME_RATE // 10, axis=0)
    swell = np.polyfit(stress, shares.mean(axis=1), 1)[0]
    sided = np.union1d(main, shapes.MIRROR[main])
    left, right = (
        weights[:, [i for i in sided if shapes.NAMES[i].endswith(side)]].sum(axis=1)
        for side in ("Left", "Right")
    )
    sides = [np.nan] * 2
    if left.any():
        sides = [2 * np.abs(left - right).mean() / (left + right).mean(), (left > right).mean()]
    return [means[main].mean(), shares.std(axis=0).mean(), jitter.std(), swell, *sides]


def report_holding(name: str, takes: Iterable[Take]) -> None:
    rows = np.ma.masked_invalid([row for take in takes if (row := holding(take))])
    if not len(rows):
        print(f"| {name} | under {_LEAST_MEAN} | | | | | |")
        return
    cells = [*np.ma.median(rows[:, :-1], axis=0), rows[:, -1].mean()]
    styles = ".2f", ".0%", ".1%", ".2f", ".0%", ".0%"
    texts = ("" if c is np.ma.masked else format(c, s) for c, s in zip(cells, styles, strict=True))
    print(f"| {name} ({len(rows)}) | {' | '.join(texts)} |")


def report_timing(name: str, takes: Sequence[Take]) -> None:
    """Blinks against pauses, and the brows and the head against stress."""
    blinks, pauses, stress, brows, pitch = [], [], [], [], []
    for take in takes:
        lids = take.weights[:, _BLINK].mean(axis=1)
        is_shut = lids > np.median(lids) + 0.35
        blinks.append(np.diff(is_shut.astype(int), prepend=1) == 1)
        pauses.append(~take.in_speech)
        signals = take.stress, take.weights[:, _RAISED].mean(axis=1), take.head[:, 1]
        for rows, signal in zip((stress, brows, pitch), signals, strict=True):
            rows.append(signal[take.in_speech] - signal[take.in_speech].mean())
    blink, pause, *rest = map(np.concatenate, (blinks, pauses, stress, brows, pitch))
    lift, nod = (np.polyfit(rest[0], signal, 1)[0] for signal in rest[1:])
    print(
        f"{name}: {60 * FRAME_RATE * blink.mean():.0f} blinks a minute, of which "
        f"{pause[blink].mean():.0%} start in pauses, which are {pause.mean():.0%} of the time. "
        f"A unit of stress lifts the brows by {lift:.2f} and lowers the head by {nod:.1f} degrees."
    )


def report_surprise(takes: Sequence[Take]) -> None:
    brows = np.mean([take.weights[: 5 * FRAME_RATE, _RAISED].mean(1) for take in takes], axis=0)
    held = np.mean([take.weights[3 * FRAME_RATE :, _RAISED].mean() for take in takes])
    print(
        f"Surprise peaks after {brows.argmax() / FRAME_RATE:.2f} s with the brows at "
        f"{brows.max():.2f}, and from 3 s on has faded by {1 - held / brows.max():.0%}."
    )


def burst_match(model: emoanim.Animator) -> float:
    """How well a laugh's lip gap follows bursts of a vowel, timed so that no clock could match."""
    rng, clock = np.random.default_rng(0), np.arange(8 * SAMPLE_RATE) / SAMPLE_RATE
    onsets = np.cumsum(rng.uniform(0.17, 0.3, 50))
    envelope = np.exp(-(((clock[:, None] - onsets) / 0.045) ** 2)).sum(axis=1)
    vowel = sum(np.sin(2 * np.pi * 240 * k * clock) / (1 + abs(k - 4)) for k in range(1, 12))
    take = animated(model, (0.1 * envelope * vowel).astype(np.float32), "laughing", 0)
    opening, rising = np.diff(mouth.lip_gap(take.weights)), np.diff(envelope[::SAMPLES_PER_FRAME])
    # From the second second on. The lips move a frame before they are heard.
    return np.corrcoef(opening[FRAME_RATE:-1], rising[FRAME_RATE + 1 :])[0, 1]


def report_laugh(model: emoanim.Animator) -> None:
    weights = animated(model, np.zeros(8 * SAMPLE_RATE, np.float32), "laughing", 0).weights
    gap = mouth.lip_gap(weights)
    print(
        f"A silent laugh parts the lips by {gap.min():.0f} to {gap.max():.0f} mm, and shuts the "
        f"eyes by {np.percentile(weights[:, _BLINK], 75):.2f} or more for a quarter of the time. "
        f"With bursts in the sound, the lips follow them at r = {burst_match(model):.2f}."
    )


def animated(model: emoanim.Animator, samples: Samples, emotion: str, seed: int) -> Take:
    result = model.animate(samples, emotion, fps=FRAME_RATE, seed=seed, sample_rate=SAMPLE_RATE)
    assert result.weights is not None and result.head is not None
    return Take(samples, result.weights, result.head)


def report_model(model: emoanim.Animator, sounds: Sequence[Samples]) -> None:
    lines = list(enumerate(sound for sound in sounds for _ in SEEDS))
    takes = {
        emotion: [animated(model, sound, emotion, seed) for seed, sound in lines]
        for emotion in model.emotions
    }
    print(f"| Emotion (lines) | {_COLUMNS} |\n|---|{'--:|' * 6}")
    for emotion in model.emotions[1:]:
        report_holding(emotion, takes[emotion])
    print()
    report_timing("Neutral", takes["neutral"])
    if long := [t for t in takes.get("surprised", []) if len(t.weights) >= 5 * FRAME_RATE]:
        report_surprise(long)
    if "laughing" in takes:
        report_laugh(model)


def report_faces(location: str) -> None:
    from emoanim.dataset.reader import Dataset

    dataset, takes = Dataset(location), {}
    for record in itertools.chain(dataset.split("train"), dataset.split("validation")):
        if record.valid.mean() > 0.9:
            times = np.arange(int(record.seconds * FRAME_RATE)) / FRAME_RATE
            weights, head = (
                curves.resample(rows[record.valid].astype(float), record.times[record.valid], times)
                for rows in (record.weights, record.head)
            )
            take = Take(record.samples, weights, head)
            takes.setdefault(record.known_emotion or "unknown", []).append(take)
    print(f"| Real faces (clips) | {_COLUMNS} |\n|---|{'--:|' * 6}")
    everything = list(itertools.chain(*takes.values()))
    for name, group in [*sorted(takes.items()), ("all", everything)]:
        report_holding(name, group)
    print()
    report_timing("Real faces", everything)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, nargs="*", help="lines of 5 s or more")
    parser.add_argument("--model")
    parser.add_argument("--data", help="a data set, whose test split is not read")
    args = parser.parse_args()
    if args.data:
        report_faces(args.data)
    if args.speech:
        sounds = [np.concatenate(list(open_sound(p).chunks(SAMPLE_RATE))) for p in args.speech]
        report_model(emoanim.load(args.model), sounds)


if __name__ == "__main__":
    main()
