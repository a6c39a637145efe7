"""Where a track is cut into segments: at each shot, and where another person starts to speak."""

import itertools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool, Float, Int

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.labels import sync
from emoanim.labels.speaker_choice import Lips, lips_in
from emoanim.tracking.track import SLACK_SECONDS, Track

_SHORTEST_SECONDS = 0.5
_FACELESS_SECONDS = 1.5  # A shorter stretch with no face stays in the segment before it.
_STEP_SECONDS = 0.1
_DELAY_WINDOW_SECONDS = 3.0
# Evidence is agreement times seconds. Lips that agree less than this with a voice aren't its own.
_CHANCE = 0.25
_SWITCH_COST, _SWITCH_COST_IN_SPEECH = 0.35, 0.3


def edges(track: Track, heard: sync.Heard | None) -> tuple[list[float], float | None]:
    """Returns the times to cut at, and the sound's delay if the whole track makes that sure.

    Without `heard`, which is the sync model's guess at the lips, it cuts at shots alone.
    """
    seconds, faces = len(track.audio) / SAMPLE_RATE, lips_in(track)
    times, reached = [], 0.0
    for start, end in _shots(faces):
        is_gap = start - reached >= _FACELESS_SECONDS
        times += [reached, start] if is_gap else [start] * bool(reached)
        reached = end
    times += [reached] * (seconds - reached >= _FACELESS_SECONDS)
    delay = None
    if heard is not None and faces:
        turns, delay = _turns(track, faces, heard)
        times += turns
    kept = [0.0]
    for time in sorted(times):
        if kept[-1] + _SHORTEST_SECONDS <= time <= seconds - _SHORTEST_SECONDS:
            kept.append(time)
    # Rounding down keeps a shot's first frame in that shot.
    return [int(1000 * (time + SLACK_SECONDS / 2)) / 1000 for time in kept[1:]], delay


def _shots(faces: Mapping[int, Lips]) -> list[tuple[float, float]]:
    """Returns the stretches in which some face stays in view. Tracking ends them all at a cut."""
    shots: list[tuple[float, float]] = []
    for start, end in sorted(lips.extent for lips in faces.values()):
        if shots and start < shots[-1][1] - 0.01:
            start, end = shots[-1][0], max(shots.pop()[1], end)
        shots.append((start, end))
    return shots


def _turns(
    track: Track, faces: Mapping[int, Lips], heard: sync.Heard
) -> tuple[list[float], float | None]:
    """Returns the times within shots at which the voice passes to another face, or to none."""
    steps = np.arange(0, len(track.audio) / SAMPLE_RATE, _STEP_SECONDS)
    agreed, loud = np.stack([_by_step(lips, heard, steps) for lips in faces.values()], axis=1)
    # In each window, the face that agrees best is taken to be the one that speaks.
    windows = np.arange(0, len(steps), round(_DELAY_WINDOW_SECONDS / _STEP_SECONDS))
    best = np.add.reduceat(agreed, windows, axis=2).max(axis=0).clip(0).sum(axis=1)
    seconds = float(loud.max(axis=0).mean(axis=0).sum()) + 1e-6
    overall = sync.Agreement(best / seconds, seconds)
    evidence = (agreed - _CHANCE * loud)[:, overall.best]

    pause = ~activity.speaking(track.samples, 0.0)
    calm = np.convolve(pause, np.hanning(FRAME_RATE) / (FRAME_RATE / 2))[FRAME_RATE // 2 :]
    costs = _SWITCH_COST + _SWITCH_COST_IN_SPEECH * (1 - calm[(steps * FRAME_RATE).astype(int)])
    extents = np.array([lips.extent for lips in faces.values()])
    is_seen = (steps + _STEP_SECONDS > extents[:, :1]) & (steps < extents[:, 1:])
    times: list[float] = []
    for start, end in _shots(faces):
        inside = np.flatnonzero((steps >= start) & (steps < end))
        path = _likeliest(evidence[:, inside], is_seen[:, inside], costs[inside])
        times += steps[inside[1:][np.diff(path) != 0]].tolist()
    is_sure = overall.is_own_voice and overall.seconds >= sync.AMPLE_SECONDS
    return times, overall.delay if is_sure else None


def _by_step(
    lips: Lips, heard: sync.Heard, steps: Float[np.ndarray, "steps"]
) -> Float[np.ndarray, "2 delays steps"]:
    """Returns `sync.local_agreement`, times the seconds of face in each step."""
    values = sync.local_agreement(heard, lips.times, lips.gap_mm) * lips.seconds / len(lips.times)
    sums = np.cumsum(np.pad(values, [(0, 0), (0, 0), (1, 0)]), axis=2)
    return np.diff(sums[..., np.searchsorted(lips.times, [*steps, np.inf])])


def _likeliest(
    evidence: Float[np.ndarray, "faces steps"],
    is_seen: Bool[np.ndarray, "faces steps"],
    costs: Float[np.ndarray, "steps"],
) -> Int[np.ndarray, "steps"]:
    """Returns who speaks in each step, by Viterbi decoding. One past the last face is nobody."""
    scores = np.pad(np.where(is_seen, evidence, -_STEP_SECONDS), [(0, 1), (0, 0)])
    total, origins = np.zeros(len(scores)), []
    for score, cost in zip(scores.T, costs, strict=True):
        origins.append(np.where(total > total.max() - cost, np.arange(len(total)), total.argmax()))
        total = np.maximum(total, total.max() - cost) + score
    backwards = itertools.accumulate(origins[:0:-1], lambda at, by: by[at], initial=total.argmax())
    return np.array(list(backwards))[::-1][: len(costs)]
