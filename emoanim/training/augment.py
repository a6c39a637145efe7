"""Audio augmentation, which makes one recording sound like many voices, rooms and microphones."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import av
import numpy as np
import scipy.fft
import soxr
from grain.multiprocessing import SharedMemoryArray
from jax import lax
from jaxtyping import Float, Int16

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import audio_frame
from emoanim.corpus.recordings import list_recordings, pieces
from emoanim.errors import InputError

_Samples = Float[np.ndarray, "samples"]
_ROOM_SAMPLES = SAMPLE_RATE // 2
_BANDS, _HARMONICS = 9, 54
_NOISY_SHARE, _MP3_SHARE = 0.35, 0.05
_MOST_NOISE_HOURS = 10  # It is held in memory, at 115 MB an hour.


class Noises:
    """Sounds that have no voice, such as music, which must not move the lips."""

    def __init__(self, audio: Int16[np.ndarray, "all"]) -> None:
        self.audio: np.ndarray = audio

    def share(self) -> None:
        """Moves them to shared memory, so that reader processes don't each hold a copy."""
        shared = SharedMemoryArray(self.audio.shape, self.audio.dtype)
        shared.unlink_on_del()
        shared[:] = self.audio
        self.audio = shared

    def alone(self, length: int, rng: np.random.Generator) -> _Samples:
        """Draws one or two stretches of noise at any pitch, so that a few sounds stand for many."""
        mixed = np.zeros(length, np.float32)
        for _ in range(1 + (rng.random() < 0.15)):
            speed = round(float(np.exp(rng.uniform(-0.6, 0.4))), 2)
            count = round(length * speed)
            start = rng.integers(max(len(self.audio) - count, 0) + 1)
            stretch = np.resize(self.audio[start : start + count], count)
            mixed += at_speed(stretch / np.float32(32768), speed, length)
        return mixed

    def under(self, speech: _Samples, rng: np.random.Generator) -> _Samples:
        """Mixes noise under speech, at a random signal-to-noise ratio."""
        noise = self.alone(len(speech), rng)
        gain = _from_db(rng.uniform(-22, 2)) * speech.std() / max(noise.std(), 1e-3)
        return speech + np.float32(gain) * noise

    def perhaps_with(self, samples: _Samples, rng: np.random.Generator) -> _Samples:
        if not samples.any():
            return self.alone(len(samples), rng) if rng.random() > 0.25 else samples
        return self.under(samples, rng) if rng.random() < _NOISY_SHARE else samples


def read_noises(inputs: Sequence[str]) -> Noises | None:
    parts, count = [], 0
    for recording in list_recordings(inputs, reads_text=False):
        for piece in pieces(recording):
            parts.append(piece.audio)
            if (count := count + len(piece.audio)) > _MOST_NOISE_HOURS * 3600 * SAMPLE_RATE:
                raise InputError(f"the noise is longer than the limit of {_MOST_NOISE_HOURS} hours")
    return Noises(np.concatenate(parts)) if parts else None


def draw_speed(rng: np.random.Generator) -> float:
    """Draws a speed perturbation, which moves pitch and formants as another throat would."""
    return round(float(np.exp(rng.uniform(-0.2, 0.25))), 2)


def at_speed(samples: Float[np.ndarray, "source"], speed: float, length: int) -> _Samples:
    rate = round(SAMPLE_RATE * speed)
    return _fitted(soxr.resample(samples, rate, SAMPLE_RATE, quality="LQ"), length)


class Channel(NamedTuple):
    """The random settings of a room, an equaliser, noise and a microphone. A size of 0 is off."""

    tone: Any  # The gain of each band.
    hiss_tone: Any
    hum_sizes: Any  # Of each harmonic.
    hum_phases: Any
    room: Any  # The size of the echo, against the direct sound.
    room_seconds: Any
    hiss: Any  # Against the voice.
    hiss_slope: Any
    hum: Any
    hum_hertz: Any
    place: Any  # From 0 to 1: which stretch of white noise the room and the hiss are made of.
    lowest_hertz: Any
    highest_hertz: Any
    gain: Any  # 0 marks samples that have been through their channel already.
    first: Any  # Samples outside these are silent.
    last: Any

    def packed(self) -> Float[np.ndarray, "numbers"]:
        return np.hstack(self, dtype=np.float32)

    @classmethod
    def unpacked(cls, row: Float[Any, "numbers"]) -> "Channel":
        ends = np.cumsum([_BANDS, _BANDS, _HARMONICS, _HARMONICS]).tolist()
        *vectors, scalars = row.__array_namespace__().split(row, ends)
        return cls(*vectors, *scalars)


def draw_channel(samples: _Samples, rng: np.random.Generator) -> Channel:
    has_sound = samples.any()

    def noise(chance: float) -> float:
        return (rng.random() < chance) * _from_db(rng.uniform(-45 if has_sound else -15, -4))

    # Hum runs from one pure tone to a buzz. In step, its harmonics make the pulses of a voice.
    orders = np.arange(1, _HARMONICS + 1)
    sizes = orders ** -rng.uniform(0.3, 2) * rng.lognormal(0, rng.uniform(0, 1), _HARMONICS)
    is_narrow = rng.random() < 0.2  # A telephone line, or a cheap microphone.
    return Channel(
        tone=10 ** (rng.normal(0, 4, _BANDS) / 20),
        hiss_tone=10 ** (rng.normal(0, 4, _BANDS) / 20),
        hum_sizes=sizes * (orders < int(np.exp(rng.uniform(0.7, 4)))),
        hum_phases=rng.random(_HARMONICS) * rng.integers(2) + rng.random(),
        room=(rng.random() < 0.3) * rng.uniform(0.1, 0.7),
        room_seconds=rng.uniform(0.1, 0.6),
        hiss=noise(0.7),
        hiss_slope=max(rng.uniform(-0.3, 1), 0),
        hum=noise(0.15 if has_sound else 0.5),
        hum_hertz=(50, 60, 100, 120)[rng.integers(4)],
        place=rng.random(),
        lowest_hertz=rng.uniform(0, 300) if is_narrow else 0,
        highest_hertz=rng.uniform(3400, 7000) if is_narrow else SAMPLE_RATE,
        gain=_from_db(rng.triangular(-75, -22, -12)),
        first=0,
        last=len(samples),
    )


