"""Prints an FBX file's frame rate, bones and clips, and its vertices and shapes at a time."""

import gc
import json
import os
import sys

import ufbx

gc.disable()  # A collection crashes the binding.
scene = ufbx.load_file(sys.argv[1], strict=True)
shown = ufbx.evaluate_scene(scene, scene.anim, float(sys.argv[2]), evaluate_skinning=True)
metres = scene.settings.unit_meters
points = [
    (metres * point.x, metres * point.y, metres * point.z)
    for mesh in shown.meshes
    for point in mesh.skinned_position.values
]
parts = [(node, node.bone, node.parent) for node in scene.nodes]
stacks, channels = list(scene.anim_stacks), list(shown.blend_channels)
bones = {node.name: parent.name for node, bone, parent in parts if bone}
read = {"fps": scene.settings.frames_per_second, "bones": bones, "points": points}
read["clips"] = [stack.name for stack in stacks]
read["shapes"] = {channel.name: channel.weight for channel in channels}
print(json.dumps(read), flush=True)
os._exit(0)  # The binding crashes as it frees a scene.
