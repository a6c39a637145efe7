import itertools

import numpy as np

from emoanim.face import landmarks, shapes
from emoanim.tracking import landmarker, video


def test_the_tracker_reads_what_mediapipes_own_wrapper_gives(shared):
    model = (shared / "models/face_landmarker.task").read_bytes()
    with (shared / "data/grid/bbaf2n.mp4").open("rb") as file:
        pictures = list(itertools.islice(video.read_pictures(file, 0.0, 0.0, 1.0), 3))
    box = landmarker.Box(20, 10, 340, 288)
    ours, theirs = landmarker.Tracker(model, box), landmarker.Tracker(model, box)
    for time, picture in pictures:
        found = ours.track(picture, time)
        wanted = theirs._task.detect_for_video(landmarker._image(picture, box), round(1000 * time))
        pixels = [(20 + 320 * p.x, 10 + 278 * p.y, 320 * p.z) for p in wanted.face_landmarks[0]]
        scores = {score.category_name: score.score for score in wanted.face_blendshapes[0][1:]}
        rotation = wanted.facial_transformation_matrixes[0][:3, :3]
        np.testing.assert_array_equal(found.pixels, pixels)
        np.testing.assert_array_equal(found.scores, shapes.vector(scores))
        np.testing.assert_array_equal(found.head, landmarks.head_angles(rotation))
    assert ours.track(np.zeros_like(picture), 1.0) is None
    ours.close()
    theirs.close()
