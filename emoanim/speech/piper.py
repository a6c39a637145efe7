"""Piper's voices, which are quick and each speak one language."""

import contextlib
import functools
import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emoanim import hub
from emoanim.errors import InputError, needs_extra
from emoanim.speech import pitch
from emoanim.speech.delivery import PLAIN, Delivery
from emoanim.speech.voice import (
    PAUSE_SECONDS,
    Speech,
    for_espeak,
    onnx_session,
    timed_phones,
)
from emoanim.speech.words import times_of_marks

_MOST_PHONEMES = 250  # At once, since Piper's memory grows with their square.
_BREAKS = r"[.!?]\s|[。！？]", r"[,;:]\s|[，、；：]", r"\s", r"(?s)."  # The best come first.
_REPOSITORY = "rhasspy/piper-voices"
# A voice says each phoneme this long before the time that it gives.
_LEAD_SECONDS, _OTHER_LEADS = 0.015, {"en_US-ljspeech-medium": 0.035}
# Piper rounds each phoneme's length up, so this share of its time ignores its `length_scale`.
_FIXED_SHARE = 0.17
_LANGUAGES = {"en": "en", "cmn": "zh", "zh": "zh"}


class Piper:
    def __init__(self, name: str) -> None:
        with needs_extra("speech"):
            import onnx
            import piper
            from piper.patch_voice_with_alignment import add_alignment_output

        model = _model_file(name)
        self._lead = _OTHER_LEADS.get(model.stem, _LEAD_SECONDS)
        try:
            config = piper.PiperConfig.from_dict(json.loads(Path(f"{model}.json").read_bytes()))
            network = onnx.load(model)
            with contextlib.suppress(ValueError):  # It has that output already, or can't have it.
                add_alignment_output(network)
            self._speaker = piper.PiperVoice(onnx_session(network, keeps_memory=False), config)
        except Exception as error:  # Piper, ONNX and its runtime share no kind of error.
            raise InputError(f"{model}, with its .json, is not a Piper voice: {error}") from None
        self.language = _LANGUAGES.get(config.espeak_voice.partition("-")[0])

    def say(self, text: str, marks: Sequence[int], delivery: Delivery = PLAIN) -> Speech:
        """Speaks the text a whole sentence at a time, which keeps its melody."""
        import piper

        speaker, rate = self._speaker, self._speaker.config.sample_rate
        prepared = for_espeak if self.language == "en" else str
        pause = np.zeros(round(PAUSE_SECONDS * rate), np.float32)
        pieces, now, symbols = [pause], len(pause), []
        scale = (2**-delivery.log_pace - _FIXED_SHARE) / (1 - _FIXED_SHARE)
        # With no noise, the same text always gives the same sound.
        steady = piper.SynthesisConfig(
            length_scale=scale * speaker.config.length_scale, noise_scale=0.0, noise_w_scale=0.0
        )
        speak = functools.partial(speaker.synthesize, syn_config=steady, include_alignments=True)
        for chunk in itertools.chain.from_iterable(map(speak, self._parts(prepared(text)))):
            at = now
            for part in chunk.phoneme_alignments or ():
                start = max(at / rate - self._lead, 0)
                symbols.append((part.phoneme, start, start + int(part.num_samples) / rate))
                at += int(part.num_samples)
            sound = chunk.audio_float_array
            if delivery.semitones or delivery.log_range:  # Piper has no control of its pitch.
                sound = pitch.changed(sound, rate, delivery.semitones, 2**delivery.log_range)
            pieces += [sound, pause]
            now += len(pieces[-2]) + len(pause)

        def phonemes(part: str) -> str:
            return "".join(map("".join, speaker.phonemize(prepared(part))))

        is_ipa = speaker.config.phoneme_type == piper.PhonemeType.ESPEAK
        samples = np.concatenate(pieces).astype(np.float32)
        if symbols:
            mark_times = times_of_marks(text, marks, symbols, phonemes)
        else:  # A few voices can't tell when they say each phoneme.
            ends = PAUSE_SECONDS, now / rate - PAUSE_SECONDS
            mark_times = np.interp(marks, (0, len(text)), ends).tolist()
        return Speech(samples, rate, mark_times, timed_phones(symbols * is_ipa))

    def _parts(self, text: str) -> list[str]:
        """Halves a text at its best breaks, until no sentence is too long to speak at once."""
        longest = max(map(len, self._speaker.phonemize(text)), default=0)
        if longest <= _MOST_PHONEMES or len(text) < 2:
            return [text]
        found = ([match.end() for match in re.finditer(kind, text[:-1])] for kind in _BREAKS)
        cut = min(next(filter(None, found)), key=lambda place: abs(2 * place - len(text)))
        return self._parts(text[:cut]) + self._parts(text[cut:])


def is_downloaded(name: str) -> bool:
    """Tells whether a voice of the hub can be loaded with no request."""
    return hub.is_cached(_REPOSITORY, _remote(name))


def _model_file(voice: str) -> Path:
    if os.path.isfile(voice):  # noqa: PTH113 (takes any length)
        return Path(voice)
    if os.path.isdir(voice):  # noqa: PTH112
        if len(found := sorted(Path(voice).glob("*.onnx"))) != 1:
            raise InputError(
                f"{voice} holds {len(found)} .onnx files, and a voice's folder has one"
            )
        return found[0]
    remedy = "Check the voice's name, or fetch it elsewhere and name its folder."
    hub.download(_REPOSITORY, f"{_remote(voice)}.json", remedy)
    return hub.download(_REPOSITORY, _remote(voice), remedy)


def _remote(voice: str) -> str:
    parts = re.fullmatch(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)", voice)
    if parts is None:
        raise InputError(
            f"the voice {voice!r} is no file or folder, nor a name like en_US-john-medium "
            "or zf_xiaoxiao"
        )
    return "/".join([*parts.group(2, 1, 3, 4), f"{voice}.onnx"])
