"""Which writer serves which suffix."""

from collections.abc import Callable
from pathlib import Path

from emoanim import files
from emoanim.errors import InputError
from emoanim.export import tables, video
from emoanim.export.frames import Frames

Writer = Callable[[Frames, Path], None]
WRITERS: dict[str, Writer] = {
    ".json": tables.write_json,
    ".csv": tables.write_csv,
    ".mp4": video.write_mp4,
}


def writer_for(path: Path) -> Writer:
    """Refuses an unknown suffix or a path that can't be written."""
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(
            f"unknown output format for {path}: the name must end in one of {', '.join(WRITERS)}"
        )
    files.check_writable(path)
    return writer
