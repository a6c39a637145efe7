"""A video's sound: the speech with any music under it, at a chosen loudness.

Each step reads the sounds again, a chunk at a time, so that memory stays flat.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from jaxtyping import Float

from emoanim.audio import activity
from emoanim.audio.clock import FRAME_RATE
from emoanim.audio.decode import Sound, in_pieces
from emoanim.export import filters

SOUND_RATE = 48_000
Chunks = Iterator[Float[np.ndarray, "_channels _samples"]]
_SILENT_LUFS = -69  # The meter reads -70 for silence, and for a sound under 0.4 s.
_MOST_GAIN_DB = 30  # More would only bring up the noise of a recording with no voice in it.
_MOST_LIMITED_DB = 6  # More would flatten the voice.
# The limiter's ceiling is -2 dB, since a lossy codec adds about 1 dB to a peak.
_LIMITER = "alimiter=limit=0.79:level=0:latency=1:attack=3:release=40"
# The music's loudness, against the speech's: under it, and in a long pause.
_DUCKED_DB, _OPEN_DB = -15, -7
_SPEECH_RANGE_DB = 20  # What is this far under the speech's loudness is a pause.
_DUCK_SECONDS, _FADE_IN_SECONDS, _FADE_OUT_SECONDS = 0.4, 0.3, 1.0
_ALONE_LUFS = -16  # Stands in for the loudness of speech that is silent.


def mixed(speech: Sound, music: Sound | None, music_gain: float, lufs: float | None) -> Chunks:
    """Yields the sound, which is stereo if it has music, and is as long as the speech.

    One gain serves for all of it, so that a whisper stays quieter than a shout.
    """

    def alone() -> Chunks:
        return (piece[None] for piece in in_pieces(speech.chunks(SOUND_RATE), SOUND_RATE))

    source = _with_music(alone, music, music_gain, float(speech.seconds)) if music else alone
    if lufs is None or (level := loudness(source())) < _SILENT_LUFS:
        return _limited(source(), 0.0) if music else source()
    gain, most = (
        min(lufs - level, _MOST_GAIN_DB),
        min(lufs - level + _MOST_LIMITED_DB, _MOST_GAIN_DB),
    )
    for _ in range(3):  # Makes up for what the limiter takes away.
        gain = min(gain + (short := lufs - loudness(_limited(source(), gain))), most)
        if short < 0.3 or gain == most:
            break
    return _limited(source(), gain)


def loudness(sound: Iterable[np.ndarray]) -> float:
    """Returns the integrated loudness in LUFS, as ITU-R BS.1770 defines it."""
    level = -70.0
    for frame in _filtered(sound, "ebur128=metadata=1"):
        level = float(frame.metadata.get("lavfi.r128.I", level))
    return level


def as_frames(sound: Iterable[np.ndarray]) -> Iterator[av.AudioFrame]:
    """Stamps chunks that are shaped [samples] or [channels, samples] with their times."""
    written = 0
    for chunk in map(np.atleast_2d, sound):
        samples, layout = (
            np.ascontiguousarray(chunk, np.float32),
            ("mono", "stereo")[len(chunk) - 1],
        )
        frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, written, Fraction(1, SOUND_RATE)
        written += frame.samples
        yield frame


def _with_music(
    speech: Callable[[], Chunks], music: Sound, gain: float, seconds: float
) -> Callable[[], Chunks]:
    """Returns a function that plays the speech in both channels, with the music ducked under it."""

    def both() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        looped = itertools.chain.from_iterable(
            map(music.stereo_chunks, itertools.repeat(SOUND_RATE))
        )
        pieces = in_pieces((chunk.T.ravel() for chunk in looped), 2 * SOUND_RATE)
        for voice, tune in zip(speech(), pieces, strict=False):
            yield voice[[0, 0]], tune.reshape(-1, 2).T[:, : voice.shape[1]]

    of_speech = loudness(chunk[[0, 0]] for chunk in speech())
    of_speech = _ALONE_LUFS if of_speech < _SILENT_LUFS else of_speech
    of_music = loudness(tune for _, tune in both())
    gain += of_speech - (_ALONE_LUFS if of_music < _SILENT_LUFS else of_music)
    scales = 10 ** ((gain + _ducking(speech(), of_speech)) / 20)
    fade_in, fade_out = (min(fade, seconds / 4) for fade in (_FADE_IN_SECONDS, _FADE_OUT_SECONDS))
    times = np.arange(len(scales)) / FRAME_RATE
    scales *= np.interp(times, (0, fade_in, seconds - fade_out, seconds), (0, 1, 1, 0))

    def mix() -> Chunks:
        for second, (voice, tune) in enumerate(both()):
            at = second + np.arange(voice.shape[1]) / SOUND_RATE
            yield voice + tune * np.interp(at, times, scales).astype(np.float32)

    return mix


def _ducking(speech: Chunks, lufs: float) -> Float[np.ndarray, "frames"]:
    """Returns the music's level in dB every 20 ms. It is down before a word begins."""
    pieces = in_pieces((chunk[0] for chunk in speech), SOUND_RATE // FRAME_RATE)
    power = np.array([*(piece.var() for piece in pieces), 0, 0])
    is_near = activity.widened(power > 10 ** ((lufs - _SPEECH_RANGE_DB) / 10), _DUCK_SECONDS)
    reach = round(_DUCK_SECONDS * FRAME_RATE)
    window = np.hanning(2 * reach + 1)
    share = np.convolve(np.pad(is_near, reach, "edge"), window / window.sum(), "valid")
    return _OPEN_DB + share * (_DUCKED_DB - _OPEN_DB)


def _limited(sound: Chunks, gain: float) -> Chunks:
    louder = (chunk * 10 ** (gain / 20) for chunk in sound)
    return (frame.to_ndarray() for frame in _filtered(louder, _LIMITER, "aformat=fltp"))


def _filtered(sound: Iterable[np.ndarray], *steps: str) -> Iterator[av.AudioFrame]:
    frames = as_frames(sound)
    if (first := next(frames, None)) is None:
        return
    source = f"abuffer=sample_rate={SOUND_RATE}:sample_fmt=fltp:channel_layout={first.layout.name}"
    graph = filters.chain(source, *steps, "abuffersink")
    for frame in itertools.chain([first], frames, [None]):
        graph.push(frame)
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.pull()
