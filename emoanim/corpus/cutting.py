"""From a tracked stretch to segments, each of one shot and one speaker, with what describes it."""

import itertools

import numpy as np
from msgspec.structs import replace

from emoanim.corpus import models
from emoanim.corpus.job import PreprocessJob
from emoanim.corpus.review import FORGOTTEN
from emoanim.corpus.segments import Segment, load_track
from emoanim.dataset.manifest import Measures
from emoanim.errors import InputError
from emoanim.labellers import signature
from emoanim.labellers.subject import subject_of
from emoanim.labels import background, sync, turns
from emoanim.labels.speaker_choice import choose_speaker
from emoanim.tracking.track import Face, Track


def cut(stretch: Segment, job: PreprocessJob) -> list[Segment]:
    """Returns segments that cover the stretch. Where they start doesn't depend on any edit."""
    if stretch.reason:
        return [replace(stretch, clip=stretch.clip.between(stretch.start, stretch.end))]
    track, heard = load_track(stretch), None
    if job.sync_model and len(track.audio):
        heard = models.sync_model_at(job.sync_model).openness(track.samples)
    # Curves are of one face throughout, even while it is silent.
    inner, delay = ([], None) if stretch.clip.source.sound else turns.edges(track, heard)
    edges = [stretch.start, *(round(stretch.start + time, 3) for time in inner), stretch.end]
    parts = [
        _described(_part(stretch, start, end), track, heard, delay, job)
        for start, end in itertools.pairwise(edges)
    ]
    # Where some of the stretch agrees with the voice, the rest is most likely a listener.
    is_heard = any(part.choice and part.choice.is_own_voice for part in parts)
    return [_trusted(part) if _is_vouched_for(part, stretch, is_heard) else part for part in parts]


def _part(stretch: Segment, start: float, end: float) -> Segment:
    clip = stretch.clip.between(start, end)
    return replace(stretch, clip=clip, start=start, end=end, speaker=clip.known_speaker)


def _described(
    segment: Segment,
    whole: Track,
    heard: sync.Heard | None,
    delay: float | None,
    job: PreprocessJob,
) -> Segment:
    if segment.is_forgotten(job):
        return replace(segment, reason=FORGOTTEN, speaker="")
    offset = segment.start - segment.track_start
    track = whole.between(offset, segment.end - segment.track_start)
    segment = segment.skipped(segment.clip.reason)
    if track.faces:
        largest = max(track.faces, key=lambda face: len(face.times))
        segment = replace(segment, measures=_of_face(largest))
    try:
        choice = choose_speaker(track, heard and (heard[0] - offset, heard[1]), delay)
    except InputError as error:
        return segment.skipped(segment.reason or str(error))
    measures = replace(
        _of_face(track.faces[choice.face]),
        sync=choice.sync,
        snr_db=background.snr_db(track.samples),
        music=background.music(track.samples),
        language=_language(track) if job.finds_language else None,
    )
    signed = signature.signature_of(subject_of(track, [choice.face]))
    return replace(segment, choice=choice, measures=measures, signature=signed)


def _of_face(face: Face) -> Measures:
    if not len(face.landmarks):
        return Measures()
    yaw, pitch = np.median(np.abs(face.head[:, :2].astype(float)), axis=0).round(1).tolist()
    hidden = round(float(face.is_mouth_hidden.mean()), 2) if len(face.is_mouth_hidden) else None
    pixels = round(float(np.median(face.eye_span_pixels)), 0)
    return Measures(face_pixels=pixels, yaw=yaw, pitch=pitch, mouth_hidden=hidden)


def _language(track: Track) -> str:
    from emoanim.labellers.dictation import language_heard  # It imports JAX.

    return language_heard(track.samples)


def _is_vouched_for(segment: Segment, stretch: Segment, is_heard: bool) -> bool:
    """Tells whether to keep a segment whose lips don't agree with its voice."""
    clip = segment.clip
    if segment.choice is None or segment.choice.is_own_voice:
        return False
    if clip.review.keep and not stretch.clip.review.keep:  # The reviewer kept this very segment.
        return True
    # Dropping hard clips from a split that the user set aside would flatter every model.
    is_set_aside = clip.is_split_stated and clip.split != "train"
    return bool(clip.review.keep or is_set_aside) and not is_heard


def _trusted(segment: Segment) -> Segment:
    assert segment.choice is not None
    unshifted = replace(segment.choice, delay=0.0, is_delay_doubtful=False)
    why = f"kept as the corpus asks, but perhaps {segment.choice.doubt}"
    return replace(segment, choice=unshifted).vouched_for(why)
