"""Fits how each emotion changes a voice's pitch, range, pace and loudness, and prints the table.

python scripts/fit_delivery.py ../shared/data

It measures EmoDB's ten actors, and the eight of Java-SED's train split.
"""

import argparse
import collections
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fit_voice_emotions import Spoken, acted, filmed
from jaxtyping import Float
from scipy import signal

from emoanim import assets
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Samples
from emoanim.speech import pitch
from emoanim.speech.delivery import Delivery
from emoanim.timeline.vocabulary import NEUTRAL

Measures = Float[np.ndarray, "4"]  # In the order and the units of `Delivery`.
_PITCH, _RANGE, _PACE, _LOUDNESS = range(4)
# Actors rise by up to 9 semitones, where a synthetic voice would sound like someone else. So small
# changes are kept, and large ones are compressed towards these limits.
_LIMITS = np.array([5.0, 0.8, 0.8, 6.0])
# The emotions that neither corpus has are model-authored mixes of those that they have.
_MIXES = {
    "laughing": {"happy": 1.0},
    "delighted": {"happy": 1.0},
    "excited": {"happy": 0.6, "surprised": 0.6},
    "shy": {"sad": 0.5, "fearful": 0.3},
    "confused": {"bored": 0.5, "fearful": 0.3},
    "thinking": {"sad": 0.5},
    "contemptuous": {"disgusted": 0.4, "bored": 0.6},
}


def javased(data: Path) -> Iterator[Spoken]:
    """Its sad actors weep in a high voice, unlike EmoDB's, so they stand for "aggrieved"."""
    for speaker, emotion, samples in filmed(data, "javased", "train"):
        yield speaker, "aggrieved" if emotion == "sad" else emotion, samples


def measured(samples: Samples) -> Measures:
    """Measures one line. Its pace is the rate of voiced peaks of energy, which are syllables."""
    hop = round(pitch.FRAME_SECONDS * SAMPLE_RATE)
    power = np.mean(samples[: len(samples) // hop * hop].reshape(-1, hop) ** 2, axis=1)
    power = np.convolve(power, np.hanning(7) / 3, "same") + 1e-10
    level, hertz = 10 * np.log10(power), pitch.track(samples, SAMPLE_RATE)[: len(power)]
    is_voiced = (hertz > 0) & (level > level.max() - 25)
    if is_voiced.sum() < 10:
        return np.full(4, np.nan)
    low, middle, high = np.percentile(12 * np.log2(hertz[is_voiced]), [10, 50, 90])
    syllables = is_voiced[signal.find_peaks(level, prominence=2, distance=8)[0]].sum()
    pace = max(syllables, 1) / np.ptp(np.flatnonzero(is_voiced))
    loudness = 10 * np.log10(power[is_voiced].mean())
    return np.array([middle, np.log2(high - low), np.log2(pace), loudness])


def changes(lines: Iterator[Spoken]) -> dict[str, Measures]:
    """Returns the median speaker's change from their own neutral lines, for each emotion.

    Actors hurry through their neutral lines, so pace is compared with their mean over all emotions.
    """
    speakers: dict[str, dict[str, list[Measures]]] = collections.defaultdict(dict)
    for speaker, emotion, samples in lines:
        speakers[speaker].setdefault(emotion, []).append(measured(samples))
    differences = collections.defaultdict(list)
    for emotions in speakers.values():
        medians = {emotion: np.nanmedian(rows, axis=0) for emotion, rows in emotions.items()}
        usual = medians[NEUTRAL].copy()
        usual[_PACE] = np.mean([row[_PACE] for row in medians.values()])
        for emotion in medians.keys() - {NEUTRAL}:
            differences[emotion].append(medians[emotion] - usual)
    return {emotion: np.median(rows, axis=0) for emotion, rows in sorted(differences.items())}


def fitted(german: dict[str, Measures], javanese: dict[str, Measures]) -> dict[str, Measures]:
    # EmoDB's recordings all have one peak level, so its loudness is predicted from its pitch.
    rises, gains = np.array(list(javanese.values()))[:, [_PITCH, _LOUDNESS]].T
    for row in german.values():
        row[_LOUDNESS] = row[_PITCH] * (rises @ gains) / (rises @ rises)
    table = {}
    for emotion in sorted(german | javanese):
        mean = np.mean([corpus[emotion] for corpus in (german, javanese) if emotion in corpus], 0)
        table[emotion] = mean / (1 + np.abs(mean) / _LIMITS)
    for emotion, mix in _MIXES.items():
        table[emotion] = np.array(list(mix.values())) @ np.array([table[name] for name in mix])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    table = fitted(changes(acted(data)), changes(javased(data)))
    rows = {name: Delivery(*row.round(2).tolist())._asdict() for name, row in table.items()}
    lines = ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in rows.items())
    assets.DELIVERY.write_text(f"{{\n{lines}\n}}\n")
    print("| Emotion | Pitch, semitones | Range | Pace | Loudness, dB |\n|---|--:|--:|--:|--:|")
    for name, (rise, stretch, pace, gain) in table.items():
        print(
            f"| {name} | {rise:+.1f} | {2**stretch - 1:+.0%} | {2**pace - 1:+.0%} | {gain:+.1f} |"
        )


if __name__ == "__main__":
    main()
