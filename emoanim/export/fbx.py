"""Writing FBX: the avatar's skeleton, meshes and blendshapes, with the animation."""

import collections
import dataclasses
import io
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import scipy
from jaxtyping import Float
from PIL import Image

from emoanim.avatar import names, neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.meshes import LINEAR, Material, Mesh
from emoanim.avatar.scene import turn_and_scale
from emoanim.export.fbx_writer import TICKS_PER_SECOND, FbxWriter, Record, properties, records
from emoanim.export.frames import Frames
from emoanim.export.glb import SPECK
from emoanim.export.staging import Staging

_CENTIMETRES = 100  # In a metre. They are the usual unit of FBX.
_TIME_MODES = {120: 1, 100: 2, 60: 3, 50: 4, 48: 5, 30: 6, 25: 10, 24: 11}
_CUSTOM_TIME_MODE = 14
_LINEAR_KEYS = 0x104
# Without it, Autodesk's reader takes a mesh or a joint for an empty node.
_OWN_ATTRIBUTE = ("DefaultAttributeIndex", "int", "Integer", "", 0)
_LEAST_WEIGHT = 1e-6
_Matrix = Float[np.ndarray, "4 4"]


@dataclasses.dataclass(frozen=True)
class _Joint:
    name: str
    parent: int | None
    world: _Matrix  # In centimetres, with no scale.
    turns: Float[np.ndarray, "frames 3 3"] | None = None  # As `Avatar.turns` gives them.
    is_bone: bool = True  # Or else an empty node that holds the skeleton.


def write_fbx(frames: Frames, path: Path, staging: Staging) -> None:
    avatar, writer = staging.avatar, FbxWriter()
    take, controls = _Take(writer, frames), avatar.rig.controls(frames.values)
    postures = avatar.postures(frames.values, frames.head, float(frames.fps))
    if avatar.head is None:
        joints, meshes = _head_on_neck(avatar, postures[:, :3])
    else:
        joints, meshes = _own_skeleton(avatar, avatar.turns(controls, postures))
    models = _add_joints(writer, take, joints)
    binds = {models[node]: joint.world for node, joint in joints.items()}
    for number, (name, mesh) in enumerate(zip(_mesh_names(avatar, meshes), meshes, strict=True)):
        if staging.no_mesh and not mesh.morphs:
            continue
        mesh = _speck(mesh) if staging.no_mesh else _with_tinted_texture(mesh)
        model = writer.add("Model", name, "Mesh", *records(Version=232), properties(_OWN_ATTRIBUTE))
        geometry = _add_geometry(writer, name, mesh)
        writer.link(model, writer.ROOT)
        writer.link(geometry, model)
        if not staging.no_mesh:
            writer.link(_add_material(writer, f"Mesh{number}", mesh.material), model)
        held = np.intersect1d(mesh.joints, list(joints)).tolist()
        if shares := {models[node]: mesh.share([node]) for node in held}:
            writer.link(_add_skin(writer, name, shares, binds), geometry)
        for control, channel in _add_blendshapes(writer, name, mesh, geometry).items():
            percents = 100 * controls[:, names.INDEX[control]]
            take.animate(channel, "DeformPercent", {"DeformPercent": percents})
        binds[model] = np.eye(4)
    nodes = [
        Record("PoseNode", children=records(Node=node, Matrix=world.T))
        for node, world in binds.items()
    ]
    pose = records(Type="BindPose", Version=100, NbPoseNodes=len(nodes))
    writer.add("Pose", "bind", "BindPose", *pose, *nodes)
    writer.write(path, _settings(frames, take.ticks[-1]))


def _own_skeleton(
    avatar: Avatar, turns: Mapping[int, np.ndarray]
) -> tuple[dict[int, _Joint], list[Mesh]]:
    """Returns the avatar's joints by node, parents first, and its meshes in their own pose."""
    scene, joints, bones = avatar.scene, {}, avatar.scene.joints | turns.keys()
    kept = set(bones)
    for node in reversed(scene.worlds):
        kept |= {scene.parents.get(node, node)} if node in kept else set()
    carriers = np.full(len(scene.worlds), -1, np.int32)  # A hat with no skin follows its bone.
    for node in scene.worlds:
        parent = scene.parents.get(node)
        carrier = -1 if parent is None else carriers[parent]
        carriers[node] = node if node in bones else carrier
        if node in kept:
            world = _placed(turn_and_scale(scene.worlds[node])[0], scene.place(node))
            name = avatar.gltf.document.nodes[node].name or f"node{node}"
            joints[node] = _Joint(name, parent, world, turns.get(node), bool(carriers[node] >= 0))
    return joints, [dataclasses.replace(m, joints=carriers[m.joints]) for m in avatar.own_meshes]


