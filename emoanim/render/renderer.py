"""Draws an avatar's portrait from ARKit weights."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Bool, Float, Float32, Int32, Int64, UInt8

from emoanim.avatar import reference_head
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.meshes import LINEAR, Mesh
from emoanim.face import shapes
from emoanim.render import shading, shadows
from emoanim.render.camera import Camera
from emoanim.render.canvas import Canvas, Surface, packed_texture
from emoanim.render.posing import Poser
from emoanim.render.view import STUDIO, TRANSPARENT, View

# With the lips shut, their inner edges would be left in shadow for good.
_SHADOW_POSE = shapes.vector({"jawOpen": 0.2})
_LEVEL = np.zeros(3)
_STRIP_ROWS = 16
_RIG_FRAMES = 256


class Renderer:
    """Draws an avatar, or else the reference head. Threads may share one renderer."""

    def __init__(self, view: View, avatar: Avatar | None = None) -> None:
        self._avatar = avatar = avatar or reference_head.load()
        self._camera = camera = Camera.framing(avatar.meshes, view.width, view.height, view.shot)
        self.face_rows = camera.face_rows
        lights = shading.BUST if avatar.is_reference else shading.PORTRAIT
        self._canvas = Canvas(view.width, view.height, _backdrop(view, lights))

        meshes = [
            _with_triangles(mesh, _in_strips(mesh, is_seen, camera))
            for mesh in sorted(avatar.meshes, key=lambda mesh: mesh.material.blended)
            if (is_seen := camera.could_see(mesh)).any()
        ]
        pose = avatar.rig.controls(_SHADOW_POSE[None])[0]
        key_lights = shadows.light_reaching(meshes, pose, np.array(lights.key_direction))
        self._layers = [
            _Layer(
                mesh,
                _fitted_texture(mesh, camera),
                Poser(mesh, *avatar.skin(mesh)),
                shading.Shader(mesh, key, lights),
            )
            for mesh, key in zip(meshes, key_lights, strict=True)
        ]

    def draw(
        self, weights: Float[np.ndarray, "52"], head: Float[np.ndarray, "3"] = _LEVEL
    ) -> UInt8[np.ndarray, "rows columns channels"]:
        """Draws one sRGB frame, from ARKit weights and the head's angles in degrees."""
        return next(self.jobs(weights[None], head[None], fps=1))()

    def jobs(
        self,
        weights: Float[np.ndarray, "frames 52"],
        heads: Float[np.ndarray, "frames 3"] | None,
        fps: float,
        chosen: Sequence[int] | None = None,
    ) -> Iterator[Callable[[], np.ndarray]]:
        """Yields a function for each chosen frame, or for all, which draws it on any thread."""
        avatar, rows = self._avatar, np.arange(len(weights)) if chosen is None else chosen
        postures = avatar.postures(weights, heads, fps)  # A frame's depends on those before it.
        # The rig takes about as long for many frames as for one.
        for start in range(0, len(rows), _RIG_FRAMES):
            some = list(rows[start : start + _RIG_FRAMES])
            poses = avatar.rig.controls(weights[some]), avatar.transforms(postures[some])
            for controls, transforms in zip(*poses, strict=True):
                yield functools.partial(self._draw, controls, transforms)

    def _draw(
        self, controls: Float[np.ndarray, "controls"], transforms: Float[np.ndarray, "slots 3 4"]
    ) -> UInt8[np.ndarray, "rows columns channels"]:
        return self._canvas.picture(
            [self._surface(one, controls, transforms) for one in self._layers]
        )

    def _surface(
        self,
        layer: "_Layer",
        controls: Float[np.ndarray, "controls"],
        transforms: Float[np.ndarray, "slots 3 4"],
    ) -> Surface:
        shaped, material = layer.poser.shaped(controls), layer.mesh.material
        turned = layer.poser.turned(shaped, transforms)
        return Surface(
            self._camera.project(turned[:, 0, :3].T),
            layer.shader(shaped, turned),
            layer.mesh.triangles,
            layer.texture,
            material.double_sided,
            material.blended,
            material.cutoff,
        )


@dataclasses.dataclass(frozen=True)
class _Layer:
    """A mesh, with what was worked out in advance for drawing it."""

    mesh: Mesh
    texture: Int64[np.ndarray, "height width"]
    poser: Poser
    shader: shading.Shader


def _in_strips(
    mesh: Mesh, is_seen: Bool[np.ndarray, " triangles"], camera: Camera
) -> Int32[np.ndarray, "seen 3"]:
    """Sorts the visible triangles from top to bottom, so that each band's lie together."""
    triangles = mesh.triangles[is_seen]
    columns, rows, _ = camera.project(mesh.rest[:3])[triangles].mean(axis=1).T
    return triangles[np.lexsort([columns, rows // _STRIP_ROWS])]


def _with_triangles(mesh: Mesh, triangles: Int32[np.ndarray, "seen 3"]) -> Mesh:
    """Keeps only their vertices, in the order of first use, which suits the cache."""
    used, first_use, corners = np.unique(triangles.ravel(), True, True)
    order = np.argsort(first_use)
    kept = used[order]
    return dataclasses.replace(
        mesh,
        triangles=np.argsort(order).astype(np.int32)[corners].reshape(-1, 3),
        rest=mesh.rest.take(kept, 1),
        colours=mesh.colours.take(kept, 1),
        uvs=mesh.uvs.take(kept, 1),
        morphs={name: deltas.take(kept, 1) for name, deltas in mesh.morphs.items()},
        share_of_turn=mesh.share_of_turn[kept],
        joints=mesh.joints[kept],
        joint_weights=mesh.joint_weights[kept],
    )


def _backdrop(view: View, lights: shading.Lighting) -> Float32[np.ndarray, "rows columns 3"] | None:
    if view.background == TRANSPARENT:
        return None
    if view.background == STUDIO:
        return shading.backdrop(view.width, view.height, lights)
    return np.tile(LINEAR[list(view.colour)], (view.height, view.width, 1))


def _fitted_texture(mesh: Mesh, camera: Camera) -> Int64[np.ndarray, "height width"]:
    """Halves a texture until a pixel spans few texels, so that fine hairs don't shimmer."""
    texture = mesh.material.texture
    pixels = _area(camera.project(mesh.rest[:3])[mesh.triangles, :2])
    uv_area = _area(mesh.uvs.T[mesh.triangles])
    while True:
        height, width, _ = texture.shape
        if height % 2 or width % 2 or uv_area * height * width < 12 * pixels:
            return packed_texture(texture)
        texture = texture.reshape(height // 2, 2, width // 2, 2, 4).mean(axis=(1, 3))


def _area(corners: Float32[np.ndarray, "triangles 3 2"]) -> float:
    return float(np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])).sum() / 2)
