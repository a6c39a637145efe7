"""What test_blender.py runs in Blender's Python. Each job prints what it saw, as a line of JSON."""

import json
import sys
from pathlib import Path

import bpy
from mathutils import Euler

FROM_GLTF_AXES = Euler((1.5707963, 0, 0)).to_quaternion()


def seen(frames, head):
    """The jaw's shape key and the head's turn in the world, at each of `frames`."""
    rig = next(part for part in bpy.data.objects if part.type == "ARMATURE")
    jaws = [k.key_blocks["jawOpen"] for k in bpy.data.shape_keys if "jawOpen" in k.key_blocks]
    bone, rows = rig.pose.bones[head], []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        world = rig.matrix_world.to_quaternion()
        turn = (world @ bone.matrix.to_quaternion()) @ (
            world @ bone.bone.matrix_local.to_quaternion()
        ).inverted()
        pitch, yaw, roll = (FROM_GLTF_AXES.inverted() @ turn @ FROM_GLTF_AXES).to_euler("ZXY")
        rows.append([max(jaw.value for jaw in jaws), yaw, pitch, roll])
    return rows


def fbx(path):
    bpy.ops.import_scene.fbx(filepath=path)
    rows, rig = seen(range(1, 60), "Head"), bpy.data.objects["Armature"]
    arm = [rig.matrix_world @ rig.pose.bones[name].head for name in ("LeftArm", "LeftHand")]
    fps, down = bpy.context.scene.render.fps, -(arm[1] - arm[0]).normalized().z
    return {"rows": rows, "fps": fps, "bones": len(rig.data.bones), "down": down}


def addon(avatar, sound, command):
    bpy.ops.preferences.addon_install(
        filepath=str(Path(__file__).parents[2] / "blender/emoanim_addon.py")
    )
    bpy.ops.preferences.addon_enable(module="emoanim_addon")
    bpy.context.preferences.addons["emoanim_addon"].preferences.command = command
    bpy.ops.import_scene.gltf(filepath=avatar)
    for part in bpy.context.visible_objects:
        part.select_set(part.name == "Wolf3D_Head")
    rig = bpy.data.objects["Wolf3D_Head"].find_armature()
    rig.pose.bones["Head"].keyframe_insert("rotation_quaternion", frame=900)
    scene = bpy.context.scene
    scene.render.fps, scene.emoanim.sound, scene.emoanim.start = 25, sound, 11
    scene.timeline_markers.new("Camera 2", frame=30)

    def animate(frame, emotion):
        scene.frame_current, scene.emoanim.emotion = frame, emotion
        bpy.ops.emoanim.mark()
        bpy.ops.emoanim.animate()

    animate(1, "happy")
    animate(61, "angry")
    try:
        animate(100, "hapy")
    except RuntimeError as error:
        refusal = str(error)
    rows = seen(range(11, 111), "Head")
    curves = rig.animation_data.action.layers[0].strips[0].channelbags[0].fcurves
    return {
        "rows": rows,
        "refusal": refusal,
        "last_key": curves[0].keyframe_points[-1].co.x,
        "strips": [[strip.type, strip.frame_start] for strip in scene.sequence_editor.strips],
    }


if __name__ == "__main__":
    bpy.ops.wm.read_factory_settings(use_empty=True)
    print("SAW", json.dumps({"fbx": fbx, "addon": addon}[sys.argv[1]](*sys.argv[2:])), flush=True)
