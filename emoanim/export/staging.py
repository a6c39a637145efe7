"""The options with which an animation is saved: its character, its picture and its sound.

The command's flags, a batch's columns, the server's fields and the keywords of `Animation.save`
are all made from `OPTIONS`. So a new option is one more field of `Staging`.
"""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from emoanim import assets, files, tables
from emoanim.audio.decode import Sound, open_sound
from emoanim.avatar.mapping import MappingSource, read_mapping
from emoanim.errors import InputError, suggestion
from emoanim.render.view import MEDIUM, STUDIO, Size, View
from emoanim.timeline.reading import Typed

if TYPE_CHECKING:
    from emoanim.avatar.avatar import Avatar

SIZE, LOUDNESS = 512, -16
_LONGEST_MUSIC_SECONDS = 3600
Kind = Literal["switch", "text", "file", "text or file"]


class Option(NamedTuple):
    field: str
    kind: Kind
    about: str


def _option(default: Any, kind: Kind, about: str, name: str = "") -> Any:
    return dataclasses.field(default=default, metadata={"option": (kind, about), "name": name})


@dataclasses.dataclass(frozen=True, eq=False)
class Staging:
    """The options of an export. Its files are read on first use, once for all outputs."""

    avatar_file: files.PathLike | None = _option(
        None, "text or file", "woman (the default), man, head, or a glTF, GLB or VRM file", "avatar"
    )
    mapping: MappingSource = _option(None, "file", "its shapes' names, gains, rest and mirroring")
    map_curves: bool = _option(False, "switch", "apply the mapping to JSON, CSV and the like too")
    no_mesh: bool = _option(False, "switch", "write only the animation to GLB, FBX or USD")
    size: Size = _option(SIZE, "text", f"in pixels, like 1024 or 1080x1920 (default: {SIZE})")
    shot: str | None = _option(None, "text", "close, medium or wide (default: by the size)")
    background: files.PathLike | None = _option(
        None, "text or file", "an image, a video, a colour like green or 00b140, or transparent"
    )
    subtitles: bool = _option(False, "switch", "draw the spoken words into the picture")
    font: files.PathLike | None = _option(
        None, "file", "for the subtitles (default: one installed)"
    )
    music: files.PathLike | None = _option(None, "file", "a sound to play under a video's speech")
    music_volume: float | str = _option(0, "text", "in dB, like 6 for louder or -6 for quieter")
    loudness: float | str | None = _option(
        LOUDNESS, "text", f"of a video's sound in LUFS, or off to leave it (default: {LOUDNESS})"
    )
    on_picture: Callable[[], None] | None = None  # It may raise, to stop a render.
    # The last avatar that was read. `changed` shares it, so that a batch reads it once.
    _kept: dict[str, "Avatar"] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def changed(self, options: Mapping[str, Any]) -> "Staging":
        """Returns a copy with those options, which go by their names in `OPTIONS`."""
        if unknown := next((name for name in options if name not in OPTIONS), None):
            raise TypeError(f"there is no option {unknown!r}.{suggestion(unknown, OPTIONS)}")
        other = dataclasses.replace(self, **{OPTIONS[n].field: v for n, v in options.items()})
        object.__setattr__(other, "_kept", self._kept)
        return other

    @property
    def avatar_name(self) -> str | None:
        """The name of the shipped avatar that is shown, or None for the user's own."""
        if self.avatar_file is None:
            return assets.DEFAULT_AVATAR
        name = self.avatar_file.strip().lower() if isinstance(self.avatar_file, str) else None
        return name if name in assets.AVATARS else None

    @property
    def is_custom(self) -> bool:
        return not self.avatar_name or self.mapping is not None

    @property
    def avatar(self) -> "Avatar":
        if (key := repr((self.avatar_file, self.mapping))) not in self._kept:
            self._kept.clear()
            self._kept[key] = self._read_avatar()
        return self._kept[key]

    def _read_avatar(self) -> "Avatar":
        # Imported late, since curves need no avatar.
        from emoanim.avatar import reference_head
        from emoanim.avatar.avatar import read_avatar

        if self.avatar_name == "head":
            return reference_head.load(self.mapping)
        adaptation, source = read_mapping(self.mapping), self.avatar_file or ""
        if name := self.avatar_name:  # The hosts were sculpted to match the head, and need no fit.
            unfitted = dataclasses.replace(adaptation, is_to_fit=False)
            return read_avatar(assets.AVATARS[name], unfitted)
        is_word = not names_file("text or file", source)
        if is_word and (isinstance(source, Typed) or not Path(source).exists()):
            known = ", ".join(assets.AVATARS)
            raise InputError(f"the avatar must be {known} or a file, not {str(source)[:40]!r}")
        return read_avatar(Path(source), adaptation)

    def view(self, usual_background: str = STUDIO) -> View:
        background = self.background or usual_background
        # A close shot leaves no room for subtitles under the chin.
        shot = self.shot or (MEDIUM if self.subtitles else None)
        is_file = names_file("text or file", background)
        return View.of(self.size, Path(background) if is_file else str(background), shot)

    @functools.cached_property
    def music_sound(self) -> Sound | None:
        if not self.music:
            return None
        if (sound := open_sound(self.music, max_seconds=_LONGEST_MUSIC_SECONDS)).seconds < 0.1:
            raise InputError(f"{self.music} is too short to loop as music")
        return sound

    @property
    def music_gain(self) -> float:
        return _decibels(self.music_volume, -40, 20, "the music's volume must be in dB,")

    @property
    def lufs(self) -> float | None:
        """The loudness that a video's sound is brought to, or None to leave it as it is."""
        if self.loudness is None or str(self.loudness).strip().lower() == "off":
            return None
        return _decibels(self.loudness, -40, -8, "the loudness must be off, or in LUFS")

    @property
    def paths(self) -> list[Path]:
        """The files that the options name."""
        values = [(option.kind, getattr(self, option.field)) for option in OPTIONS.values()]
        return [Path(value) for kind, value in values if names_file(kind, value)]

    def check_picture(self) -> None:
        """Refuses a background, a font, music or a level that a video couldn't use."""
        if isinstance((view := self.view()).background, Path):
            from emoanim.export import backgrounds  # Late, since Pillow is slow to load.

            next(backgrounds.pictures(dataclasses.replace(view, width=16, height=16), [0.0]))
        if self.font:
            from emoanim.export import fonts

            fonts.for_text("", self.font)
        _ = self.music_gain, self.lufs, self.music_sound


OPTIONS = {
    field.metadata["name"] or field.name: Option(field.name, *field.metadata["option"])
    for field in dataclasses.fields(Staging)
    if field.metadata
}


def names_file(kind: Kind, value: object) -> bool:
    """Tells whether an option's value is a file. What a server's client typed never is."""
    if isinstance(value, Typed) or not isinstance(value, str | os.PathLike):
        return False
    if kind != "text or file":
        return kind == "file"
    return not isinstance(value, str) or bool(re.search(r"[/\\]|\.\w+$", value))


def _decibels(value: object, lowest: int, highest: int, rule: str) -> float:
    number = tables.number(re.sub("(?i)db|lufs", "", str(value)))
    if not lowest <= number <= highest:
        raise InputError(f"{rule} from {lowest} to {highest}, not {str(value)[:40]!r}")
    return number
