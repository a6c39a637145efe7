"""Painting the skin: its tones, the lips, the brows, make-up and a shaved beard."""

import numpy as np
import scipy
from PIL import Image, ImageDraw

from scripts.hosts import surface
from scripts.hosts.cast import Host
from scripts.hosts.face import Face
from scripts.hosts.fields import Field, bump, curve, linear, mix, noise, ramp
from scripts.hosts.surface import Part

_SIZE = 1024
_FACE_UV, _FACE_SPREAD = (0.865, 0.517), (0.1, 0.1)  # In MakeHuman's layout.


def painted(face: Face, host: Host, above_hairline: Field) -> Part:
    """Returns the skin, with the scalp painted where `above_hairline` is positive."""
    # The face gets most of the texture. The neck and the linings take its plain first texel.
    uvs = 0.5 + np.arctan((face.uvs - _FACE_UV) / _FACE_SPREAD) / 2.75
    uvs[~face.is_textured] = 1 / _SIZE
    attributes = {
        "x": face.x, "y": face.y, "z": face.z, "mouth_ring": face.mouth_ring,
        "eye_ring": face.eye_ring, "from_lids": face.from_lids, "along_eye": face.along_eye,
        "above_lips": face.above_lips, "is_upper_lid": face.is_upper_lid * 1.0,
        "above_hairline": above_hairline,
    }  # fmt: skip
    maps = _unwrapped(
        np.stack(list(attributes.values()), 1), face.quads[face.is_textured], uvs[face.is_textured]
    )
    texture = _paint(face, host, **dict(zip(attributes, maps, strict=True)))
    texture[:16, :16] = linear(host.skin)

    colours = mix(np.ones(3), np.array([0.5, 0.16, 0.2]), ramp(face.mouth_ring, 1, 0))
    colours *= 1 - 0.7 * ramp(face.mouth_ring, 0.5, -1.5)[:, None]
    colours = mix(colours, np.array([0.9, 0.5, 0.55]), ramp(face.eye_ring, 1, 0))
    return Part("skin", face.points, face.quads, colours, 0.55, uvs, texture)


def _unwrapped(values: Field, quads: surface.Quads, uvs: Field) -> Field:
    """Draws each column of per-vertex values as a map in the texture's space."""
    corners = uvs.reshape(-1, 2)[surface.triangles(np.arange(quads.size).reshape(-1, 4))] * _SIZE
    image = Image.new("I", (_SIZE, _SIZE), -1)
    draw = ImageDraw.Draw(image)
    for index, triangle in enumerate(corners.reshape(-1, 6).tolist()):
        draw.polygon(triangle, index)
    nearest = scipy.ndimage.distance_transform_edt(np.asarray(image) < 0, return_indices=True)[1]
    which = np.asarray(image)[tuple(nearest)]
    inverses = np.linalg.pinv(np.dstack([corners, np.ones((len(corners), 3))]))
    texels = np.dstack([nearest[1] + 0.5, nearest[0] + 0.5, np.ones((_SIZE, _SIZE))])
    shares = np.einsum("rcj,rcjk->rck", texels, inverses[which]).clip(-0.3, 1.3)
    shares /= shares.sum(axis=-1, keepdims=True)
    return np.einsum("rck,rckv->vrc", shares, values[surface.triangles(quads)[which]])


