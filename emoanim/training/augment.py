"""Making one recording sound like many voices, rooms and microphones."""

import functools
from collections.abc import Sequence
from typing import Any

import av
import numpy as np
import scipy.fft
import soxr
from jaxtyping import Complex, Float, Int16

from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import audio_frame
from emoanim.corpus.recordings import list_recordings, pieces
from emoanim.errors import InputError

_Samples = Float[np.ndarray, "samples"]
_ROOM_SAMPLES = SAMPLE_RATE // 2
_BANDS = 9
_NOISY_SHARE = 0.35
_MOST_NOISE_HOURS = 10  # It is held in memory, at 115 MB an hour.


class Noises:
    """Sounds that have no voice, such as music, which must not move the lips."""

    def __init__(self, audio: Int16[np.ndarray, "all"]) -> None:
        self.audio = audio

    def alone(self, length: int, rng: np.random.Generator) -> _Samples:
        """One stretch or two, at any pitch, so that a few sounds stand for many."""
        mixed = np.zeros(length, np.float32)
        for _ in range(1 + (rng.random() < 0.15)):
            speed = round(float(np.exp(rng.uniform(-0.6, 0.4))), 2)
            places = rng.integers(len(self.audio)) + np.arange(round(length * speed))
            mixed += at_speed(
                self.audio.take(places, mode="wrap") / np.float32(32768), speed, length
            )
        return mixed

    def under(self, speech: _Samples, rng: np.random.Generator) -> _Samples:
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
    """Playing faster or slower moves pitch and formants, as another throat would."""
    return round(float(np.exp(rng.uniform(-0.2, 0.25))), 2)


def at_speed(samples: Float[np.ndarray, "source"], speed: float, length: int) -> _Samples:
    rate = round(SAMPLE_RATE * speed)
    return _fitted(soxr.resample(samples, rate, SAMPLE_RATE, quality="LQ"), length)


def degraded(samples: _Samples, rng: np.random.Generator) -> _Samples:
    size = scipy.fft.next_fast_len(len(samples) + _ROOM_SAMPLES, real=True)
    hertz = scipy.fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float32)
    spectrum = scipy.fft.rfft(samples, size) * _tone(hertz, rng, 4.0)
    if rng.random() < 0.3:
        spectrum *= scipy.fft.rfft(_room(rng), size)
    # A pause has no level of its own to set the noise against.
    level = max(_strength(spectrum), 0.003 * size**0.5)
    for make, chance in (_hiss, 0.7), (_hum, 0.15 if samples.any() else 0.5):
        if rng.random() < chance:
            noise, decibels = make(hertz, rng), rng.uniform(-45 if samples.any() else -15, -4)
            spectrum += noise * (level / _strength(noise) * _from_db(decibels))
    if rng.random() < 0.2:  # A telephone line, or a cheap microphone.
        spectrum *= (hertz > rng.uniform(0, 300)) & (hertz < rng.uniform(3400, 7000))
    gain = _from_db(rng.triangular(-75, -22, -12)) * size**0.5 / level
    heard = np.clip(scipy.fft.irfft(spectrum * gain, size)[: len(samples)], -1, 1)
    heard = heard.astype(np.float32)
    return through_mp3(heard, int(rng.choice([8000, 16_000]))) if rng.random() < 0.05 else heard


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


def _strength(spectrum: np.ndarray) -> float:
    return float(np.linalg.norm(spectrum)) / len(spectrum) ** 0.5


def _tone(hertz: np.ndarray, rng: np.random.Generator, decibels: float) -> np.ndarray:
    """A random, smooth equaliser."""
    gains = 10 ** (rng.normal(0, decibels, _BANDS) / 20)
    return gains.astype(np.float32) @ _bands(len(hertz))


@functools.cache
def _bands(bins: int) -> Float[np.ndarray, "bands bins"]:
    """Overlapping triangles, which widen with their pitch."""
    places = np.sqrt(np.linspace(0, 1, bins, dtype=np.float32)) * (_BANDS - 1)
    return np.maximum(1 - np.abs(places - np.arange(_BANDS, dtype=np.float32)[:, None]), 0)


@functools.cache
def _white(bins: int) -> Complex[np.ndarray, "more_bins"]:
    """Any stretch of one long spectrum is a new noise, and far cheaper than drawing one."""
    return np.random.default_rng(0).standard_normal(16 * bins, np.float32).view(np.complex64)


def _room(rng: np.random.Generator) -> Float[np.ndarray, "taps"]:
    decay = np.exp(-6.9 * np.arange(_ROOM_SAMPLES) / (SAMPLE_RATE * rng.uniform(0.1, 0.6)))
    response = rng.standard_normal(_ROOM_SAMPLES) * decay
    response *= rng.uniform(0.1, 0.7) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _hiss(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The spectrum of hiss or rumble."""
    white = _white(len(hertz))[rng.integers(7 * len(hertz)) :][: len(hertz)]
    return white * (_tone(hertz, rng, 4.0) * (1 + hertz / 100) ** -max(rng.uniform(-0.3, 1), 0))


def _hum(hertz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The spectrum of the mains, from one pure tone to a buzz."""
    orders = np.arange(1, int(np.exp(rng.uniform(0.7, 4))))
    sizes = orders ** -rng.uniform(0.3, 2) * rng.lognormal(0, rng.uniform(0, 1), len(orders))
    # In step, the harmonics make the pulses of a voice, which is the hard case.
    phases = rng.random(len(orders)) * rng.choice([0, 1]) + rng.random()
    noise = np.zeros(len(hertz), np.complex64)
    bins = np.searchsorted(hertz, rng.choice([50, 60, 100, 120])) * orders
    noise[bins] = sizes * np.exp(2j * np.pi * phases)
    return noise
