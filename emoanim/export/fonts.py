"""Finding a bold font that has a text's letters, among those that systems install."""

import contextlib
import functools
import itertools
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from PIL import ImageFont
from PIL.ImageFont import FreeTypeFont

from emoanim import files
from emoanim.errors import InputError

# Pillow looks for a file of that name in the system's and the user's folders of fonts.
_INSTALLED = (
    "arialbd.ttf", "Arial Bold.ttf", "LiberationSans-Bold.ttf", "NotoSans-Bold.ttf",
    "DejaVuSans-Bold.ttf",
    # These have Chinese: on Linux, Windows and macOS, and then some that aren't bold.
    "NotoSansCJK-Bold.ttc", "NotoSansCJKsc-Bold.otf", "NotoSansSC-Bold.otf", "NotoSansSC-Bold.ttf",
    "SourceHanSansSC-Bold.otf", "SourceHanSansCN-Bold.otf", "SourceHanSans-Bold.ttc", "msyhbd.ttc",
    "Hiragino Sans GB.ttc", "STHeiti Medium.ttc", "simhei.ttf", "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc", "wqy-zenhei.ttc",
)  # fmt: skip
_SIZE = 24
_NO_CHARACTER = "\U0010fffd"  # A font draws this as it draws any that it lacks.


def for_text(text: str, chosen: files.PathLike | None = None) -> FreeTypeFont:
    """Returns the `chosen` font, or else the first installed one that can show `text`.

    It must have every letter and digit. Other signs, such as emoji, only decide between fonts.
    """
    gaps: list[tuple[str, FreeTypeFont]] = []
    for font in [_own(Path(chosen))] if chosen else _installed():
        if not (lacks := lacking(font, text)):
            return font
        gaps.append((lacks, font))
    lacks, font = min(gaps, key=lambda gap: (sum(map(str.isalnum, gap[0])), len(gap[0])))
    if not (letters := "".join(filter(str.isalnum, lacks))[:8]):
        return font
    if chosen:
        raise InputError(f"the font {chosen} lacks {letters!r}, which the subtitles need")
    raise InputError(
        f"found no font with {letters!r} for the subtitles. Name one with --font, or for Chinese "
        "install Noto Sans CJK. On Debian or Ubuntu, run: apt install fonts-noto-cjk"
    )


def lacking(font: FreeTypeFont, text: str) -> str:
    """Returns the characters that `font` would draw as a box, each once."""

    def drawn(character: str) -> bytes:
        return bytes(font.getmask(character))

    box = drawn(_NO_CHARACTER)
    signs = (sign for sign in dict.fromkeys(text) if unicodedata.category(sign)[0] not in "CZ")
    return "".join(sign for sign in signs if drawn(sign) == box)


def _own(path: Path) -> FreeTypeFont:
    files.read_bytes(path, 1)
    try:
        return _boldest(str(path.absolute()))
    except OSError:
        raise InputError(f"{path} is not a TrueType or OpenType font") from None


def _installed() -> Iterator[FreeTypeFont]:
    yield from filter(None, map(_found, _INSTALLED))
    plain = ImageFont.load_default(_SIZE)  # Pillow's own, which has English.
    assert isinstance(plain, FreeTypeFont)
    yield plain


@functools.cache
def _found(name: str) -> FreeTypeFont | None:
    with contextlib.suppress(OSError):
        return _boldest(name)
    return None


def _boldest(name: str) -> FreeTypeFont:
    """Opens a font. Of a collection, it takes a bold face in Simplified Chinese if there is one."""
    faces = [ImageFont.truetype(name, _SIZE)]
    with contextlib.suppress(OSError):
        for index in itertools.count(1):
            faces.append(FreeTypeFont(faces[0].path, _SIZE, index))

    def merit(face: FreeTypeFont) -> tuple[bool, bool]:
        family, style = face.getname()
        return (family or "").endswith(" SC"), style in ("Bold", "W6")

    return max(faces, key=merit)
