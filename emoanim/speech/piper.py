"""Piper's voices, which are quick and each speak one language."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from emoanim.errors import InputError, needs_extra
from emoanim.speech.voice import PAUSE_SECONDS, Speech, check_script, download, timed_phones

_MAX_SENTENCE_PHONEMES = 1500  # Piper's memory grows with their square.
_REPOSITORY = "rhasspy/piper-voices"
_LEAD_SECONDS = 0.015  # It says each phoneme this long before the time that it gives.
_ANY_SCRIPT = ("",)
# Its English voices say a Greek letter's name, as a reader would.
_ENGLISH_SCRIPTS = ("LATIN", "GREEK")


class Piper:
    def __init__(self, name: str) -> None:
        with needs_extra("speech"):
            import onnxruntime
            import piper

        onnxruntime.disable_telemetry_events()
        self._name, model = name, _model_file(name)
        try:
            self._speaker = piper.PiperVoice.load(model, include_alignments=True)
        except Exception as error:  # Piper, ONNX and its runtime share no kind of error.
            raise InputError(f"{model}, with its .json, is not a Piper voice: {error}") from None

    def say(self, text: str, marks: Sequence[int]) -> Speech:
        """Whole sentences are spoken, for their melody."""
        import piper

        speaker, rate = self._speaker, self._speaker.config.sample_rate
        is_english = speaker.config.espeak_voice.startswith("en")
        check_script(text, _ENGLISH_SCRIPTS if is_english else _ANY_SCRIPT, self._name)
        if max(map(len, speaker.phonemize(text)), default=0) > _MAX_SENTENCE_PHONEMES:
            raise InputError(
                "a sentence of the text is too long to speak. Break it with full stops."
            )
        pause = np.zeros(round(PAUSE_SECONDS * rate), np.float32)
        pieces, now, symbols = [pause], len(pause), []
        starts: dict[int, float] = {}  # Of each word, by the number of letters before it.
        letters = 0
        # With no noise, the same text always gives the same sound.
        steady = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.7)
        for chunk in speaker.synthesize(text, steady, include_alignments=True):
            if marks[1:] and not chunk.phoneme_alignments:
                raise InputError(f"the voice {self._name} doesn't tell when it says each word")
            at, is_new_word = now, True
            for part in chunk.phoneme_alignments or ():
                if is_new_word and _letters([part.phoneme]):
                    starts[letters], is_new_word = at / rate, False
                is_new_word |= part.phoneme == " "
                start = max(at / rate - _LEAD_SECONDS, 0)
                symbols.append((part.phoneme, start, start + int(part.num_samples) / rate))
                letters, at = letters + _letters([part.phoneme]), at + int(part.num_samples)
            pieces += [chunk.audio_float_array, pause]
            now += len(pieces[-2]) + len(pause)
        starts |= {0: 0.0, letters: (now - len(pause)) / rate} if letters else {0: 0.0}

        def start_of(mark: int) -> float:
            said = sum(map(_letters, speaker.phonemize(text[:mark])))
            return starts[min(starts, key=lambda count: abs(count - said))]

        is_ipa = speaker.config.phoneme_type == piper.PhonemeType.ESPEAK
        samples = np.concatenate(pieces).astype(np.float32)
        return Speech(samples, rate, list(map(start_of, marks)), timed_phones(symbols * is_ipa))


def _letters(phonemes: Iterable[str]) -> int:
    return sum(phoneme.islower() for phoneme in phonemes)


def _model_file(voice: str) -> Path:
    if os.path.isfile(voice):  # noqa: PTH113 (takes any length)
        return Path(voice)
    if os.path.isdir(voice):  # noqa: PTH112
        if len(found := sorted(Path(voice).glob("*.onnx"))) != 1:
            raise InputError(
                f"{voice} holds {len(found)} .onnx files, and a voice's folder has one"
            )
        return found[0]
    parts = re.fullmatch(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)", voice)
    if parts is None:
        raise InputError(
            f"the voice {voice!r} is no file or folder, nor a name like en_US-john-medium "
            "or zf_xiaoxiao"
        )
    remote = "/".join([*parts.group(2, 1, 3, 4), f"{voice}.onnx"])
    remedy = "Check the voice's name, or fetch it elsewhere and name its folder."
    download(_REPOSITORY, f"{remote}.json", remedy)
    return download(_REPOSITORY, remote, remedy)
