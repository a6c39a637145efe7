"""One request's work, from its uploads to a file, in a folder of its own."""

import contextlib
import dataclasses
import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import msgspec

from emoanim.audio.channels import select
from emoanim.audio.decode import open_sound
from emoanim.errors import InputError, LimitError
from emoanim.export import formats
from emoanim.export.staging import SIZE, Staging
from emoanim.inference import transcript
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator
from emoanim.serving import messages, notes
from emoanim.serving.forms import AnimateForm
from emoanim.serving.queues import Check
from emoanim.serving.settings import Limits, Settings
from emoanim.speech.choice import voice_for
from emoanim.speech.words import WordTimer
from emoanim.timeline.reading import READERS, Typed

_RENDER_LIMIT_FPS = 30


class AnimateJob:
    """One request. Making it does the quick checks, and its methods are for a worker's thread."""

    def __init__(
        self, form: AnimateForm, folder: Path, animator: Animator, settings: Settings
    ) -> None:
        self._form, self._folder, self._animator, self._settings = form, folder, animator, settings
        self._arguments, self.ending = form.arguments(), form.ending
        self._selection = select(form.track, form.channel)
        self.notes: list[str] = []
        if (form.audio is None) == (form.text is None):
            raise InputError("send a form with either the file 'audio' or the field 'text'")
        if form.text is not None and form.transcript is not None:
            raise InputError("a transcript is for a recording, so 'text' takes none")
        if form.with_sound and self.ending != ".json":
            raise InputError("with_sound is for the format json")
        if len(form.text or "") > settings.limits.characters:
            raise LimitError(
                f"the text is longer than the limit of {settings.limits.characters} characters"
            )

    @property
    def queue(self) -> str:
        chosen = formats.FORMATS[self.ending]
        if chosen.shows_avatar or chosen.extra or self._form.avatar or self._form.mapping:
            return "slow"
        return "quick" if self._form.text is None and self._form.transcript is None else "speech"

    @property
    def warnings(self) -> list[str]:
        """The notes so far, as a client may see them."""
        return [_without(self._folder, note) for note in self.notes]

    def animation(self) -> Animation:
        form, animator, seconds = self._form, self._animator, self._settings.limits.seconds
        with hidden(self._folder), notes.collected(self.notes):
            timeline = self._text_or_file("emotions", READERS)
            if form.audio is not None:
                path = saved(form.audio, self._folder / "audio")
                sound = open_sound(path, max_seconds=seconds, selection=self._selection)
                self._check_picture_count(sound.seconds)
                words = self._text_or_file("transcript", transcript.SUFFIXES)
                return animator.animate(sound, timeline, transcript=words, **self._arguments)
            text, voice = form.text or "", self._settings.voice
            timer = WordTimer(lambda words: voice_for(words, voice))
            spoken = animator.say(
                text, timeline, voice=timer if form.with_sound else voice, **self._arguments
            )
            if spoken.sound.seconds > seconds:
                raise LimitError(f"the speech is longer than the limit of {seconds} seconds")
            self._check_picture_count(spoken.sound.seconds)
            return dataclasses.replace(spoken, words=timer.words)

    def output(self, check: Check) -> Path:
        form, path = self._form, self._folder / f"animation{self.ending}"
        with hidden(self._folder):
            character = saved_character(form.avatar, form.mapping, self._folder)
            staging = Staging(*character, form.size, form.background, check, form.map_curves)
            formats.check(path, staging, True, [], has_transcript=form.transcript is not None)
            with notes.collected(self.notes):
                formats.warn_of_unused([path], staging)
            animation = self.animation()
            check()
            formats.FORMATS[self.ending].write(animation, path, staging)
            if form.with_sound:
                _add_sound(path, animation)
        if self.ending != ".png":
            return path
        with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
            for frame in sorted(self._folder.glob("*.png")):
                archive.write(frame, frame.name)
                frame.unlink()
        return path.with_suffix(".zip")

    def _text_or_file(self, field: str, suffixes: Iterable[str]) -> Typed | Path | None:
        sent = getattr(self._form, field)
        if sent is None or isinstance(sent, str):
            return None if sent is None else Typed(sent)
        name = (sent.filename or "").lower()
        suffix = next((suffix for suffix in suffixes if name.endswith(suffix)), "")
        return saved(sent, self._folder / f"{field}{suffix}")

    def _check_picture_count(self, seconds: Fraction) -> None:
        longest = longest_video(self._form.size, self._arguments["fps"], self._settings.limits)
        if formats.FORMATS[self.ending].is_picture and seconds > longest:
            raise LimitError(
                f"at this size and frame rate, the limit for a video is {longest:.3g} seconds"
            )


def longest_video(size: str, fps: Fraction, limits: Limits) -> float:
    """Returns the most seconds that the server renders at this size and frame rate."""
    view = Staging(size=size).view()
    cost = max(view.width * view.height / SIZE**2, 1) * fps / _RENDER_LIMIT_FPS
    return min(float(limits.render_seconds / cost), float(limits.seconds))


def _add_sound(path: Path, animation: Animation) -> None:
    """Adds to a JSON file of curves, which stays one that `convert` reads."""
    formats.FORMATS[".wav"].write(animation, wav := path.with_suffix(".wav"), Staging())
    document = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
    added = {
        "sound": wav.read_bytes(),
        "spans": animation.spans,
        "cues": animation.cues,
        "words": messages.words(animation.words),
    }
    path.write_bytes(msgspec.json.encode(document | added))


def saved_character(avatar: Any, mapping: Any, folder: Path) -> tuple[Path | None, Path | None]:
    """Saves an uploaded avatar in a folder of its own, since it may name files beside itself."""
    (folder / "alone").mkdir()
    return (
        avatar and saved(avatar, folder / "alone" / "avatar"),
        mapping and saved(mapping, folder / "mapping"),
    )


def saved(upload: Any, path: Path) -> Path:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return path


@contextlib.contextmanager
def hidden(folder: Path) -> Iterator[None]:
    """Messages then name a form's field, and not where the server put it."""
    try:
        yield
    except InputError as error:
        raise type(error)(_without(folder, str(error))) from None


def _without(folder: Path, message: str) -> str:
    return message.replace(f"{folder / 'alone'}{os.sep}", "").replace(f"{folder}{os.sep}", "")
