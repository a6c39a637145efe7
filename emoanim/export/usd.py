"""Writing USD: the avatar's meshes, blendshapes and a head bone, animated with UsdSkel."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from emoanim.avatar import names, neck
from emoanim.avatar.avatar import Avatar
from emoanim.avatar.meshes import Mesh
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging

_ROOT = "/Avatar"
_JOINTS = ("root", "root/head")


def write_usda(frames: Frames, path: Path, staging: Staging) -> None:
    stage = _stage(frames, staging)  # Its layer lives only as long as it does.
    path.write_bytes(stage.GetRootLayer().ExportToString().encode())


def write_usd(frames: Frames, path: Path, staging: Staging) -> None:
    from pxr import Tf

    stage = _stage(frames, staging)
    with tempfile.TemporaryDirectory() as folder:  # USD goes by the suffix, and `path` has none.
        try:
            stage.GetRootLayer().Export(f"{folder}/a.usdc")
        except Tf.ErrorException as error:
            raise OSError(error.args[0].commentary) from error
        path.write_bytes(Path(folder, "a.usdc").read_bytes())


def _stage(frames: Frames, staging: Staging) -> Any:
    from pxr import Gf, Usd, UsdGeom, UsdSkel, Vt

    avatar, stage = staging.avatar, Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.y)
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.SetTimeCodesPerSecond(float(frames.fps))
    stage.SetFramesPerSecond(float(frames.fps))
    stage.SetStartTimeCode(0)
    stage.SetEndTimeCode(len(frames) - 1)
    stage.SetDefaultPrim(UsdSkel.Root.Define(stage, _ROOT).GetPrim())

    pivot = (avatar.pivot * avatar.scale + avatar.origin)[:, 0].tolist()
    skeleton = UsdSkel.Skeleton.Define(stage, f"{_ROOT}/Skeleton")
    skeleton.CreateJointsAttr(_JOINTS)
    rest = [Gf.Matrix4d(1), Gf.Matrix4d(1).SetTranslate(pivot)]
    skeleton.CreateRestTransformsAttr(rest)
    skeleton.CreateBindTransformsAttr(rest)

    used = [name for name in names.CONTROLS if name in avatar.used]
    animation = UsdSkel.Animation.Define(stage, f"{_ROOT}/Skeleton/Animation")
    animation.CreateBlendShapesAttr(used)
    animation.CreateJointsAttr(_JOINTS)
    animation.CreateTranslationsAttr([(0, 0, 0), tuple(pivot)])
    animation.CreateScalesAttr([(1, 1, 1)] * 2)
    weights = avatar.rig.controls(frames.values)[:, [names.INDEX[name] for name in used]]
    head = np.zeros((len(frames), 3)) if frames.head is None else avatar.rig.head(frames.head)
    for frame, (*axis, real) in enumerate(neck.quaternions(head).tolist()):
        animation.CreateBlendShapeWeightsAttr().Set(Vt.FloatArray(weights[frame].tolist()), frame)
        animation.CreateRotationsAttr().Set([Gf.Quatf(1), Gf.Quatf(real, *axis)], frame)
    source = UsdSkel.BindingAPI.Apply(skeleton.GetPrim()).CreateAnimationSourceRel()
    source.SetTargets([animation.GetPath()])

    for number, mesh in enumerate(() if staging.no_mesh else avatar.meshes):
        name = re.sub(r"[^A-Za-z0-9]", "_", f"Mesh{number}_{mesh.material.name}")
        _add_mesh(stage, f"{_ROOT}/{name}", mesh, avatar).SetTargets([skeleton.GetPath()])
    return stage


def _add_mesh(stage: Any, path: str, mesh: Mesh, avatar: Avatar) -> Any:
    """Adds a mesh, with its texture as vertex colours, and returns its skeleton relationship."""
    from pxr import UsdGeom, UsdSkel, Vt

    def vectors(columns: np.ndarray) -> Any:
        return Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(columns.T, np.float32))

    surface = UsdGeom.Mesh.Define(stage, path)
    points = vectors(mesh.rest[:3] * avatar.scale + avatar.origin)
    surface.CreatePointsAttr(points)
    surface.CreateExtentAttr(UsdGeom.PointBased.ComputeExtent(points))
    surface.CreateFaceVertexCountsAttr([3] * len(mesh.triangles))
    surface.CreateFaceVertexIndicesAttr(mesh.triangles.ravel().tolist())
    surface.CreateNormalsAttr(vectors(mesh.rest[3:]))
    surface.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    surface.CreateDoubleSidedAttr(mesh.material.double_sided)
    *colour, alpha = mesh.texels().T
    colours = mesh.colours * colour / np.maximum(alpha, 1e-3)
    surface.CreateDisplayColorPrimvar(UsdGeom.Tokens.vertex).Set(vectors(colours))
    surface.CreateDisplayOpacityPrimvar(UsdGeom.Tokens.vertex).Set(alpha.tolist())

    binding = UsdSkel.BindingAPI.Apply(surface.GetPrim())
    share = mesh.share_of_turn
    binding.CreateJointIndicesPrimvar(False, 2).Set([0, 1] * len(share))
    binding.CreateJointWeightsPrimvar(False, 2).Set(np.c_[1 - share, share].ravel().tolist())
    for name, deltas in mesh.morphs.items():
        moved = np.flatnonzero(deltas.any(axis=0))
        shape = UsdSkel.BlendShape.Define(stage, f"{path}/{name}")
        shape.CreatePointIndicesAttr(moved.tolist())
        shape.CreateOffsetsAttr(vectors(deltas[:3, moved] * avatar.scale))
        shape.CreateNormalOffsetsAttr(vectors(deltas[3:, moved]))
    if mesh.morphs:
        binding.CreateBlendShapesAttr(list(mesh.morphs))
        binding.CreateBlendShapeTargetsRel().SetTargets([f"{path}/{name}" for name in mesh.morphs])
    return binding.CreateSkeletonRel()
