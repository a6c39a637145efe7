"""Looking for faces in a picture, in ever smaller tiles while the faces may be small."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from emoanim.tracking.landmarker import Box, FaceDetector
from emoanim.tracking.video import Picture

_SMALLEST_TILE = 200
_FINEST_DIVISION = 8
# The detector sees 128 pixels. It finds faces this share of a tile reliably, and misses half that.
_PLAIN_SHARE = 0.2


class FaceLocation(NamedTuple):
    """Where a face is, in pixels."""

    centre: Float[np.ndarray, "2"]
    size: float

    def distance_to(self, other: "FaceLocation") -> float:
        """Returns the distance between the centres, in face sizes."""
        return float(np.linalg.norm(self.centre - other.centre)) / max(self.size, other.size)

    def is_same_face(self, other: "FaceLocation") -> bool:
        return self.distance_to(other) < 0.5


def place_of(pixels: Float[np.ndarray, "478 3"]) -> FaceLocation:
    low, high = pixels[:, :2].min(axis=0), pixels[:, :2].max(axis=0)
    return FaceLocation((low + high) / 2, float((high - low).max()))


def find_faces(detector: FaceDetector, picture: Picture, thorough: bool) -> list[FaceLocation]:
    """Returns the faces, largest first. Only a `thorough` search looks at tiles of the picture."""
    height, width = picture.shape[:2]
    found: list[FaceLocation] = []
    for side in _tile_sides(max(height, width)):
        for box in _tiles(width, height, side):
            for place in map(place_of, detector.find(picture, box)):
                if not any(place.is_same_face(known) for known in found):
                    found.append(place)
        if not thorough or any(place.size > _PLAIN_SHARE * side for place in found):
            break
    return sorted(found, key=lambda place: -place.size)


def _tile_sides(longest: int) -> list[int]:
    finest = max(_SMALLEST_TILE, longest // _FINEST_DIVISION)
    return [longest] + [longest >> level for level in range(1, 6) if longest >> level >= finest]


def _tiles(width: int, height: int, side: int) -> Iterator[Box]:
    def starts(length: int) -> list[int]:
        spare = max(length - side, 0)
        return np.linspace(0, spare, 1 + math.ceil(spare / (0.7 * side))).astype(int).tolist()

    for top, left in itertools.product(starts(height), starts(width)):
        yield Box(left, top, min(left + side, width), min(top + side, height))
