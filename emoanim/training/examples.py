"""One training example from one record: a window of augmented sound, and what to predict."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float

from emoanim import curves
from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples
from emoanim.audio.hints import WIDTH, Hints
from emoanim.avatar import head_points
from emoanim.dataset.view import RecordView
from emoanim.face import landmarks, mouth, shapes
from emoanim.face.blending import with_expression
from emoanim.timeline.spans import Span, strengths_at
from emoanim.training import augment, video_loss
from emoanim.training.config import TrainConfig

Example = dict[str, np.ndarray]
_FURTHEST_FRAME_SECONDS = 0.06
_SPEECH_MARGIN_SECONDS = 0.26
# A pose's mouth gives way to speech after this delay, so that a causal model can predict it.
_YIELD_LAG_SECONDS = 0.18
_WIDE_VOWEL_MM = 15.0
_BARE_ENDS_SHARE, _UNSTYLED_SHARE = 0.5, 0.25
_SILENT_SHARE, _NOISE_SHARE = 0.05, 0.16
_NEUTRAL_SHARE, _FULL_SHARE, _MIXED_SHARE = 0.2, 0.55, 0.2  # Of a random timeline's spans.
_JAW = shapes.group("jawOpen", "mouthClose")
_DOUBT_RANGE = 1e-4, 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class ExampleMaker:
    """Makes an example from a random window of a clip. docs/research.md lists its keys."""

    config: TrainConfig
    emotions: tuple[str, ...]
    poses: Float[np.ndarray, "emotions 52"]
    prior_emotions: tuple[str, ...] = ()  # One that is listed twice is drawn twice as often.
    noises: augment.Noises | None = None
    # The stored hints are a probe model's features, so its encoder needn't run.
    hears_hints: bool = False
    speakers: Mapping[str, int] | None = None  # Each one's row of the styles, if those are learned.
    # For each emotion, the strength in the data that stands for its whole pose.
    full_strengths: Float[np.ndarray, "emotions"] | float = 1.0

    def __call__(
        self,
        clip: RecordView,
        rng: np.random.Generator,
        is_training: bool,
        defers_channel: bool = False,
    ) -> Example:
        """Returns one example. With `defers_channel`, the step adds the room and noise later."""
        config, frames = self.config, self.config.model.window_frames
        augments = is_training and config.data.augment
        speed = augment.draw_speed(rng) if augments else 1.0
        seconds = frames * speed / FRAME_RATE
        silent_share = augments * (
            _NOISE_SHARE if self.noises or self.hears_hints else _SILENT_SHARE
        )
        start = _draw_start(clip, seconds, rng, silent_share)
        times = start + np.arange(frames) * speed / FRAME_RATE
        if self.hears_hints:
            # In real noise the probe gives phones a small probability, which mustn't move lips.
            doubt = np.exp(rng.uniform(*np.log(_DOUBT_RANGE)))
            heard = {
                "samples": np.zeros(1, np.float32),
                "heard": _hint_targets(clip, times, doubt)["hints"],
            }
        else:
            samples = _window(clip, round(start * SAMPLE_RATE), round(seconds * SAMPLE_RATE))
            heard = {"samples": samples}
            if augments:
                samples, channel = self._augmented(samples, clip, start, speed, rng)
                heard = augment.recorded(samples, channel, rng, defers_channel)

        # The pose prior has no video to be compared with.
        uses_prior = bool(config.loss.parameters and rng.random() < config.data.prior)
        example = heard | self._targets(clip, times, uses_prior, rng)
        if config.loss.video:
            example |= video_loss.video_targets(clip, times, is_used=not uses_prior)
        if config.loss.hints:
            example |= _hint_targets(clip, times)
        if config.model.long_layers and config.model.is_causal:
            example["is_live"] = np.array(rng.random() < config.data.live)
        if self.speakers is not None:
            # Some examples go without their style, so that the model also has a plain one.
            is_styled = not is_training or rng.random() > _UNSTYLED_SHARE
            row = self.speakers.get(clip.speaker, -1) if is_styled else -1
            example["speaker"] = np.array(row, np.int32)
        return example

    def _augmented(
        self,
        samples: Samples,
        clip: RecordView,
        start: float,
        speed: float,
        rng: np.random.Generator,
    ) -> tuple[Samples, augment.Channel]:
        samples = augment.at_speed(
            samples, speed, self.config.model.window_frames * SAMPLES_PER_FRAME
        )
        if self.noises:
            samples = self.noises.perhaps_with(samples, rng)
        channel = augment.draw_channel(samples, rng)
        if rng.random() < _BARE_ENDS_SHARE:
            # Files are padded with digital silence, and the step up to noise isn't speech.
            edges = np.array([-start, clip.seconds - start]) / speed * SAMPLE_RATE
            if start > clip.seconds:
                edges = np.sort(rng.uniform(0, 1.5 * len(samples), 2))
            channel = channel._replace(first=edges[0], last=edges[1])
        return samples, channel

    def _targets(
        self,
        clip: RecordView,
        times: Float[np.ndarray, "frames"],
        uses_prior: bool,
        rng: np.random.Generator,
    ) -> Example:
        seen_times, tracked = clip.times[clip.valid], clip.at("weights", times)
        # Labelled speech is already even in size, neutral, and at rest in silence.
        is_speech = clip.is_speech
        is_uneven = self.config.data.evens_amplitude and not is_speech
        spoken = _evened(tracked, clip) if is_uneven else tracked
        spoken = np.where(_JAW, np.minimum(self.config.data.jaw_gain * spoken, 1), spoken)
        is_seen = _is_near(times, seen_times) & (times >= 0) & (times <= clip.seconds)
        speaking = _within(clip, times) if is_speech else _speaking(clip, times)
        mood = _mood(clip, times)

        if uses_prior:
            clock = np.arange(len(times)) / FRAME_RATE
            spans = random_timeline(self.prior_emotions, float(clock[-1]), rng)
            strengths = strengths_at(spans, self.emotions, clock, np.inf)
            speech = (spoken - mood) * speaking[:, None]
            yielding = _speaking(clip, times - _YIELD_LAG_SECONDS)
            weights = with_expression(speech, yielding, strengths @ self.poses)
            is_known = is_seen | (speaking == 0)
        else:
            strengths = strengths_at(clip.spans, self.emotions, times, clip.seconds)
            strengths = np.minimum(strengths / self.full_strengths, 1)
            felt = np.clip(strengths.sum(axis=1, keepdims=True), 0, 1)
            # A neutral face rests in silence, and shows no mood that the timeline doesn't explain.
            moving = np.maximum(speaking[:, None], felt)
            weights = np.clip((spoken - mood) * moving + mood * (felt > 0.01), 0, 1)
            weights = mouth.with_lip_gap(weights, mouth.lip_gap(spoken) * moving[:, 0])
            is_known = is_seen | (is_speech & (speaking == 0))

        if self.config.model.output == "landmarks":
            targets = _landmark_targets(clip, times, weights, tracked, uses_prior)
        elif self.config.model.output == "offsets" and not uses_prior:
            targets = weights + _below_rest(clip, times) * (weights == 0)
        else:
            targets = weights
        hides_shapes = clip.has("landmarks") and not self.config.data.tracked_lip_shapes
        return {
            "hides_lip_shapes": speaking * hides_shapes,
            "strengths": strengths,
            "targets": targets.astype(np.float32),
            "is_known": is_known.astype(np.float32),
        }


def random_timeline(
    emotions: Sequence[str], seconds: float, rng: np.random.Generator
) -> list[Span]:
    """Draws the spans for an example of the pose prior: neutral, single and mixed emotions."""
    spans, start = [], -rng.uniform(0, 1)
    while start < seconds:
        end = start + rng.uniform(0.5, 3.0)
        count = 0 if rng.random() < _NEUTRAL_SHARE else 1 + (rng.random() < _MIXED_SHARE)
        names = [emotions[index] for index in rng.permutation(len(emotions))[:count]]
        is_full = len(names) == 1 and rng.random() < _FULL_SHARE
        spans.append(Span(start, end, {n: 1.0 if is_full else rng.uniform(0.1, 1) for n in names}))
        start = end
    return spans


def _draw_start(
    clip: RecordView, seconds: float, rng: np.random.Generator, silent_share: float
) -> float:
    if silent_share and rng.random() < silent_share:
        return clip.seconds + 1
    # A little overhang, so that speech is also seen starting and stopping at a window's edges.
    first, last = sorted((0, clip.seconds - seconds))
    return round(rng.uniform(first - 0.3, last + 0.3) * SAMPLE_RATE) / SAMPLE_RATE


def _hint_targets(
    clip: RecordView, times: Float[np.ndarray, "frames"], doubt: float = 0
) -> Example:
    if not clip.has("hints"):
        nothing = np.zeros((len(times), WIDTH), np.float32)
        return {"hints": nothing, "has_hints": nothing[:, 0]}
    # Outside the record, the phones say "no voice" and the lip gap is arbitrary, as in noise.
    rows = clip.at("hints", times % clip.seconds if doubt else times)
    hints, outside = Hints.of(rows), (times < 0) | (times >= clip.seconds)
    for columns in hints.effort, hints.components, hints.phones:
        columns[outside] *= doubt
    hints.phones[outside, 0] += 1 - doubt
    return {"hints": rows, "has_hints": np.ones(len(times), np.float32)}


def _within(clip: RecordView, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """Returns 1 over the record, easing to 0 beyond its ends, where the face is unknown."""
    beyond = np.maximum(-times, times - clip.seconds)
    return curves.smoothstep(1 - beyond / _SPEECH_MARGIN_SECONDS).astype(np.float32)


def _window(clip: RecordView, start: int, length: int) -> Samples:
    result = np.zeros(length, np.float32)
    part = clip.arrays["audio"][max(start, 0) : max(start + length, 0)]
    result[max(-start, 0) :][: len(part)] = part
    return result / 32768


def _is_near(
    times: Float[np.ndarray, "frames"], seen: Float[np.ndarray, "seen"]
) -> Bool[np.ndarray, "frames"]:
    nearest = seen[np.interp(times, seen, np.arange(len(seen))).round().astype(int)]
    return np.abs(times - nearest) <= _FURTHEST_FRAME_SECONDS


def _speaking(clip: RecordView, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames"]:
    """Returns 1 in and around speech, easing to 0 in silence."""
    marks = np.pad(activity.widened(clip.sounding, _SPEECH_MARGIN_SECONDS), 10)
    eased = curves.smoothstep(np.convolve(marks, np.ones(9) / 9, "same"))
    return np.interp(times * FRAME_RATE + 10, np.arange(len(eased)), eased).astype(np.float32)


def _evened(
    weights: Float[np.ndarray, "frames 52"], clip: RecordView
) -> Float[np.ndarray, "frames 52"]:
    """Scales the lip gap so that every speaker's wide vowels have about the same size."""
    factor = np.clip(_WIDE_VOWEL_MM / max(clip.wide_gap_mm, 1.0), 0.4, 1.4)
    return mouth.with_lip_gap(weights, factor * mouth.lip_gap(weights))


