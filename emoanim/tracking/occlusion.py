"""When something covers a mouth. MediaPipe goes on drawing lips there, and gives no sign of it."""

import dataclasses
import io

import numpy as np
import scipy
from jaxtyping import Bool, Float
from PIL import Image, ImageDraw

from emoanim.face import framing
from emoanim.tracking.track import Face, Track

_OUTER_LIPS = [61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91]
_INNER_LIPS = [78, 80, 82, 13, 312, 310, 308, 318, 317, 14, 87, 88]
_SKIN = [6, 9, 168, 117, 118, 119, 346, 347, 348]  # Around the eyes, above any mask.
_LEAST_REDNESS = 0.08  # Skin with less is in black and white, or in a coloured light.
_MOST_COVERED = 0.14
_LEAST_CLEAR_PORTRAITS = 4  # Two seconds.


def marked(track: Track) -> Track:
    """Returns the track with each face's `is_mouth_hidden` filled in, from its portraits."""
    faces = [dataclasses.replace(face, is_mouth_hidden=_is_hidden(face)) for face in track.faces]
    return dataclasses.replace(track, faces=faces)


def covered_share(portrait: Image.Image, points: Float[np.ndarray, "478 2"]) -> float:
    """Returns the share of the lips that can't be lips, which are at least as red as the skin.

    That finds lettering, a mask or a microphone, but not a hand.
    """
    mask = Image.new("1", portrait.size)
    ImageDraw.Draw(mask).polygon(points[_OUTER_LIPS].ravel().tolist(), 1)
    ImageDraw.Draw(mask).polygon(points[_INNER_LIPS].ravel().tolist(), 0, 0)
    pixels = np.asarray(portrait)
    columns, rows = points[_SKIN].astype(int).clip(0, len(pixels) - 1).T
    skin, lips = np.median(pixels[rows, columns], axis=0), pixels[np.asarray(mask)].astype(float)
    if not len(lips):
        return 0.0
    is_foreign = lips.min(axis=1) > max(200, 1.15 * skin.max())
    if (redness := _redness(skin)) > _LEAST_REDNESS:
        is_foreign |= _redness(lips) < 0.7 * redness
    return float(is_foreign.mean())


def _redness(colours: Float[np.ndarray, "*pixels 3"]) -> Float[np.ndarray, "*pixels"]:
    return np.asarray(np.log((colours[..., 0] + 8) / (colours[..., 1] + 8)))


def _is_hidden(face: Face) -> Bool[np.ndarray, "checked"]:
    """Marks every frame from the portrait before a covered one to the portrait after it."""
    if not face.portraits:
        return np.zeros(0, bool)
    points = map(
        framing.PORTRAIT.place, face.landmarks[face.times.searchsorted(face.portrait_times)]
    )
    pictures = (Image.open(io.BytesIO(portrait)) for portrait in face.portraits)
    is_covered = np.fromiter(map(covered_share, pictures, points), float) > _MOST_COVERED
    if is_covered.any():  # The tracker's lips stray from behind a cover, and then seem clear.
        is_covered = ~scipy.ndimage.binary_opening(~is_covered, np.ones(_LEAST_CLEAR_PORTRAITS))
    return np.interp(face.times, face.portrait_times, is_covered) > 0
