"""The files of requests. Each request has a folder, inside one that belongs to its server."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from emoanim.errors import InputError
from emoanim.serving import notes
from emoanim.timeline.reading import Typed

_PREFIX, _LOCK = "emoanim-server-", "in-use.lock"


@contextlib.contextmanager
def server_folder() -> Iterator[Path]:
    """Makes a server's temporary folder, and removes those that killed servers left behind."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        # The system releases a lock when its process ends, however it ends.
        with contextlib.suppress(OSError), filelock.FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        filelock.FileLock(Path(folder, _LOCK)),
    ):
        yield Path(folder)


class Uploads:
    """Saves one request's files, and keeps the server's paths out of what its client is told.

    Attributes:
        warnings: Those of the work that ran in `reported`.
    """

    def __init__(self, folder: Path, shows_filenames: bool) -> None:
        """A message calls a file by its form's field, or with `shows_filenames` by its own name."""
        self.folder, self._shows_filenames = folder, shows_filenames
        self.warnings: list[str] = []
        self._names: dict[str, str] = {}

    def file(self, upload: Any, field: str, suffixes: Iterable[str] = ()) -> Path:
        """Saves an upload. Of its name, only an ending from `suffixes` is kept."""
        filename = upload.filename or field
        suffix = next((suffix for suffix in suffixes if filename.lower().endswith(suffix)), "")
        # Each is alone in its folder, because a glTF file may name other files beside itself.
        path = self.folder / field / f"{field}{suffix}"
        path.parent.mkdir()
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file, file)
        self._names[str(path)] = filename[:100] if self._shows_filenames else path.name
        self._names[f"{path.parent}{os.sep}"] = ""
        return path

    def text_or_file(self, sent: Any, field: str, suffixes: Iterable[str]) -> Typed | Path:
        return Typed(sent) if isinstance(sent, str) else self.file(sent, field, suffixes)

    @contextlib.contextmanager
    def reported(self) -> Iterator[None]:
        """Collects the warnings of the work inside, and renames the files in them and in errors."""
        warnings: list[str] = []
        try:
            with notes.collected(warnings):
                yield
        except InputError as error:
            raise type(error)(self._without_paths(str(error))) from None
        self.warnings += map(self._without_paths, warnings)

    def _without_paths(self, message: str) -> str:
        for path, name in self._names.items():
            message = message.replace(path, name)
        return message.replace(f"{self.folder}{os.sep}", "")
