"""The loss on video: the prediction is drawn on the speaker, and compared with their frames.

A render of the reference head shares no pixels with a real face, so it would give no gradient.
Instead the speaker's own resting picture is moved as the weights move the head's skin, and a soft
dark opening is drawn between the lips.
"""

import io

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from emoanim.audio.clock import FRAME_RATE
from emoanim.avatar import head_points
from emoanim.dataset.view import RecordView
from emoanim.face import framing, landmarks, mouth, shapes

_SIZE = framing.CROP.pixels
_PIXELS_PER_MM = _SIZE / framing.CROP.span_mm
_STRIDE = 2  # Video has about half the model's frame rate.
_KEY_POINTS = slice(0, 468)  # Not the irises.
_SKIN_REACH_PIXELS = 1.5
_EDGE_PIXELS = 0.5
_OPENING_BRIGHTNESS = 0.75  # Of the lips' own seam. Teeth keep a real mouth from being darker.
_PICTURE_NOISE = 0.03
_SHEET_EXAMPLES, _SHEET_COLUMNS = 4, 14


def video_targets(
    clip: RecordView, times: Float[np.ndarray, "frames"], is_used: bool
) -> dict[str, np.ndarray]:
    """Returns the video frames nearest to every other one of `times`, and the resting picture."""
    wanted = times[::_STRIDE]
    if not is_used or not clip.has("crops"):
        blank = np.zeros((_SIZE, _SIZE, 3), np.uint8)
        pictures, positions = np.zeros((len(wanted), *blank.shape), np.uint8), np.zeros(len(wanted))
        rest, points, shown = blank, np.zeros((landmarks.COUNT, 2)), np.zeros(len(wanted))
    else:
        nearest = np.interp(wanted, clip.times, np.arange(len(clip.times))).round().astype(int)
        shown = clip.valid[nearest] & (np.abs(clip.times[nearest] - wanted) < _STRIDE / FRAME_RATE)
        positions = np.interp(clip.times[nearest], times, np.arange(len(times)))
        # The only use of tracking here: to pick one picture with shut lips, and find them in it.
        resting = np.array([clip.most_shut_frame])
        rest, points = (clip.arrays[name][resting][0] for name in ("crops", "crop_landmarks"))
        pictures = clip.arrays["crops"][nearest]
    return {
        "pictures": pictures,
        "picture_frames": positions.astype(np.float32),
        "picture_is_known": shown.astype(np.float32),
        "rest_picture": rest,
        "rest_points": points.astype(np.float32),
    }


def draw(
    weights: Float[Array, "frames 52"],
    rest_picture: Float[Array, "64 64 3"],
    rest_points: Float[Array, "478 2"],
) -> Float[Array, "frames 64 64 3"]:
    """Draws a face by warping its resting picture. It is differentiable in `weights`."""
    rows, columns = jnp.mgrid[:_SIZE, :_SIZE] + 0.5
    pixels = jnp.stack([columns, rows], axis=-1)
    basis = head_points.landmark_basis()[..., :2] * np.array(
        [_PIXELS_PER_MM, -_PIXELS_PER_MM], np.float32
    )
    basis = basis * ~shapes.GENERATED[:, None, None]
    squares = ((pixels[:, :, None] - rest_points[_KEY_POINTS]) ** 2).sum(axis=-1)
    nearness = jax.nn.softmax(-squares / (2 * _SKIN_REACH_PIXELS**2), axis=-1)
    fields = jnp.einsum("yxk,skd->syxd", nearness, basis[:, _KEY_POINTS])
    moved = _sample(rest_picture, pixels - 0.5 - jnp.einsum("fs,syxd->fyxd", weights, fields))

    marks = [landmarks.LIP_MIDDLES[0], *landmarks.MOUTH_CORNERS]
    upper, right, left = rest_points[marks, None] + jnp.einsum(
        "fs,skd->kfd", weights, basis[:, marks]
    )
    gap = (weights @ mouth.LIP_GAP_MM)[:, None, None] * _PIXELS_PER_MM
    half_width = jnp.maximum(left - right, 2)[:, None, None, 0] * 0.42
    across = (columns - (left + right)[:, None, None, 0] / 2) / half_width
    height = gap * jnp.maximum(1 - across**2, 0)
    below = rows - (upper[:, None, None, 1] + gap / 2)
    # The share of each pixel that the opening covers, with soft edges so that it has a gradient.
    cover = jax.nn.sigmoid((below + height / 2) / _EDGE_PIXELS) - jax.nn.sigmoid(
        (below - height / 2) / _EDGE_PIXELS
    )
    opening = _OPENING_BRIGHTNESS * _sample(rest_picture, rest_points[marks[0]])
    return moved + cover[..., None] * (opening - moved)


