"""The result of animating."""

from pathlib import Path

from emoanim import files
from emoanim.avatar.mapping import MappingSource
from emoanim.export import formats
from emoanim.export.frames import Frames
from emoanim.export.staging import SIZE, Staging
from emoanim.inference.frame_rate import FrameRate
from emoanim.inference.loading import load_frames
from emoanim.render.view import Size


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

    def save(
        self,
        path: files.PathLike,
        *,
        avatar: files.PathLike | None = None,
        mapping: MappingSource = None,
        size: Size = SIZE,
        background: str | None = None,
        map_curves: bool = False,
    ) -> None:
        """Writes the format that the end of `path` names. A failure leaves an old file whole.

        Args:
            path: Such as "talk.json", "talk.mp4", "talk.glb" or "talk.livelink.csv".
            avatar: A glTF, GLB or VRM file to show in place of the default head.
            mapping: A YAML or JSON file, or a dictionary, that adapts the animation to the avatar.
            size: Of a picture, in pixels: 512, (1280, 720) or "1280x720".
            background: A colour, "studio" or "transparent", which is usual for WebM and PNG.
            map_curves: Applies the mapping's gains, rest and mirroring to curve formats too.
        """
        staging = Staging(avatar, mapping, size, background, maps_curves=map_curves)
        source = self.sound.source
        inputs = [source] if isinstance(source, Path) else []
        formats.check(Path(path), staging, self.weights is not None, inputs, bool(self.words))
        formats.warn_of_unused([Path(path)], staging)
        formats.save(self, Path(path), staging)
