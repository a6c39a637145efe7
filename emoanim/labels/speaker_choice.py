"""Which of a track's faces speak, and by how much their sound is late."""

from typing import NamedTuple

import numpy as np

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.errors import InputError
from emoanim.labellers import subject
from emoanim.labellers.sync_model import SyncModel
from emoanim.labels import sync
from emoanim.schema import Struct
from emoanim.tracking.track import Face, Track

_SHORTEST_SECONDS = 0.4
_LONGEST_FRAME_SECONDS = 0.11
# A face must agree with the sound by this much more than any face beside it.
_CLEAR_LEAD = 0.15
# A shorter shot can't be checked by itself.
_CHECKABLE_SECONDS = 2.0


class Choice(Struct, frozen=True):
    faces: tuple[int, ...]
    delay: float = 0.0
    sync: float | None = None
    note: str = ""
    seconds: float = 0.0  # Of face, that the delay was found from.
    is_delay_doubtful: bool = False


class _Lips(NamedTuple):
    times: np.ndarray
    gap_mm: np.ndarray
    seconds: float


def choose_speaker(track: Track, model: SyncModel | None, must_match: bool) -> Choice:
    """Chooses the faces that speak. Raises `InputError` with the reason if there is none."""
    candidates = _usable_faces(track)
    audio = track.samples
    if len(audio) == 0 or activity.speaking(audio, 0.0).sum() < 0.1 * FRAME_RATE:
        raise InputError("no sound: the audio is silent, or only steady noise")
    if model is None:
        alone = [n for n in candidates if not _rivals(n, candidates)]
        if not alone:
            raise InputError("several faces: without sync, the one who speaks can't be told")
        return Choice(tuple(alone))

    heard = model.openness(audio)
    agreements = {n: sync.agreement(heard, *lips) for n, lips in candidates.items()}
    leaders = [
        n
        for n in candidates
        if all(
            agreements[n].score > agreements[rival].score + _CLEAR_LEAD
            for rival in _rivals(n, candidates)
        )
    ]
    if not leaders:
        raise InputError("several faces: none agrees with the voice clearly more than the others")
    overall = sync.pooled([agreements[n] for n in leaders])
    # After a cut the camera may be on a listener.
    listeners = [
        n
        for n in leaders
        if agreements[n].seconds >= _CHECKABLE_SECONDS
        and agreements[n].by_delay[overall.best] < overall.score / 2
    ]
    speakers = [n for n in leaders if n not in listeners] or leaders
    overall = sync.pooled([agreements[n] for n in speakers])
    score = round(overall.score, 3)
    if overall.is_own_voice:
        others = len(candidates) - len(speakers)
        note = f"left out {others} other faces or shots" if others else ""
        return Choice(
            tuple(speakers), overall.delay, score, note, overall.seconds, overall.is_shift_doubtful
        )
    doubt = f"voice is not the face's: lips and sound agree only at r = {score:.2f}"
    if must_match:
        raise InputError(doubt)
    return Choice(tuple(leaders), 0.0, score, f"kept as the corpus asks, but perhaps {doubt}")


def _usable_faces(track: Track) -> dict[int, _Lips]:
    if len(track.times) < 2:
        raise InputError("no video: fewer than two frames play during the sound")
    if np.median(np.diff(track.times)) > _LONGEST_FRAME_SECONDS:
        raise InputError("frame rate too low: lips need 10 frames a second or more")
    if not track.faces:
        raise InputError("no face: none was found in any frame")
    usable = {}
    for number in range(len(track.faces)):
        one = subject.subject_of(track, [number])
        if one.valid_seconds >= _SHORTEST_SECONDS:
            usable[number] = _Lips(one.times[one.valid], one.lip_gap[one.valid], one.valid_seconds)
    if not usable:
        raise InputError(_why_unusable(max(track.faces, key=lambda face: len(face.times))))
    return usable


def _why_unusable(face: Face) -> str:
    if subject.is_usable(face).mean() > 0.5:
        return f"no face: none stays in view for {_SHORTEST_SECONDS} s"
    if subject.is_turned(face).mean() > 0.25:
        return (
            f"head turned: beyond {subject.MAX_YAW} degrees aside or {subject.MAX_PITCH} up or down"
        )
    return f"face too small: under {subject.MIN_EYE_SPAN_PIXELS} pixels across the eyes"


def _rivals(number: int, candidates: dict[int, _Lips]) -> list[int]:
    """Lists the faces that are in view together with this one, except those that only pass by."""
    own = candidates[number].times
    return [
        other
        for other, face in candidates.items()
        if other != number and np.isin(own, face.times).mean() > 0.3
    ]
