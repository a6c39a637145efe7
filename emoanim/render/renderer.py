"""ARKit weights in, a portrait out."""

import dataclasses
import threading

import numpy as np
from jaxtyping import Float, Float32, UInt8

from emoanim.errors import InputError
from emoanim.face import shapes
from emoanim.render import camera, default_head, neck, raster, shading, shadows
from emoanim.render.avatar import Mesh

# With the lips shut, their inner edges would be left in shadow for good.
_SHADOW_POSE = shapes.vector({"jawOpen": 0.2})
_LEVEL = np.zeros(3)


class Renderer:
    """Draws the default head, `size` pixels square. Threads may share one renderer."""

    def __init__(self, size: int = 512) -> None:
        if size < 1:
            raise InputError(f"the picture's size must be at least 1 pixel, not {size}")
        self.size = size
        self._avatar = default_head.load()
        self._backdrop = shading.backdrop(size)
        self._per_thread = threading.local()

        meshes = sorted(self._avatar.meshes, key=lambda mesh: mesh.material.blended)
        key_lights = shadows.light_reaching(meshes, _SHADOW_POSE, shading.KEY_DIRECTION)
        self._layers = [
            _Layer(mesh, _fitted_texture(mesh, size), key_light, neck.share_of_turn(mesh.rest))
            for mesh, key_light in zip(meshes, key_lights, strict=True)
        ]

    def draw(
        self, weights: Float[np.ndarray, "52"], head: Float[np.ndarray, "3"] = _LEVEL
    ) -> UInt8[np.ndarray, "size size 3"]:
        """One sRGB frame, from weights in the order of `shapes.NAMES`, and angles in degrees."""
        weights = self._avatar.rig_weights(weights)
        turn = neck.rotation(head) - np.eye(3, dtype=np.float32)
        # Reusing a canvas is much quicker than faulting in a new one's pages.
        if not hasattr(self._per_thread, "canvas"):
            self._per_thread.canvas = raster.Canvas(self.size)
        canvas = self._per_thread.canvas
        canvas.clear()
        for layer in self._layers:
            layer.draw(canvas, weights, turn, self.size)
        return canvas.over(self._backdrop)


@dataclasses.dataclass(frozen=True)
class _Layer:
    """A mesh, with what was worked out in advance for drawing it."""

    mesh: Mesh
    texture: Float32[np.ndarray, "height width 4"]
    key_light: Float32[np.ndarray, " vertices"]
    share_of_turn: Float32[np.ndarray, " vertices"]

    def draw(
        self,
        canvas: raster.Canvas,
        weights: Float[np.ndarray, "52"],
        turn: Float32[np.ndarray, "3 3"],
        size: int,
    ) -> None:
        """`turn` takes a direction to its change."""
        positions, normals = self.mesh.posed(weights)
        moves, tilts = (
            self.share_of_turn * np.einsum("ij,jv->iv", turn, vectors)
            for vectors in (positions - neck.PIVOT, normals)
        )
        canvas.draw(
            camera.project(positions + moves, size),
            # The dark of the mouth belongs to the head, so it goes by the unturned positions.
            shading.shade(self.mesh, positions, normals + tilts, self.key_light),
            self.mesh.triangles,
            self.texture,
            double_sided=self.mesh.material.double_sided,
            blended=self.mesh.material.blended,
        )


def _fitted_texture(mesh: Mesh, size: int) -> Float32[np.ndarray, "height width 4"]:
    """Halves a texture until a pixel spans few texels, so that fine hairs don't shimmer."""
    texture = mesh.material.texture
    pixels = _area(camera.project(mesh.rest[:3], size)[mesh.triangles, :2])
    uv_area = _area(mesh.uvs.T[mesh.triangles])
    while True:
        height, width, _ = texture.shape
        if height % 2 or width % 2 or uv_area * height * width < 12 * pixels:
            return texture
        texture = texture.reshape(height // 2, 2, width // 2, 2, 4).mean(axis=(1, 3))


def _area(corners: Float32[np.ndarray, "triangles 3 2"]) -> float:
    return float(np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 2)
