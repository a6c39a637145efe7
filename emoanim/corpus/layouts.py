"""Speaker and emotion from the file names of public corpora, or a speaker from the folder."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from emoanim.timeline.vocabulary import NEUTRAL


class Layout(NamedTuple):
    example: str
    pattern: str
    emotions: Mapping[str, str]  # By code. A code that isn't here is the emotion's own name.


LAYOUTS = {
    "crema-d": Layout(
        "1001_DFA_ANG_XX.flv",
        r"(?<!\d)(?P<speaker>\d{4})_[a-z]{3}_(?P<emotion>ang|dis|fea|hap|neu|sad)_[a-z]+\.\w+$",
        {"ang": "angry", "dis": "disgusted", "fea": "fearful", "hap": "happy", "neu": NEUTRAL},
    ),
    "ravdess": Layout(
        "01-01-06-01-02-01-12.mp4",
        r"\d\d-\d\d-(?P<emotion>0[1-8])-\d\d-\d\d-\d\d-(?P<speaker>\d\d)\.\w+$",
        {
            "01": NEUTRAL,
            "02": NEUTRAL,  # "calm"
            "03": "happy",
            "04": "sad",
            "05": "angry",
            "06": "fearful",
            "07": "disgusted",
            "08": "surprised",
        },
    ),
    "mead": Layout(
        "M003/video/front/happy/level_1/001.mp4",
        r"/(?P<speaker>[mw]\d{3})(?:-\d)?/(?:[^/]+/){0,2}(?P<emotion>[a-z]+)/level_\d/[^/]+$",
        {"fear": "fearful"},
    ),
    "grid": Layout(
        "s1/bbaf2n.mpg",
        r"/(?P<speaker>s\d\d?)(?:[._][^/]*)?/(?:[^/]+/){0,2}[a-z]{4}[\dz][a-z]\.\w+$",
        {},
    ),
    "folders": Layout("ann/take-1.mp4", r"(?P<speaker>[^/]+)/[^/]+$(?P<emotion>)", {}),
}


def speaker_and_emotion(layout: str, location: str) -> tuple[str, str] | None:
    """Reads both from a file's name, or returns None. The corpus's name prefixes the speaker."""
    match = re.search(LAYOUTS[layout].pattern, location.replace("\\", "/").lower())
    if match is None:
        return None
    code = match.groupdict().get("emotion", NEUTRAL)
    return f"{layout}-{match['speaker']}", LAYOUTS[layout].emotions.get(code, code)
