"""Kokoro's Mandarin and English voices, through ONNX Runtime."""

import functools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from emoanim import files, hub
from emoanim.errors import InputError, needs_extra, require
from emoanim.speech import mandarin
from emoanim.speech.delivery import PLAIN, Delivery
from emoanim.speech.voice import (
    PAUSE_SECONDS,
    Speech,
    for_espeak,
    onnx_session,
    timed_phones,
    without_false_stops,
)
from emoanim.speech.words import times_of_marks

NAME = r"[a-z][fm]_[a-z]+"  # A language's letter, a gender's, and the name.
_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
# We change the durations and the pitch inside the graph. Another revision may name them anew.
_REVISION = "1939ad2a8e416c0acfeecc08a694d14ef25f2231"
_NETWORK = "onnx/model.onnx"
_VARIABLE = "EMOANIM_VOICES"
_ACCENTS = {"a": "en-us", "b": "en-gb-x-rp", "z": "en-us"}
_RATE, _STYLE_WIDTH = 24_000, 256
_DURATIONS, _SECONDS_PER_UNIT = "/encoder/Clip_output_0", 0.025
_PITCH = "/encoder/Reshape_output_0"  # In hertz, as the decoder is to say it.
# It raises the pitch by the logarithm `rise`, and widens its range by the share `widening`.
_PITCH_CHANGE = """change (float[1] rise, float[1] widening) => (float[1, frames] changed_pitch) {
    lowest = Constant<value_float = 50.0>()
    one = Constant<value_float = 1.0>()
    is_voiced = Greater(own_pitch, lowest)
    weights = Cast<to = 1>(is_voiced)
    positive = Max(own_pitch, lowest)
    logs = Log(positive)
    weighted = Mul(logs, weights)
    total = ReduceSum(weighted)
    count = ReduceSum(weights)
    divisor = Max(count, one)
    middle = Div(total, divisor)
    deviations = Sub(logs, middle)
    widened = Mul(deviations, widening)
    log_factors = Add(widened, rise)
    factors = Exp(log_factors)
    moved = Mul(own_pitch, factors)
    changed_pitch = Where(is_voiced, moved, own_pitch)
}"""
# Kokoro's own `speed` rounds each duration alone, and most are two units, so the pace would jump.
# This divides their running total instead.
_PACE_CHANGE = """change (float[1] pace) => (float[1, symbols] changed_durations) {
    along = Constant<value_int = 1>()
    shortest = Constant<value_float = 1.0>()
    lengths = Div(own_durations, pace)
    ends = CumSum(lengths, along)
    starts = CumSum<exclusive = 1>(lengths, along)
    whole_ends = Round(ends)
    whole_starts = Round(starts)
    whole_lengths = Sub(whole_ends, whole_starts)
    changed_durations = Max(whole_lengths, shortest)
}"""
_LEAD_SECONDS = 0.05  # It says each symbol this long before the time that its durations give.
_MOST_SYMBOLS = 250  # At once. Memory grows with it, and the model hurries near its limit of 510.
# Kokoro learned English from misaki, which spells some sounds differently from eSpeak.
_ONE_LETTER = {"eɪ": "A", "aɪ": "I", "aʊ": "W", "ɔɪ": "Y", "oʊ": "O", "dʒ": "ʤ", "tʃ": "ʧ"}
_ANY_ACCENT = _ONE_LETTER | {"e": "A", "o": "ɔ", "ɐ": "ə", "r": "ɹ", "x": "k", "ɬ": "l", "ʲ": ""}
_ANY_ACCENT |= {"ʔ": "t", "n\u0329": "ᵊn", "ɚ": "əɹ", "ɚɹ": "əɹ"}
_MISAKI = {
    "en-us": _ANY_ACCENT | {"ɾ": "T", "ɜː": "ɜɹ", "ɜːɹ": "ɜɹ", "ɪə": "iə", "ː": ""},
    "en-gb-x-rp": _ANY_ACCENT | {"əʊ": "Q", "eə": "ɛː", "iə": "ɪə", "æ": "a"},
}
_IPA = {letter: sound for sound, letter in _ONE_LETTER.items()} | {"Q": "əʊ", "T": "ɾ", "ᵊ": "ə"}


