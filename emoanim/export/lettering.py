"""Drawing subtitles: white, bold and outlined, clear of the face and of a phone's own buttons."""

import bisect
import functools
from typing import NamedTuple

from PIL import Image, ImageDraw

from emoanim import files
from emoanim.export import fonts
from emoanim.export.frames import Frames
from emoanim.render.compositing import Overlay
from emoanim.render.view import View


class _Layout(NamedTuple):
    size: float  # Of the letters, as a share of the picture's shorter side.
    width: float  # The safe area, as shares of the picture's width and height.
    top: float
    bottom: float


# Short-video apps put tabs along the top, buttons down the right, and a caption at the bottom.
_PORTRAIT, _LANDSCAPE = _Layout(0.07, 0.76, 0.12, 0.77), _Layout(0.06, 0.9, 0.04, 0.95)
_LINE_EMS, _OUTLINE_EMS, _LONGEST_EMS = 1.3, 0.09, 22
# Chinese subtitles leave these out at a line's end, where they would push it off centre.
_WIDE_STOPS = "\uff0c\u3002\u3001\uff1b"


class Letterer:
    """Draws each caption of an animation once, and says where it goes."""

    def __init__(
        self,
        frames: Frames,
        view: View,
        face_rows: tuple[float, float],
        font: files.PathLike | None,
    ) -> None:
        layout = _PORTRAIT if view.is_portrait else _LANDSCAPE
        size = max(layout.size * min(view.width, view.height), 4)
        text = frames.text or "".join(word for word, *_ in frames.words)
        found = fonts.for_text(text, font)
        self._unshown = dict.fromkeys(map(ord, fonts.lacking(found, text)))
        self._font, self._view = found.font_variant(size=size), view
        self._outline, self._line = max(round(_OUTLINE_EMS * size), 1), round(_LINE_EMS * size)
        self._width = int(min(layout.width * view.width, _LONGEST_EMS * size))
        self._captions = frames.subtitles(self._width - 4 * self._outline, self._length)
        self._starts = [caption.start for caption in self._captions]
        # They go under the chin, or else at the top, unless that would cover more of the face.
        top, bottom = layout.top * view.height, layout.bottom * view.height
        tallest = self._line * max((len(c.lines) for c in self._captions), default=0)
        brows, chin = face_rows
        self._is_low = bottom - chin >= min(tallest, brows - top)
        self._edge = round(bottom if self._is_low else top)
        self._drawn = functools.lru_cache(1)(self._draw)

    def at(self, time: float) -> Overlay | None:
        index = bisect.bisect_right(self._starts, time) - 1
        return self._drawn(index) if index >= 0 and time < self._captions[index].end else None

    def _shown(self, line: str) -> str:
        return line.translate(self._unshown).strip().rstrip(_WIDE_STOPS)

    def _length(self, line: str) -> float:
        return self._font.getlength(self._shown(line))

    def _draw(self, index: int) -> Overlay:
        lines, outline = self._captions[index].lines, self._outline
        width = int(max(map(self._length, lines))) + 4 * outline
        image = Image.new("RGBA", (width, self._line * len(lines) + 2 * outline))
        for row, line in enumerate(lines):
            middle = width / 2, outline + (row + 0.5) * self._line
            ImageDraw.Draw(image).text(
                middle,
                self._shown(line),
                "white",
                self._font,
                "mm",
                stroke_width=outline,
                stroke_fill="black",
            )
        image.thumbnail((self._width, self._view.height))  # For a very long word.
        top = self._edge - image.height if self._is_low else self._edge
        return Overlay(image, max(self._view.width - image.width, 0) // 2, max(top, 0))
