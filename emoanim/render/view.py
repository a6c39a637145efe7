"""A picture's size, background and shot."""

import dataclasses
import re
from pathlib import Path

from emoanim.errors import InputError

STUDIO, TRANSPARENT = "studio", "transparent"
SHOTS = CLOSE, MEDIUM, WIDE = "close", "medium", "wide"
SMALLEST, LARGEST = 16, 4096
Size = int | str | tuple[int, int]
_SQUARISH = 1.2  # The most that one side may be of the other.


@dataclasses.dataclass(frozen=True)
class View:
    width: int
    height: int
    background: str | Path = STUDIO  # A path is that of an image or a video.
    shot: str = CLOSE

    @classmethod
    def of(cls, size: Size, background: str | Path = STUDIO, shot: str | None = None) -> "View":
        """Checks a size like 512, "1280x720" or (1280, 720), a background and a shot.

        With no `shot`, a picture that is about square is close, and any other is medium.
        """
        match = re.fullmatch(r"\(?(\d{1,5})(?: ?[x\u00d7*,:] ?(\d{1,5}))?\)?", str(size).lower())
        width, height = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not SMALLEST <= min(width, height) <= max(width, height) <= LARGEST:
            raise InputError(
                f"the size must be like 512 or 1280x720, from {SMALLEST} to {LARGEST}, not {size!r}"
            )
        usual = CLOSE if max(width, height) <= _SQUARISH * min(width, height) else MEDIUM
        if (shot := (shot or usual).strip().lower()) not in SHOTS:
            raise InputError(f"the shot must be {CLOSE}, {MEDIUM} or {WIDE}, not {shot[:40]!r}")
        if isinstance(background, Path):
            return cls(width, height, background, shot)
        view = cls(width, height, background.strip().lower(), shot)
        if view.background not in (STUDIO, TRANSPARENT):
            _ = view.colour
        return view

    @property
    def is_portrait(self) -> bool:
        return self.height > _SQUARISH * self.width

    @property
    def colour(self) -> tuple[int, ...]:
        from PIL import ImageColor  # Late, since curves need no Pillow.

        # A shell takes an unquoted # for a comment, so people leave it out.
        name = re.sub(r"^(?=[0-9a-f]{6}$)", "#", str(self.background))
        try:
            return tuple(min(channel, 255) for channel in ImageColor.getrgb(name)[:3])
        except ValueError:
            raise InputError(
                f"the background must be {STUDIO}, {TRANSPARENT}, a colour like green or "
                f"'#00b140', or an image or video file, not {name[:80]!r}"
            ) from None
