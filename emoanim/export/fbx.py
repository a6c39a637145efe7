"""Writing FBX: the avatar's meshes, blendshapes and a head bone, with the animation."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import scipy
from jaxtyping import Float
from PIL import Image

from emoanim.avatar import names, neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.meshes import LINEAR, Material, Mesh
from emoanim.export.fbx_writer import TICKS_PER_SECOND, FbxWriter, Record, properties, records
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging

_CENTIMETRES = 100  # In a metre. They are the usual unit of FBX.
_TIME_MODES = {120: 1, 100: 2, 60: 3, 50: 4, 48: 5, 30: 6, 25: 10, 24: 11}
_CUSTOM_TIME_MODE = 14
_LINEAR_KEYS = 0x104
# Without it, Autodesk's reader takes a mesh or a joint for an empty node.
_OWN_ATTRIBUTE = ("DefaultAttributeIndex", "int", "Integer", "", 0)


def write_fbx(frames: Frames, path: Path, staging: Staging) -> None:
    avatar, writer = staging.avatar, FbxWriter()
    take = _Take(writer, frames)
    pivot = _CENTIMETRES * (avatar.pivot * avatar.scale + avatar.origin)[:, 0]
    root = _add_joint(writer, "root", np.zeros(3), writer.ROOT)
    head = _add_joint(writer, "head", pivot, root)
    if frames.head is not None:
        turns = scipy.spatial.transform.Rotation.from_quat(
            neck.quaternions(avatar.rig.head(frames.head))
        )
        angles = turns.as_euler("xyz", degrees=True).T
        take.animate(head, "Lcl Rotation", dict(zip("XYZ", angles, strict=True)))

    binds, controls = {root: np.zeros(3), head: pivot}, avatar.rig.controls(frames.values)
    for number, mesh in enumerate(avatar.meshes):
        name = f"Mesh{number}_{mesh.material.name}"
        model = writer.add("Model", name, "Mesh", *records(Version=232), properties(_OWN_ATTRIBUTE))
        geometry = _add_geometry(writer, name, mesh, avatar)
        writer.link(model, writer.ROOT)
        writer.link(geometry, model)
        writer.link(_add_material(writer, name, mesh.material), model)
        shares = {root: 1 - mesh.share_of_turn, head: mesh.share_of_turn}
        writer.link(_add_skin(writer, name, shares, binds), geometry)
        for control, channel in _add_blendshapes(writer, name, mesh, avatar, geometry).items():
            percents = 100 * controls[:, names.INDEX[control]]
            take.animate(channel, "DeformPercent", {"DeformPercent": percents})
        binds[model] = np.zeros(3)
    nodes = [
        Record("PoseNode", children=records(Node=node, Matrix=_translation(place)))
        for node, place in binds.items()
    ]
    pose = records(Type="BindPose", Version=100, NbPoseNodes=len(nodes))
    writer.add("Pose", "bind", "BindPose", *pose, *nodes)
    writer.write(path, _settings(frames, take.ticks[-1]))


class _Take:
    """The file's one animation."""

    def __init__(self, writer: FbxWriter, frames: Frames) -> None:
        self._writer = writer
        self.ticks = np.rint(frames.times * TICKS_PER_SECOND).astype(np.int64)
        stops = [
            (name, "KTime", "Time", "", self.ticks[-1]) for name in ("LocalStop", "ReferenceStop")
        ]
        stack = writer.add("AnimationStack AnimStack", "emoanim", "", properties(*stops))
        self._layer = writer.add("AnimationLayer AnimLayer", "face", "")
        writer.link(self._layer, stack)

    def animate(self, target: np.int64, name: str, curves: Mapping[str, np.ndarray]) -> None:
        writer = self._writer
        firsts = [(f"d|{part}", "Number", "", "A", float(c[0])) for part, c in curves.items()]
        node = writer.add("AnimationCurveNode AnimCurveNode", name, "", properties(*firsts))
        writer.link(node, self._layer)
        writer.link(node, target, name)
        for part, values in curves.items():
            keys = records(
                Default=float(values[0]),
                KeyVer=4008,
                KeyTime=self.ticks,
                KeyValueFloat=values.astype(np.float32),
                KeyAttrFlags=np.array([_LINEAR_KEYS], np.int32),
                KeyAttrDataFloat=np.zeros(4, np.float32),
                KeyAttrRefCount=np.array([len(values)], np.int32),
            )
            writer.link(writer.add("AnimationCurve AnimCurve", "", "", *keys), node, f"d|{part}")


def _settings(frames: Frames, last_tick: np.int64) -> Record:
    axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0}
    axes |= {f"{name}Sign": 1 for name in axes}
    fps = float(frames.fps)
    mode = next((mode for rate, mode in _TIME_MODES.items() if rate == fps), _CUSTOM_TIME_MODE)
    return properties(
        *((name, "int", "Integer", "", value) for name, value in axes.items()),
        ("UnitScaleFactor", "double", "Number", "", 1.0),
        ("TimeMode", "enum", "", "", mode),
        ("CustomFrameRate", "double", "Number", "", fps),
        ("TimeSpanStart", "KTime", "Time", "", np.int64(0)),
        ("TimeSpanStop", "KTime", "Time", "", last_tick),
    )


def _add_joint(
    writer: FbxWriter, name: str, place: Float[np.ndarray, "3"], parent: np.int64
) -> np.int64:
    placed = properties(
        _OWN_ATTRIBUTE,
        ("Lcl Translation", "Lcl Translation", "", "A", *place.tolist()),
        ("Lcl Rotation", "Lcl Rotation", "", "A+", 0.0, 0.0, 0.0),
    )
    joint = writer.add("Model", name, "LimbNode", *records(Version=232), placed)
    writer.link(joint, parent)
    writer.link(
        writer.add("NodeAttribute", name, "LimbNode", *records(TypeFlags="Skeleton")), joint
    )
    return joint


