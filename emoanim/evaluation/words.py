"""Word times: a CSV with `path`, `word`, `start` and `end`, in seconds on each clip's sound."""

import collections
from pathlib import Path

from emoanim import tables

Words = list[tuple[str, float, float]]


def read_words(path: Path) -> dict[str, Words]:
    by_clip: dict[str, Words] = collections.defaultdict(list)
    for cells, word in tables.read_timed_rows(path, "word", "path"):
        by_clip[cells["path"].replace("\\", "/")].append(word)
    return {clip: sorted(words, key=lambda word: word[1]) for clip, words in by_clip.items()}