def _paint(
    face: Face,
    host: Host,
    x: Field,
    y: Field,
    z: Field,
    mouth_ring: Field,
    eye_ring: Field,
    from_lids: Field,
    along_eye: Field,
    above_lips: Field,
    is_upper_lid: Field,
    above_hairline: Field,
) -> Field:
    def tint(by: tuple[float, float, float], share: Field) -> None:
        colour[:] = mix(colour, colour * by, share)

    shape, nose, half, make_up = x.shape, face.nose[1], face.half_width, host.make_up
    colour, front = np.tile(linear(host.skin), (*shape, 1)), ramp(z, -60, -25)
    on_face = ramp(y, face.chin_y - 25, face.chin_y)
    mottle, pores = noise(shape, 14, 0)[..., None], noise(shape, 0.8, 1)[..., None]
    colour *= 1 + on_face[..., None] * (mottle * (0.004, 0.014, 0.016) + 0.016 * pores)
    tint(
        (0.99, 0.74, 0.76),
        (0.3 + 0.4 * make_up) * bump((x - 42) / 21, (y - nose - 16) / 15) * front,
    )
    tint((0.98, 0.8, 0.78), 0.6 * bump(x / 15, (y - nose - 9) / 11) * front)
    tint((0.96, 0.74, 0.7), 0.8 * ramp(x, 68, 80) * ramp(y, -60, -45))  # The ears.
    tint((0.84, 0.72, 0.72), 0.7 * ramp(from_lids, 12, 1))
    tint((1.06, 1.1, 1.1), bump(x / 5, (y - nose - 26) / 20) * front)

    jawline = y - face.chin_y + 0.4 * (z - face.lips[2] + 18).clip(max=0)
    cheek_line = curve(x, {0: nose - 3, 16: nose - 2, 30: nose - 11, 48: nose - 6, 68: nose + 20})
    beard = ramp(y - cheek_line, 7, -10) * ramp(jawline, -34, -12) * ramp(z, -80, -62)
    beard *= ramp(mouth_ring, 7.3, 9) * (1 - 0.6 * bump((x - 15) / 8, (above_lips + 14) / 6))
    tint((0.6, 0.64, 0.7), host.stubble * beard * (0.66 + 0.19 * noise(shape, 0.6, 2)))

    border = np.where(above_lips > 0, 6.4, 6.6) - 2.6 * ramp(x, 0.55 * half, 1.1 * half)
    softness = 0.8 - 0.25 * make_up
    lips = (
        np.tile(linear(host.lips), (*shape, 1)) * (1 + 0.04 * noise(shape, (0.7, 6), 3))[..., None]
    )
    lips = mix(lips, lips * (0.72, 0.5, 0.52), ramp(mouth_ring, 4.2, 1.8))
    shine = bump(x / 9, (above_lips + 4.2) / 1.3) * (1 + 0.3 * noise(shape, (0.7, 3), 4))
    lips = mix(lips, np.array([0.95, 0.75, 0.72]), (0.08 + 0.16 * make_up) * shine)
    colour = mix(colour, lips, ramp(mouth_ring - border, softness, -softness))

    tint((0.72, 0.56, 0.54), bump((x - half - 1.5) / 3, above_lips / 2.2) * front)

    outward, upper = ramp(along_eye, 0.1, 0.95), ramp(is_upper_lid, 0.2, 0.8)
    tint((0.72, 0.56, 0.52), make_up * upper * ramp(from_lids, 6 + 4 * outward, 2))
    tint(
        (0.72, 0.62, 0.58),
        0.7 * upper * bump((eye_ring - 7.5) / 0.6) * bump((along_eye - 0.55) / 0.5),
    )
    colour = mix(colour, linear("#cf8d83"), ramp(eye_ring, 3, 2))
    liner = upper * ramp(eye_ring - make_up * 1.2 * outward, 4.4, 3.5) * ramp(along_eye, 0, 0.2)
    liner += upper * 0.8 * ramp(from_lids, 2.2, 1.2) * ramp(along_eye, 0.05, 0.3)
    liner += (1 - upper) * bump((eye_ring - 3.4) / 0.7) * (0.15 + (0.25 + 0.3 * make_up) * outward)
    colour = mix(colour, linear("#21140f"), 0.97 * liner)

    hair = 0.6 * linear(host.hair)
    brow = _brow(host, x, y) * front
    tint((0.7, 0.56, 0.48), 1.5 * brow)
    colour = mix(colour, hair, brow)
    return mix(colour, hair, ramp(above_hairline + 0.7 * noise(shape, (0.6, 3), 5), -3, 7))


def _brow(host: Host, x: Field, y: Field) -> Field:
    """Draws a brow hair by hair, over a soft fill, and projects it on the face."""
    per_mm, rng = 12, np.random.default_rng(0)
    inner, outer = min(host.brow), max(host.brow)
    middle, thickness = (
        scipy.interpolate.PchipInterpolator(list(host.brow), values)
        for values in zip(*host.brow.values(), strict=True)
    )
    image = Image.new("L", (70 * per_mm, 35 * per_mm))
    for along, across in rng.uniform((inner, -0.5), (outer - 2, 0.45), (420, 2)):
        # Hairs stand up by the nose. Farther out, those from above and below lean together.
        angle = np.arctan(middle(along, 1)) + 0.8 * bump((along - inner) / 8) + 0.15 - 0.8 * across
        root = np.array([along - 1, middle(along) + (across - 0.08) * thickness(along)])
        way = angle + rng.normal(0, 0.18 - 0.1 * host.make_up)
        tip = root + rng.uniform(2, 4.2) * np.array([np.cos(way), np.sin(way)])
        strength = int(rng.uniform(150, 255) * (0.4 + 0.6 * ramp(along, inner, inner + 9)))
        ImageDraw.Draw(image).line((per_mm * np.r_[root, tip]).tolist(), strength, 2)
    hairs = scipy.ndimage.gaussian_filter(np.asarray(image) / 255, 1.1)
    hairs = scipy.ndimage.map_coordinates(hairs, (per_mm * y, per_mm * x), order=1)
    along = x.clip(inner, outer)
    fill = ramp(np.abs(y - middle(along)) - thickness(along) / 2, 1, -1.3)
    fill *= ramp(x, inner - 4, inner + 6) * ramp(x, outer + 2, outer - 6)
    return 1 - (1 - hairs) * (1 - 0.62 * fill)
