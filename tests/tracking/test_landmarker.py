import numpy as np

from emoanim.tracking import landmarker, video


def test_a_face_is_in_the_same_pixels_whatever_the_box_and_a_blank_has_none(shared):
    model = (shared / "models/face_landmarker.task").read_bytes()
    with (shared / "data/grid/bbaf2n.mp4").open("rb") as file:
        _, picture = next(video.read_pictures(file, 0.0, 0.0, 1.0))
    found = []
    for box in landmarker.Box(0, 0, 360, 288), landmarker.Box(40, 30, 320, 288):
        tracker = landmarker.Tracker(model, box)
        found.append(tracker.track(picture, 0.0))
        assert tracker.track(np.zeros_like(picture), 1.0) is None
        tracker.close()
    assert np.abs(found[0].pixels - found[1].pixels).mean() < 1.5
    assert np.corrcoef(found[0].scores, found[1].scores)[0, 1] > 0.9
