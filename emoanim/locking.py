"""A lock that lets one command at a time write a workdir or a data set."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from emoanim import files, storage
from emoanim.errors import InputError, writing_to

FILE_NAME = ".lock"


@contextlib.contextmanager
def sole_writer(folder: str) -> Iterator[None]:
    """Makes `folder`, and raises `InputError` at once if another command is writing it.

    The operating system holds the lock, so it ends with its process, however that ends. The empty
    file stays, and means nothing. Object stores and some cluster file systems have no locks, so a
    folder there is locked only against commands on this machine.
    """
    held = None
    if not storage.is_remote(folder):
        files.make_folder(Path(folder))
        with contextlib.suppress(OSError):
            held = _acquire(Path(folder, FILE_NAME), folder)
    if held is None:
        name = hashlib.sha256(storage.absolute(folder).encode(errors="replace")).hexdigest()
        with writing_to(path := Path(tempfile.gettempdir(), f"emoanim-{name}.lock")):
            held = _acquire(path, folder)
    with held:
        yield


def _acquire(path: Path, folder: str) -> filelock.AcquireReturnProxy:
    try:
        # A soft lock is a marker file, which would outlive a killed job and block its restart.
        return filelock.FileLock(path, fallback_to_soft=False).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"another command is writing {folder}. Wait for it to end, or name another folder."
        ) from None
