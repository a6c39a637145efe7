"""One request's work, from its uploads to a file."""

import dataclasses
import zipfile
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import msgspec

from emoanim import processes
from emoanim.audio.channels import select
from emoanim.audio.decode import open_sound
from emoanim.errors import InputError, LimitError
from emoanim.export import formats
from emoanim.export.staging import OPTIONS, SIZE, Staging
from emoanim.inference import auto, transcript
from emoanim.inference.animation import Animation
from emoanim.inference.animator import Animator
from emoanim.serving import messages
from emoanim.serving.forms import AnimateForm
from emoanim.serving.queues import Check
from emoanim.serving.settings import Limits, Settings
from emoanim.serving.uploads import Uploads
from emoanim.speech.choice import or_hosts
from emoanim.timeline.reading import READERS, Typed

_RENDER_LIMIT_FPS = 30


class AnimateJob:
    """One request. The constructor does the quick checks, and a queue's thread does the rest."""

    def __init__(
        self, form: AnimateForm, uploads: Uploads, animator: Animator, settings: Settings
    ) -> None:
        self._form, self._uploads = form, uploads
        self._animator, self._settings = animator, settings
        self._arguments, self.ending = form.arguments(), form.ending
        self._selection = select(form.track, form.channel)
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
        """The queue for the slowest thing that the job does."""
        form, chosen = self._form, formats.FORMATS[self.ending]
        if chosen.is_picture:
            return "render"
        has_own_avatar = form.avatar and not isinstance(form.avatar, str)
        if chosen.shows_avatar or chosen.extra or has_own_avatar or form.mapping:
            return "export"
        if form.text is not None:
            return "speech"
        is_analysed = form.transcript is not None or is_auto(form.emotions, self._animator)
        return "analysis" if is_analysed else "curves"

    def animation(self) -> Animation:
        form, uploads, seconds = self._form, self._uploads, self._settings.limits.seconds
        timeline = self._optional("emotions", READERS)
        if form.audio is not None:
            path = uploads.file(form.audio, "audio")
            sound = open_sound(path, max_seconds=seconds, selection=self._selection)
            self._check_picture_count(sound.seconds)
            words = self._optional("transcript", transcript.SUFFIXES)
            return self._animator.animate(sound, timeline, transcript=words, **self._arguments)
        spoken = self._animator.say(
            form.text or "",
            timeline,
            voice=or_hosts(self._settings.voice, Staging(form.avatar).avatar_name),
            speed=form.speed,
            sounds=self._settings.sounds,
            max_seconds=seconds,
            **self._arguments,
        )
        self._check_picture_count(spoken.sound.seconds)
        return spoken

    def output(self, check: Check) -> Path:
        form, uploads = self._form, self._uploads
        path = uploads.folder / f"animation{self.ending}"
        staging = self._staging(check)
        formats.check(path, staging, True, [], has_transcript=bool(form.text or form.transcript))
        formats.warn_of_unused([path], staging)
        animation = self.animation()
        if form.audio:  # Its file here is named after the field.
            animation = dataclasses.replace(animation, title=Path(form.audio.filename or "").stem)
        check()
        write = formats.FORMATS[self.ending].write
        if self.queue == "export":
            unwatched = dataclasses.replace(staging, on_picture=None)
            processes.call("exporter", write, animation, path, unwatched)
        else:
            write(animation, path, staging)
        if form.with_sound:
            _add_sound(path, animation)
        if self.ending != ".png":
            return path
        with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
            for frame in sorted(uploads.folder.glob("*.png")):
                archive.write(frame, frame.name)
                frame.unlink()
        return path.with_suffix(".zip")

    def _staging(self, check: Check) -> Staging:
        """Returns the options that were sent. Only an upload becomes a path, and no text does."""
        sent = {name: value for name in OPTIONS if (value := getattr(self._form, name)) is not None}
        options = {n: v if isinstance(v, bool) else self._optional(n, ()) for n, v in sent.items()}
        return Staging(on_picture=check).changed(options)

    def _optional(self, field: str, suffixes: Iterable[str]) -> Typed | Path | None:
        sent = getattr(self._form, field)
        return None if sent is None else self._uploads.text_or_file(sent, field, suffixes)

    def _check_picture_count(self, seconds: Fraction) -> None:
        size = self._form.size or str(SIZE)
        longest = longest_video(size, self._arguments["fps"], self._settings.limits)
        if formats.FORMATS[self.ending].is_picture and seconds > longest:
            raise LimitError(
                f"at this size and frame rate, the limit for a video is {longest:.3g} seconds"
            )


def is_auto(timeline: object, animator: Animator) -> bool:
    """Tells whether a timeline that a client sent asks for the voice's emotions."""
    is_text = isinstance(timeline, str)
    return is_text and auto.after_auto(Typed(timeline), animator.vocabulary) is not None


def longest_video(size: str, fps: Fraction, limits: Limits) -> float:
    """Returns the most seconds that the server renders at this size and frame rate."""
    view = Staging(size=size).view()
    cost = max(view.width * view.height / SIZE**2, 1) * fps / _RENDER_LIMIT_FPS
    return min(float(limits.render_seconds / cost), float(limits.seconds))


def _add_sound(path: Path, animation: Animation) -> None:
    """Adds the sound, timeline and words to a JSON file of curves. `convert` still reads it."""
    formats.FORMATS[".wav"].write(animation, wav := path.with_suffix(".wav"), Staging())
    document = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
    added = {
        "sound": wav.read_bytes(),
        "spans": animation.spans,
        "cues": animation.cues,
        "words": messages.words(animation.words),
    }
    path.write_bytes(msgspec.json.encode(document | added))
