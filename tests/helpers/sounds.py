"""Sounds for the tests, and ways to write them to files."""

import wave

import av
import numpy as np

from emoanim import assets
from emoanim.audio.decode import audio_frame, open_sound

SPEECH = np.concatenate(list(open_sound(assets.EXAMPLE_SPEECH).chunks(16_000)))
SHORT = SPEECH[:50_001]
SAID = (
    "Good morning, and welcome back! Wait, you bought me a puppy? "
    "He's wearing my blue boots! But now he has to move away."
)
WORDS = """Good morning, and welcome back! Wait, you bought me a puppy?
    He's wearing my blue boots! But now he has to move away. """


def tone(rate, seconds=2.0):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)).astype(
        np.float32
    )


def write_wav(path, samples, rate, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").repeat(channels).tobytes())
    return path


def encode(path, container_format, codec, seconds=8.0):
    options = {"movflags": "+faststart"} if container_format == "mp4" else {}
    with av.open(str(path), "w", container_format, options=options) as container:
        stream = container.add_stream(codec, 48_000, layout="mono")
        frame = audio_frame(tone(48_000, seconds), 48_000)
        frame.pts = 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def write_channels(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, 16_000, 0, "NONE", ""))
        file.writeframes((np.stack(channels, axis=1) * 32767).astype("<i2").tobytes())
    return path
