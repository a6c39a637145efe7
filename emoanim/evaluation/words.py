"""Word times: a CSV with `path`, `word`, `start` and `end`, in seconds on each clip's sound."""

import collections
import math
from pathlib import Path

from emoanim import files, tables
from emoanim.errors import InputError

Words = list[tuple[str, float, float]]


def read_words(path: Path) -> dict[str, Words]:
    text = files.decode_text(files.read_bytes(path), str(path))
    columns = {name: name for name in ("path", "word", "start", "end")}
    by_clip: dict[str, Words] = collections.defaultdict(list)
    for line, cells in tables.read_table(text, str(path), "path", columns):
        try:
            start, end = (tables.number(cells[name].removesuffix("s")) for name in ("start", "end"))
            word = cells["word"].casefold()
        except KeyError as missing:
            raise InputError(f"{path}, line {line}: there is no {missing} cell") from None
        if not 0 <= start <= end < math.inf:
            raise InputError(f"{path}, line {line}: start and end must be seconds, in order")
        by_clip[cells["path"].replace("\\", "/")].append((word, start, end))
    return {clip: sorted(words, key=lambda word: word[1]) for clip, words in by_clip.items()}
