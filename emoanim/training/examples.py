"""One training example from one record: a window of augmented sound, and what to predict."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float, Int16

from emoanim import curves
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.hints import WIDTH, Hints
from emoanim.dataset.record import Record, TaughtRecord
from emoanim.face import landmarks, mouth, shapes
from emoanim.render import head_points
from emoanim.timeline.spans import strengths_at
from emoanim.training import augment, prior, video_loss
from emoanim.training.config import TrainConfig

Example = dict[str, np.ndarray]
_FURTHEST_FRAME_SECONDS = 0.06
_SPEECH_MARGIN_SECONDS = 0.26
# A pose yields to speech this late, so that a causal model hears it coming and it outlasts a pause.
_YIELD_LAG_SECONDS = 0.18
_WIDE_VOWEL_MM = 15.0
_BARE_ENDS_SHARE = 0.5
_SILENT_SHARE, _NOISE_SHARE = 0.05, 0.12
_JAW = shapes.group("jawOpen", "mouthClose")
_DOUBT_RANGE = 1e-4, 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class ExampleMaker:
    config: TrainConfig
    emotions: tuple[str, ...]
    poses: Float[np.ndarray, "emotions 52"]
    prior_emotions: tuple[str, ...] = ()  # One that is listed twice is drawn twice as often.
    noises: augment.Noises | None = None
    # The stored hints are a probe model's features, so its encoder needn't run.
    hears_hints: bool = False

    def __call__(self, record: Record, rng: np.random.Generator, is_training: bool) -> Example:
        config, frames = self.config, self.config.model.window_frames
        augments = is_training and config.data.augment
        speed = augment.draw_speed(rng) if augments else 1.0
        seconds = frames * speed / FRAME_RATE
        silent_share = augments * (
            _NOISE_SHARE if self.noises or self.hears_hints else _SILENT_SHARE
        )
        start = _draw_start(record, seconds, rng, silent_share)
        times = start + np.arange(frames) * speed / FRAME_RATE
        if self.hears_hints:
            # In real noise the probe is never quite sure, and that doubt mustn't part the lips.
            doubt = np.exp(rng.uniform(*np.log(_DOUBT_RANGE)))
            heard = {
                "samples": np.zeros(1, np.float32),
                "heard": _hint_targets(record, times, doubt)["hints"],
            }
        else:
            samples = _window(
                record.audio, round(start * SAMPLE_RATE), round(seconds * SAMPLE_RATE)
            )
            heard = {
                "samples": self._augmented(samples, record, start, speed, rng)
                if augments
                else samples
            }

        # The pose prior has no video to be compared with.
        uses_prior = bool(config.loss.parameters and rng.random() < config.data.prior)
        example = heard | self._targets(record, times, uses_prior, rng)
        if config.loss.video:
            example |= video_loss.video_targets(record, times, is_used=not uses_prior)
        if config.loss.hints:
            example |= _hint_targets(record, times)
        if config.model.long_layers and config.model.is_causal:
            example["is_live"] = np.array(rng.random() < config.data.live)
        return example

    def _augmented(
        self, samples: Samples, record: Record, start: float, speed: float, rng: np.random.Generator
    ) -> Samples:
        samples = augment.at_speed(
            samples, speed, self.config.model.window_frames * SAMPLES_PER_FRAME
        )
        if self.noises:
            samples = self.noises.perhaps_with(samples, rng)
        samples = augment.degraded(samples, rng)
        if rng.random() < _BARE_ENDS_SHARE:
            # Beyond a file's ends there is not even noise, and its onset isn't speech.
            edges = np.array([-start, record.seconds - start]) / speed * SAMPLE_RATE
            if start > record.seconds:
                edges = np.sort(rng.uniform(0, 1.5 * len(samples), 2))
            first, last = np.maximum(edges, 0).round().astype(int)
            samples[:first] = samples[last:] = 0
        return samples

    def _targets(
        self,
        record: Record,
        times: Float[np.ndarray, "frames"],
        uses_prior: bool,
        rng: np.random.Generator,
    ) -> Example:
        seen_times = record.times[record.valid]
        tracked = curves.resample(
            record.weights[record.valid].astype(np.float32), seen_times, times
        )
        # A teacher's face has one size and no mood, and knows best when to rest.
        is_taught = isinstance(record, TaughtRecord)
        is_uneven = self.config.data.even_amplitude and not is_taught
        spoken = _evened(tracked, record) if is_uneven else tracked
        spoken = np.where(_JAW, np.minimum(self.config.data.jaw_gain * spoken, 1), spoken)
        is_seen = _is_near(times, seen_times) & (times >= 0) & (times <= record.seconds)
        speaking = _within(record, times) if is_taught else _speaking(record, times)
        mood = np.zeros_like(tracked) if is_taught else _mood(record, times)

        if uses_prior:
            clock = np.arange(len(times)) / FRAME_RATE
            spans = prior.random_timeline(self.prior_emotions, float(clock[-1]), rng)
            strengths = strengths_at(spans, self.emotions, clock, np.inf)
            speech = (spoken - mood) * speaking[:, None]
            yielding = _speaking(record, times - _YIELD_LAG_SECONDS)
            weights = prior.with_expression(speech, yielding, strengths @ self.poses)
            is_known = is_seen | (speaking == 0)
        else:
            strengths = strengths_at(record.spans, self.emotions, times, record.seconds)
            felt = np.clip(strengths.sum(axis=1, keepdims=True), 0, 1)
            # A neutral face rests in silence, and shows no mood that the timeline doesn't explain.
            moving = np.maximum(speaking[:, None], felt)
            weights = np.clip((spoken - mood) * moving + mood * (felt > 0.01), 0, 1)
            weights = mouth.with_lip_gap(weights, mouth.lip_gap(spoken) * moving[:, 0])
            is_known = is_seen | (is_taught & (speaking == 0))

        if self.config.model.output == "landmarks":
            targets = _landmark_targets(record, times, weights, tracked, uses_prior)
        elif self.config.model.output == "offsets" and not uses_prior:
            targets = weights + _below_rest(record, times) * (weights == 0)
        else:
            targets = weights
        hides_shapes = len(record.landmarks) > 0 and not self.config.data.tracked_lip_shapes
        return {
            "hides_lip_shapes": speaking * hides_shapes,
            "strengths": strengths,
            "targets": targets.astype(np.float32),
            "is_known": is_known.astype(np.float32),
        }


def _draw_start(
    record: Record, seconds: float, rng: np.random.Generator, silent_share: float
) -> float:
    if silent_share and rng.random() < silent_share:
        return record.seconds + 1
    # A little overhang, so that speech is also seen starting and stopping at a window's edges.
    first, last = sorted((0, record.seconds - seconds))
    return round(rng.uniform(first - 0.3, last + 0.3) * SAMPLE_RATE) / SAMPLE_RATE


def _hint_targets(record: Record, times: Float[np.ndarray, "frames"], doubt: float = 0) -> Example:
    if not isinstance(record, TaughtRecord) or not len(record.hints):
        nothing = np.zeros((len(times), WIDTH), np.float32)
        return {"hints": nothing, "has_hints": nothing[:, 0]}
    # Beyond the record there is no voice, and the movement may be anything, as it is in noise.
    rows = curves.resample(record.hints, record.times, times % record.seconds)
    hints, outside = Hints.of(rows), (times < 0) | (times >= record.seconds)
    for columns in hints.effort, hints.components, hints.phones:
        columns[outside] *= doubt
    hints.phones[outside, 0] += 1 - doubt
    return {"hints": rows, "has_hints": np.ones(len(times), np.float32)}


def _within(record: Record, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """1 over the record, easing to 0 beyond its ends, where the face is at first unknown."""
    beyond = np.maximum(-times, times - record.seconds)
    return curves.smoothstep(1 - beyond / _SPEECH_MARGIN_SECONDS).astype(np.float32)


def _window(audio: Int16[np.ndarray, "all"], start: int, length: int) -> Samples:
    result = np.zeros(length, np.float32)
    part = audio[max(start, 0) : max(start + length, 0)]
    result[max(-start, 0) :][: len(part)] = part
    return result / 32768


def _is_near(
    times: Float[np.ndarray, "frames"], seen: Float[np.ndarray, "seen"]
) -> Bool[np.ndarray, "frames"]:
    nearest = seen[np.interp(times, seen, np.arange(len(seen))).round().astype(int)]
    return np.abs(times - nearest) <= _FURTHEST_FRAME_SECONDS


def _speaking(record: Record, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """1 in and around speech, easing to 0 in silence."""
    marks = np.pad(activity.widened(record.sounding, _SPEECH_MARGIN_SECONDS), 10)
    eased = curves.smoothstep(np.convolve(marks, np.ones(9) / 9, "same"))
    return np.interp(times * FRAME_RATE + 10, np.arange(len(eased)), eased).astype(np.float32)


def _evened(
    weights: Float[np.ndarray, "frames 52"], record: Record
) -> Float[np.ndarray, "frames 52"]:
    widest = float(np.percentile(record.lip_gap[record.valid].astype(np.float32), 95))
    factor = np.clip(_WIDE_VOWEL_MM / max(widest, 1.0), 0.4, 1.4)
    return mouth.with_lip_gap(weights, factor * mouth.lip_gap(weights))


def _mood(record: Record, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames 52"]:
    """The mean expression of the span that each frame falls in."""
    means = np.zeros((len(record.spans), len(shapes.NAMES)), np.float32)
    for mean, span in zip(means, record.spans, strict=True):
        inside = record.valid & (record.times >= span.start) & (record.times < span.end)
        if inside.any():
            mean[:] = record.weights[inside].mean(axis=0, dtype=np.float32) * shapes.EXPRESSIVE
    starts = [span.start for span in record.spans]
    return means[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]


def _below_rest(
    record: Record, times: Float[np.ndarray, "frames"]
) -> Float[np.ndarray, "frames 52"]:
    """How far expressive shapes fall under the speaker's rest, which weights can't say."""
    offsets = record.scores[record.valid].astype(np.float32) - record.rest_scores
    return curves.resample(
        np.minimum(offsets, 0) * shapes.EXPRESSIVE, record.times[record.valid], times
    )


def _landmark_targets(
    record: Record,
    times: Float[np.ndarray, "frames"],
    weights: Float[np.ndarray, "frames 52"],
    tracked: Float[np.ndarray, "frames 52"],
    uses_prior: bool,
) -> Float[np.ndarray, "frames 1434"]:
    """The speaker's own displacements. The prior has none, so it moves the default head's skin."""
    basis = head_points.landmark_basis().reshape(len(shapes.NAMES), -1)
    if uses_prior or len(record.landmarks) == 0:
        return (weights * ~shapes.GENERATED) @ basis / landmarks.DISPLACEMENT_UNIT_MM
    points = record.landmarks[record.valid].astype(np.float32) - record.rest_landmarks
    moves = curves.resample(points.reshape(len(points), -1), record.times[record.valid], times)
    return (moves + (weights - tracked) @ basis) / landmarks.DISPLACEMENT_UNIT_MM
