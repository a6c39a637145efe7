"""A picture's size and background."""

import dataclasses
import re

from emoanim.errors import InputError

STUDIO, TRANSPARENT = "studio", "transparent"
SMALLEST, LARGEST = 16, 4096
Size = int | str | tuple[int, int]


@dataclasses.dataclass(frozen=True)
class View:
    width: int
    height: int
    background: str = STUDIO

    @classmethod
    def of(cls, size: Size, background: str = STUDIO) -> "View":
        """Reads 512, "1280x720" or (1280, 720), and a colour, "studio" or "transparent"."""
        match = re.fullmatch(r"\(?(\d{1,5})(?: ?[x\u00d7*,:] ?(\d{1,5}))?\)?", str(size).lower())
        width, height = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not SMALLEST <= min(width, height) <= max(width, height) <= LARGEST:
            raise InputError(
                f"the size must be like 512 or 1280x720, from {SMALLEST} to {LARGEST}, not {size!r}"
            )
        view = cls(width, height, background.strip().lower())
        if view.background not in (STUDIO, TRANSPARENT):
            _ = view.colour
        return view

    @property
    def colour(self) -> tuple[int, ...]:
        from PIL import ImageColor  # Late, since curves need no Pillow.

        # A shell takes an unquoted # for a comment, so people leave it out.
        name = re.sub(r"^(?=[0-9a-f]{6}$)", "#", self.background)
        try:
            return tuple(min(channel, 255) for channel in ImageColor.getrgb(name)[:3])
        except ValueError:
            raise InputError(
                f"the background must be {STUDIO}, {TRANSPARENT} or a colour like green or "
                f"'#00b140', not {self.background!r}"
            ) from None
