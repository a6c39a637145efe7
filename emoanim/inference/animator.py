"""Speech and a timeline to an animation."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import assets, files
from emoanim.audio import channels, decode
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.phones import Phone
from emoanim.errors import InputError, TranscriptError
from emoanim.face import gestures, shapes
from emoanim.face.poses import read_pose
from emoanim.inference import auto, excerpts, lookup, spoken
from emoanim.inference.animation import Animation
from emoanim.inference.blocks import blocking
from emoanim.inference.chunk import Chunk
from emoanim.inference.frame_rate import FrameRate, parse_frame_rate
from emoanim.inference.performance import Performance
from emoanim.inference.runner import BATCH_SIZES, Direction, Runner
from emoanim.inference.stream import Stream
from emoanim.inference.style import NATURAL, Style
from emoanim.inference.transcript import Aligned, align_transcript, read_transcript
from emoanim.labellers.voice_emotions import OnnxRecogniser
from emoanim.model import store
from emoanim.motion.emotion_set import PoseFiles, emotion_set
from emoanim.speech.choice import VoiceChoice
from emoanim.speech.narrator import Narrator, Sounds, narrate
from emoanim.timeline.captions import Word
from emoanim.timeline.cues import has_tags
from emoanim.timeline.entries import is_only_cues
from emoanim.timeline.reading import Timeline, open_timeline, read_timeline
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

Rest = Mapping[str, float] | files.PathLike | None
LOOKAHEADS = ("short", "long")
_FILE_STEP_FRAMES, _LIVE_STEP_FRAMES = 640, 5


class Animator:
    """A model from `emoanim.load`. It compiles on first use, once for sounds of any length."""

    def __init__(
        self,
        model: store.StoredModel,
        poses: PoseFiles = None,
        voice_emotions: files.PathLike | None = None,
    ) -> None:
        self._model, self._emotion_set = model, emotion_set(model.info, poses)
        self._poses, self._compiled = poses, set[tuple[int, int]]()
        cues = gestures.CUES if model.info.config.gives_weights else {}
        self._vocabulary = Vocabulary(self._emotion_set.synonyms, cues)
        self._recogniser = None if voice_emotions is None else OnnxRecogniser(Path(voice_emotions))

    @property
    def model(self) -> store.StoredModel:
        """The model's settings and arrays."""
        return self._model

    @property
    def emotions(self) -> tuple[str, ...]:
        """The names of the emotions that it can show, starting with "neutral"."""
        return (NEUTRAL, *self._vocabulary.emotions)

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's emotions with their synonyms."""
        return self._vocabulary

    @property
    def output(self) -> str:
        """What the model predicts: "weights", "offsets" or "landmarks"."""
        return self._model.info.config.output

    def animate(
        self,
        audio: files.PathLike | np.ndarray | decode.Sound,
        emotions: Timeline = None,
        *,
        fps: FrameRate = 30,
        seed: int = 0,
        sample_rate: int | None = None,
        style: Style = NATURAL,
        rest: Rest = None,
        track: int | str | None = None,
        channel: int | str | None = None,
        transcript: files.PathLike | None = None,
    ) -> Animation:
        """Animates a face that says `audio` and feels `emotions`.

        Args:
            audio: An audio or video file, or samples shaped [samples] or [samples, channels].
            emotions: A timeline such as "0-1 happy, 1-3 sad:0.5, 2-2.6 nod", a file that holds
                one, a list of `Span`, or "auto" to propose emotions from the words and the voice.
            fps: Frames a second, such as 24, 29.97 or "30000/1001".
            seed: Chooses the blinks, the glances and the head's drift.
            sample_rate: The rate of `audio`, when it is an array.
            style: Scales for the lips, the expression and each kind of generated motion.
            rest: A head's own default weights by name, or a YAML or JSON file of them. Only for a
                model whose `output` is "offsets".
            track: Which of a file's audio tracks to hear, from 1, in place of its default one.
            channel: "left", "right" or a number from 1, to hear in place of the channels' mean.
            transcript: The English or Mandarin that is said, or a file of it, with or without
                times. Tags, as in "[angry] Get out!", take their words' times. It needs the
                `transcript` extra.

        Raises:
            InputError: If an argument can't be used. This comes before any long work.
        """
        frame_rate, direction = parse_frame_rate(fps), self._direction(seed, style, rest)
        spans_over = self._open(emotions)
        script = None if transcript is None else read_transcript(transcript, self._vocabulary)
        if script and script.has_emotions and emotions is not None:
            raise TranscriptError(
                "the transcript has emotions in brackets, so it takes no timeline besides"
            )
        if not isinstance(audio, decode.Sound):
            audio = decode.open_sound(audio, sample_rate, selection=channels.select(track, channel))
        aligned = align_transcript(script, audio) if script else Aligned()
        spans = aligned.spans + spans_over(audio, aligned.sentences)
        animation = self._animate(audio, spans, frame_rate, direction, aligned.sure_phones)
        return dataclasses.replace(
            animation, words=aligned.words, phones=aligned.phones, text=aligned.text
        )

    def say(
        self,
        text: str | Path,
        emotions: Timeline = None,
        *,
        voice: VoiceChoice = None,
        speed: float = 1.0,
        sounds: Sounds = None,
        fps: FrameRate = 30,
        seed: int = 0,
        style: Style = NATURAL,
        rest: Rest = None,
        max_seconds: float = math.inf,
    ) -> Animation:
        """Speaks `text`, and animates that. It needs the `speech` extra, or `chinese`.

        Args:
            text: Such as "[happy] We won! [sad:0.6] But it cost us." A tag holds until the next.
                A `Path` is a file of such text. A string is never taken for a file's name.
            emotions: A timeline, or "auto" to tag each sentence by its words, if it has no tags.
            voice: The name of a Piper or Kokoro voice, which is downloaded once, a Piper voice's
                file or folder, or your own `Voice`. By default it follows the text's language.
            speed: Multiplies the voice's pace, from 0.5 to 2.
            sounds: What tags like "[sound laugh]" play: a folder of recordings, or files by name.
            max_seconds: Longer speech is refused, as soon as it passes this length.
        """
        frame_rate, direction = parse_frame_rate(fps), self._direction(seed, style, rest)
        text = files.read_text(text) if isinstance(text, Path) else text
        vocabulary = self._vocabulary
        narrator = Narrator(vocabulary, voice, speed, sounds, style.expression)
        steps = narrator.read(text)
        if emotions is not None and has_tags(text, vocabulary):
            raise InputError("the text has emotions in brackets, so it takes no timeline besides")
        cues = auto.cues_after_auto(emotions, vocabulary)
        if cues is not None and self._recogniser is None:
            steps, emotions, cues = auto.tagged(steps, vocabulary), cues, None
        spans_over = self._open(emotions)
        emotion_at = spoken.emotion_at(emotions if cues is None else None, vocabulary)
        speech = narrate(narrator, steps, emotion_at, max_seconds)
        sound = decode.open_sound(speech.samples, speech.rate)
        has_timeline = cues is not None or emotion_at is not None
        spans = spoken.tagged_spans(speech.acts, speech.seconds, vocabulary, has_timeline)
        animation = self._animate(
            sound, spans + spans_over(sound), frame_rate, direction, speech.phones
        )
        return dataclasses.replace(
            animation, words=list(speech.words), phones=list(speech.phones), text=speech.text
        )

    def stream(
        self,
        emotions: Timeline = None,
        *,
        fps: FrameRate = 30,
        seed: int = 0,
        sample_rate: int = SAMPLE_RATE,
        style: Style = NATURAL,
        rest: Rest = None,
        lookahead: str = "short",
    ) -> Stream:
        """Starts a live animation. The other arguments are those of `animate`.

        A causal model holds frames back for its look-ahead, and a Whisper model for its window.

        Args:
            lookahead: With "long", a model that has two gives the frames that `animate` does.
        """
        if lookahead not in LOOKAHEADS:
            raise InputError(f"lookahead must be short or long, not {lookahead!r}")
        if lookahead == "short" and self._live is not self:
            return self._live.stream(
                emotions, fps=fps, seed=seed, sample_rate=sample_rate, style=style, rest=rest
            )
        frame_rate, direction = parse_frame_rate(fps), self._direction(seed, style, rest)
        rate = decode.checked_rate(sample_rate)
        if auto.after_auto(emotions, self._vocabulary) is not None:
            raise InputError("'auto' needs the whole sound, so a stream can't use it")
        spans = read_timeline(emotions, self._vocabulary, math.inf)
        performance = self._perform(_LIVE_STEP_FRAMES, frame_rate, direction, spans, math.inf)
        self._compile(_LIVE_STEP_FRAMES, 1)  # Now, and not in mid-speech.
        return Stream(performance, self._vocabulary, rate)

    def excerpt(
        self,
        take: excerpts.Take,
        emotions: Timeline,
        frames: range,
        *,
        seed: int = 0,
        style: Style = NATURAL,
        phones: Sequence[Phone] = (),
    ) -> Chunk:
        """Returns some of the frames that `animate` gives at 50 a second, and computes no others.

        Args:
            frames: Consecutive frames, of which those past the sound's end are left out.
            phones: Those of an aligned transcript, which the lips must show.
        """
        wanted = range(frames.start, min(frames.stop, len(take)))
        if not wanted or wanted.start < 0:
            raise InputError(f"the sound has {len(take)} frames, and none in {frames}")
        heard = excerpts.frames_heard(self._model.info, wanted)
        performance = self._perform(
            _FILE_STEP_FRAMES,
            Fraction(FRAME_RATE),
            self._direction(seed, style, None),
            self.spans(emotions, take.sound),
            float(take.sound.seconds),
            heard.start,
        )
        performance.runner.set_phones(excerpts.phones_within(phones, heard))
        performance.runner.feed(take.samples_of(heard))
        performance.end(Fraction(wanted.stop, FRAME_RATE))
        return performance.pull().part(slice(wanted.start - heard.start, None))

    def spans(
        self, emotions: Timeline, sound: decode.Sound, sentences: Sequence[Word] = ()
    ) -> list[Span]:
        """Returns the spans of emotion and then of cues that a timeline, or "auto", gives.

        Args:
            sentences: What is said, with starts and ends, so that "auto" needn't listen for it.
        """
        return self._open(emotions)(sound, sentences)

    def with_model(self, model: files.PathLike) -> "Animator":
        """Returns an animator of another model, with this one's poses and recogniser."""
        other = Animator(lookup.read_model(model), self._poses)
        other._recogniser = self._recogniser
        return other

    def compile(self) -> None:
        """Compiles now for every later use: files of any length, and any number of streams."""
        self._compile(_FILE_STEP_FRAMES, 1)
        for animator in self, self._live:  # The long look-ahead and the short one.
            animator._predictor.allow_scaled_lips()
            for size in BATCH_SIZES if self._model.info.config.is_causal else ():
                animator._compile(_LIVE_STEP_FRAMES, size)

    def portable(self, frames: int, style: Style = NATURAL, rest: Rest = None) -> Any:
        """Returns the step of a stream with the short look-ahead, ready to be exported."""
        from emoanim.inference.portable import Portable  # Late, since it imports JAX.

        direction = self._direction(0, style, rest)
        return Portable(self._model.live, self._emotion_set, direction, frames)

    def _compile(self, step_frames: int, batch_size: int) -> None:
        shape = blocking(self._model.info.config, step_frames)
        if (shape.frames, batch_size) not in self._compiled:
            runner = Runner(self._predictor, shape, self._direction(0, NATURAL, None))
            self._predictor.step([runner.inputs()] * batch_size)
            self._compiled.add((shape.frames, batch_size))

    def _open(self, timeline: Timeline) -> Callable[..., list[Span]]:
        """Reads a timeline now, to be laid over a sound later."""
        cues = auto.cues_after_auto(timeline, self._vocabulary)
        spans_over = open_timeline(timeline if cues is None else cues, self._vocabulary)

        def laid_over(sound: decode.Sound, sentences: Sequence[Word] = ()) -> list[Span]:
            spans = spans_over(float(sound.seconds))
            if cues is None:
                return spans
            if self._recogniser:
                return auto.proposed_spans(sound, self._recogniser, self._vocabulary) + spans
            return auto.from_words_and_voice(sound, sentences, self._vocabulary) + spans

        return laid_over

    def _direction(self, seed: int, style: Style, rest: Rest) -> Direction:
        if not isinstance(seed, numbers.Integral) or seed < 0:
            raise InputError(f"the seed must be a whole number of 0 or more, not {seed}")
        return Direction(self._emotion_set.names, int(seed), style, self._rest_weights(rest))

    def _animate(
        self,
        sound: decode.Sound,
        spans: list[Span],
        fps: Fraction,
        direction: Direction,
        phones: Sequence[Phone],
    ) -> Animation:
        performance = self._perform(_FILE_STEP_FRAMES, fps, direction, spans, float(sound.seconds))
        runner, chunks = performance.runner, list[Chunk]()
        runner.set_phones(phones)
        size = 2 * _FILE_STEP_FRAMES * SAMPLES_PER_FRAME
        with decode.seconds_bar("animating", float(sound.seconds)) as bar:
            for piece in decode.in_pieces(sound.chunks(SAMPLE_RATE), size):
                chunks.append(performance.pull())
                runner.feed(piece)
                if len(piece) == size:  # The last piece shares its steps with the ending.
                    runner.catch_up()  # The steps run while the next piece is decoded.
                    bar.update(size / SAMPLE_RATE)
        performance.end(sound.seconds)
        whole = Chunk.join([*chunks, performance.pull()])
        timeline = self.split_cues(spans)
        return Animation(whole.weights, fps, sound, whole.points, whole.head, *timeline)

    def _perform(
        self,
        step_frames: int,
        fps: Fraction,
        direction: Direction,
        spans: list[Span],
        seconds: float,
        first: int = 0,
    ) -> Performance:
        felt, cues = self.split_cues(spans)
        shape = blocking(self._model.info.config, step_frames)
        runner = Runner(self._predictor, shape, direction, felt, seconds, first)
        return Performance(runner, fps, cues, direction.style)

    def split_cues(self, spans: list[Span]) -> tuple[list[Span], list[Span]]:
        marked = [(is_only_cues(span.strengths, self._vocabulary.cues), span) for span in spans]
        return [s for is_cue, s in marked if not is_cue], [s for is_cue, s in marked if is_cue]

    def _rest_weights(self, rest: Rest) -> Float[np.ndarray, "52"]:
        if rest is None:
            return shapes.vector({})
        if self.output != "offsets":
            raise InputError(f"a rest is added only to offsets, and this model gives {self.output}")
        source = "rest" if isinstance(rest, Mapping) else rest
        pose = dict(rest) if isinstance(rest, Mapping) else files.read_yaml(Path(rest))
        return read_pose(pose, source)

    @functools.cached_property
    def _live(self) -> "Animator":
        if (model := self._model.live) is self._model:
            return self
        live = Animator(model)
        live._emotion_set, live._vocabulary = self._emotion_set, self._vocabulary
        return live

    @functools.cached_property
    def _predictor(self) -> Any:
        # Imported late, so that bad input is refused without waiting for JAX.
        from emoanim.inference.predictor import Predictor

        return Predictor(self._model, self._emotion_set)


