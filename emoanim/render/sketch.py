"""A flat drawing of a face from its 478 landmarks, for models that give no weights."""

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw

from emoanim.render.view import STUDIO, TRANSPARENT, View

# Loops of MediaPipe's landmark numbers.
_FACE = (
    10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377,
    152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109,
)  # fmt: skip
_LIPS = (61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146)
_MOUTH = (78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95)
_BROWS = (
    (70, 63, 105, 66, 107, 55, 65, 52, 53, 46),
    (300, 293, 334, 296, 336, 285, 295, 282, 283, 276),
)
_EYES = (
    (33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7),
    (263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249),
)
_NOSE = (129, 98, 97, 2, 326, 327, 358)
_PUPILS = (468, 473)

_SPAN_MM, _CENTRE_MM = 250.0, (0.0, -30.0)
_OVERSAMPLING = 3


class Sketcher:
    def __init__(self, view: View) -> None:
        self._view, reach = view, 0.35 * min(view.width, view.height)
        self.face_rows = view.height / 2 - reach, view.height / 2 + reach

    def draw(
        self, points: Float[np.ndarray, "478 3"]
    ) -> UInt8[np.ndarray, "rows columns channels"]:
        view = self._view
        size = view.width * _OVERSAMPLING, view.height * _OVERSAMPLING
        millimetre = min(size) / _SPAN_MM
        pixels = (points[:, :2] - _CENTRE_MM) * [millimetre, -millimetre] + np.array(size) / 2
        if view.background == TRANSPARENT:
            image = Image.new("RGBA", size)
        else:
            image = Image.new("RGB", size, "#2a3240" if view.background == STUDIO else view.colour)
        pen = ImageDraw.Draw(image)

        def path(numbers: tuple[int, ...]) -> list[float]:
            return pixels[list(numbers)].ravel().tolist()

        pen.polygon(path(_FACE), "#e0b098")
        for x, y in pixels[: _PUPILS[0]].tolist():
            pen.circle((x, y), 0.45 * millimetre, "#bf8f78")
        pen.polygon(path(_LIPS), "#c47a70")
        pen.polygon(path(_MOUTH), "#3a1618")
        pen.line(path(_NOSE), "#9c6c58", round(millimetre), "curve")
        for brow, eye, pupil in zip(_BROWS, _EYES, _PUPILS, strict=True):
            pen.polygon(path(brow), "#4a3328")
            pen.polygon(path(eye), "#f4f0ea", "#4a3328", round(0.7 * millimetre))
            pen.circle(path((pupil,)), 4 * millimetre, "#4a3c28")
        return np.asarray(image.reduce(_OVERSAMPLING))