def _mood(clip: RecordView, times: Float[np.ndarray, "frames"]) -> Float[np.ndarray, "frames 52"]:
    """Returns the mean expression of the span that each frame falls in."""
    starts = [span.start for span in clip.spans]
    return clip.moods[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]


def _below_rest(
    clip: RecordView, times: Float[np.ndarray, "frames"]
) -> Float[np.ndarray, "frames 52"]:
    """Returns how far expressive shapes fall under the speaker's rest, which weights can't say."""
    return np.minimum(clip.at("scores", times) - clip.rest_scores, 0) * shapes.EXPRESSIVE


def _landmark_targets(
    clip: RecordView,
    times: Float[np.ndarray, "frames"],
    weights: Float[np.ndarray, "frames 52"],
    tracked: Float[np.ndarray, "frames 52"],
    uses_prior: bool,
) -> Float[np.ndarray, "frames 1434"]:
    """Returns the speaker's landmark displacements, or for the prior the reference head's."""
    basis = head_points.landmark_basis().reshape(len(shapes.NAMES), -1)
    if uses_prior or not clip.has("landmarks"):
        return (weights * ~shapes.GENERATED) @ basis / landmarks.DISPLACEMENT_UNIT_MM
    points = clip.at("landmarks", times) - clip.arrays["rest_landmarks"][:]
    moves = points.reshape(len(points), -1)
    return (moves + (weights - tracked) @ basis) / landmarks.DISPLACEMENT_UNIT_MM
