"""The outfit, recoloured and cut off below the hips, and the hands that show beyond its cuffs."""

import dataclasses
from pathlib import Path

import numpy as np
import scipy
from PIL import Image, ImageDraw

from emoanim.avatar.meshes import LINEAR
from scripts.hosts import surface
from scripts.hosts.cast import Host
from scripts.hosts.fields import Field, linear, mix, ramp, xyz
from scripts.hosts.makehuman import Asset, Base, Points
from scripts.hosts.skeleton import Skeleton
from scripts.hosts.surface import Part

_BELOW_HIPS = 260
# The pieces of MakeHuman's two outfits, as `surface.islands` numbers them.
_JACKET, _BUTTONS, _TROUSERS = (0, 16, 18, 19, 20, 21, 22), range(2, 10), (1, 17)
_CUFFS, _COLLAR, _SHIRT_FRONT = (10, 11, 12, 15), 13, 14
_SKIRT = (1,)
# The tie is part of the shirt's front. This is where that lies in the suit's texture, and then the
# tie's outline within it, at 640 by 720.
_SHIRT_CORNER, _SHIRT_SIZE = np.array([(330, 20), (160, 180)]) / 1024
_TIE = (
    (318, 258), (352, 260), (364, 330), (337, 380), (276, 538),
    (170, 710), (140, 700), (186, 472), (241, 362), (241, 308),
)  # fmt: skip
_UNDER_KNOT = 250, 343, 295, 350, 345, 364


def outfit(base: Base, host: Host, folder: Path, body: Points, skeleton: Skeleton) -> list[Part]:
    # Cloth bridges the hollows of the chest, so it is fitted to a smoother body.
    on_chest = (
        ramp(body[:, 1], -215, -280)
        * ramp(body[:, 1], -600, -480)
        * ramp(abs(body[:, 0]), 175, 120)
    )
    body = mix(body, surface.blurred(body, base.mesh.quads, 9), on_chest)
    suit, dress = (Asset(folder / "clothes" / f"{who}_elegantsuit01") for who in ("male", "female"))

    def cut(name: str, asset: Asset, is_kept: Field, colour: str) -> Part:
        points, quads = asset.fitted(body, 1 if host.tie else 0.85), asset.mesh.quads[is_kept]
        hem = skeleton.joints[0, 1] - _BELOW_HIPS
        quads = quads[points[quads, 1].max(axis=1) > hem]
        points[:, 1] = points[:, 1].clip(min=hem)
        weights, shade = asset.carried(skeleton.weights).clip(min=0), np.ones(len(points))
        if name == "jacket":
            points, shade = _tailored(points, quads)
        colours = linear(colour) * shade[:, None]
        return Part(
            name, points, quads, colours, 0.85, is_double_sided=name != "jacket", weights=weights
        )

    pieces = surface.islands(suit.mesh.uvs)
    jacket = cut("jacket", suit, np.isin(pieces, _JACKET), host.jacket)
    # Only the collar is seen from inside, and one side is quicker to draw than two.
    is_collar = (np.abs(jacket.points[jacket.quads, :2]) < (95, 190)).all(axis=(1, 2))
    inset = jacket.points - 0.5 * jacket.normals
    parts = [
        jacket,
        dataclasses.replace(
            jacket, name="lining", points=inset, quads=jacket.quads[is_collar, ::-1]
        ),
        cut("buttons", suit, np.isin(pieces, _BUTTONS), "#2a2224"),
        cut("cuffs", suit, np.isin(pieces, _CUFFS), host.shirt),
    ]
    if not host.tie:
        skirt = cut("skirt", dress, np.isin(surface.islands(dress.mesh.uvs), _SKIRT), "#2b2b38")
        return [*parts, skirt, _top(host, body[base.group("body")], skeleton)]
    shirt = cut("shirt", suit, pieces == _SHIRT_FRONT, "white")
    shirt.uvs = (suit.mesh.uvs[pieces == _SHIRT_FRONT] - _SHIRT_CORNER) / _SHIRT_SIZE
    painted = Image.new("RGB", (640, 720), host.shirt)
    ImageDraw.Draw(painted).polygon(_TIE, host.tie)
    ImageDraw.Draw(painted).line(_UNDER_KNOT, "#3a161c", 4)
    shirt.texture = LINEAR[np.asarray(painted.resize((256, 256)))]
    collar = cut("collar", suit, pieces == _COLLAR, host.shirt)
    return [*parts, shirt, collar, cut("trousers", suit, np.isin(pieces, _TROUSERS), host.jacket)]


def _tailored(points: Points, quads: surface.Quads) -> tuple[Points, Field]:
    """Smooths away the body's muscles, and returns a shade for the edges of the lapels too.

    Those are too shallow to show in the baked occlusion.
    """
    x, y, z = points.T
    on_lapel = ramp(np.abs(x), 55 + 0.22 * (y + 480), 35 + 0.22 * (y + 480)) * ramp(z, -75, -55)
    normals = surface.normals(points, quads)

    def dips() -> Field:
        return ((surface.blurred(points, quads, 1) - points) * normals).sum(axis=1)

    for step in (0.8, -0.75) * 6:  # Taubin's smoothing, which keeps the volume.
        points = points + (step * (1 - on_lapel) * dips())[:, None] * normals
    return points, 1 - 0.4 * on_lapel * ramp(dips(), 0.25, 1.1)


def _top(host: Host, skin: Points, skeleton: Skeleton) -> Part:
    """As much of a scoop-necked top as shows between the lapels."""
    across, down = np.meshgrid(
        np.linspace(1, -1, 25), np.r_[0, 0.004, 0.02, np.linspace(0.06, 1, 12)]
    )
    neckline = -host.neckline + 27 * np.abs(across) ** 2.3
    x, y = across * (64 - 48 * down), neckline + (-435 - neckline) * down
    chest = skin[(np.abs(skin[:, :2] - (0, -305)) < (90, 160)).all(axis=1) & (skin[:, 2] > -85)]
    depth = scipy.interpolate.RBFInterpolator(chest[:, :2], chest[:, 2], smoothing=5)
    points = xyz(
        x, y, 3 + 7 * across**2 * (1 - down) + depth(np.c_[x.ravel(), y.ravel()]).reshape(x.shape)
    )
    points[0, :, 2] -= 2
    weights = np.tile(skeleton.only("Spine2"), (across.size, 1))
    quads = surface.grid(*across.shape)
    return Part("top", points.reshape(-1, 3), quads, linear(host.shirt), 0.7, weights=weights)


def slimmed(points: Points, host: Host) -> Points:
    """Narrows the body below the collar. MakeHuman's suit is cut for broader shoulders."""
    axis = np.array([0, 0, -75])
    share = ramp(points[:, 1:2], -100, -130) * ramp(np.abs(points[:, :1]), 40, 140)
    return points + share * (host.build - 1) * (points - axis) * (1, 0, 1)


def hands(base: Base, host: Host, body: Points, skeleton: Skeleton) -> Part:
    bones = [index for index, name in enumerate(skeleton.names) if "Hand" in name]
    quads = base.mesh.quads[base.mesh.groups == "body"]
    is_hand = surface.rings(quads, skeleton.weights[:, bones].sum(axis=1) > 0.5) < 4
    quads = quads[is_hand[quads].all(axis=1)]
    return Part("skin of hands", body, quads, linear(host.skin), 0.55, weights=skeleton.weights)
