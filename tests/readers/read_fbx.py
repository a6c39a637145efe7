"""Prints an FBX file's frame rate, and its vertices in metres at a time, as ufbx reads them."""

import json
import os
import sys

import ufbx

scene = ufbx.load_file(sys.argv[1], strict=True)
shown = ufbx.evaluate_scene(scene, scene.anim, float(sys.argv[2]), evaluate_skinning=True)
metres = scene.settings.unit_meters
points = [
    (metres * point.x, metres * point.y, metres * point.z)
    for mesh in shown.meshes
    for point in mesh.skinned_position.values
]
print(json.dumps([scene.settings.frames_per_second, points]), flush=True)
os._exit(0)  # The binding crashes as it frees a scene.
