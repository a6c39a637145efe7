"""The 61 channels of Live Link Face, and the CSV that its app records."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.face import eyes, livelink_csv, shapes

CHANNELS = (
    *(name[0].upper() + name[1:] for name in shapes.NAMES),
    *(part + turn for part in ("Head", "LeftEye", "RightEye") for turn in ("Yaw", "Pitch", "Roll")),
)
# The app's header has these two pairs the other way round from Epic's own list.
_SWAPPED = {"JawLeft": "JawRight", "MouthLeft": "MouthRight"}
_SWAPPED |= {right: left for left, right in _SWAPPED.items()}
TIMECODE_RATE = 60


def channels(
    weights: Float[np.ndarray, "frames 52"], head: Float[np.ndarray, "frames 3"] | None
) -> Float[np.ndarray, "frames 61"]:
    """Returns the 61 channels. Angles are radians: an eye's yaw grows rightward, its pitch down."""

    def look(towards: str, away: str) -> np.ndarray:
        first, second = (weights[:, shapes.INDEX[f"eyeLook{name}"]] for name in (towards, away))
        return np.radians(eyes.FULL_LOOK_DEGREES) * (first - second)

    still = np.zeros(len(weights))
    return np.column_stack([
        weights,
        np.zeros((len(weights), 3)) if head is None else np.radians(head) * livelink_csv.HEAD_SIGNS,
        look("InLeft", "OutLeft"), look("DownLeft", "UpLeft"), still,
        look("OutRight", "InRight"), look("DownRight", "UpRight"), still,
    ])  # fmt: skip


def write_csv(frames: Frames, path: Path, _: Staging) -> None:
    header = [_SWAPPED.get(name, name) for name in CHANNELS]
    values = channels(frames.values, frames.head)[:, [CHANNELS.index(name) for name in header]]
    with path.open("w", newline="") as file:
        file.write(",".join(["Timecode", "BlendShapeCount", *header]) + "\n")
        for time, row in zip(frames.times.tolist(), values, strict=True):
            cells = (f"{value:z.10f}" for value in row.tolist())
            file.write(f"{_timecode(time)},{len(header)},{','.join(cells)}\n")


def _timecode(time: float) -> str:
    """Writes a time as a timecode, whose last field is frames with their thousandths."""
    seconds, thousandths = divmod(round(1000 * TIMECODE_RATE * time), 1000 * TIMECODE_RATE)
    return (
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{thousandths / 1000:06.3f}"
    )
