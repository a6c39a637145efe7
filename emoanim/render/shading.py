"""Studio lighting, in linear light: a warm key, a cool fill, a rim and a dark backdrop."""

import dataclasses

import numpy as np
from jaxtyping import Float32

from emoanim.avatar.meshes import Mesh
from emoanim.render import raster


def _unit(*vector: float) -> Float32[np.ndarray, "3"]:
    return (np.array(vector) / np.linalg.norm(vector)).astype(np.float32)


def _rgb(*channels: float) -> Float32[np.ndarray, "3 1"]:
    return np.array(channels, np.float32)[:, None]


KEY_DIRECTION = _unit(-0.45, 0.5, 0.8)
_KEY = _rgb(1.08, 1.04, 0.98)
_FILL_DIRECTION, _FILL = _unit(0.7, -0.05, 0.7), _rgb(0.17, 0.18, 0.2)
_RIM_DIRECTION, _RIM = _unit(0.8, 0.35, -0.5), _rgb(0.6, 0.85, 1.15)
_AMBIENT = _rgb(0.115, 0.1, 0.1)
_KEY_HALFWAY = _unit(*map(float, KEY_DIRECTION + _unit(0.0, 0.0, 1.0)))
# Nearer the camera than the key, so that it stays on the iris below a lowered lid.
_GLINT_NORMAL, _GLINT_RADIUS = (-0.17, 0.1), 0.075
_BACKDROP_CENTRE, _BACKDROP_CORNER = (0.04, 0.055, 0.08), (0.011, 0.015, 0.024)


@dataclasses.dataclass(frozen=True)
class _Finish:
    wrap: tuple[float, float, float] = (0.3, 0.3, 0.3)  # how far each colour bends into shadow
    gloss: float = 0.0
    sharpness: float = 20.0
    catch_light: bool = False
    in_mouth: bool = False


# By a word in the material's name. Red travels farthest under skin, and warms its shadows.
_FINISHES = {
    "skin": _Finish(wrap=(0.28, 0.14, 0.1), gloss=0.06, sharpness=26.0),
    "eyes": _Finish(wrap=(0.5, 0.45, 0.45), catch_light=True),
    "teeth": _Finish(wrap=(0.9, 0.85, 0.75), gloss=0.04, in_mouth=True),
    "tongue": _Finish(wrap=(0.6, 0.6, 0.6), gloss=0.03, in_mouth=True),
    "hair": _Finish(gloss=0.012, sharpness=14.0),
}
_MOUTH_FRONT = 0.018
_MOUTH_FALLOFF = _rgb(0.0125, 0.0108, 0.0102)  # metres; light that bounces in there turns red
_CHIN, _NECK_FALLOFF = -0.1, 0.1  # the light fades below the chin, to keep the eye on the face


def shade(
    mesh: Mesh,
    positions: Float32[np.ndarray, "3 vertices"],
    normals: Float32[np.ndarray, "3 vertices"],
    key_reaching: Float32[np.ndarray, " vertices"],
) -> Float32[np.ndarray, "vertices 8"]:
    """Lights a mesh's vertices, and lays the result out for the rasteriser."""
    varyings = np.empty((positions.shape[1], raster.VARYINGS), np.float32)
    varyings[:, raster.UV], varyings[:, raster.GLINT] = mesh.uvs.T, 1
    if mesh.material.unlit:
        varyings[:, raster.DIFFUSE], varyings[:, raster.SPECULAR] = mesh.colours.T, 0
        return varyings
    name = mesh.material.name.casefold()
    finish = next((finish for word, finish in _FINISHES.items() if word in name), _Finish())
    wrap = _rgb(*finish.wrap)

    def facing(direction: np.ndarray) -> np.ndarray:
        return np.einsum("i,iv->v", direction, normals)

    def wrapped(direction: np.ndarray) -> np.ndarray:
        return np.maximum(facing(direction) + wrap, 0) / (1 + wrap)

    if finish.in_mouth:
        key_reaching = np.full_like(key_reaching, 0.6)
    key_reaching = key_reaching + (1 - key_reaching) * np.minimum(wrap, 0.5)
    light = (
        _AMBIENT + _KEY * key_reaching * wrapped(KEY_DIRECTION) + _FILL * wrapped(_FILL_DIRECTION)
    )
    highlight = np.maximum(facing(_KEY_HALFWAY), 0.1) ** finish.sharpness
    specular = finish.gloss * key_reaching[1] * highlight
    if finish.in_mouth:
        dimming = np.exp(np.minimum(positions[2] - _MOUTH_FRONT, 0) / _MOUTH_FALLOFF)
        light *= dimming
        specular *= dimming[1]
    else:
        # The rim casts no shadow, so keep it behind the face, off the nose and out of the mouth.
        outline = np.clip(positions[2] / -0.03, 0, 1) * np.clip(positions[0] / 0.04, 0, 1)
        light += _RIM * (outline * np.maximum(facing(_RIM_DIRECTION), 0) ** 2)

    light *= np.clip(1 + (positions[1] - _CHIN) / _NECK_FALLOFF, 0.3, 1)

    varyings[:, raster.DIFFUSE] = (light * mesh.colours).T
    varyings[:, raster.SPECULAR] = specular
    if finish.catch_light:
        varyings[:, raster.GLINT] = (normals[:2].T - _GLINT_NORMAL) / _GLINT_RADIUS
    return varyings


def backdrop(width: int, height: int) -> Float32[np.ndarray, "rows columns 3"]:
    """A dark wall with a pool of light behind the head."""
    x, y = ((np.arange(side) + 0.5 - side / 2) / min(width, height) for side in (width, height))
    glow = np.exp(-(y[:, None] ** 2 + x**2) / 0.2)[..., None]
    return (glow * _BACKDROP_CENTRE + (1 - glow) * _BACKDROP_CORNER).astype(np.float32)
