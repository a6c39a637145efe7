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
_WEIGHTS_ONLY = (".csv",)


def writer_for(path: Path, has_weights: bool) -> Writer:
    """Refuses an unknown suffix, a format that can't hold the result, or an unwritable path."""
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(
            f"unknown output format for {path}: the name must end in one of {', '.join(WRITERS)}"
        )
    if not has_weights and path.suffix.lower() in _WEIGHTS_ONLY:
        others = " or ".join(suffix for suffix in WRITERS if suffix not in _WEIGHTS_ONLY)
        raise InputError(
            f"{path} would hold only weights, and this model gives landmarks. Use {others}."
        )
    files.check_writable(path)
    return writer
