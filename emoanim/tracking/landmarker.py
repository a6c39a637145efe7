"""MediaPipe's face landmarker, applied to a part of a picture."""

import ctypes
from typing import NamedTuple

import mediapipe
import numpy as np
from jaxtyping import Float
from mediapipe.tasks.python import BaseOptions, vision
from mediapipe.tasks.python.vision.face_landmarker import FaceLandmarkerResultC

from emoanim.face import landmarks, shapes
from emoanim.tracking.video import Picture

MAX_FACES = 4


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


class Detection(NamedTuple):
    """One face in one frame."""

    pixels: Float[np.ndarray, "478 3"]  # In the whole picture.
    scores: Float[np.ndarray, "52"]
    head: Float[np.ndarray, "3"]


class FaceDetector:
    """Finds faces in single pictures. It keeps no state, so one serves every clip."""

    def __init__(self, model: bytes) -> None:
        self._task = _create(model, num_faces=MAX_FACES)

    def find(self, picture: Picture, box: Box) -> list[Float[np.ndarray, "478 3"]]:
        result = self._task.detect(_image(picture, box))
        return [
            _pixels(np.array([(p.x, p.y, p.z) for p in face]), box)
            for face in result.face_landmarks
        ]


class Tracker:
    """Follows one face in one box. Asking for more faces would turn its smoothing off."""

    def __init__(self, model: bytes, box: Box) -> None:
        self.box = box
        self._task = _create(
            model,
            running_mode=vision.RunningMode.VIDEO,
            output_face_blendshapes=True,
            output_facial_transformation_matrixes=True,
        )

    def track(self, picture: Picture, time: float) -> Detection | None:
        # `detect_for_video` makes the same call, but then builds a Python object for each landmark,
        # which is a tenth of a frame's time. MediaPipe is pinned, and a test compares the two.
        task, image, result = self._task, _image(picture, self.box), FaceLandmarkerResultC()
        task._lib.MpFaceLandmarkerDetectForVideo(
            task._handle, image._image_ptr, None, round(time * 1000), ctypes.byref(result)
        )
        try:
            return _detection(result, self.box) if result.face_landmarks_count else None
        finally:
            task._lib.MpFaceLandmarkerCloseResult(ctypes.byref(result))

    def close(self) -> None:
        self._task.close()


def _create(model: bytes, **options: object) -> vision.FaceLandmarker:
    return vision.FaceLandmarker.create_from_options(
        vision.FaceLandmarkerOptions(BaseOptions(model_asset_buffer=model), **options)
    )


def _image(picture: Picture, box: Box) -> mediapipe.Image:
    part = np.ascontiguousarray(picture[box.top : box.bottom, box.left : box.right])
    return mediapipe.Image(mediapipe.ImageFormat.SRGB, part)


def _detection(result: FaceLandmarkerResultC, box: Box) -> Detection:
    face, blendshapes = result.face_landmarks[0], result.face_blendshapes[0]
    structs = ctypes.string_at(
        face.landmarks, face.landmarks_count * ctypes.sizeof(face.landmarks[0])
    )
    # Each landmark's struct starts with its x, y and z.
    points = np.frombuffer(structs, np.float32).reshape(face.landmarks_count, -1)[:, :3]
    categories = blendshapes.categories[: blendshapes.categories_count]
    scores = np.array([category.score for category in categories])
    return Detection(
        _pixels(points, box),
        shapes.by_name([category.category_name.decode() for category in categories], scores),
        landmarks.head_angles(result.facial_transformation_matrixes[0].to_numpy()[:3, :3]),
    )


def _pixels(shares: Float[np.ndarray, "478 3"], box: Box) -> Float[np.ndarray, "478 3"]:
    """Converts shares of a box's size to pixels of the whole picture."""
    width, height = box.right - box.left, box.bottom - box.top
    return shares * np.array([width, height, width], float) + [box.left, box.top, 0]
