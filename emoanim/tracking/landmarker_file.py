"""Finding MediaPipe's model: the one that the user names, or one checked download."""

import os
import zipfile
from pathlib import Path

import platformdirs
import pooch

from emoanim.errors import InputError

URL = (
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/"
    "float16/1/face_landmarker.task"
)
SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"
_VARIABLE = "EMOANIM_LANDMARKER"
_PARTS = {"face_detector.tflite", "face_landmarks_detector.tflite", "face_blendshapes.tflite"}


def is_at_hand(given: Path | None) -> bool:
    """Tells whether `find_landmarker` can do without a download."""
    return bool(given or os.environ.get(_VARIABLE) or _kept_file().exists())


def find_landmarker(given: Path | None = None) -> Path:
    path = Path(given or os.environ.get(_VARIABLE) or _download())
    try:
        with zipfile.ZipFile(path) as bundle:
            is_whole = set(bundle.namelist()) >= _PARTS and bundle.testzip() is None
    except OSError as error:
        raise InputError(f"can't read the face tracker's model {path}: {error.strerror}") from None
    except zipfile.BadZipFile:
        is_whole = False
    if not is_whole:
        raise InputError(f"{path} is not MediaPipe's face_landmarker.task, or is damaged")
    return path


def _kept_file() -> Path:
    return platformdirs.user_cache_path("emoanim") / "face_landmarker.task"


def _download() -> str:
    try:
        return pooch.retrieve(URL, f"sha256:{SHA256}", _kept_file().name, _kept_file().parent)
    except (OSError, ValueError) as error:
        raise InputError(
            f"can't download the face tracker's model ({type(error).__name__}). Fetch {URL} "
            "elsewhere, and name it with --landmarker or EMOANIM_LANDMARKER."
        ) from None
