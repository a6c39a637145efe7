"""The files that ship with the package."""

from pathlib import Path

_FOLDER = Path(__file__).parent

HEAD = _FOLDER / "default.glb"
AVATARS = {"woman": _FOLDER / "woman.glb", "man": _FOLDER / "man.glb", "head": HEAD}
DEFAULT_AVATAR = "woman"
HEAD_LANDMARKS = _FOLDER / "head_landmarks.json"
PAGE = _FOLDER / "page.html"
POSES = _FOLDER / "poses.yaml"
MODEL = _FOLDER / "default"
WHISPER_MODEL = _FOLDER / "whisper"
PROBE = _FOLDER / "probe.safetensors"
RECOGNISER = _FOLDER / "recogniser.safetensors"
SOLVER = _FOLDER / "solver.safetensors"
SIGNATURE = _FOLDER / "signature.safetensors"
SYNC_MODEL = _FOLDER / "sync.safetensors"
TEXT_EMOTIONS = _FOLDER / "text_emotions.safetensors"
VOICE_EMOTIONS = _FOLDER / "voice_emotions.safetensors"
DELIVERY = _FOLDER / "delivery.json"
EXAMPLE_SPEECH = _FOLDER / "example.ogg"
PRACTICE_SPEECH = _FOLDER / "practice"