def through_channel(
    samples: Float[Any, "samples"], packed: Float[Any, "numbers"]
) -> Float[Any, "samples"]:
    """Applies a packed `Channel`, to NumPy arrays in a reader or to JAX arrays in the step."""
    xp, channel = samples.__array_namespace__(), Channel.unpacked(packed)
    fft = scipy.fft if xp is np else xp.fft
    size = scipy.fft.next_fast_len(len(samples) + _ROOM_SAMPLES, real=True)
    hertz, bands, white = _tables(size)

    def is_needed(amount: Any) -> bool:
        return xp is not np or amount != 0

    def stretch(length: int) -> Any:
        start = (channel.place * (len(white) - length)).astype("int32")
        return white[start:][:length] if xp is np else lax.dynamic_slice(white, [start], [length])

    def strength(spectrum: Any) -> Any:
        return xp.sqrt(xp.vdot(spectrum, spectrum).real / len(spectrum))

    spectrum = fft.rfft(samples, size) * (channel.tone @ bands)
    if is_needed(channel.room):
        clock = np.arange(_ROOM_SAMPLES, dtype=np.float32) / SAMPLE_RATE
        echo = stretch(_ROOM_SAMPLES).real * xp.exp(-6.9 * clock / channel.room_seconds)
        spectrum *= 1 + fft.rfft(echo * (channel.room / xp.linalg.norm(echo)), size)
    # A pause has no level of its own to set the noise against.
    level = xp.maximum(strength(spectrum), 0.003 * size**0.5)
    if is_needed(channel.hiss):
        colour = (channel.hiss_tone @ bands) * (1 + hertz / 100) ** -channel.hiss_slope
        hiss = stretch(len(hertz)) * colour
        spectrum += hiss * (level * channel.hiss / strength(hiss))
    if is_needed(channel.hum):
        spacing = xp.ceil(channel.hum_hertz / hertz[1]).astype("int32")
        order, remainder = divmod(np.arange(len(hertz), dtype=np.int32), spacing)
        harmonics = xp.pad(channel.hum_sizes * xp.exp(2j * np.pi * channel.hum_phases), 1)
        hum = harmonics[xp.minimum(order, _HARMONICS + 1)] * (remainder == 0)
        spectrum += hum * (level * channel.hum / strength(hum))
    is_passed = (hertz >= channel.lowest_hertz) & (hertz < channel.highest_hertz)
    spectrum *= is_passed * (channel.gain * size**0.5 / level)
    heard = xp.clip(fft.irfft(spectrum, size)[: len(samples)], -1, 1)
    return xp.where(channel.gain == 0, samples, _within(heard, channel))


def recorded(
    samples: _Samples, channel: Channel, rng: np.random.Generator, defers: bool = False
) -> dict[str, np.ndarray]:
    """Returns the augmented "samples" or, if it `defers`, the plain ones and their "channel"."""
    bit_rate = (8000, 16_000)[rng.integers(2)] * (rng.random() < _MP3_SHARE)
    if bit_rate or not defers:  # Only a reader can run the codec, which comes last.
        samples = through_channel(samples, channel.packed())
        samples = _within(through_mp3(samples, bit_rate), channel) if bit_rate else samples
        channel = channel._replace(gain=0)
    return {"samples": samples} | ({"channel": channel.packed()} if defers else {})


def degraded(samples: _Samples, rng: np.random.Generator) -> _Samples:
    return recorded(samples, draw_channel(samples, rng), rng)["samples"]


def through_mp3(samples: _Samples, bit_rate: int) -> _Samples:
    encoder = av.CodecContext.create("libmp3lame", "w")
    encoder.sample_rate, encoder.layout, encoder.format = SAMPLE_RATE, "mono", "fltp"
    encoder.bit_rate, encoder.options = bit_rate, {"compression_level": "9"}
    decoder: Any = av.CodecContext.create("mp3float", "r")
    packets = [*encoder.encode(audio_frame(samples, SAMPLE_RATE)), *encoder.encode(None)]
    frames = [frame.to_ndarray()[0] for packet in packets for frame in decoder.decode(packet)]
    return _fitted(np.concatenate(frames), len(samples))


def _fitted(samples: Float[np.ndarray, "source"], length: int) -> _Samples:
    return np.pad(samples[:length], (0, max(length - len(samples), 0)))


def _from_db(decibels: float) -> float:
    return 10 ** (decibels / 20)


def _within(samples: Float[Any, "samples"], channel: Channel) -> Float[Any, "samples"]:
    places = np.arange(len(samples), dtype=np.float32)
    return samples * ((places >= channel.first) & (places < channel.last))


@functools.lru_cache(8)
def _tables(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each bin's frequency, the equaliser's triangular bands, and a white spectrum."""
    hertz = scipy.fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float32)
    places = np.sqrt(hertz / hertz[-1]) * (_BANDS - 1)
    bands = np.maximum(1 - np.abs(places - np.arange(_BANDS, dtype=np.float32)[:, None]), 0)
    # Any stretch of it is a new noise, and far cheaper than drawing one.
    white = np.random.default_rng(0).standard_normal(8 * size, np.float32).view(np.complex64)
    return hertz, bands, white