class Kokoro:
    def __init__(self, name: str) -> None:
        if name[0] not in _ACCENTS:
            raise InputError(
                f"the voice {name} is of a language that emoanim can't spell for Kokoro. "
                "Its voices start with z for Mandarin, and a or b for English."
            )
        self._name = name
        self.language: str | None = "zh" if name.startswith("z") else "en"
        # Before any download.
        for module in ("misaki", "piper") if self.is_chinese else ("piper",):
            require("chinese" if self.is_chinese else "speech", module)
        self._styles = _styles(name)
        self._session, self._ids = _model()

    def say(self, text: str, marks: Sequence[int], delivery: Delivery = PLAIN) -> Speech:
        session, ids = self._session, self._ids

        def phonemes(part: str) -> str:
            return "".join(symbol for symbol in self._phonemes(part) if symbol in ids)

        pieces: list[np.ndarray] = []
        timed: list[tuple[str, float, float]] = []
        for sentence in _sentences(phonemes(text)):
            now = sum(map(len, pieces)) / _RATE
            if not any(map(str.isalpha, sentence)):
                timed += [(symbol, now, now) for symbol in sentence]
                continue
            inputs = {
                "input_ids": [[0, *(ids[symbol] for symbol in sentence), 0]],
                "style": self._styles[[len(sentence)]],
                "speed": np.ones(1, np.float32),
                "pace": np.array([2**delivery.log_pace], np.float32),
                "rise": np.array([np.log(2) * delivery.semitones / 12], np.float32),
                "widening": np.array([2**delivery.log_range - 1], np.float32),
            }
            sound, units = session.run(["waveform", _DURATIONS], inputs)
            ends = now + _SECONDS_PER_UNIT * np.cumsum(units) - _LEAD_SECONDS
            timed += zip(sentence, ends.tolist(), ends[1:].tolist(), strict=False)
            pieces.append(sound[0])
        samples = np.concatenate([*pieces, np.zeros(round(PAUSE_SECONDS * _RATE), np.float32)])
        mark_times = times_of_marks(text, marks, timed, phonemes)
        phones = timed_phones((_IPA.get(name, name), start, end) for name, start, end in timed)
        return Speech(samples, _RATE, mark_times, phones)

    @property
    def is_chinese(self) -> bool:
        return self.language == "zh"

    def _phonemes(self, text: str) -> str:
        english = functools.partial(_english, _ACCENTS[self._name[0]])
        if self.is_chinese:
            return mandarin.phonemes(without_false_stops(text), english)
        return " " + english(for_espeak(text))


def is_downloaded(voice: str) -> bool:
    """Tells whether a voice and the network can be loaded with no request."""
    names = f"voices/{voice}.bin", _NETWORK
    return all(_own_file(name) or hub.is_cached(_REPOSITORY, name, _REVISION) for name in names)


def _english(accent: str, text: str) -> str:
    """Spells English with eSpeak, in misaki's symbols."""
    spelt, changes = " ".join(map("".join, _speller(accent).phonemize(text))), _MISAKI[accent]
    longest_first = "|".join(sorted(changes, key=len, reverse=True))
    return re.sub(longest_first, lambda match: changes[match[0]], spelt)


@functools.cache
def _speller(accent: str) -> Any:
    """Returns a Piper voice with no network, which serves only to reach eSpeak safely."""
    import piper

    no_network: Any = None
    config = piper.PiperConfig(0, 0, _RATE, accent, {}, piper.PhonemeType.ESPEAK)
    return piper.PiperVoice(no_network, config)


def _sentences(symbols: str) -> Iterator[str]:
    """Cuts symbols into sentences. One that is too long is cut at a comma, or else a space."""
    for sentence in re.findall(r"[^.!?]+[.!?”]*|[.!?]+", symbols):
        while len(sentence) > _MOST_SYMBOLS:
            head = sentence[:_MOST_SYMBOLS]
            length = 1 + head.rfind(",") or 1 + head.rfind(" ") or _MOST_SYMBOLS
            yield sentence[:length]
            sentence = sentence[length:]
        yield sentence


def _styles(name: str) -> Float32[np.ndarray, "lengths 256"]:
    """Loads a voice, which is a style vector for each length of sentence."""
    remedy = (
        f"Check the voice's name, or set {_VARIABLE} to a folder that holds {name}.bin, "
        "such as `voices` in the npm package kokoro-js."
    )
    data = files.read_bytes(_file(f"voices/{name}.bin", remedy))
    if len(data) % (4 * _STYLE_WIDTH) or len(data) <= 4 * _STYLE_WIDTH * _MOST_SYMBOLS:
        raise InputError(f"{name}.bin is not a whole Kokoro voice")
    return np.frombuffer(data, "<f4").reshape(-1, _STYLE_WIDTH)


@functools.cache
def _model() -> tuple[Any, dict[str, int]]:
    """Loads the network, opened up for its durations and its pitch, and the id of each symbol."""
    with needs_extra("speech"):
        import onnx
        import piper  # noqa: F401  It spells English.

    remedy = f"Fetch it elsewhere, and put it in the folder that {_VARIABLE} names."
    symbols, network = (_file(name, remedy) for name in ("tokenizer.json", _NETWORK))
    try:
        model = onnx.load(network)
        model.graph.output.append(onnx.ValueInfoProto(name=_DURATIONS))
        for name, own, text in (
            (_PITCH, "own_pitch", _PITCH_CHANGE),
            (_DURATIONS, "own_durations", _PACE_CHANGE),
        ):
            change = onnx.parser.parse_graph(text)
            next(node for node in model.graph.node if name in node.output).output[0] = own
            change.node[-1].output[0] = name
            model.graph.node.extend(change.node)
            model.graph.input.extend(change.input)
        session = onnx_session(model, keeps_memory=True)  # It is slower without.
        ids = json.loads(files.read_bytes(symbols))["model"]["vocab"]
    except Exception as error:  # ONNX, its runtime and protobuf share no kind of error.
        raise InputError(f"{network}, with {symbols.name}, is not Kokoro: {error}") from None
    return session, {symbol: number for symbol, number in ids.items() if number}


def _file(name: str, remedy: str) -> Path:
    return _own_file(name) or hub.download(_REPOSITORY, name, remedy, _REVISION)


def _own_file(name: str) -> Path | None:
    folder = os.environ.get(_VARIABLE)
    return path if folder and (path := Path(folder, Path(name).name)).is_file() else None
