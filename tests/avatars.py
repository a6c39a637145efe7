"""A tiny glTF avatar of our own, to be varied by each test."""

import base64
import io
import json

import numpy as np
from PIL import Image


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


def write(folder, plain):
    (folder / "avatar.gltf").write_text(json.dumps(plain))
    return folder / "avatar.gltf"
