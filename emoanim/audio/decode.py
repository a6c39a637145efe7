"""Decoding a file or an array into chunks of mono samples at a chosen rate."""

import contextlib
import dataclasses
import itertools
import logging
import math
import warnings
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from emoanim.audio import channels, media, packets
from emoanim.audio.channels import USUAL, Selection
from emoanim.errors import InputError, InputWarning, LimitError, located
from emoanim.files import BinaryFile, PathLike

Samples = Float[np.ndarray, "_samples"]
_Mono = tuple[Samples, int]  # With its sample rate, which may change in mid-file.
_LOUDEST = 32  # A loud mix may pass 1, but samples beyond this are integers stored as floats.
_SILENT_PEAK = 1e-4  # Three steps of 16 bits, which is dither.
_ANNOUNCED_SECONDS = 1800


@dataclasses.dataclass(frozen=True, eq=False)
class Sound:
    """A sound that has been checked. A file is read again on each use, to keep memory flat."""

    source: Path | _Mono
    seconds: Fraction
    selection: Selection = USUAL  # Of a file.

    @property
    def name(self) -> str:
        """The file's name without its folder, as valid Unicode."""
        name = self.source.name if isinstance(self.source, Path) else ""
        return name.encode(errors="replace").decode()

    def chunks(self, rate: int) -> Iterator[Samples]:
        blocks = _blocks(self.source, self.selection.track, [])
        return _resampled(blocks, self.selection.channel, rate)

    def stereo_chunks(self, rate: int) -> Iterator[Float[np.ndarray, "2 _samples"]]:
        """Yields the left and the right channel. A sound that isn't stereo has its mean in both."""
        blocks = _blocks(self.source, self.selection.track, [])
        pairs = (
            (b if b.shape[1] == 2 else b.mean(axis=1)[:, None][:, [0, 0]], r) for b, r in blocks
        )
        left, right = itertools.tee(pairs)
        return map(
            np.stack, zip(_resampled(left, 1, rate), _resampled(right, 2, rate), strict=True)
        )


def open_sound(
    audio: PathLike | np.ndarray,
    sample_rate: int | None = None,
    max_seconds: float = math.inf,
    selection: Selection = USUAL,
) -> Sound:
    """Checks a file, or samples shaped [samples] or [samples, channels], and measures it.

    A file that is cut short, damaged or silent is read, with an `InputWarning`.
    """
    faults: list[str] = []
    if isinstance(audio, np.ndarray):
        name, block, rate = "the audio", _as_block(audio), checked_rate(sample_rate)
        if (selection.track or 1) > 1:
            raise InputError(f"no audio track {selection.track}: an array has only 1")
        blocks = packets.split(block, rate)
        seconds, channel, peak = _measure(blocks, selection.channel, name, max_seconds)
        sound = Sound((np.ascontiguousarray(channels.to_mono(block, channel)), rate), seconds)
    else:
        name, path = str(audio), Path(audio)
        track = _survey(path, selection.track, faults)
        blocks = _blocks(path, track, faults)
        seconds, channel, peak = _measure(blocks, selection.channel, name, max_seconds)
        sound = Sound(path.absolute(), seconds, Selection(track, channel))
    if not seconds:
        cause = f"it is {faults[0]}" if faults else "it holds no samples"
        raise InputError(f"{name} has no sound: {cause}")
    notes = faults[:1]
    if peak < _SILENT_PEAK:
        notes.append("silent throughout" + " in that track or channel" * (selection != USUAL))
    for note in notes:
        warnings.warn(f"{name} is {note}", InputWarning, stacklevel=1)
    return sound


def mono_samples(
    frames: Iterable[av.AudioFrame], rate: int, channel: int | None = None
) -> Iterator[Samples]:
    return _resampled(packets.as_blocks(frames), channel, rate)


def seconds_bar(action: str, total: float | None = None) -> tqdm:
    """Makes a progress bar over a sound, which shows only on a terminal and after a second."""
    return tqdm(None, action, total, False, unit="s", unit_scale=True, delay=1, disable=None)


def audio_frame(samples: Samples, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None]), "flt", "mono")
    frame.sample_rate = rate
    return frame


def in_pieces(chunks: Iterable[Samples], size: int) -> Iterator[Samples]:
    """Yields the same samples `size` at a time, with a shorter last piece."""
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
    """Resamples a sound in pieces. Call it with None to flush the last samples."""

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


def check_range(samples: Samples | channels.Block, name: str) -> float:
    """Refuses samples that aren't finite or are far too large, and returns their peak."""
    peak = float(np.abs(samples).max(initial=0))
    if not math.isfinite(peak):
        raise InputError(f"{name} holds samples that are NaN or infinite")
    if peak > _LOUDEST:
        raise InputError(f"{name} holds a sample of {peak:g}. Scale floats to lie from -1 to 1.")
    return peak


def mono(audio: Any) -> Samples:
    with np.errstate(all="ignore"):  # `check_range` has clearer words for such samples.
        return channels.to_mono(_as_block(audio), None)


def _as_block(audio: Any) -> channels.Block:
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
        block = np.divide(audio, np.float32(full_scale), dtype=np.float32)
    return block if block.ndim == 2 else block[:, None]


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


def _survey(path: Path, track: int | None, faults: list[str]) -> int:
    """Returns the track to hear, and adds the faults that show without decoding."""
    with _open_file(path) as file:
        mismatch = media.size_mismatch(file, media.joined_parts(file)[-1])
        with media.open_media(file, str(path)) as container, located(path):
            track = media.track_number(container, track)
            if (stated := (container.duration or 0) / av.time_base) > _ANNOUNCED_SECONDS:
                length = tqdm.format_interval(stated)
                logging.getLogger(__name__).info("reading %s, which lasts %s", path.name, length)
            faults += filter(
                None, [media.truncation(container, media.scan_end(container)), mismatch]
            )
    return track


def _measure(
    blocks: Iterable[packets.Timed], channel: int | None, name: str, max_seconds: float
) -> tuple[Fraction, int | None, float]:
    """Returns the length, the channel to hear, and the peak."""
    seconds, peak, balance = Fraction(0), 0.0, channels.Balance()
    with seconds_bar("reading") as bar:
        for block, rate in blocks:
            if channel is not None:
                with located(name):
                    block = channels.to_mono(block, channel)[:, None]
            peak = max(peak, check_range(block, name))
            balance.add(block)
            seconds += Fraction(len(block), rate)
            if seconds > max_seconds:
                raise LimitError(f"{name} is longer than the limit of {max_seconds:g} seconds")
            bar.update(len(block) / rate)
    return seconds, channel or balance.rescue, peak


def _blocks(source: Path | _Mono, track: int | None, faults: list[str]) -> Iterator[packets.Timed]:
    if not isinstance(source, Path):
        yield from packets.split(source[0][:, None], source[1])
        return
    with _open_file(source) as file:
        for start in media.joined_parts(file):
            with media.open_media(file, str(source), start) as container:
                with located(source):
                    stream = container.streams.audio[media.track_number(container, track) - 1]
                yield from packets.played(container, stream, faults)


def _resampled(
    blocks: Iterable[packets.Timed], channel: int | None, rate: int
) -> Iterator[Samples]:
    for source_rate, run in itertools.groupby(blocks, lambda block: block[1]):
        pieces = itertools.chain((channels.to_mono(block, channel) for block, _ in run), [None])
        yield from filter(len, map(Resampler(source_rate, rate), pieces))
