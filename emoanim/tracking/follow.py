"""Following every face through a stretch of video, each in a crop of its own."""

import collections
import io
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from emoanim.face import framing, landmarks
from emoanim.tracking.landmarker import MAX_FACES, Box, Detection, FaceDetector, Tracker
from emoanim.tracking.search import FaceLocation, find_faces, place_of
from emoanim.tracking.track import Face
from emoanim.tracking.video import Picture

_CROP_SIZE = 2.4  # In face sizes.
_LOST_AFTER_SECONDS = 0.5
_SEARCH_EVERY_SECONDS = 4.0
_SEARCH_EMPTY_EVERY_SECONDS = 1.0
_PORTRAIT_EVERY_SECONDS = 0.5
_CUT_CHANGE = 25.0  # The mean change of a coarse grid of pixels, of 255.
# Two shots of one studio differ little as a whole. So a cut is also where the face's own pixels
# change by this much, and by this many times more than in the frames just before.
_JUMP_CHANGE, _JUMP_RATIO, _RECENT_FRAMES = 9.0, 3.5, 5
_BLANK_CONTRAST = 3.0


def follow_faces(
    pictures: Iterable[tuple[float, Picture]],
    model: bytes,
    detector: FaceDetector,
    keep_crops: bool,
) -> tuple[Float[np.ndarray, "frames"], list[Face]]:
    """Returns every frame's time, and the faces. A cut ends all the faces in its shot."""
    times: list[float] = []
    followers: list[_Follower] = []
    last_search, last_grid, last = -np.inf, np.zeros(()), np.zeros((0, 0, 3), np.uint8)
    for time, picture in pictures:
        times.append(time)
        grid = _coarse(picture)
        is_cut = picture.shape != last.shape or np.abs(grid - last_grid).mean() > _CUT_CHANGE
        active = [follower for follower in followers if follower.is_active]
        jumped = [follower for follower in active if is_cut or follower.has_jumped(last, picture)]
        last_grid, last = grid, picture
        for follower in active:
            if follower in jumped or time - follower.last_seen > _LOST_AFTER_SECONDS:
                follower.stop()
        active = [follower for follower in active if follower.is_active]

        wait = _SEARCH_EVERY_SECONDS if active else _SEARCH_EMPTY_EVERY_SECONDS
        is_due = is_cut or jumped or time - last_search >= wait
        if (is_due or not active) and grid.std() > _BLANK_CONTRAST:
            last_search = time if is_due else last_search
            for place in find_faces(detector, picture, thorough=bool(is_due)):
                if len(active) < MAX_FACES and not any(place.is_same_face(f.place) for f in active):
                    active.append(_Follower(model, picture, place, time, keep_crops))
                    followers.append(active[-1])
        for follower in active:
            follower.step(picture, time)
    for follower in followers:
        follower.stop()
    return np.array(times, np.float32), [f.face() for f in followers if f.times]


class _Follower:
    def __init__(
        self, model: bytes, picture: Picture, place: FaceLocation, time: float, keep_crops: bool
    ) -> None:
        self.place = self._anchor = place
        self.last_seen = time
        self.is_active = True
        self.times: list[float] = []
        self._model, self._keep_crops = model, keep_crops
        self._tracker = Tracker(model, _box_around(place, picture))
        self._detections: list[Detection] = []
        self._crops: list[np.ndarray] = []
        self._portraits: dict[float, bytes] = {}
        self._changes = collections.deque[float](maxlen=_RECENT_FRAMES)

    def has_jumped(self, last: Picture, picture: Picture) -> bool:
        """Tells whether there was a cut at this face, as in one side of a split screen."""
        left, top, right, bottom = _box_around(self.place, picture, 1.0)
        before, now = (_coarse(p[top:bottom, left:right]) for p in (last, picture))
        change, recent = float(np.abs(now - before).mean()), max(self._changes, default=np.inf)
        self._changes.append(change)
        return change > max(_JUMP_CHANGE, _JUMP_RATIO * recent)

    def step(self, picture: Picture, time: float) -> None:
        self._keep_in_view(picture)
        detection = self._tracker.track(picture, time)
        if detection is None or not (place := place_of(detection.pixels)).is_same_face(self.place):
            return
        self.place, self.last_seen = place, time
        self.times.append(time)
        self._detections.append(detection)
        if self._keep_crops:
            self._crops.append(np.asarray(framing.CROP.cut(picture, detection.pixels)))
        if time >= max(self._portraits, default=-np.inf) + _PORTRAIT_EVERY_SECONDS:
            jpeg = io.BytesIO()
            framing.PORTRAIT.cut(picture, detection.pixels).save(jpeg, "JPEG", quality=85)
            self._portraits[time] = jpeg.getvalue()

    def stop(self) -> None:
        self.is_active = False
        self._tracker.close()

    def face(self) -> Face:
        pixels, scores, head = (np.array(column) for column in zip(*self._detections, strict=True))
        size = framing.CROP.pixels
        return Face(
            times=np.array(self.times, np.float32),
            scores=scores.astype(np.float16),
            head=head.astype(np.float16),
            landmarks=np.array([landmarks.in_millimetres(p) for p in pixels], np.float16),
            eye_span_pixels=landmarks.distance(pixels, landmarks.EYE_CORNERS),
            crops=np.array(self._crops, np.uint8).reshape(-1, size, size, 3),
            portrait_times=np.array(list(self._portraits), np.float32),
            portraits=list(self._portraits.values()),
        )

    def _keep_in_view(self, picture: Picture) -> None:
        """Starts a new tracker in a new box once the face has moved far within the old one."""
        has_moved = self.place.distance_to(self._anchor) > 0.4
        if has_moved or not 0.65 < self.place.size / self._anchor.size < 1.4:
            self._anchor = self.place
            box = _box_around(self.place, picture)
            if box != self._tracker.box:
                self._tracker.close()
                self._tracker = Tracker(self._model, box)


def _box_around(place: FaceLocation, picture: Picture, size: float = _CROP_SIZE) -> Box:
    limits = np.array(picture.shape[1::-1])
    sides = np.minimum(round(size * place.size), limits)
    corner = np.clip(place.centre - sides / 2, 0, limits - sides).astype(int)
    return Box(*corner.tolist(), *(corner + sides).tolist())


def _coarse(picture: Picture) -> Float[np.ndarray, "16 16 3"]:
    """Returns a 16 by 16 thumbnail, in which texture in motion doesn't look like a cut."""
    rows, columns = (np.linspace(0, size - 1, 64).astype(int) for size in picture.shape[:2])
    samples = picture[rows].take(columns, axis=1).astype(np.float32)
    return samples.reshape(16, 4, 16, 4, 3).sum(axis=1).sum(axis=2) / 16
