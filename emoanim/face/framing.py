"""Square pictures of a face, levelled and scaled by its eyes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from emoanim.face import landmarks


class Framing(NamedTuple):
    pixels: int
    span_mm: float
    centre_below_eyes_mm: float

    def cut(
        self, picture: UInt8[np.ndarray, "height width 3"], points: Float[np.ndarray, "478 3"]
    ) -> Image.Image:
        """Cuts the face out of a picture. `points` are its landmarks, in pixels."""
        eyes = points[landmarks.EYE_CORNERS]
        pixels_per_mm = (
            float(landmarks.distance(points, landmarks.EYE_CORNERS)) / landmarks.EYE_SPAN_MM
        )
        across, down = _eye_axes(eyes[1, :2] - eyes[0, :2]) * pixels_per_mm
        centre = eyes[:, :2].mean(axis=0) + down * self.centre_below_eyes_mm
        reach = 0.75 * self.span_mm * pixels_per_mm
        left, top = np.clip(centre - reach, 0, np.array(picture.shape[1::-1]) - 1).astype(int)
        right, bottom = np.maximum(centre + reach, 1).astype(int) + 1
        # Sampled at about the source's own scale and then averaged, so that it doesn't alias.
        factor = int(np.clip(round(self.span_mm * pixels_per_mm / self.pixels), 1, 4))
        size = self.pixels * factor
        corner = centre - (across + down) * self.span_mm / 2 - [left, top]
        matrix = np.column_stack([across * self.span_mm / size, down * self.span_mm / size, corner])
        return (
            Image.fromarray(picture[top:bottom, left:right])
            .transform(
                (size, size),
                Image.Transform.AFFINE,
                tuple(matrix.ravel()),
                Image.Resampling.BILINEAR,
            )
            .reduce(factor)
        )

    def place(self, points_mm: Float[np.ndarray, "478 3"]) -> Float[np.ndarray, "478 2"]:
        """Returns where landmarks, in millimetres as the camera sees them, fall in the cut."""
        flat = points_mm[:, :2].astype(np.float32) * [1, -1]
        right_eye, left_eye = flat[landmarks.EYE_CORNERS]
        level = flat @ _eye_axes(left_eye - right_eye).T - [0, self.centre_below_eyes_mm]
        return (level / self.span_mm + 0.5) * self.pixels


# From the brows to the chin, for the video loss.
CROP = Framing(64, 160.0, 55.0)
# The whole face, for image recognisers and reports.
PORTRAIT = Framing(160, 220.0, 40.0)


def _eye_axes(between_eyes: Float[np.ndarray, "2"]) -> Float[np.ndarray, "2 2"]:
    x, y = between_eyes / np.linalg.norm(between_eyes)
    return np.array([[x, y], [-y, x]])
