"""A tiny glTF avatar of our own, to be varied by each test."""

import base64
import functools
import io
import json
import operator
from fractions import Fraction

import meshopt
import numpy as np
from PIL import Image

import emoanim
from emoanim.audio.decode import open_sound
from emoanim.export.staging import Staging

BRIEF = emoanim.Animation(
    np.full((2, 52), 0.3), Fraction(2), open_sound(np.zeros(8000), 8000), head=np.ones((2, 3))
)
ODD = [
    None,
    -1,
    0,
    1,
    2,
    3,
    5,
    6,
    7,
    5121,
    5125,
    2**31 - 1,
    1e-30,
    1e9,
    "1",
    "VEC4",
    "",
    [],
    {},
    [0],
]


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def png(*rgba):
    file = io.BytesIO()
    Image.fromarray(np.array(rgba, np.uint8).reshape(1, -1, 4)).save(file, "PNG")
    return file.getvalue()


def document(names=("jawOpen", "eyeBlink_L")):
    """A square face on a head bone. Its first shape drops the chin, and the rest a top corner."""
    corners = np.array([(-0.1, 1.4, 0), (0.1, 1.4, 0), (0.1, 1.6, 0), (-0.1, 1.6, 0)], "<f4")
    chin, corner = np.zeros((2, 4, 3), "<f4")
    chin[:2, 1], corner[2, 1] = -0.05, -0.02
    bind = np.eye(4, dtype="<f4")
    bind[3, 1] = -1.4
    arrays = [
        (corners, "VEC3"),
        (np.array([0, 1, 2, 0, 2, 3], "<u2"), "SCALAR"),
        (chin, "VEC3"),
        (corner, "VEC3"),
        (np.array([(0.1, 0), (0.9, 0), (0.9, 1), (0.1, 1)], "<f4"), "VEC2"),
        (np.zeros((4, 4), "<u2"), "VEC4"),
        (np.tile(np.array([1, 0, 0, 0], "<f4"), (4, 1)), "VEC4"),
        (bind.reshape(1, 16), "MAT4"),
    ]
    primitive = {
        "attributes": {"POSITION": 0, "TEXCOORD_0": 4, "JOINTS_0": 5, "WEIGHTS_0": 6},
        "indices": 1,
        "material": 0,
        "targets": [{"POSITION": 3 if index else 2} for index in range(len(names))],
    }
    return {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0, 1]}],
        "nodes": [
            {"name": "Face", "mesh": 0, "skin": 0},
            {"name": "Hips", "children": [2]},
            {"name": "rig:Head", "translation": [0, 1.4, 0]},
        ],
        "skins": [{"joints": [2], "inverseBindMatrices": 7}],
        "meshes": [{"primitives": [primitive], "extras": {"targetNames": list(names)}}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": data_uri(png(255, 0, 0, 255, 255, 0, 0, 0))}],
        "buffers": [{"uri": data_uri(a.tobytes()), "byteLength": a.nbytes} for a, _ in arrays],
        "bufferViews": [{"buffer": i, "byteLength": a.nbytes} for i, (a, _) in enumerate(arrays)],
        "accessors": [
            {
                "bufferView": index,
                "componentType": 5126 if array.dtype.kind == "f" else 5123,
                "count": len(array),
                "type": kind,
            }
            | (
                {"min": array.min(0).tolist(), "max": array.max(0).tolist()}
                if kind == "VEC3"
                else {}
            )
            for index, (array, kind) in enumerate(arrays)
        ],
    }


MIXAMO = "Hips Spine Spine2 Neck Head {}Shoulder {}Arm {}ForeArm {}Hand"


def humanoid(names=MIXAMO, sides=("Left", "Right"), arm=(0.25, 0, 0)):
    """The square face on a spine with two arms, which point along `arm` and hold a square each."""
    plain, (*trunk, collar, upper, lower, hand) = document(), names.split()
    nodes = plain["nodes"]
    nodes[1]["name"], nodes[2] = trunk[0], {"name": trunk[-1], "translation": [0, 0.1, 0]}

    def chain(parent, links):
        for name, offset in links:
            nodes[parent].setdefault("children", []).append(parent := len(nodes))
            nodes.append({"name": name, "translation": list(offset)})
        return parent

    del nodes[1]["children"]
    chest = chain(1, [(trunk[1], (0, 1, 0)), (trunk[2], (0, 0.15, 0))])
    neck = chain(chest, [(trunk[3], (0, 0.15, 0))])
    nodes[neck]["children"] = [2]
    for side, x in zip(sides, (1, -1), strict=True):
        along = (x * arm[0], *arm[1:])
        links = {collar: (0.03 * x, 0.1, 0), upper: (0.12 * x, 0, 0), lower: along, hand: along}
        chain(chest, [(name.format(side), offset) for name, offset in links.items()])
    plain["skins"].append({"joints": list(range(1, len(nodes)))})
    plain["meshes"].append({"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]})
    for wrist in len(nodes) - 5, len(nodes) - 1:
        nodes[chain(wrist, [("Held", (0, -0.3, 0))])] |= {"mesh": 1, "scale": [0.2] * 3}
    return plain


def write(folder, plain):
    (folder / "avatar.gltf").write_text(json.dumps(plain))
    return folder / "avatar.gltf"


def load(folder, plain, mapping=None):
    return Staging(write(folder, plain), mapping).avatar


def changed(plain, *path_and_value):
    *path, last, value = path_and_value
    functools.reduce(operator.getitem, path, plain)[last] = value
    return plain


def places(plain, path=()):
    keys = (
        plain if isinstance(plain, dict) else range(len(plain)) if isinstance(plain, list) else ()
    )
    return [found for key in keys for found in [(*path, key), *places(plain[key], (*path, key))]]


def stored(plain, index):
    return base64.b64decode(plain["buffers"][index]["uri"].partition(",")[2])


def with_buffer(plain, data):
    plain["buffers"].append({"uri": data_uri(data), "byteLength": len(data)})
    return {"buffer": len(plain["buffers"]) - 1, "byteLength": len(data)}


def with_meshopt():
    plain, name = document(), "EXT_meshopt_compression"
    corners = np.frombuffer(stored(plain, 0), "<f4").reshape(4, 3)
    region = with_buffer(plain, meshopt.encode_gltf_buffer(corners, "ATTRIBUTES"))
    stated = region | {"count": 4, "byteStride": 12, "mode": "ATTRIBUTES", "filter": "NONE"}
    plain["bufferViews"][0]["extensions"] = {name: stated}
    plain["buffers"][0] = {"byteLength": 48, "extensions": {name: {"fallback": True}}}
    return plain | {"extensionsUsed": [name], "extensionsRequired": [name]}
