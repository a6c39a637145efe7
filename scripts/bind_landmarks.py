"""Remakes emoanim/assets/head_landmarks.json: the skin's vertex under each MediaPipe landmark."""

import json

import numpy as np

from emoanim import assets
from emoanim.avatar import head_points, reference_head
from emoanim.face import shapes
from emoanim.render.camera import Camera
from emoanim.render.renderer import Renderer
from emoanim.render.view import View
from emoanim.tracking.landmarker import Box, Tracker
from emoanim.tracking.landmarker_file import find_landmarker

SIZE = 768
# With the mouth shut, a landmark could land on the wrong lip.
POSE = shapes.vector({"jawOpen": 0.35})


def main() -> None:
    tracker = Tracker(find_landmarker().read_bytes(), Box(0, 0, SIZE, SIZE))
    detection = tracker.track(Renderer(View.of(SIZE)).draw(POSE), 0.0)
    tracker.close()
    avatar = reference_head.load()
    positions, normals = head_points.skin().posed(avatar.rig.controls(POSE[None])[0])
    projected = Camera.framing(avatar.meshes, SIZE, SIZE).project(positions)
    distances = np.linalg.norm(detection.pixels[:, None, :2] - projected[None, :, :2], axis=-1)
    # Of the vertices that face the camera near a landmark, the front ones are those it shows.
    hidden = 1e6 * (normals[2] < 0) - 1000 * positions[2]
    assets.HEAD_LANDMARKS.write_text(
        json.dumps((distances + hidden).argmin(axis=1).tolist()) + "\n"
    )


if __name__ == "__main__":
    main()