def _head_on_neck(
    avatar: Avatar, head: Float[np.ndarray, "frames 3"]
) -> tuple[dict[int, _Joint], list[Mesh]]:
    """Makes two joints for an avatar that has none, and binds its meshes to them."""
    pivot = (avatar.pivot * avatar.scale + avatar.origin)[:, 0]
    joints = {
        0: _Joint("root", None, np.eye(4)),
        1: _Joint("head", 0, _placed(np.eye(3), pivot), neck.rotation(head)),
    }
    to_scene = np.hstack([avatar.scale * np.eye(3), avatar.origin])[None]
    meshes = [
        dataclasses.replace(
            mesh.transformed(to_scene),
            joints=np.broadcast_to(np.array([0, 1, 1, 1], np.int32), mesh.joints.shape),
            joint_weights=np.pad(
                np.c_[1 - mesh.share_of_turn, mesh.share_of_turn], [(0, 0), (0, 2)]
            ),
        )
        for mesh in avatar.meshes
    ]
    return joints, meshes


def _with_tinted_texture(mesh: Mesh) -> Mesh:
    """Moves the main vertex colour into the texture, since most programs show only that."""
    tint = np.maximum(np.quantile(mesh.colours, 0.8, axis=1), 1e-4).astype(np.float32)
    texture = mesh.material.texture * np.append(tint, np.float32(1))
    material = dataclasses.replace(mesh.material, texture=texture)
    return dataclasses.replace(mesh, colours=mesh.colours / tint[:, None], material=material)


def _speck(mesh: Mesh) -> Mesh:
    """FBX animates blendshapes only on a mesh, so a file with none keeps a speck of each."""
    corners = np.vstack([SPECK, np.eye(3, dtype=np.float32)])
    return dataclasses.replace(
        mesh,
        rest=corners,
        colours=np.ones((3, 3), np.float32),
        uvs=np.zeros((2, 3), np.float32),
        triangles=np.array([[0, 1, 2]], np.int32),
        morphs=dict.fromkeys(mesh.morphs, corners),
        share_of_turn=np.zeros(3, np.float32),
        joints=mesh.joints[[0, 0, 0]],
        joint_weights=mesh.joint_weights[[0, 0, 0]],
    )


def _placed(rotation: Float[np.ndarray, "3 3"], metres: Float[np.ndarray, "3"]) -> _Matrix:
    return np.vstack([np.column_stack([rotation, _CENTIMETRES * metres]), [0, 0, 0, 1]])


def _mesh_names(avatar: Avatar, meshes: list[Mesh]) -> Iterator[str]:
    """Names each mesh as its node is named, with a number after all but the first of a name."""
    counts = collections.Counter[str]()
    for mesh in meshes:
        name = avatar.gltf.document.nodes[mesh.node].name or "Mesh"
        yield f"{name}_{counts[name]}" if counts[name] else name
        counts[name] += 1


class _Take:
    """The file's one animation."""

    def __init__(self, writer: FbxWriter, frames: Frames) -> None:
        self._writer = writer
        self.ticks = np.rint(frames.times * TICKS_PER_SECOND).astype(np.int64)
        stops = [
            (name, "KTime", "Time", "", self.ticks[-1]) for name in ("LocalStop", "ReferenceStop")
        ]
        stack = writer.add("AnimationStack AnimStack", frames.name, "", properties(*stops))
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


