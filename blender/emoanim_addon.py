"""A Blender add-on that keys a character's face from speech, with markers as its emotions.

It needs Blender 5.0 or later. Install this file from Preferences > Add-ons. It runs the `emoanim`
command, since Blender's own Python can't hold emoanim's libraries. The selected character goes to
the command as glTF, and curves come back under the names of its own shape keys and bones.
"""

import contextlib
import itertools
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import aud
import bpy
from bpy_extras.anim_utils import animdata_get_channelbag_for_assigned_slot
from mathutils import Euler, Quaternion

bl_info = {
    "name": "emoanim",
    "description": "Facial animation from speech, with markers as emotions",
    "blender": (5, 0, 0),
    "location": "3D Viewport > Sidebar > emoanim",
    "category": "Animation",
}
_NAME = "emoanim"
_MARK = "@"  # Only the markers whose names start with it are emotions.
_FROM_GLTF_AXES = Euler((math.pi / 2, 0, 0)).to_quaternion()


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __name__
    command: bpy.props.StringProperty(name="Command", subtype="FILE_PATH", default="emoanim")

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "command")


class Settings(bpy.types.PropertyGroup):
    sound: bpy.props.StringProperty(name="Sound", subtype="FILE_PATH")
    mapping: bpy.props.StringProperty(name="Mapping", subtype="FILE_PATH")
    start: bpy.props.IntProperty(name="First frame", default=1)
    emotion: bpy.props.StringProperty(
        name="Emotion", default="happy", description="Such as sad, happy:0.5 or happy+surprised"
    )


