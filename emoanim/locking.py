"""A lock that lets one command at a time write a workdir or a data set."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs

from emoanim import files, storage
from emoanim.errors import InputError

FILE_NAME = ".lock"


@contextlib.contextmanager
def sole_writer(folder: str) -> Iterator[None]:
    """Makes `folder`, and raises `InputError` at once if another command is writing it.

    The operating system holds the lock, so it ends with its process, however that ends. The empty
    file stays, and means nothing. An object store has no locks, so a URL is locked only against
    commands on this machine.
    """
    if storage.is_remote(folder):
        name = hashlib.sha256(storage.absolute(folder).encode()).hexdigest()
        path = platformdirs.user_cache_path("emoanim") / "locks" / name
    else:
        path = Path(folder, FILE_NAME)
    files.make_folder(path.parent)
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"another command is writing {folder}. Wait for it to end, or name another folder."
        ) from None
    with held:
        yield
