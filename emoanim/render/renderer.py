"""ARKit weights in, a portrait out."""

import dataclasses
import threading

import numpy as np
from jaxtyping import Bool, Float, Float32, Int32, UInt8

from emoanim.avatar import default_head, neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.meshes import LINEAR, Mesh
from emoanim.face import shapes
from emoanim.render import raster, shading, shadows
from emoanim.render.camera import Camera
from emoanim.render.posing import Poser
from emoanim.render.view import STUDIO, TRANSPARENT, View

# With the lips shut, their inner edges would be left in shadow for good.
_SHADOW_POSE = shapes.vector({"jawOpen": 0.2})
_LEVEL = np.zeros(3)
_STRIP_ROWS = 16


class Renderer:
    """Draws an avatar, or else the default head. Threads may share one renderer."""

    def __init__(self, view: View, avatar: Avatar | None = None) -> None:
        self._avatar = avatar = avatar or default_head.load()
        self._camera = camera = Camera.framing(avatar.meshes, view.width, view.height)
        self._backdrop = _backdrop(view)
        self._per_thread = threading.local()

        meshes = [
            dataclasses.replace(mesh, triangles=_in_strips(mesh, is_seen, camera))
            for mesh in sorted(avatar.meshes, key=lambda mesh: mesh.material.blended)
            if (is_seen := camera.could_see(mesh)).any()
        ]
        pose = avatar.rig.controls(_SHADOW_POSE[None])[0]
        key_lights = shadows.light_reaching(meshes, pose, np.array(shading.KEY_DIRECTION))
        self._layers = [
            _Layer(mesh, _fitted_texture(mesh, camera), Poser(mesh), shading.Shader(mesh, key))
            for mesh, key in zip(meshes, key_lights, strict=True)
        ]

    def draw(
        self, weights: Float[np.ndarray, "52"], head: Float[np.ndarray, "3"] = _LEVEL
    ) -> UInt8[np.ndarray, "rows columns channels"]:
        """Draws one sRGB frame, from ARKit weights and the head's angles in degrees."""
        rig = self._avatar.rig
        controls = rig.controls(weights[None])[0]
        rotation = neck.rotation(rig.head(head))
        # Reusing a canvas is much quicker than faulting in a new one's pages.
        if not hasattr(self._per_thread, "canvas"):
            self._per_thread.canvas = raster.Canvas(self._camera.width, self._camera.height)
        canvas = self._per_thread.canvas
        canvas.clear()
        for layer in self._layers:
            self._draw_layer(layer, canvas, controls, rotation)
        return canvas.alone() if self._backdrop is None else canvas.over(self._backdrop)

    def _draw_layer(
        self,
        layer: "_Layer",
        canvas: raster.Canvas,
        controls: Float[np.ndarray, "controls"],
        rotation: Float32[np.ndarray, "3 3"],
    ) -> None:
        shaped, material = layer.poser.shaped(controls), layer.mesh.material
        turned = layer.poser.turned(shaped, rotation, self._avatar.pivot)
        canvas.draw(
            self._camera.project(turned[:, 0, :3].T),
            layer.shader(shaped, turned),
            layer.mesh.triangles,
            layer.texture,
            double_sided=material.double_sided,
            blended=material.blended,
            cutoff=material.cutoff,
        )


@dataclasses.dataclass(frozen=True)
class _Layer:
    """A mesh, with what was worked out in advance for drawing it."""

    mesh: Mesh
    texture: Float32[np.ndarray, "height width 4"]
    poser: Poser
    shader: shading.Shader


def _in_strips(
    mesh: Mesh, is_seen: Bool[np.ndarray, " triangles"], camera: Camera
) -> Int32[np.ndarray, "seen 3"]:
    """Sorts the visible triangles in the picture's memory order, which halves the drawing time."""
    triangles = mesh.triangles[is_seen]
    columns, rows, _ = camera.project(mesh.rest[:3])[triangles].mean(axis=1).T
    return triangles[np.lexsort([columns, rows // _STRIP_ROWS])]


def _backdrop(view: View) -> Float32[np.ndarray, "rows columns 3"] | None:
    if view.background == TRANSPARENT:
        return None
    if view.background == STUDIO:
        return shading.backdrop(view.width, view.height)
    return np.tile(LINEAR[list(view.colour)], (view.height, view.width, 1))


def _fitted_texture(mesh: Mesh, camera: Camera) -> Float32[np.ndarray, "height width 4"]:
    """Halves a texture until a pixel spans few texels, so that fine hairs don't shimmer."""
    texture = mesh.material.texture
    pixels = _area(camera.project(mesh.rest[:3])[mesh.triangles, :2])
    uv_area = _area(mesh.uvs.T[mesh.triangles])
    while True:
        height, width, _ = texture.shape
        if height % 2 or width % 2 or uv_area * height * width < 12 * pixels:
            return texture
        texture = texture.reshape(height // 2, 2, width // 2, 2, 4).mean(axis=(1, 3))


def _area(corners: Float32[np.ndarray, "triangles 3 2"]) -> float:
    return float(np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 2)
