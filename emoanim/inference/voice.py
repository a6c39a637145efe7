"""Speaking a script with Piper, and timing its emotions to its words."""

import contextlib
import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emoanim import files
from emoanim.audio.decode import Samples
from emoanim.errors import InputError, located, needs_extra
from emoanim.timeline.cues import split_script
from emoanim.timeline.entries import Entry, arranged, is_only_cues
from emoanim.timeline.spans import Span
from emoanim.timeline.text import parse_mix
from emoanim.timeline.vocabulary import CueKind, Vocabulary

VOICE = "en_US-john-medium"
MAX_CHARACTERS = 20_000
_MAX_SENTENCE_PHONEMES = 1500  # Piper's memory grows with their square.
_REPOSITORY = "rhasspy/piper-voices"
_PAUSE_SECONDS = 0.3


@dataclasses.dataclass(frozen=True, eq=False)
class Script:
    words: str
    # Each emotion or mix, after the number of characters that come before it.
    tags: list[tuple[int, dict[str, float]]]
    cues: dict[str, CueKind] = dataclasses.field(default_factory=dict)  # Those that a tag may name.

    @property
    def has_emotions(self) -> bool:
        return not all(is_only_cues(strengths, self.cues) for _, strengths in self.tags)

    def spans(self, starts: Sequence[float], seconds: float) -> list[Span]:
        """Lays the tags over a sound, given when each starts. An emotion holds until the next."""
        timed = [
            (round(start, 3), strengths)
            for start, (_, strengths) in zip(starts, self.tags, strict=True)
            if round(start, 3) < seconds
        ]
        # Of two emotions on one word, the later wins.
        felt = {start: mix for start, mix in timed if not is_only_cues(mix, self.cues)}
        cued = [(start, mix) for start, mix in timed if is_only_cues(mix, self.cues)]
        entries = [Entry("a tag", mix, start, None) for start, mix in [*felt.items(), *cued]]
        return arranged(entries, seconds, self.cues)


def read_script(text: str, vocabulary: Vocabulary) -> Script:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the text is longer than the limit of {MAX_CHARACTERS} characters")
    words, tags = split_script(text.encode(errors="replace").decode().replace("\0", ""), vocabulary)
    if not re.search(r"[^\W_]", words):
        raise InputError("the text has no words to speak")
    mixes = []
    for before, neighbours in itertools.groupby(tags, lambda tag: tag[0]):
        mix = "+".join(tag for _, tag in neighbours)
        with located(f"the tag [{mix[:60]}]"):
            mixes.append((before, parse_mix(mix, vocabulary)))
    return Script(words, mixes, vocabulary.cues)


def speak(script: Script, voice: files.PathLike) -> tuple[Samples, int, list[Span]]:
    """The sound, its rate, and the tags' spans. Whole sentences are spoken, for their melody."""
    with needs_extra("speech"):
        import piper

    speaker = _load(os.fspath(voice))
    rate = speaker.config.sample_rate
    sentences = speaker.phonemize(script.words)
    if max(map(len, sentences), default=0) > _MAX_SENTENCE_PHONEMES:
        raise InputError("a sentence of the text is too long to speak. Break it with full stops.")
    pause = np.zeros(round(_PAUSE_SECONDS * rate), np.float32)
    pieces, now = [pause], len(pause)
    starts: dict[int, float] = {}  # Of each word, by the number of letters before it.
    letters = 0
    # With no noise, the same text always gives the same sound.
    steady = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.7)
    for chunk in speaker.synthesize(script.words, steady, include_alignments=True):
        if script.tags[1:] and not chunk.phoneme_alignments:
            raise InputError(f"the voice {voice} doesn't tell when it says each word")
        at, is_new_word = now, True
        for part in chunk.phoneme_alignments or ():
            if is_new_word and _letters([part.phoneme]):
                starts[letters], is_new_word = at / rate, False
            is_new_word |= part.phoneme == " "
            letters, at = letters + _letters([part.phoneme]), at + int(part.num_samples)
        pieces += [chunk.audio_float_array, pause]
        now += len(pieces[-2]) + len(pause)
    starts |= {0: 0.0, letters: (now - len(pause)) / rate} if letters else {0: 0.0}

    def start_of(before: int) -> float:
        said = sum(map(_letters, speaker.phonemize(script.words[:before])))
        return starts[min(starts, key=lambda count: abs(count - said))]

    spans = script.spans([start_of(before) for before, _ in script.tags], now / rate)
    return np.concatenate(pieces).astype(np.float32), rate, spans


def _letters(phonemes: Iterable[str]) -> int:
    return sum(phoneme.islower() for phoneme in phonemes)


@functools.lru_cache(maxsize=2)
def _load(voice: str) -> Any:
    import onnxruntime
    import piper

    onnxruntime.disable_telemetry_events()
    model = _model_file(voice)
    try:
        return piper.PiperVoice.load(model, include_alignments=True)
    except Exception as error:  # Piper, ONNX and its runtime share no kind of error.
        raise InputError(f"{model}, with its .json, is not a Piper voice: {error}") from None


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
        raise InputError(f"the voice {voice!r} is no file or folder, nor a name like {VOICE}")
    remote = "/".join([*parts.group(2, 1, 3, 4), f"{voice}.onnx"])
    _download(f"{remote}.json", voice)
    return _download(remote, voice)


def _download(name: str, voice: str) -> Path:
    import huggingface_hub

    with contextlib.suppress(FileNotFoundError):  # Once it is here, no request is made.
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, name, local_files_only=True))
    try:
        return Path(huggingface_hub.hf_hub_download(_REPOSITORY, name))
    except Exception as error:  # The hub's client raises its transport's own errors too.
        raise InputError(
            f"can't download the voice {voice} from huggingface.co/{_REPOSITORY} "
            f"({type(error).__name__}). Check its name, or fetch it elsewhere and name its folder."
        ) from None
