"""Studio lighting, in linear light: a warm key, a cool fill, a rim and a backdrop."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from emoanim.avatar.meshes import Mesh
from emoanim.render import lanes, raster
from emoanim.render.lanes import Lanes, kernel
from emoanim.render.posing import Vertices, dot

_Triple = tuple[float, float, float]


def _unit(*vector: float) -> _Triple:
    x, y, z = (np.array(vector) / np.linalg.norm(vector)).tolist()
    return x, y, z


class Lighting(NamedTuple):
    key_direction: _Triple
    key: _Triple
    fill_direction: _Triple
    fill: _Triple
    rim_direction: _Triple
    rim: _Triple
    ambient: _Triple
    least_below_chin: float  # The light fades to this, to keep the eye off a bare chest.
    backdrop_centre: _Triple
    backdrop_corner: _Triple


# A high, soft key near the camera, and much fill, as for a presenter.
PORTRAIT = Lighting(
    key_direction=_unit(-0.42, 0.42, 0.85),
    key=(0.76, 0.74, 0.71),
    fill_direction=_unit(0.65, -0.1, 0.75),
    fill=(0.24, 0.25, 0.27),
    rim_direction=_unit(0.75, 0.45, -0.45),
    rim=(0.7, 0.75, 0.85),
    ambient=(0.17, 0.16, 0.16),
    least_below_chin=1.0,
    backdrop_centre=(0.36, 0.45, 0.56),
    backdrop_corner=(0.13, 0.19, 0.29),
)
# For the reference head. The solver and the measures of expression were made under these lights.
BUST = Lighting(
    key_direction=_unit(-0.45, 0.5, 0.8),
    key=(1.08, 1.04, 0.98),
    fill_direction=_unit(0.7, -0.05, 0.7),
    fill=(0.17, 0.18, 0.2),
    rim_direction=_unit(0.8, 0.35, -0.5),
    rim=(0.6, 0.85, 1.15),
    ambient=(0.115, 0.1, 0.1),
    least_below_chin=0.3,
    backdrop_centre=(0.04, 0.055, 0.08),
    backdrop_corner=(0.011, 0.015, 0.024),
)
# Nearer the camera than the key, so that it stays on the iris below a lowered lid.
_GLINT_NORMAL, _GLINT_RADIUS = (-0.17, 0.1), 0.075


class _Finish(NamedTuple):
    wrap: _Triple = (0.3, 0.3, 0.3)  # how far each colour bends into shadow
    gloss: float = 0.0
    sharpness: int = 20
    catch_light: bool = False
    in_mouth: bool = False


# By a word in the material's name. Red travels farthest under skin, and warms its shadows.
_FINISHES = {
    "skin": _Finish(wrap=(0.28, 0.14, 0.1), gloss=0.06, sharpness=26),
    "eyes": _Finish(wrap=(0.5, 0.45, 0.45), catch_light=True),
    "eyeball": _Finish(wrap=(0.9, 0.9, 0.9)),
    "enamel": _Finish(wrap=(0.9, 0.85, 0.75), gloss=0.04),
    "teeth": _Finish(wrap=(0.9, 0.85, 0.75), gloss=0.04, in_mouth=True),
    "tongue": _Finish(wrap=(0.6, 0.6, 0.6), gloss=0.03, in_mouth=True),
    "hair": _Finish(gloss=0.012, sharpness=14),
}
_MOUTH_FRONT, _KEY_IN_MOUTH = 0.018, 0.6
_MOUTH_FALLOFF = (0.0125, 0.0108, 0.0102)  # metres; light that bounces in there turns red
_CHIN, _NECK_FALLOFF = -0.1, 0.1


class Shader:
    """Lights a mesh's vertices, and lays the result out for the rasteriser."""

    def __init__(
        self, mesh: Mesh, key_reaching: Float32[np.ndarray, " vertices"], lighting: Lighting
    ) -> None:
        self._unlit = unlit = np.ones((len(key_reaching), raster.VARYINGS), np.float32)
        unlit[:, raster.DIFFUSE], unlit[:, raster.SPECULAR] = mesh.colours.T, 0
        unlit[:, raster.UV] = mesh.uvs.T
        name, self._is_lit = mesh.material.name.casefold(), not mesh.material.unlit
        self._finish = next((f for word, f in _FINISHES.items() if word in name), _Finish())
        self._key_reaching, self._lighting = key_reaching, lighting

    def __call__(self, shaped: Vertices, turned: Vertices) -> Float32[np.ndarray, "vertices 8"]:
        varyings = self._unlit.copy()
        if self._is_lit:
            _light(shaped, turned, self._key_reaching, self._finish, self._lighting, varyings)
        return varyings


