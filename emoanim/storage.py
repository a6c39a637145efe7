"""Files by location: a local path, or a URL that one of Beam's file systems serves."""

import contextlib
import functools
import glob
import hashlib
import io
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from emoanim import files
from emoanim.errors import InputError, StoreError, require, writing_to
from emoanim.files import BinaryFile

_READ_SIZE = 1 << 24
_OPEN_OBJECTS = 256
_flags: list[str] = []


def is_remote(location: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", location) is not None


def is_pattern(location: str) -> bool:
    return re.search(r"[*?\[]", location) is not None


def absolute(location: str) -> str:
    return location.rstrip("/") if is_remote(location) else os.path.abspath(location)  # noqa: PTH100


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


def configure(flags: Sequence[str]) -> None:
    """Gives this process the Beam flags that say how to reach a store."""
    _flags[:] = flags


@contextlib.contextmanager
def reading(location: str) -> Iterator[BinaryFile]:
    if is_remote(location):
        with _as_os_error(location):
            file = _beam(location).open(location, compression_type="uncompressed")
            file.seek(0)  # Until then, GCS hasn't looked whether the object is there.
        with file, _Download(file, location) as download:
            yield download
    else:
        with Path(location).open("rb") as file:
            yield file


@contextlib.contextmanager
def writing(location: str) -> Iterator[BinaryFile]:
    """Opens a file for writing. It appears whole, or not at all."""
    if is_remote(location):
        with writing_to(location), _as_os_error(location):
            file = _beam(location).create(location, compression_type="uncompressed")
            try:
                yield file
            except BaseException:
                _abandon(file)
                raise
            file.close()
    else:
        with writing_to(location):
            Path(location).parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(Path(location)) as scratch, scratch.open("wb") as file:
            yield file


def read(location: str) -> bytes:
    if not is_remote(location):
        return Path(location).read_bytes()
    with (
        _as_os_error(location),
        _beam(location).open(location, compression_type="uncompressed") as file,
    ):
        return file.read()


def read_range(location: str, offset: int, size: int) -> bytes:
    if not is_remote(location):
        with reading(location) as file:
            file.seek(offset)
            return file.read(size)
    with _as_os_error(location):
        unbuffered = _open_object(location, threading.get_ident())
        unbuffered.seek(offset)
        return unbuffered.read(size)


def write(location: str, data: bytes) -> None:
    with writing(location) as file:
        file.write(data)


def exists(location: str) -> bool:
    if not is_remote(location):
        return Path(location).exists()
    is_bucket = location.count("/") == 2  # Beam takes its URL for a malformed one.
    with _as_os_error(location):
        return not is_bucket and _beam(location).exists(location)


def sizes_under(folder: str) -> dict[str, int]:
    """Returns the size of every file below `folder`, by its path from there."""
    if is_remote(folder):
        prefix = join(folder, "")
        return {path.removeprefix(prefix): size for path, size in matching(prefix + "**").items()}
    return {path.relative_to(folder).as_posix(): size_of(str(path)) for path in _walk(folder)}


def names_in(folder: str) -> list[str]:
    """Lists the names of the files directly in `folder`."""
    if is_remote(folder):
        return [name for name in sizes_under(folder) if "/" not in name]
    return [path.name for path in Path(folder).iterdir() if path.is_file()]


def matching(pattern: str) -> dict[str, int]:
    """Returns the size of every file that a glob matches, by its location."""
    if is_remote(pattern):
        with _as_os_error(pattern):
            found = _beam(pattern).match([pattern])[0].metadata_list
        # A store's console makes a folder as an empty object.
        return {m.path: m.size_in_bytes for m in found if not m.path.endswith("/")}
    paths = glob.glob(pattern, recursive=True)  # noqa: PTH207 (may be absolute)
    # Through a link that loops, a folder matches again and again. The shortest way stands.
    ways = sorted(paths, key=lambda path: (len(path), path), reverse=True)
    once = {(Path(path).parent.resolve(), Path(path).name): path for path in ways}
    return {path: size_of(path) for path in once.values() if not Path(path).is_dir()}


def size_of(location: str) -> int:
    """Returns a file's size, or 0 if it can't be read or asking would take a request."""
    try:
        return Path(location).stat().st_size
    except (OSError, ValueError):
        return 0


def fingerprint(location: str, on_progress: Callable[[], None]) -> str:
    """Changes when the content does. A store's own checksum saves a download."""
    if is_remote(location):
        with _as_os_error(location):
            # GCS's checksum has 32 bits, which two of 100,000 clips are likely to share.
            store = _beam(location)
            facts = f"{store.checksum(location)} {store.size(location)}"
        return hashlib.sha256(facts.encode()).hexdigest()
    digest = hashlib.sha256()
    with reading(location) as file:
        while chunk := file.read(_READ_SIZE):
            digest.update(chunk)
            on_progress()
    return digest.hexdigest()


def copy_folder(source: str, target: str) -> None:
    """Leaves out hidden files, such as a lock."""
    for name in (name for name in sizes_under(source) if not name.startswith(".")):
        with reading(join(source, name)) as original, writing(join(target, name)) as copy:
            while chunk := original.read(_READ_SIZE):
                copy.write(chunk)


def move(source: str, target: str) -> None:
    if is_remote(source):
        _beam(source).rename([source], [target])
    else:
        Path(source).replace(target)


def delete(locations: Sequence[str]) -> None:
    if locations and is_remote(locations[0]):
        _beam(locations[0]).delete(list(locations))
    else:
        for location in locations:
            Path(location).unlink(missing_ok=True)


def delete_folder(folder: str) -> None:
    if is_remote(folder):
        delete([join(folder, "")])  # By name, GCS would take three requests for each object.
    else:
        shutil.rmtree(folder, ignore_errors=True)


class _Download(io.BufferedIOBase):
    """Raises a store's failure again on closing, since a decoder takes it for a damaged file."""

    def __init__(self, file: Any, location: str) -> None:
        self._file, self._location = file, location
        self._failure: StoreError | None = None

    def read(self, size: int | None = -1) -> bytes:
        if self._failure is None:
            try:
                with _as_os_error(self._location):
                    return self._file.read(size)
            except StoreError as error:
                self._failure = error
        raise self._failure

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def __exit__(self, *_: object) -> None:
        if self._failure:
            raise self._failure


def _walk(folder: str) -> Iterator[Path]:
    """Follows links to folders, and enters each folder once."""
    entered = set()
    for top, inner, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(top)) in entered:
            inner.clear()
            continue
        entered.add(real)
        inner.sort()
        yield from (Path(top, name) for name in names)


