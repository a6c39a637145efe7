"""The result of animating."""

from pathlib import Path

from emoanim import files
from emoanim.export import formats
from emoanim.export.frames import Frames


class Animation(Frames):
    """A face over time. Frame `i` shows time `i / fps`."""

    def save(self, path: files.PathLike) -> None:
        """Writes `.json`, `.csv` or `.mp4`, by the suffix. A failure leaves an old file whole."""
        write = formats.writer_for(Path(path), self.weights is not None)
        if isinstance(self.sound.source, Path):
            files.check_spares(Path(path), [self.sound.source])
        with files.replacing(Path(path)) as scratch:
            write(self, scratch)