@kernel
def _light(
    shaped: Vertices,
    turned: Vertices,
    key_reaching: Float32[np.ndarray, " vertices"],
    finish: _Finish,
    lights: Lighting,
    varyings: Float32[np.ndarray, "vertices 8"],
) -> None:
    wrap, halfway = _lanes(finish.wrap), _lanes(lights.key_direction) + lanes.of(0, 0, 1, 0)
    halfway = halfway / np.sqrt(dot(halfway, halfway))
    for vertex, reaching in enumerate(key_reaching):
        # The dark of the mouth belongs to the head, so it goes by the unturned positions.
        place, normal = lanes.load(shaped, 2 * vertex), lanes.load(turned, 2 * vertex + 1)
        reaching = _KEY_IN_MOUTH if finish.in_mouth else reaching
        key = min(wrap, _lanes((0.5, 0.5, 0.5))) * (1 - reaching) + reaching
        light = (
            _lanes(lights.ambient)
            + _lanes(lights.key) * key * _wrapped(normal, lights.key_direction, wrap)
            + _lanes(lights.fill) * _wrapped(normal, lights.fill_direction, wrap)
        )
        highlight = max(dot(normal, halfway), 0.1) ** finish.sharpness
        specular = finish.gloss * key[1] * highlight
        if finish.in_mouth:
            depth, (red, green, blue) = min(place[2] - _MOUTH_FRONT, 0), _MOUTH_FALLOFF
            dimming = lanes.of(np.exp(depth / red), np.exp(depth / green), np.exp(depth / blue), 0)
            light, specular = light * dimming, specular * dimming[1]
        else:
            # The rim casts no shadow, so keep it behind the face: off the nose, out of the mouth.
            outline = _clipped(place[2] / -0.03, 0) * _clipped(place[0] / 0.04, 0)
            rim = max(dot(normal, _lanes(lights.rim_direction)), 0)
            light = light + _lanes(lights.rim) * (outline * rim * rim)
        light = light * _clipped(1 + (place[1] - _CHIN) / _NECK_FALLOFF, lights.least_below_chin)

        lit = light * lanes.load(varyings, 2 * vertex) + lanes.of(0, 0, 0, specular)
        lanes.store(varyings, 2 * vertex, lit)
        if finish.catch_light:
            for axis in range(2):
                offset = (normal[axis] - _GLINT_NORMAL[axis]) / _GLINT_RADIUS
                varyings[vertex, raster.GLINT][axis] = offset


@kernel
def _lanes(triple: _Triple) -> Lanes:
    return lanes.of(triple[0], triple[1], triple[2], 0)


@kernel
def _wrapped(normal: Lanes, direction: _Triple, wrap: Lanes) -> Lanes:
    return max(dot(normal, _lanes(direction)) + wrap, 0) / (1 + wrap)


@kernel
def _clipped(value: float, least: float) -> float:
    return min(max(value, least), 1)


def backdrop(width: int, height: int, lighting: Lighting) -> Float32[np.ndarray, "rows columns 3"]:
    """Returns a wall with a pool of light behind the head."""
    x, y = ((np.arange(side) + 0.5 - side / 2) / min(width, height) for side in (width, height))
    glow = np.exp(-(y[:, None] ** 2 + x**2) / 0.2)[..., None]
    return (glow * lighting.backdrop_centre + (1 - glow) * lighting.backdrop_corner).astype(
        np.float32
    )