@functools.lru_cache(_OPEN_OBJECTS)
def _open_object(location: str, thread: int) -> Any:
    """Opens a remote object for range reads, without Beam's buffer of 16 MB for each record."""
    if not location.startswith("gs://"):
        return _beam(location).open(location, compression_type="uncompressed").detach()
    # GCS's reader has no raw stream under it.
    return _beam(location)._gcsIO().open(location, read_buffer_size=1)


def _abandon(upload: Any) -> None:
    """Cancels an upload, which the garbage collector would otherwise close and so complete."""
    if isinstance(upload, io.BufferedWriter):
        io.RawIOBase.close(upload.raw)
    else:
        upload.terminate()


def _beam(location: str) -> Any:
    require("gcs" if location.startswith("gs:") else "s3", "apache_beam")
    return _file_system(location.partition(":")[0], tuple(_flags))


@functools.cache
def _file_system(scheme: str, flags: tuple[str, ...]) -> Any:
    # Imported late: it takes a second, and local files don't need it.
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    FileSystems.set_options(PipelineOptions(list(flags)))
    system: Any = FileSystems.get_filesystem(f"{scheme}://")
    if scheme == "gs":  # Beam would make a client, and so a connection, for every request.
        system._gcsIO = functools.cache(system._gcsIO)
    return system


@contextlib.contextmanager
def _as_os_error(location: str) -> Iterator[None]:
    try:
        yield
    except (InputError, StoreError):
        raise
    except Exception as error:  # Each store's client has errors of its own.
        raise StoreError(None, " ".join(str(error).split())[:300], location) from error
