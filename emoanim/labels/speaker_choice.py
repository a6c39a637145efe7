"""Which face speaks in a segment, and by how much its sound is late."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.errors import InputError
from emoanim.labellers import subject
from emoanim.labels import sync
from emoanim.schema import Struct
from emoanim.tracking.track import Face, Track

_SHORTEST_SECONDS = 0.4
_LONGEST_FRAME_SECONDS = 0.11
# A face must agree with the sound by this much more than any face beside it.
_CLEAR_LEAD = 0.15


class Choice(Struct, frozen=True):
    face: int
    delay: float = 0.0
    sync: float | None = None
    seconds: float = 0.0  # Of face, that the delay was found from.
    is_delay_doubtful: bool = False
    is_own_voice: bool = True  # By this segment's own lips.
    is_vouched_for: bool = False  # By the user, or by the speaker's other segments.

    @property
    def doubt(self) -> str:
        return f"voice is not the face's: lips and sound agree only at r = {self.sync:.2f}"


class Lips(NamedTuple):
    """A face's usable frames."""

    times: Float[np.ndarray, "frames"]
    gap_mm: Float[np.ndarray, "frames"]
    seconds: float
    extent: tuple[float, float]  # When the face is in view, usable or not.


def choose_speaker(
    track: Track, heard: sync.Heard | None, known_delay: float | None = None
) -> Choice:
    """Chooses the face that speaks. Raises `InputError` with the reason if there is none."""
    faces = lips_in(track)
    _check(track, has_lips=bool(faces))
    longest = max(lips.seconds for lips in faces.values())
    faces = {number: lips for number, lips in faces.items() if lips.seconds > 0.3 * longest}
    if heard is None:
        if len(faces) > 1:
            raise InputError("several faces: without sync, the one who speaks can't be told")
        return Choice(min(faces))
    known = known_delay if longest < sync.AMPLE_SECONDS else None
    found = {
        number: sync.agreement(heard, *lips[:3])._replace(known_delay=known)
        for number, lips in faces.items()
    }
    face, *rivals = sorted(found, key=lambda number: -found[number].score)
    best = found[face]
    if rivals and best.score <= found[rivals[0]].score + _CLEAR_LEAD:
        raise InputError("several faces: none agrees with the voice clearly more than the others")
    score = round(best.score, 3)
    return Choice(face, best.delay, score, best.seconds, best.is_shift_doubtful, best.is_own_voice)


def lips_in(track: Track) -> dict[int, Lips]:
    """Returns the lips of each face that is usable for long enough, by its number."""
    usable = {}
    for number, face in enumerate(track.faces):
        one = subject.subject_of(track, [number])
        if one.valid_seconds >= _SHORTEST_SECONDS:
            extent = float(face.times[0]), float(face.times[-1]) + one.frame_seconds / 2
            gap = one.lip_gap[one.valid]
            usable[number] = Lips(one.times[one.valid], gap, one.valid_seconds, extent)
    return usable


def _check(track: Track, has_lips: bool) -> None:
    if len(track.times) < 2:
        raise InputError("no video: fewer than two frames play during the sound")
    if np.median(np.diff(track.times)) > _LONGEST_FRAME_SECONDS:
        raise InputError("frame rate too low: lips need 10 frames a second or more")
    if not track.faces:
        raise InputError("no face: none was found in any frame")
    if not has_lips:
        raise InputError(_why_unusable(max(track.faces, key=lambda face: len(face.times))))
    if len(track.audio) == 0 or activity.speaking(track.samples, 0.0).sum() < 0.1 * FRAME_RATE:
        raise InputError("no sound: the audio is silent, or only steady noise")


def _why_unusable(face: Face) -> str:
    if subject.is_usable(face).mean() > 0.5:
        return f"no face: none stays in view for {_SHORTEST_SECONDS} s"
    if subject.is_turned(face).mean() > 0.25:
        return (
            f"head turned: beyond {subject.MAX_YAW} degrees aside or {subject.MAX_PITCH} up or down"
        )
    if face.is_mouth_hidden.any():
        return "mouth hidden: something covers it, such as subtitles or a mask"
    return f"face too small: under {subject.MIN_EYE_SPAN_PIXELS} pixels across the eyes"
