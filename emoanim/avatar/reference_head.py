"""The shipped head, with adjustments that make its expressions clearer in a video."""

import dataclasses

import numpy as np

from emoanim import assets
from emoanim.avatar.avatar import Avatar, read_avatar
from emoanim.avatar.mapping import MappingSource, read_mapping
from emoanim.avatar.meshes import Mesh

# None of these may move the lips: training and evaluation rely on mouth.LIP_GAP_MM.
_GAINS = {
    "browInnerUp": 1.8,
    "browOuterUpLeft": 1.2,  # any more, and the brow's tail hooks
    "browOuterUpRight": 1.2,
    "browDownLeft": 1.2,
    "browDownRight": 1.2,
}
_DENTING_SHAPES = ("mouthSmile", "cheekSquint")


def load(mapping: MappingSource = None) -> Avatar:
    adaptation = read_mapping(mapping)
    adaptation = dataclasses.replace(adaptation, gains=_GAINS | adaptation.gains, is_to_fit=False)
    avatar = read_avatar(assets.HEAD, adaptation, is_in_place=True)
    touch_ups = {"skin": _without_cheek_dents, "brows": _thickened, "lashes": _thickened}
    meshes = tuple(
        touch_ups[mesh.material.name](mesh) if mesh.material.name in touch_ups else mesh
        for mesh in avatar.meshes
    )
    return dataclasses.replace(avatar, meshes=meshes, is_reference=True)


def _without_cheek_dents(skin: Mesh) -> Mesh:
    """Blurs the way a smile turns the cheeks' normals. No vertex moves."""
    x, y = skin.rest[:2]
    from_lips = np.hypot(x / 0.030, (y + 0.064) / 0.018)  # 1 on an ellipse around them
    on_cheek = np.interp(from_lips, (0.8, 1.2), (0, 1)) * np.interp(y, (-0.02, -0.01), (1, 0))
    morphs = dict(skin.morphs)
    for name in morphs:
        if name.startswith(_DENTING_SHAPES):
            morphs[name] = morphs[name].copy()
            for turn in morphs[name][3:]:
                turn += on_cheek * (skin.smoothed(turn, 14) - turn)
    return dataclasses.replace(skin, morphs=morphs)


def _thickened(hairs: Mesh) -> Mesh:
    """Doubles every hair: brows and lashes carry an expression, and fade at a video's size."""
    texture = hairs.material.texture
    doubled = texture + (1 - texture[..., 3:]) * np.roll(texture, 2, axis=1)
    return dataclasses.replace(hairs, material=dataclasses.replace(hairs.material, texture=doubled))
