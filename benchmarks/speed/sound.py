"""Speech of any length."""

import io
import wave

import numpy as np
from jaxtyping import Int16

from emoanim import assets
from emoanim.audio.clock import SAMPLE_RATE
from emoanim.audio.decode import open_sound


def speech(seconds: int) -> Int16[np.ndarray, "samples"]:
    example = np.concatenate(list(open_sound(assets.EXAMPLE_SPEECH).chunks(SAMPLE_RATE)))
    return np.resize((example.clip(-1, 1) * 32767).astype("<i2"), seconds * SAMPLE_RATE)


def wav(samples: Int16[np.ndarray, "samples"]) -> bytes:
    with wave.open(file := io.BytesIO(), "w") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes(samples.tobytes())
    return file.getvalue()
