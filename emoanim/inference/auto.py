"""The timeline "auto": emotions proposed from the voice, and neutral wherever that is unsure."""

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Samples, Sound, in_pieces
from emoanim.errors import InputWarning
from emoanim.labellers.mlp import softmax
from emoanim.labellers.voice_emotions import WINDOW_SAMPLES, VoiceRecogniser, frame_amplitudes
from emoanim.timeline.reading import Timeline, Typed, names_a_file
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

_HOP_SAMPLES = WINDOW_SAMPLES // 2
_WINDOWS_AT_ONCE = 32
# The probability that counts as sure, and the strength that it gives.
SURE, _WEAKEST = 0.6, 0.4
_NEIGHBOURS = np.array([1, 2, 2, 2, 1])  # A window is judged with those around it.


def after_auto(timeline: Timeline, vocabulary: Vocabulary) -> Typed | None:
    """Returns the rest of a timeline that starts with "auto", or None for any other."""
    if not isinstance(timeline, str) or vocabulary.get("auto"):
        return None
    match = re.fullmatch(r"\s*auto\s*(?:[,;\n\uff0c\uff1b](.*))?", timeline, re.I | re.S)
    return Typed(match[1] or "") if match and not names_a_file(timeline, vocabulary) else None


def proposed_spans(sound: Sound, recogniser: VoiceRecogniser, vocabulary: Vocabulary) -> list[Span]:
    """Returns a span for each stretch in which `recogniser` is sure of an emotion."""
    emotions = [vocabulary.get(name) for name in recogniser.classes]
    if unknown := [
        n for n, emotion in zip(recogniser.classes, emotions, strict=True) if not emotion
    ]:
        note = f"the model has no {', '.join(unknown)}, so 'auto' leaves that neutral"
        warnings.warn(note, InputWarning, stacklevel=3)
    logits, heard = [], []
    for batch in _batches(windows_of(sound.chunks(SAMPLE_RATE))):
        logits.append(recogniser.logits(batch))
        heard.append(speech_shares(batch))
    chances = smoothed_chances(np.concatenate(logits), np.concatenate(heard))

    # Each window decides the second at its middle.
    edges = (np.arange(len(chances) + 1) + 0.5) * _HOP_SAMPLES / SAMPLE_RATE
    edges[[0, -1]] = 0, float(sound.seconds)
    chosen = [emotions[row.argmax()] if row.max() >= SURE else None for row in chances]
    spans = []
    for emotion, run in itertools.groupby(range(len(chosen)), chosen.__getitem__):
        if emotion not in (None, NEUTRAL):
            rows = list(run)
            strength = np.interp(chances[rows].max(axis=1).mean(), (SURE, 1), (_WEAKEST, 1))
            start, end = edges[[rows[0], rows[-1] + 1]].tolist()
            spans.append(Span(start, end, {str(emotion): round(float(strength), 2)}))
    return spans


def windows_of(chunks: Iterable[Samples]) -> Iterator[Samples]:
    """Windows that overlap by half. The last is filled with silence, and there is at least one."""
    halves = (np.pad(p, (0, _HOP_SAMPLES - len(p))) for p in in_pieces(chunks, _HOP_SAMPLES))
    silence = np.zeros(_HOP_SAMPLES, np.float32)
    first, second = next(halves, silence), next(halves, silence)
    yield from map(np.concatenate, itertools.pairwise(itertools.chain([first, second], halves)))


def speech_shares(windows: Float[np.ndarray, "windows samples"]) -> Float[np.ndarray, "windows"]:
    """Returns the share of each window that rises above its quiet parts, unlike steady noise."""
    amplitudes = frame_amplitudes(windows)
    floor, peak = np.percentile(amplitudes, [5, 100], axis=1, keepdims=True)
    return (amplitudes > np.maximum(np.maximum(4 * floor, 0.06 * peak), 1e-4)).mean(axis=1)


def smoothed_chances(
    logits: Float[np.ndarray, "windows classes"], speech: Float[np.ndarray, "windows"]
) -> Float[np.ndarray, "windows classes"]:
    """Probabilities from the speech in and around each window. They are 0 where it has none."""

    def around(values: np.ndarray) -> np.ndarray:
        return np.convolve(values, _NEIGHBOURS)[2:-2]

    mean = np.column_stack([around(speech * column) for column in logits.T])
    mean /= around(speech)[:, None] + 1e-9
    return softmax(mean) * (speech[:, None] > 0.1)


def _batches(windows: Iterator[Samples]) -> Iterator[Float[np.ndarray, "windows samples"]]:
    while batch := list(itertools.islice(windows, _WINDOWS_AT_ONCE)):
        yield np.stack(batch)