def load(
    model: files.PathLike | None = None,
    *,
    poses: PoseFiles = None,
    voice_emotions: files.PathLike | None = None,
    speaker: store.Speaker = None,
) -> Animator:
    """Loads a model, and returns an `Animator` of it.

    Args:
        model: "default", "causal" or "whisper", or a workdir, a checkpoint or an exported folder.
        poses: One or more pose files, whose emotions are added or replaced with no training.
        voice_emotions: An ONNX model that stands in for the recogniser behind "auto".
        speaker: A style that the model has learned, or a blend such as {"ann": 0.7, "bo": 0.3}.

    Raises:
        InputError: If the model or a file can't be read.
    """
    if model is None and not poses and voice_emotions is None and not speaker:
        return _shipped()
    stored = lookup.read_model(assets.MODEL if model is None else model)
    return Animator(stored.styled(speaker), poses, voice_emotions)


def animate(
    audio: files.PathLike | np.ndarray,
    emotions: Timeline = None,
    *,
    fps: FrameRate = 30,
    seed: int = 0,
    sample_rate: int | None = None,
    style: Style = NATURAL,
    rest: Rest = None,
    model: files.PathLike | None = None,
    poses: PoseFiles = None,
    track: int | str | None = None,
    channel: int | str | None = None,
    transcript: files.PathLike | None = None,
    speaker: store.Speaker = None,
) -> Animation:
    """Animates a sound in one call. `load` and `Animator.animate` describe the arguments."""
    return load(model, poses=poses, speaker=speaker).animate(
        audio,
        emotions,
        fps=fps,
        seed=seed,
        sample_rate=sample_rate,
        style=style,
        rest=rest,
        track=track,
        channel=channel,
        transcript=transcript,
    )


@functools.cache
def _shipped() -> Animator:
    return Animator(lookup.read_model(assets.MODEL))
