"""An exported ONNX file: what its metadata holds, and running it as a device would."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Float, UInt64

from emoanim import files, schema
from emoanim.audio.clock import FRAME_RATE, SAMPLES_PER_FRAME
from emoanim.errors import InputError, needs_extra
from emoanim.model.provenance import Provenance
from emoanim.timeline.spans import Span

FORMAT_VERSION = 2
INPUTS, OUTPUTS = ("samples", "emotions", "state"), ("weights", "next_state", "head")


class Metadata(msgspec.Struct, frozen=True):
    """Each field is a key of the file's metadata, with its value as JSON. Other tools add keys."""

    version: int
    sample_rate: int
    fps: int
    frames: int
    state_size: int
    delay_frames: int
    warm_up_frames: int
    emotions: tuple[str, ...]
    synonyms: dict[str, tuple[str, ...]]
    names: tuple[str, ...]
    step: int
    provenance: Provenance
    look_strengths: dict[str, float]  # Each `Look.strength`, by its emotion.
    trained_on: bytes  # `StoredModel.trained_on`, in little-endian order.


def is_onnx(location: str) -> bool:
    return location.lower().endswith(".onnx") and not Path(location).is_dir()


class OnnxFace:
    def __init__(self, path: Path) -> None:
        with needs_extra("onnx"):
            import onnxruntime
        onnxruntime.disable_telemetry_events()
        data, options = files.read_bytes(path), onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The steps are too small to share.
        try:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"{path} is not an ONNX model, or is damaged: {error}") from None
        self.digest = hashlib.sha256(data).hexdigest()[:16]
        self.metadata = _parse(self._session.get_modelmeta().custom_metadata_map, path)

    @property
    def trained_on(self) -> UInt64[np.ndarray, "_ 2"]:
        return np.frombuffer(self.metadata.trained_on, "<u8").reshape(-1, 2)

    def animate(
        self, samples: Float[np.ndarray, " samples"], spans: Sequence[Span], seed: int = 0
    ) -> tuple[Float[np.ndarray, "frames 52"], Float[np.ndarray, "frames 3"]]:
        """Returns the weights and the head's angles, for a sound at 16 kHz."""
        facts, count = self.metadata, math.ceil(len(samples) / SAMPLES_PER_FRAME)
        lead, first = facts.warm_up_frames, facts.warm_up_frames + facts.delay_frames
        calls = math.ceil((first + count) / facts.frames)
        after = calls * facts.frames - lead - count
        sound = np.zeros(calls * facts.frames * SAMPLES_PER_FRAME, np.float32)
        sound[lead * SAMPLES_PER_FRAME :][: len(samples)] = samples
        edges = np.minimum(np.arange(count + 1), len(samples) / SAMPLES_PER_FRAME) / FRAME_RATE
        strengths = np.zeros((count, len(facts.emotions)), np.float32)
        for span in spans:
            covered = np.diff(edges.clip(span.start, span.end)) / np.diff(edges)
            strengths += np.outer(covered, [span.strengths.get(e, 0) for e in facts.emotions])
        strengths = np.pad(strengths, [(lead, after), (0, 0)], "edge")

        state, rows = np.zeros(facts.state_size, np.float32), []
        state[0] = seed
        for block in zip(np.split(sound, calls), np.split(strengths, calls), strict=True):
            inputs = dict(zip(INPUTS, (*block, state), strict=True))
            weights, state, head = self._session.run(OUTPUTS, inputs)
            rows.append((weights, head))
        weights, head = (np.concatenate(part)[first:][:count] for part in zip(*rows, strict=True))
        return weights, head


def _parse(texts: dict[str, str], path: Path) -> Metadata:
    ours = {key: texts[key] for key in Metadata.__struct_fields__ if key in texts}
    if "provenance" not in ours:
        raise InputError(
            f"{path} lacks the metadata that `emoanim export` writes. If an earlier release made "
            "it, export the model again. If another tool changed it, copy its metadata_props over."
        )
    plain = {key: files.parse_json(text, f"{path}'s {key}") for key, text in ours.items()}
    schema.check_version(plain, FORMAT_VERSION, path)
    metadata = schema.convert(plain, Metadata, path)
    if len(metadata.trained_on) % 16:
        raise InputError(f"{path} is damaged: its trained_on is cut short")
    return metadata