def draw_batch(
    weights: Float[Array, "batch frames 52"], batch: dict[str, Array]
) -> Float[Array, "batch pictures 64 64 3"]:
    """Draws the prediction at the times of the batch's pictures."""
    shares = jnp.maximum(
        1 - jnp.abs(batch["picture_frames"][..., None] - jnp.arange(weights.shape[1])), 0
    )
    return jax.vmap(draw)(shares @ weights, batch["rest_picture"] / 255, batch["rest_points"])


def video_loss(
    outputs: Float[Array, "batch frames 52"], batch: dict[str, Array]
) -> Float[Array, ""]:
    difference = draw_batch(outputs, batch) - batch["pictures"] / 255
    error = jnp.sqrt(difference**2 + _PICTURE_NOISE**2).mean(axis=-1) - _PICTURE_NOISE
    # The mouth and the chin are nearly all that speech explains.
    lips = batch["rest_points"][:, landmarks.LIP_MIDDLES[1], None, None] + jnp.array([0, 7])
    pixels = jnp.mgrid[:_SIZE, :_SIZE][::-1].transpose(1, 2, 0)
    focus = 0.02 + jnp.exp(-(((pixels - lips) / jnp.array([14, 13])) ** 2).sum(axis=-1))
    per_picture = (error * focus[:, None]).sum(axis=(2, 3)) / focus.sum(axis=(1, 2))[:, None]
    # Pictures can't tell apart shapes that cancel, so weights are drawn to 0, and kept above it.
    restraint = 0.01 * (outputs**2).sum(axis=-1) + 0.5 * (jnp.minimum(outputs, 0) ** 2).sum(axis=-1)
    return 20 * (per_picture * batch["picture_is_known"]).mean() + restraint.mean()


def comparison_sheet(outputs: Float[Array, "batch frames 52"], batch: dict[str, Array]) -> bytes:
    """Returns a PNG in which each row of a speaker's frames has the prediction under it."""
    drawn = np.clip(np.asarray(draw_batch(outputs, batch)) * 255, 0, 255).astype(np.uint8)
    rows = []
    for example in np.argsort(-np.asarray(batch["picture_is_known"]).sum(axis=1))[:_SHEET_EXAMPLES]:
        shown = np.flatnonzero(batch["picture_is_known"][example])
        columns = (
            shown[np.linspace(0, len(shown) - 1, _SHEET_COLUMNS).astype(int)]
            if len(shown)
            else [0] * _SHEET_COLUMNS
        )
        rows += [
            np.hstack(list(np.asarray(pictures[example])[columns]))
            for pictures in (batch["pictures"], drawn)
        ]
    png = io.BytesIO()
    Image.fromarray(np.vstack(rows).repeat(2, axis=0).repeat(2, axis=1)).save(png, "PNG")
    return png.getvalue()


def _sample(
    picture: Float[Array, "64 64 3"], at: Float[Array, "*points 2"]
) -> Float[Array, "*points 3"]:
    """Samples a picture bilinearly, holding its edges."""
    at = jnp.clip(at, 0, _SIZE - 1.001)
    corner = at.astype(jnp.int32)
    right, down = jnp.split(at - corner, 2, axis=-1)
    # Each pixel is stored with its three neighbours, so that one gather fetches all four.
    padded = jnp.pad(picture, [(0, 1), (0, 1), (0, 0)])
    squares = jnp.stack(
        [padded[y : y + _SIZE, x : x + _SIZE] for y in (0, 1) for x in (0, 1)], axis=2
    )
    fetched = squares.reshape(-1, 4, 3)[corner[..., 1] * _SIZE + corner[..., 0]]
    top = fetched[..., 0, :] + right * (fetched[..., 1, :] - fetched[..., 0, :])
    bottom = fetched[..., 2, :] + right * (fetched[..., 3, :] - fetched[..., 2, :])
    return top + down * (bottom - top)
