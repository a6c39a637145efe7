"""Remakes the recogniser behind `-e auto`, and prints how it does on voices that it never heard.

python scripts/fit_voice_emotions.py ../shared/data
"""

import argparse
import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from emoanim import assets, tensors
from emoanim.audio import spectrum
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Samples, open_sound
from emoanim.inference import auto
from emoanim.labellers.fitting.linear import logistic_regression
from emoanim.labellers.voice_emotions import FORMAT_VERSION, Header, VoiceFeatures
from emoanim.timeline.vocabulary import NEUTRAL
from emoanim.training import augment

_PENALTY = 10
_READERS, _READING_SECONDS = 120, 4
_FOLDS = 5
_LINES_AT_ONCE = 32
Spoken = tuple[str, str, Samples]  # The speaker, the emotion and the sound.


class Line(NamedTuple):
    speaker: str
    emotion: str
    features: Float[np.ndarray, "windows features"]
    speech: Float[np.ndarray, "windows"]


class Fit(NamedTuple):
    classes: tuple[str, ...]
    kernel: Float[np.ndarray, "features classes"]
    bias: Float[np.ndarray, "classes"]


def samples_of(path: Path) -> Samples:
    return np.concatenate(list(open_sound(path).chunks(SAMPLE_RATE)))


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def acted(data: Path) -> Iterator[Spoken]:
    rows = [row for row in rows_of(data / "voices/utterances.csv") if row["emotion"]]
    for path, group in itertools.groupby(rows, lambda row: row["path"]):
        samples = samples_of(data / "voices" / path)
        for row in group:
            start, end = (round(float(row[edge]) * SAMPLE_RATE) for edge in ("start", "end"))
            yield row["speaker"], row["emotion"], samples[start:end]


def read_aloud(data: Path) -> Iterator[Spoken]:
    """Ordinary readers, taken as neutral, so that a room or a language isn't heard as a mood."""
    paths = sorted((data / "voices/librispeech").iterdir(), key=lambda path: path.stat().st_size)
    for path in paths[:_READERS]:
        yield path.stem, NEUTRAL, samples_of(path)[: _READING_SECONDS * SAMPLE_RATE]


def filmed(data: Path, prefix: str, split: str) -> Iterator[Spoken]:
    for row in rows_of(data / "corpus.csv"):
        if row["path"].startswith(prefix) and row["split"] == split:
            yield row["speaker"], row["emotion"], samples_of(data / row["path"])


def heard(spoken: Sequence[Spoken], features: VoiceFeatures) -> list[Line]:
    lines = []
    for first in range(0, len(spoken), _LINES_AT_ONCE):
        group = spoken[first : first + _LINES_AT_ONCE]
        windows = [np.stack(list(auto.windows_of([samples]))) for *_, samples in group]
        parts = np.split(features(np.concatenate(windows)), np.cumsum([len(w) for w in windows]))
        for (speaker, emotion, _), part, own in zip(group, parts, windows, strict=False):
            lines.append(Line(speaker, emotion, part, auto.speech_shares(own)))
    return lines


def fit(lines: Sequence[Line]) -> Fit:
    rows = np.concatenate([line.features for line in lines])
    labels = [line.emotion for line in lines for _ in line.features]
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    classes, targets, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = 1 / (len(classes) * counts[targets])  # Each class counts equally.
    kernel, bias = logistic_regression(
        (rows - mean) / scale, np.eye(len(classes))[targets], weights, _PENALTY / len(rows)
    )
    kernel = kernel / scale[:, None]
    return Fit(tuple(classes.tolist()), kernel, bias - mean @ kernel)


def verdicts(model: Fit, lines: Sequence[Line]) -> list[tuple[str, str, str]]:
    """Each line's emotion, the likeliest one at its middle, and what "auto" proposes there."""
    results = []
    for line in lines:
        chances = auto.smoothed_chances(line.features @ model.kernel + model.bias, line.speech)
        middle = chances[len(chances) // 2]
        likeliest = model.classes[middle.argmax()]
        results.append(
            (line.emotion, likeliest, likeliest if middle.max() >= auto.SURE else NEUTRAL)
        )
    return results


def report(name: str, results: Sequence[tuple[str, str, str]]) -> None:
    true, likeliest, proposed = np.array(results).T
    is_wrong = (proposed != true) & (proposed != NEUTRAL)
    shares = likeliest == true, proposed == true, (proposed != true) & ~is_wrong, is_wrong
    print(f"| {name} | {len(true)} | {' | '.join(f'{share.mean():.0%}' for share in shares)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rng, filters = parser.parse_args().data, np.random.default_rng(0), spectrum.mel_filters()
    features, spoken = VoiceFeatures(filters), list(acted(data))
    actors, readers = heard(spoken, features), heard(list(read_aloud(data)), features)
    noisy = heard([(*line, augment.degraded(sound, rng)) for *line, sound in spoken], features)

    print("| Voices | Lines | Likeliest is right | Right | Left neutral | Wrong |")
    print(f"|---|{'--:|' * 5}")
    held_out: dict[str, list[tuple[str, str, str]]] = {"EmoDB": [], "LibriSpeech": []}
    speakers = list(dict.fromkeys(line.speaker for line in actors + readers))
    for fold in range(_FOLDS):
        unheard = set(speakers[fold::_FOLDS])
        model = fit([line for line in actors + noisy + readers if line.speaker not in unheard])
        for results, lines in zip(held_out.values(), (actors, readers), strict=True):
            results += verdicts(model, [line for line in lines if line.speaker in unheard])
    for name, results in held_out.items():
        report(f"{name}, speakers held out", results)

    model = fit(actors + noisy + readers)
    for name, *part in ("Java-SED", "javased", "validation"), ("CREMA-D", "unseen/cremad", "test"):
        known = [line for line in filmed(data, *part) if line[1] in model.classes]
        report(f"{name}, never heard", verdicts(model, heard(known, features)))
    arrays = {"kernel": model.kernel, "bias": model.bias, "mel_filters": filters}
    arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    assets.VOICE_EMOTIONS.write_bytes(tensors.pack(arrays, Header(FORMAT_VERSION, model.classes)))


if __name__ == "__main__":
    main()