def _add_geometry(writer: FbxWriter, name: str, mesh: Mesh, avatar: Avatar) -> np.int64:
    corners = mesh.triangles.astype(np.int32)

    def layer(kind: str, mapping: str, reference: str, **arrays: np.ndarray) -> Record:
        ways = {"MappingInformationType": mapping, "ReferenceInformationType": reference}
        return Record(f"LayerElement{kind}", [0], records(Version=101, Name=kind, **ways, **arrays))

    colours = np.vstack([mesh.colours, np.ones(mesh.colours.shape[1])])
    uvs = np.array([mesh.uvs[0], 1 - mesh.uvs[1]])
    by_corner = "ByPolygonVertex", "IndexToDirect"
    layers = [
        layer("Normal", "ByVertice", "Direct", Normals=_rows(mesh.rest[3:])),
        layer("Color", *by_corner, Colors=_rows(_srgb(colours)), ColorIndex=corners),
        layer("UV", *by_corner, UV=_rows(uvs), UVIndex=corners),
        layer("Material", "AllSame", "IndexToDirect", Materials=np.zeros(1, np.int32)),
    ]
    listed = [Record("LayerElement", [], records(Type=one.name, TypedIndex=0)) for one in layers]
    surface = records(
        GeometryVersion=124,
        Vertices=_rows(_CENTIMETRES * (mesh.rest[:3] * avatar.scale + avatar.origin)),
        # A polygon's last corner has its bits inverted.
        PolygonVertexIndex=np.column_stack([corners[:, :2], ~corners[:, 2]]),
    )
    first_layer = Record("Layer", [0], records(Version=100) + listed)
    return writer.add("Geometry", name, "Mesh", *surface, *layers, first_layer)


def _add_material(writer: FbxWriter, name: str, material: Material) -> np.int64:
    white = properties(("DiffuseColor", "Color", "", "A", 1.0, 1.0, 1.0))
    added = writer.add("Material", name, "", *records(Version=102, ShadingModel="lambert"), white)
    alpha = material.texture[..., 3:]
    straight = np.concatenate(
        [_srgb(material.texture[..., :3] / np.maximum(alpha, 1e-3)), alpha], -1
    )
    Image.fromarray(np.rint(255 * straight).astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    # Programs unpack a texture under its file's name, so the name is ours and not the avatar's.
    file = f"{name.partition('_')[0]}.png"
    clip = records(Type="Clip", Filename=file, RelativeFilename=file, Content=png.getvalue())
    clip.insert(1, properties(("Path", "KString", "XRefUrl", "", file)))
    use = records(Type="TextureVideoClip", Version=202, Media=f"{name}\0\1Video")
    use += records(FileName=file, RelativeFilename=file)
    texture = writer.add("Texture", name, "", *use)
    writer.link(writer.add("Video", name, "Clip", *clip), texture)
    writer.link(texture, added, "DiffuseColor")
    if material.blended or material.cutoff:
        writer.link(texture, added, "TransparentColor")
    return added


def _add_skin(
    writer: FbxWriter,
    name: str,
    shares: Mapping[np.int64, np.ndarray],
    places: Mapping[np.int64, np.ndarray],
) -> np.int64:
    skin = writer.add("Deformer", name, "Skin", *records(Version=101))
    for joint, share in shares.items():
        moved = np.flatnonzero(share > 0).astype(np.int32)
        weights = records(Indexes=moved, Weights=share[moved].astype(float)) if len(moved) else []
        bind = records(
            Transform=_translation(-places[joint]), TransformLink=_translation(places[joint])
        )
        cluster = writer.add(
            "Deformer SubDeformer", name, "Cluster", *records(Version=100), *weights, *bind
        )
        writer.link(cluster, skin)
        writer.link(joint, cluster)
    return skin


def _add_blendshapes(
    writer: FbxWriter, name: str, mesh: Mesh, avatar: Avatar, geometry: np.int64
) -> dict[str, np.int64]:
    """Returns each control's channel."""
    if not mesh.morphs:
        return {}
    deformer, channels = writer.add("Deformer", name, "BlendShape", *records(Version=100)), {}
    writer.link(deformer, geometry)
    for control, deltas in mesh.morphs.items():
        moved = np.flatnonzero(deltas.any(axis=0)).astype(np.int32)
        offsets = _rows(_CENTIMETRES * avatar.scale * deltas[:3, moved])
        shape = records(
            Version=100, Indexes=moved, Vertices=offsets, Normals=_rows(deltas[3:, moved])
        )
        whole = records(Version=100, DeformPercent=0.0, FullWeights=np.array([100.0]))
        channels[control] = writer.add("Deformer SubDeformer", control, "BlendShapeChannel", *whole)
        writer.link(channels[control], deformer)
        writer.link(writer.add("Geometry", control, "Shape", *shape), channels[control])
    return channels


def _rows(columns: Float[np.ndarray, "axes vertices"]) -> Float[np.ndarray, "vertices axes"]:
    return np.ascontiguousarray(columns.T, float)


def _srgb(linear: np.ndarray) -> np.ndarray:
    return np.interp(linear, LINEAR, np.linspace(0, 1, len(LINEAR)))


def _translation(place: Float[np.ndarray, "3"]) -> Float[np.ndarray, "4 4"]:
    matrix = np.eye(4)
    matrix[3, :3] = place
    return matrix
