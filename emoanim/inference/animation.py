"""The result of animating."""

from pathlib import Path
from typing import Any

from emoanim import files
from emoanim.export import formats
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.inference.frame_rate import FrameRate
from emoanim.inference.loading import load_frames


class Animation(Frames):
    """A face over time, with its sound. Frame `i` shows time `i / fps`."""

    @classmethod
    def load(
        cls,
        path: files.PathLike,
        *,
        audio: files.PathLike | None = None,
        fps: FrameRate | None = None,
    ) -> "Animation":
        """Reads curves that were saved, and perhaps edited since, or a Live Link Face take.

        Args:
            path: A JSON, CSV, NPZ or NPY file.
            audio: The sound that goes with it. Without one, a video is silent.
            fps: The rate to resample to, or the rate of a file that states none (30 by default).
        """
        return cls(**vars(load_frames(Path(path), audio, fps)))

    def save(self, path: files.PathLike, **options: Any) -> None:
        """Writes the format that the end of `path` names. A failure leaves an old file whole.

        Args:
            path: Such as "talk.json", "talk.mp4", "talk.glb" or "talk.livelink.csv".
            **options: The command's flags for the character, the picture and the sound, such as
                `avatar="me.vrm"`, `size=(1080, 1920)`, `background="shop.jpg"`, `subtitles=True`
                or `music="tune.mp3"`. The manual's page on short videos lists them all.
        """
        staging = Staging().changed(options)
        source = self.sound.source
        inputs = [source] if isinstance(source, Path) else []
        formats.check(Path(path), staging, self.weights is not None, inputs, bool(self.words))
        formats.warn_of_unused([Path(path)], staging)
        formats.save(self, Path(path), staging)
