"""Speech and a timeline to an animation."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from emoanim import assets, files
from emoanim.audio import channels, decode
from emoanim.audio.clock import SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.phones import Phone
from emoanim.errors import InputError, TranscriptError
from emoanim.face import gestures, shapes
from emoanim.face.poses import read_pose
from emoanim.inference import auto
from emoanim.inference.animation import Animation
from emoanim.inference.frame_rate import FrameRate, parse_frame_rate
from emoanim.inference.performance import Chunk, Direction, Performance
from emoanim.inference.repertoire import PoseFiles, repertoire_of
from emoanim.inference.stream import Stream
from emoanim.inference.style import NATURAL, Style
from emoanim.inference.transcript import Aligned, align_script, read_transcript
from emoanim.inference.voice_emotions import OnnxRecogniser, shipped_recogniser
from emoanim.model import store
from emoanim.speech.choice import VoiceChoice, voice_for
from emoanim.timeline.entries import is_only_cues
from emoanim.timeline.reading import Timeline, open_timeline, read_timeline
from emoanim.timeline.script import read_script
from emoanim.timeline.spans import Span
from emoanim.timeline.vocabulary import NEUTRAL, Vocabulary

Rest = Mapping[str, float] | files.PathLike | None
LOOKAHEADS = ("short", "long")
_FILE_STEP_FRAMES, _LIVE_STEP_FRAMES = 320, 5


class Animator:
    """A loaded model. It compiles on its first use, once for sounds of every length."""

    def __init__(
        self,
        model: store.StoredModel,
        poses: PoseFiles = None,
        voice_emotions: files.PathLike | None = None,
    ) -> None:
        self._model, self._repertoire = model, repertoire_of(model.info, poses)
        cues = {} if self.output == "landmarks" else gestures.CUES
        self._vocabulary = Vocabulary(self._repertoire.synonyms, cues)
        self._recogniser = None if voice_emotions is None else OnnxRecogniser(Path(voice_emotions))

    @property
    def model(self) -> store.StoredModel:
        return self._model

    @property
    def emotions(self) -> tuple[str, ...]:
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
                one, a list of `Span`, or "auto" to propose the emotions from the voice.
            fps: Frames a second, such as 24, 29.97 or "30000/1001".
            seed: Chooses the blinks, the glances and the head's drift.
            sample_rate: The rate of `audio`, when it is an array.
            style: Scales for the lips, the expression and each kind of generated motion.
            rest: A head's own default weights by name, or a YAML or JSON file of them. Only for a
                model whose `output` is "offsets".
            track: Which of a file's audio tracks to hear, from 1, in place of its default one.
            channel: "left", "right" or a number from 1, to hear in place of the channels' mean.
            transcript: The English words that are said, or a text file or subtitles of them. Tags,
                as in "[angry] Get out!", take their words' times. It needs the `transcript` extra.

        Raises:
            InputError: If an argument can't be used. This comes before any long work.
        """
        direction = self._direction(fps, seed, style, rest)
        spans_over = self._open(emotions)
        script = None if transcript is None else read_transcript(transcript, self._vocabulary)
        if script and script.has_emotions and emotions is not None:
            raise TranscriptError(
                "the transcript has emotions in brackets, so it takes no timeline besides"
            )
        if not isinstance(audio, decode.Sound):
            audio = decode.open_sound(audio, sample_rate, selection=channels.select(track, channel))
        spans, aligned = spans_over(audio), align_script(script, audio) if script else Aligned()
        animation = self._animate(audio, aligned.spans + spans, direction, aligned.sure_phones)
        return dataclasses.replace(animation, words=aligned.words, phones=aligned.phones)

    def say(
        self,
        text: str,
        emotions: Timeline = None,
        *,
        voice: VoiceChoice = None,
        fps: FrameRate = 30,
        seed: int = 0,
        style: Style = NATURAL,
        rest: Rest = None,
    ) -> Animation:
        """Speaks `text`, and animates that. It needs the `speech` extra, or `chinese`.

        Args:
            text: Such as "[happy] We won! [sad:0.6] But it cost us." A tag holds until the next.
            emotions: A timeline, for text with no tags.
            voice: The name of a Piper or Kokoro voice, which is downloaded once, a Piper voice's
                file or folder, or your own `Voice`. By default it follows the text's language.
        """
        direction = self._direction(fps, seed, style, rest)
        script = read_script(text, self._vocabulary)
        if script.has_emotions and emotions is not None:
            raise InputError("the text has emotions in brackets, so it takes no timeline besides")
        spans_over = self._open(emotions)
        marks = [before for before, _ in script.tags]
        speech = voice_for(script.words, voice).say(script.words, marks)
        sound = decode.open_sound(speech.samples, speech.sample_rate)
        spans = script.spans(speech.mark_times, float(sound.seconds))
        return self._animate(sound, spans + spans_over(sound), direction, speech.phones)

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
        direction, rate = self._direction(fps, seed, style, rest), decode.checked_rate(sample_rate)
        if auto.after_auto(emotions, self._vocabulary) is not None:
            raise InputError("'auto' needs the whole sound, so a stream can't use it")
        spans = read_timeline(emotions, self._vocabulary, math.inf)
        performance = self._perform(direction, spans, math.inf, _LIVE_STEP_FRAMES)
        self._predictor.compile(_LIVE_STEP_FRAMES)  # Now, and not in mid-speech.
        return Stream(performance, self._vocabulary, rate)

    def compile(self) -> None:
        """Compiles now for every later use: files of any length, and any number of streams."""
        self._predictor.compile(_FILE_STEP_FRAMES)
        self._live._predictor.compile(_LIVE_STEP_FRAMES, together=True)

    def _open(self, timeline: Timeline) -> Callable[[decode.Sound], list[Span]]:
        """Reads a timeline now, to be laid over a sound later."""
        cues = auto.after_auto(timeline, self._vocabulary)
        spans_over = open_timeline(timeline if cues is None else cues, self._vocabulary)

        def laid_over(sound: decode.Sound) -> list[Span]:
            spans = spans_over(float(sound.seconds))
            if cues is None:
                return spans
            if self._parted(spans)[0]:
                raise InputError("only cues may follow 'auto'. Save its .timeline.txt to edit it.")
            recogniser = self._recogniser or shipped_recogniser()
            return auto.proposed_spans(sound, recogniser, self._vocabulary) + spans

        return laid_over

    def _direction(self, fps: FrameRate, seed: int, style: Style, rest: Rest) -> Direction:
        if seed < 0:
            raise InputError(f"the seed must be 0 or more, not {seed}")
        rate = parse_frame_rate(fps)
        return Direction(rate, seed, style, self._rest_weights(rest), self._repertoire)

    def _animate(
        self,
        sound: decode.Sound,
        spans: list[Span],
        direction: Direction,
        phones: Sequence[Phone] = (),
    ) -> Animation:
        performance = self._perform(
            direction, spans, float(sound.seconds), _FILE_STEP_FRAMES, phones
        )
        size, chunks = 4 * _FILE_STEP_FRAMES * SAMPLES_PER_FRAME, []
        with decode.seconds_bar("animating", float(sound.seconds)) as bar:
            for piece in decode.in_pieces(sound.chunks(SAMPLE_RATE), size):
                performance.hear(piece)
                if len(piece) == size:  # The last piece shares its steps with the ending.
                    chunks.append(performance.settled())
                    bar.update(size / SAMPLE_RATE)
        whole = Chunk.join([*chunks, performance.finish(sound.seconds)])
        timeline = self._parted(spans)
        return Animation(whole.weights, direction.fps, sound, whole.points, whole.head, *timeline)

    def _perform(
        self,
        direction: Direction,
        spans: list[Span],
        seconds: float,
        step_frames: int,
        phones: Sequence[Phone] = (),
    ) -> Performance:
        start = functools.partial(self._predictor.start, step_frames=step_frames)
        felt, cues = self._parted(spans)
        return Performance(self._model, start, direction, felt, seconds, cues, phones)

    def _parted(self, spans: list[Span]) -> tuple[list[Span], list[Span]]:
        """The spans of emotions, and those of cues."""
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
        live._repertoire, live._vocabulary = self._repertoire, self._vocabulary
        return live

    @functools.cached_property
    def _predictor(self) -> Any:
        # Imported late, so that bad input is refused without waiting for JAX.
        from emoanim.inference.predictor import Predictor

        return Predictor(self._model)


def load(
    model: files.PathLike | None = None,
    *,
    poses: PoseFiles = None,
    voice_emotions: files.PathLike | None = None,
) -> Animator:
    """Loads the default model, or "whisper", a workdir, a checkpoint or an export.

    `poses` names one or more pose files, whose emotions are added or replaced with no training.
    `voice_emotions` names an ONNX model that stands in for the recogniser behind "auto".
    """
    if model is None and not poses and voice_emotions is None:
        return _shipped()
    return Animator(
        store.read_model(assets.MODEL if model is None else model), poses, voice_emotions
    )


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
) -> Animation:
    """Short for `load(model).animate(...)`. See `Animator.animate`."""
    return load(model, poses=poses).animate(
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
    return Animator(store.read_model(assets.MODEL))
