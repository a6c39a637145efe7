"""The timeline "auto": emotions proposed from the words and the voice, and neutral when unsure."""

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from emoanim import processes
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import Samples, Sound, in_pieces
from emoanim.errors import InputError, InputWarning
from emoanim.labellers import dictation, text_emotions
from emoanim.labellers.mlp import softmax
from emoanim.labellers.voice_emotions import (
    WINDOW_SAMPLES,
    VoiceRecogniser,
    frame_amplitudes,
    shipped_recogniser,
)
from emoanim.speech.phrases import Phrase, Step
from emoanim.timeline.captions import Word
from emoanim.timeline.directions import Act
from emoanim.timeline.entries import is_only_cues
from emoanim.timeline.reading import Timeline, Typed, names_a_file
from emoanim.timeline.script import has_words
from emoanim.timeline.spans import Span
from emoanim.timeline.text import read_entries
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

_HOP_SAMPLES = WINDOW_SAMPLES // 2
_WINDOWS_AT_ONCE = 32
# The probability that counts as sure, and the strength that it gives.
SURE, _WEAKEST = 0.6, 0.4
_NEIGHBOURS = np.array([1, 2, 2, 2, 1])  # A window is judged with those around it.
_STRONGEST_BY_WORDS = 0.8  # Words tell which emotion it is, but not how strongly it is felt.
_PAUSE_SECONDS = 1.0  # An emotion holds through a shorter pause between sentences.


def after_auto(timeline: Timeline, vocabulary: Vocabulary) -> Typed | None:
    """Returns the rest of a timeline that starts with "auto", or None for any other."""
    if not isinstance(timeline, str) or vocabulary.get("auto"):
        return None
    match = re.fullmatch(r"\s*auto\s*(?:[,;\n\uff0c\uff1b](.*))?", timeline, re.I | re.S)
    return Typed(match[1] or "") if match and not names_a_file(timeline, vocabulary) else None


def cues_after_auto(timeline: Timeline, vocabulary: Vocabulary) -> Typed | None:
    """Does what `after_auto` does, and refuses anything there but cues."""
    rest = after_auto(timeline, vocabulary)
    entries = read_entries(rest or "", vocabulary)
    if not all(is_only_cues(entry.strengths, vocabulary.cues) for entry in entries):
        raise InputError("only cues may follow 'auto'. Save its .timeline.txt to edit it.")
    return rest


def tagged(steps: Sequence[Step], vocabulary: Vocabulary) -> list[Step]:
    """Tags each sentence of a text with what its words suggest, so that the voice acts it too."""
    texts = [step.text.strip() for step in steps if isinstance(step, Phrase)]
    mixes, before, result = iter(_mixes(texts, vocabulary)), dict[str, float](), list[Step]()
    for previous, step in zip([None, *steps], steps, strict=False):
        if isinstance(step, Phrase) and (mix := next(mixes)) != before and has_words(step.text):
            is_directed = isinstance(previous, Act) and not (previous.is_cue or previous.seconds)
            result += [] if is_directed else [Act(before := mix, is_cue=False)]
        result.append(step)
    return result


def from_words_and_voice(
    sound: Sound, sentences: Sequence[Word], vocabulary: Vocabulary
) -> list[Span]:
    """Proposes by the words where they are sure, and elsewhere by the voice.

    Args:
        sentences: Those of a transcript. Without any, Whisper listens for them.
    """
    by_voice = proposed_spans(sound, shipped_recogniser(), vocabulary)
    try:
        sentences = sentences or list(dictation.lines_heard(sound.chunks(SAMPLE_RATE)))
        mixes = _mixes([text for text, *_ in sentences], vocabulary)
    except InputError as error:  # A machine with no network may have only the voice's model.
        warnings.warn(f"'auto' goes by the voice alone: {error}", InputWarning, stacklevel=3)
        return by_voice
    starts = [*(start for _, start, _ in sentences), float(sound.seconds)]
    by_words = []
    for (_, start, end), following, mix in zip(sentences, starts[1:], mixes, strict=True):
        end = following if following - end < _PAUSE_SECONDS else end
        if mix and start < end:
            by_words.append(Span(start, end, mix))
    free = zip(
        [0, *(s.end for s in by_words)], [*(s.start for s in by_words), starts[-1]], strict=True
    )
    rest = [
        Span(max(span.start, first), min(span.end, last), span.strengths)
        for (first, last), span in itertools.product(free, by_voice)
        if min(span.end, last) - max(span.start, first)
        >= min(span.end - span.start, _PAUSE_SECONDS)
    ]
    return sorted(by_words + rest, key=lambda span: span.start)


def _mixes(sentences: Sequence[str], vocabulary: Vocabulary) -> list[dict[str, float]]:
    """Returns each sentence's emotion with its strength, or nothing where that is unsure."""
    if not sentences:
        return []
    classes, chances = processes.call("recogniser", text_emotions.chances, sentences)
    mixes = []
    for row in chances:
        emotion = vocabulary.get(classes[row.argmax()])
        strength = round(float(np.interp(row.max(), (SURE, 1), (_WEAKEST, _STRONGEST_BY_WORDS))), 1)
        mixes.append(
            {emotion: strength} if emotion and emotion != NEUTRAL and row.max() >= SURE else {}
        )
    return mixes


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