def _add_joints(
    writer: FbxWriter, take: _Take, joints: Mapping[int, _Joint]
) -> dict[int, np.int64]:
    """Adds the joints and their animation, and returns the model of each."""
    models: dict[int, np.int64] = {}
    for node, joint in joints.items():
        above = np.eye(4) if joint.parent is None else joints[joint.parent].world
        local = np.linalg.inv(above) @ joint.world
        placed = properties(
            _OWN_ATTRIBUTE,
            ("Lcl Translation", "Lcl Translation", "", "A", *local[:3, 3].tolist()),
            ("Lcl Rotation", "Lcl Rotation", "", "A+", *_angles(local[None, :3, :3])[0].tolist()),
        )
        kind, flag = ("LimbNode", "Skeleton") if joint.is_bone else ("Null", "Null")
        models[node] = model = writer.add("Model", joint.name, kind, *records(Version=232), placed)
        writer.link(model, writer.ROOT if joint.parent is None else models[joint.parent])
        writer.link(writer.add("NodeAttribute", joint.name, kind, *records(TypeFlags=flag)), model)
        if joint.turns is not None:
            angles = _angles(above[:3, :3].T @ joint.turns @ joint.world[:3, :3])
            take.animate(model, "Lcl Rotation", dict(zip("XYZ", angles.T, strict=True)))
    return models


def _angles(rotations: Float[np.ndarray, "frames 3 3"]) -> Float[np.ndarray, "frames 3"]:
    """Returns FBX's Euler angles in degrees, with no jump from one frame to the next."""
    turns = scipy.spatial.transform.Rotation.from_matrix(rotations)
    with warnings.catch_warnings(action="ignore"):  # In gimbal lock, the angles are still right.
        x, y, z = turns.as_euler("xyz", degrees=True).T
    # As Y passes 90, X and Z jump by half a turn. The other angles of the same rotation don't.
    jumps = np.minimum(*np.cos(np.radians(np.diff([x, z], prepend=[x[:1], z[:1]]))) < 0)
    is_other = np.cumsum(jumps) % 2 == 1
    return np.unwrap(np.where(is_other, [x + 180, 180 - y, z + 180], [x, y, z]), period=360).T


def _add_geometry(writer: FbxWriter, name: str, mesh: Mesh) -> np.int64:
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
        Vertices=_rows(_CENTIMETRES * mesh.rest[:3]),
        # A polygon's last corner has its bits inverted.
        PolygonVertexIndex=np.column_stack([corners[:, :2], ~corners[:, 2]]),
    )
    first_layer = Record("Layer", [0], records(Version=100) + listed)
    return writer.add("Geometry", name, "Mesh", *surface, *layers, first_layer)


def _add_material(writer: FbxWriter, stem: str, material: Material) -> np.int64:
    name = f"{stem}_{material.name}"
    white = properties(("DiffuseColor", "Color", "", "A", 1.0, 1.0, 1.0))
    added = writer.add("Material", name, "", *records(Version=102, ShadingModel="lambert"), white)
    alpha = material.texture[..., 3:]
    straight = np.concatenate(
        [_srgb(material.texture[..., :3] / np.maximum(alpha, 1e-3)), alpha], -1
    )
    Image.fromarray(np.rint(255 * straight).astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    # Programs unpack a texture under its file's name, so the name is ours and not the avatar's.
    file = f"{stem}.png"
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
    binds: Mapping[np.int64, np.ndarray],
) -> np.int64:
    skin = writer.add("Deformer", name, "Skin", *records(Version=101))
    for joint, share in shares.items():
        moved = np.flatnonzero(share > _LEAST_WEIGHT).astype(np.int32)
        weights = records(Indexes=moved, Weights=share[moved].astype(float)) if len(moved) else []
        bind = records(Transform=np.linalg.inv(binds[joint]).T, TransformLink=binds[joint].T)
        cluster = writer.add(
            "Deformer SubDeformer", name, "Cluster", *records(Version=100), *weights, *bind
        )
        writer.link(cluster, skin)
        writer.link(joint, cluster)
    return skin


def _add_blendshapes(
    writer: FbxWriter, name: str, mesh: Mesh, geometry: np.int64
) -> dict[str, np.int64]:
    """Returns each control's channel."""
    if not mesh.morphs:
        return {}
    deformer, channels = writer.add("Deformer", name, "BlendShape", *records(Version=100)), {}
    writer.link(deformer, geometry)
    for control, deltas in mesh.morphs.items():
        moved = np.flatnonzero(deltas.any(axis=0)).astype(np.int32)
        offsets = _rows(_CENTIMETRES * deltas[:3, moved])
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
