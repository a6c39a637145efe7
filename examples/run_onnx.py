"""Runs an exported face over a 16 kHz mono WAV file, with only NumPy and ONNX Runtime.

python examples/run_onnx.py face.onnx speech.wav happy frames.npy

Each saved frame holds the 52 weights, and then the head's yaw, pitch and roll.
"""

import json
import sys
import wave

import numpy as np
import onnxruntime


def animate(model: str, samples: np.ndarray, emotion: str, seed: int = 0) -> np.ndarray:
    session = onnxruntime.InferenceSession(model)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    chunk, strengths, state = (np.zeros(part.shape, np.float32) for part in session.get_inputs())
    state[0] = seed
    if emotion != "neutral":
        strengths[:, facts["emotions"].index(emotion)] = 1  # This may change from frame to frame.

    # Silence before the sound settles the state, and silence after it flushes the last frames.
    size = facts["sample_rate"] // facts["fps"]
    lead, delay = facts["warm_up_frames"], facts["delay_frames"]
    padded = np.pad(samples, (lead * size, (delay + 1) * size + len(chunk)))
    frames = []
    for start in range(0, len(padded) - len(chunk), len(chunk)):
        chunk = padded[start : start + len(chunk)]
        inputs = {"samples": chunk, "emotions": strengths, "state": state}
        weights, head, state = session.run(["weights", "head", "next_state"], inputs)
        frames.append(np.hstack([weights, head]))
    return np.concatenate(frames)[lead + delay :][: -(-len(samples) // size)]


if __name__ == "__main__":
    model, sound, emotion, output = sys.argv[1:]
    onnxruntime.disable_telemetry_events()
    with wave.open(sound) as file:
        if file.getparams()[:3] != (1, 2, 16_000):
            sys.exit("the sound must be mono, at 16 bits and 16 kHz")
        pcm = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    np.save(output, animate(model, pcm.astype(np.float32) / 32768, emotion))
