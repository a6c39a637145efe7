"""The result of animating."""

from pathlib import Path

from emoanim import files
from emoanim.avatar.mapping import Source
from emoanim.export import formats
from emoanim.export.frames import Frames
from emoanim.export.staging import SIZE, Staging
from emoanim.render.view import Size


class Animation(Frames):
    """A face over time. Frame `i` shows time `i / fps`."""

    def save(
        self,
        path: files.PathLike,
        *,
        avatar: files.PathLike | None = None,
        mapping: Source = None,
        size: Size = SIZE,
        background: str | None = None,
    ) -> None:
        """Writes the format that the end of `path` names. A failure leaves an old file whole.

        Args:
            path: Such as "talk.json", "talk.mp4", "talk.glb" or "talk.livelink.csv".
            avatar: A glTF, GLB or VRM file to show in place of the default head.
            mapping: A YAML or JSON file, or a dictionary, that adapts the animation to the avatar.
            size: Of a picture, in pixels: 512, (1280, 720) or "1280x720".
            background: A colour, "studio" or "transparent", which is usual for WebM and PNG.
        """
        staging, source = Staging(avatar, mapping, size, background), self.sound.source
        inputs = [source] if isinstance(source, Path) else []
        formats.check(Path(path), staging, self.weights is not None, inputs)
        formats.warn_of_unused([Path(path)], staging)
        formats.save(self, Path(path), staging)
