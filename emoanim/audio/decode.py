"""Any sound, from a file or an array, as chunks of mono samples at a chosen rate."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import Float

from emoanim.audio import media
from emoanim.errors import InputError, LimitError
from emoanim.files import BinaryFile, PathLike

Samples = Float[np.ndarray, "_samples"]
_Block = tuple[Samples, int]  # With its sample rate, which may change in mid-file.
_BLOCK_SAMPLES = 32_768
_MAX_BAD_PACKETS = 3
_LOUDEST = 32  # A hot mix passes 1. Far beyond that, these are integers stored as floats.


@dataclasses.dataclass(frozen=True, eq=False)
class Sound:
    """A sound that has been checked. A file is read again on each use, to keep memory flat."""

    source: Path | _Block
    seconds: Fraction

    @property
    def name(self) -> str:
        """The file's, without its folder, as valid text."""
        name = self.source.name if isinstance(self.source, Path) else ""
        return name.encode(errors="replace").decode()

    def chunks(self, rate: int) -> Iterator[Samples]:
        return _resampled(_blocks(self.source), rate)


def open_sound(
    audio: PathLike | np.ndarray, sample_rate: int | None = None, max_seconds: float = math.inf
) -> Sound:
    """Checks a file, or samples shaped [samples] or [samples, channels], and measures it."""
    if isinstance(audio, np.ndarray):
        source: Path | _Block = mono(audio), checked_rate(sample_rate)
        name = "the audio"
    else:
        source, name = Path(audio), str(audio)
        with _open_file(Path(audio)) as file:
            media.check_playable(file, name)
    seconds = Fraction(0)
    for samples, rate in _blocks(source):
        check_range(samples, name)
        seconds += Fraction(len(samples), rate)
        if seconds > max_seconds:
            raise LimitError(f"{name} is longer than the limit of {max_seconds:g} seconds")
    if not seconds:
        raise InputError(f"{name} has no sound: it holds no samples")
    return Sound(source.absolute() if isinstance(source, Path) else source, seconds)


def mono_samples(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[Samples]:
    return _resampled(_downmixed(frames), rate)


def audio_frame(samples: Samples, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), "flt", "mono")
    frame.sample_rate = rate
    return frame


def in_pieces(chunks: Iterable[Samples], size: int) -> Iterator[Samples]:
    """The same samples, `size` at a time until the last piece."""
    parts, held = [], 0
    for chunk in chunks:
        parts.append(chunk)
        held += len(chunk)
        if held >= size:
            *whole, rest = np.split(np.concatenate(parts), range(size, held + 1, size))
            yield from whole
            parts, held = [rest], len(rest)
    if held:
        yield np.concatenate(parts)


class Resampler:
    """Keeps its place between calls. None gives what it still holds."""

    def __init__(self, source_rate: int, rate: int) -> None:
        self._source_rate, self._is_needed = source_rate, source_rate != rate
        self._resampler = av.AudioResampler("flt", "mono", rate)

    def __call__(self, samples: Samples | None) -> Samples:
        results = [np.zeros(0, np.float32)]
        if not self._is_needed:
            return results[0] if samples is None else samples
        if samples is None or len(samples):
            frame = None if samples is None else audio_frame(samples, self._source_rate)
            results += [result.to_ndarray()[0] for result in self._resampler.resample(frame)]
        return np.concatenate(results)


def checked_rate(rate: int | None) -> int:
    if rate is None or not 1_000 <= rate <= 768_000:
        raise InputError("an array of samples needs a sample_rate from 1000 to 768000")
    return int(rate)


def check_range(samples: Samples, name: str) -> None:
    peak = np.abs(samples).max(initial=0)
    if not np.isfinite(peak):
        raise InputError(f"{name} holds samples that are NaN or infinite")
    if peak > _LOUDEST:
        raise InputError(f"{name} holds a sample of {peak:g}. Scale floats to lie from -1 to 1.")


def mono(audio: Any) -> Samples:
    if not isinstance(audio, np.ndarray):
        raise InputError(f"audio must be a NumPy array, not {type(audio).__name__}")
    is_shaped = audio.ndim == 1 or (audio.ndim == 2 and 0 < audio.shape[1] <= 64)
    if audio.dtype.kind not in "if" or not is_shaped:
        raise InputError(
            "audio must be floats or signed integers, shaped [samples] or [samples, channels], "
            f"not {audio.dtype} shaped {list(audio.shape)}"
        )
    if audio.dtype == np.int64:
        raise InputError("audio of int64 has no known full scale. Give int16, int32 or floats.")
    full_scale = -np.iinfo(audio.dtype).min if audio.dtype.kind == "i" else 1
    with np.errstate(all="ignore"):  # `check_range` has clearer words for such samples.
        mixed = audio.mean(axis=1, dtype=np.float32) if audio.ndim == 2 else audio
        return mixed.astype(np.float32) / np.float32(full_scale)


@contextlib.contextmanager
def _open_file(path: Path) -> Iterator[BinaryFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    with file:
        if not file.seekable():
            raise InputError(f"can't read {path}: it is a pipe. Save the sound to a file first.")
        yield file


def _blocks(source: Path | _Block) -> Iterator[_Block]:
    if not isinstance(source, Path):
        samples, rate = source
        for start in range(0, len(samples), _BLOCK_SAMPLES):
            yield samples[start : start + _BLOCK_SAMPLES], rate
        return
    with _open_file(source) as file, media.open_media(file, str(source)) as container:
        if not container.streams.audio:
            raise InputError(f"{source} has no sound: it holds no audio stream")
        try:
            yield from _downmixed(_frames(container))
        except av.FFmpegError as error:
            raise InputError(f"{source} is truncated or damaged: {error.strerror}") from None


def _frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    """Steps over a few bad packets, as players do: tags and joins in an MP3 look like them."""
    bad_packets = 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if (bad_packets := bad_packets + 1) > _MAX_BAD_PACKETS:
                raise


def _downmixed(frames: Iterable[av.AudioFrame]) -> Iterator[_Block]:
    """Averages the channels. FFmpeg's own downmix changes the level and needs a known layout."""
    for (_, channels, rate), run in itertools.groupby(
        frames, lambda frame: (frame.format.name, frame.layout.nb_channels, frame.sample_rate)
    ):
        to_float = av.AudioResampler("flt")
        for frame in run:
            frame.pts = None
            for packed in to_float.resample(frame):
                yield packed.to_ndarray().reshape(-1, channels).mean(axis=1), rate


def _resampled(blocks: Iterable[_Block], rate: int) -> Iterator[Samples]:
    for source_rate, run in itertools.groupby(blocks, lambda block: block[1]):
        pieces = itertools.chain((samples for samples, _ in run), [None])
        yield from filter(len, map(Resampler(source_rate, rate), pieces))
