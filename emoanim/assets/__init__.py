"""The files that ship with the package."""

from pathlib import Path

_FOLDER = Path(__file__).parent

HEAD = _FOLDER / "default.glb"
POSES = _FOLDER / "poses.yaml"
MODEL = _FOLDER / "whisper"
RECOGNISER = _FOLDER / "recogniser.safetensors"
SYNC_MODEL = _FOLDER / "sync.safetensors"
EXAMPLE_SPEECH = _FOLDER / "example.ogg"
