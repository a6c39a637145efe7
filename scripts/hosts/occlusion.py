"""Ambient occlusion, baked into vertex colours so that every viewer shows it."""

from collections.abc import Sequence

import numpy as np

from emoanim.render import raster
from emoanim.render.canvas import Canvas, Surface, packed_texture
from scripts.hosts import surface
from scripts.hosts.fields import Field, ramp, unit, xyz
from scripts.hosts.surface import Part

_DIRECTIONS, _MAP_SIZE, _MM_A_TEXEL = 48, 720, 1.5
_MIDDLE = np.array([0, -370, -60])


def openness(parts: Sequence[Part]) -> list[Field]:
    """Returns the share of the sky that each vertex sees, with the lips a little apart."""
    posed = [part.points + 0.15 * part.shapes.get("jawOpen", 0) - _MIDDLE for part in parts]
    normals, triangles = [p.normals for p in parts], [surface.triangles(p.quads) for p in parts]
    canvas, white = Canvas(_MAP_SIZE, _MAP_SIZE), packed_texture(np.ones((1, 1, 4)))
    seen, faced = ([np.full(len(points), 1e-6) for points in posed] for _ in range(2))
    for index in range(_DIRECTIONS):
        up, around = 1 - 1.6 * (index + 0.5) / _DIRECTIONS, index * np.pi * (3 - np.sqrt(5))
        toward = xyz(np.sqrt(1 - up**2) * np.sin(around), up, np.sqrt(1 - up**2) * np.cos(around))
        right = unit(np.cross((0, 1, 0), toward))
        axes = np.stack([right, -np.cross(toward, right), toward], axis=1) / _MM_A_TEXEL
        shift = _MAP_SIZE / 2, _MAP_SIZE / 2, _MAP_SIZE
        nearest = canvas.depth([
            Surface(
                (points @ axes + shift).astype(np.float32),
                np.zeros((len(points), raster.VARYINGS), np.float32),
                corners.astype(np.int32), white, double_sided=True,
            )
            for points, corners in zip(posed, triangles, strict=True)
        ])  # fmt: skip
        for points, normal, lit, total in zip(posed, normals, seen, faced, strict=True):
            lifted = (points + _MM_A_TEXEL * normal) @ axes + shift
            column, row = lifted[:, :2].astype(int).clip(0, _MAP_SIZE - 1).T
            facing = (normal @ toward).clip(min=0)
            lit += facing * ramp(nearest[row, column] - lifted[:, 2], 2, 0.5)
            total += facing
    return [surface.blurred(a / b, p.quads, 3) for a, b, p in zip(seen, faced, parts, strict=True)]