class Mark(bpy.types.Operator):
    """Places a marker at the current frame. Its emotion lasts until the next one"""

    bl_idname, bl_label, bl_options = "emoanim.mark", "Mark", {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        scene = context.scene
        for marker in _markers(scene):
            if marker.frame == scene.frame_current:
                scene.timeline_markers.remove(marker)
        scene.timeline_markers.new(_MARK + scene.emoanim.emotion, frame=scene.frame_current)
        return {"FINISHED"}


class Animate(bpy.types.Operator):
    """Keys the selected character's face, and puts the sound in the sequencer"""

    bl_idname, bl_label, bl_options = "emoanim.animate", "Animate", {"UNDO"}

    def execute(self, context: Any) -> set[str]:
        scene, parts = context.scene, _character(context)
        try:
            if not parts or not scene.emoanim.sound:
                raise ValueError("Choose a sound, and select a mesh or its rig.")
            curves, notes = _run(context, parts)
        except (OSError, ValueError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for note in notes:
            self.report({"WARNING"}, note)
        _key(parts, curves, scene.emoanim.start)
        _place_sound(context)
        return {"FINISHED"}


class Panel(bpy.types.Panel):
    bl_idname, bl_label, bl_category = "EMOANIM_PT_panel", _NAME, _NAME
    bl_space_type, bl_region_type = "VIEW_3D", "UI"

    def draw(self, context: Any) -> None:
        for name in "sound", "mapping", "start", "emotion":
            self.layout.prop(context.scene.emoanim, name)
        self.layout.operator(Mark.bl_idname)
        self.layout.operator(Animate.bl_idname)


def _markers(scene: Any) -> list[Any]:
    ours = (marker for marker in scene.timeline_markers if marker.name.startswith(_MARK))
    return sorted(ours, key=lambda marker: marker.frame)


def _fps(scene: Any) -> float:
    return scene.render.fps / scene.render.fps_base


def _seconds(scene: Any) -> float:
    sound = aud.Sound(bpy.path.abspath(scene.emoanim.sound))
    try:
        return sound.length / sound.specs[0]
    except aud.error:
        raise ValueError(f"Blender can't read the sound {scene.emoanim.sound}.") from None


def _timeline(scene: Any, fps: float) -> str:
    # Of several markers at or before the first frame, the last one holds.
    starts = {max(m.frame - scene.emoanim.start, 0) / fps: m.name[1:] for m in _markers(scene)}
    seconds = _seconds(scene)
    times = itertools.pairwise([*(start for start in starts if start < seconds), seconds])
    return ", ".join(f"{a:.4f}-{b:.4f} {starts[a]}" for a, b in times) or "neutral"


def _character(context: Any) -> list[Any]:
    """The selected objects, with their rig and its other meshes."""
    tops = {part.find_armature() or part for part in context.selected_objects}
    family = tops | {child for top in tops for child in top.children_recursive}
    return [
        part
        for part in context.visible_objects
        if part.type in ("MESH", "ARMATURE") and (part in family or part.find_armature() in tops)
    ]


def _run(context: Any, parts: Sequence[Any]) -> tuple[dict[str, Any], list[str]]:
    scene, settings = context.scene, context.scene.emoanim
    command = context.preferences.addons[__name__].preferences.command
    fps = _fps(scene)
    with tempfile.TemporaryDirectory() as folder:
        avatar, output = Path(folder, "character.glb"), Path(folder, "take.morphs.json")
        with _prepared(context, parts):
            bpy.ops.export_scene.gltf(
                filepath=str(avatar), use_selection=True, export_animations=False
            )
        flags = {"avatar": avatar, "output": output, "fps": fps, "emotions": _timeline(scene, fps)}
        flags |= {"mapping": bpy.path.abspath(settings.mapping)} if settings.mapping else {}
        arguments = [bpy.path.abspath(command), "animate"]
        arguments += [f"--{name}={value}" for name, value in flags.items()]
        # These would point the command at Blender's own libraries.
        environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
        try:
            done = subprocess.run(
                [*arguments, "--", bpy.path.abspath(settings.sound)],
                env=environment,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise ValueError(f"There is no {command}. Set its path in the preferences.") from None
        if done.returncode:
            raise ValueError(done.stderr.strip().replace(str(avatar), "the character"))
        notes = [line for line in done.stderr.splitlines() if "warning" in line]
        return json.loads(output.read_bytes()), notes


@contextlib.contextmanager
def _prepared(context: Any, parts: Sequence[Any]) -> Iterator[None]:
    """Selects the character, with its keyed shapes at 0, so that no pose is taken for its rest."""
    selected = context.selected_objects
    keys = {part.data.shape_keys for part in parts if part.type == "MESH"} - {None}
    curves = [(key, curve) for key in keys for curve in _curves(key) if not curve.mute]
    for key, curve in curves:
        curve.mute = True
        if curve.data_path.endswith(".value"):
            key.path_resolve(curve.data_path.removesuffix(".value")).value = 0
    for part in context.visible_objects:
        part.select_set(part in parts)
    try:
        yield
    finally:
        for _, curve in curves:
            curve.mute = False
        for part in context.visible_objects:
            part.select_set(part in selected)
        context.scene.frame_set(context.scene.frame_current)


def _curves(owner: Any) -> list[Any]:
    bag = animdata_get_channelbag_for_assigned_slot(owner.animation_data)
    return list(bag.fcurves) if bag else []


def _key(parts: Sequence[Any], curves: dict[str, Any], start: int) -> None:
    meshes = {part.name: part.data.shape_keys for part in parts if part.type == "MESH"}
    for morph in curves["morphs"]:
        keys = meshes.get(morph["node"])
        if keys and (block := keys.key_blocks.get(morph["target"])):
            block.slider_max = max(block.slider_max, *morph["weights"])
            _set_keys(keys, block.path_from_id("value"), 0, start, morph["weights"])
    for turned in curves["bones"]:
        for rig in (part for part in parts if part.type == "ARMATURE"):
            if bone := rig.pose.bones.get(turned["node"]):
                _key_bone(rig, bone, turned["angles"], start)


def _key_bone(rig: Any, bone: Any, angles: Sequence[Sequence[float]], start: int) -> None:
    # The angles are about glTF's axes, and a bone's rotation is about its own.
    rest = (rig.matrix_world @ bone.bone.matrix_local).to_quaternion()
    axes = rest.inverted() @ _FROM_GLTF_AXES
    turns: list[Quaternion] = []
    for yaw, pitch, roll in angles:
        turn = Euler([math.radians(angle) for angle in (pitch, yaw, roll)], "ZXY").to_quaternion()
        turns.append(axes @ turn @ axes.inverted())
    if bone.rotation_mode == "QUATERNION":
        name, rows = "rotation_quaternion", turns
    elif bone.rotation_mode == "AXIS_ANGLE":
        name, rows = "rotation_axis_angle", [(turn.angle, *turn.axis) for turn in turns]
    else:
        name, rows = "rotation_euler", [turn.to_euler(bone.rotation_mode) for turn in turns]
    for index, values in enumerate(zip(*rows, strict=True)):
        _set_keys(rig, bone.path_from_id(name), index, start, values)


def _set_keys(owner: Any, path: str, index: int, start: int, values: Sequence[float]) -> None:
    """Replaces one curve's keys in the frames of this line, and leaves all others."""
    data = owner.animation_data or owner.animation_data_create()
    data.action = data.action or bpy.data.actions.new(f"{owner.name} {_NAME}")
    curve = data.action.fcurve_ensure_for_datablock(owner, path, index=index)
    points = curve.keyframe_points
    for place in reversed(range(len(points))):
        if start <= points[place].co.x < start + len(values):
            points.remove(points[place], fast=True)
    kept = len(points)
    points.add(len(values))
    for frame, (point, value) in enumerate(zip(points[kept:], values, strict=True), start):
        point.co, point.interpolation = (frame, value), "LINEAR"
    curve.update()


def _place_sound(context: Any) -> None:
    scene, settings = context.scene, context.scene.emoanim
    strips, name = scene.sequence_editor_create().strips, f"{_NAME} {settings.start}"
    if name in strips:
        strips.remove(strips[name])
    channel = 1 + max((strip.channel for strip in strips), default=0)
    strips.new_sound(name, bpy.path.abspath(settings.sound), channel, settings.start)
    scene.frame_end = max(
        scene.frame_end, settings.start + math.ceil(_seconds(scene) * _fps(scene))
    )


_CLASSES = Preferences, Settings, Mark, Animate, Panel


def register() -> None:
    for kind in _CLASSES:
        bpy.utils.register_class(kind)
    bpy.types.Scene.emoanim = bpy.props.PointerProperty(type=Settings)


def unregister() -> None:
    del bpy.types.Scene.emoanim
    for kind in reversed(_CLASSES):
        bpy.utils.unregister_class(kind)
