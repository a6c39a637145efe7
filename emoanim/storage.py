"""Files by location: a local path, or an `s3://` or `gs://` URL, which fsspec serves.

A missing object raises `FileNotFoundError`, as a missing file does. Any other failure of a store
raises `StoreError`.
"""

import contextlib
import errno
import functools
import glob
import hashlib
import io
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from emoanim import files
from emoanim.errors import InputError, StoreError, needs_extra, writing_to
from emoanim.files import BinaryFile

_BLOCK_BYTES = 1 << 22
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_CONNECTIONS = 64  # Botocore's own limit of 10 is fewer than training's reader threads.
_flags: list[str] = []
_connecting = threading.Lock()


def is_remote(location: str) -> bool:
    return re.match(r"[a-z][a-z0-9]+://", location) is not None


def is_pattern(location: str) -> bool:
    return re.search(r"[*?\[]", location) is not None


def absolute(location: str) -> str:
    return location.rstrip("/") if is_remote(location) else os.path.abspath(location)  # noqa: PTH100


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


def configure(flags: Sequence[str]) -> None:
    """Gives this process the Beam flags that say how to reach a store, each as `--name=value`."""
    _flags[:] = flags


@contextlib.contextmanager
def reading(location: str) -> Iterator[BinaryFile]:
    if not is_remote(location):
        with Path(location).open("rb") as file:
            yield file
        return
    with _store(location) as store:
        remote = store.open(location, block_size=_BLOCK_BYTES, cache_type="readahead")
    with remote, _Download(remote, location) as download:
        yield download


@contextlib.contextmanager
def writing(location: str) -> Iterator[BinaryFile]:
    """Opens a file for writing. It appears whole when the block ends, or not at all."""
    if not is_remote(location):
        with writing_to(location):
            Path(location).parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(Path(location)) as scratch, scratch.open("wb") as file:
            yield file
        return
    # fsspec's own writer would upload what it has even if the block failed.
    with writing_to(location), tempfile.TemporaryDirectory() as folder:
        with Path(folder, "upload").open("wb") as file:
            yield file
        with _store(location) as store:
            store.put_file(file.name, location)


def read(location: str) -> bytes:
    if not is_remote(location):
        return Path(location).read_bytes()
    with _store(location) as store:
        return store.cat_file(location)


def read_range(location: str, offset: int, size: int) -> bytes:
    """Reads part of a file. From a store, that is one request for just those bytes."""
    if not is_remote(location):
        with Path(location).open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(size)
    with _store(location) as store:
        return store.cat_file(location, start=offset, end=offset + size)


def write(location: str, data: bytes) -> None:
    with writing(location) as file:
        file.write(data)


def exists(location: str) -> bool:
    """Tells whether a file, or a local folder, is there. A store has no folders."""
    if not is_remote(location):
        return Path(location).exists()
    with contextlib.suppress(FileNotFoundError), _store(location) as store:
        return store.info(location)["type"] == "file"
    return False


def sizes_under(folder: str) -> dict[str, int]:
    """Returns the size of every file below `folder`, by its path from there."""
    if not is_remote(folder):
        return {path.relative_to(folder).as_posix(): size_of(str(path)) for path in _walk(folder)}
    with _store(folder) as store:
        sizes, prefix = _sizes(store.find(folder, detail=True), folder), join(folder, "")
    return {url.removeprefix(prefix): size for url, size in sizes.items() if url.startswith(prefix)}


def names_in(folder: str) -> list[str]:
    """Lists the names of the files directly in `folder`."""
    if not is_remote(folder):
        return [path.name for path in Path(folder).iterdir() if path.is_file()]
    with _store(folder) as store:
        found = store.find(folder, maxdepth=1, detail=True)
    return [url.rpartition("/")[2] for url in _sizes(found, folder)]


def matching(pattern: str) -> dict[str, int]:
    """Returns the size of every file that a glob matches, by its location."""
    if is_remote(pattern):
        with _store(pattern) as store:
            # fsspec takes `**` only as a whole name, so `**.mp4` becomes `**/*.mp4`.
            found = store.glob(re.sub(r"\*\*(?=[^/])", "**/*", pattern), detail=True)
        return _sizes(found, pattern)
    paths = glob.glob(pattern, recursive=True)  # noqa: PTH207 (may be absolute)
    # Through a link that loops, a file matches under many paths. The shortest is kept.
    ways = sorted(paths, key=lambda path: (len(path), path), reverse=True)
    once = {(Path(path).parent.resolve(), Path(path).name): path for path in ways}
    return {path: size_of(path) for path in once.values() if not Path(path).is_dir()}


def size_of(location: str) -> int:
    """Returns a local file's size, or 0 for a URL or a file that can't be read."""
    try:
        return Path(location).stat().st_size
    except (OSError, ValueError):
        return 0


def fingerprint(location: str, on_progress: Callable[[], None] = lambda: None) -> str:
    """Returns a hash that changes with the content. A store's own checksum saves a download."""
    if is_remote(location):
        with _store(location) as store:
            info = store.info(location)
        # GCS's checksum has 32 bits, which two of 100,000 clips are likely to share.
        facts = f"{info.get('crc32c') or info['ETag']} {info['size']}"
        return hashlib.sha256(facts.encode()).hexdigest()
    digest = hashlib.sha256()
    with reading(location) as file:
        while chunk := file.read(_BLOCK_BYTES):
            digest.update(chunk)
            on_progress()
    return digest.hexdigest()


def copy_folder(source: str, target: str) -> None:
    """Copies every file but the hidden ones, such as a lock."""
    for name in (name for name in sizes_under(source) if not name.startswith(".")):
        with reading(join(source, name)) as original, writing(join(target, name)) as copy:
            shutil.copyfileobj(original, copy, _BLOCK_BYTES)


def move(source: str, target: str) -> None:
    if not is_remote(source):
        Path(source).replace(target)
        return
    with writing_to(target), _store(source) as store:
        store.cp_file(source, target)
        store.rm_file(source)


def delete(locations: Sequence[str]) -> None:
    """Deletes files, which are all local or all in one store. A missing one is no error."""
    if not locations or not is_remote(locations[0]):
        for location in locations:
            Path(location).unlink(missing_ok=True)
        return
    # `rm` deletes many objects in one request, but would take a name like `take[1]` for a glob.
    if plain := [location for location in locations if not is_pattern(location)]:
        with contextlib.suppress(FileNotFoundError), _store(plain[0]) as store:
            store.rm(plain)
    for location in filter(is_pattern, locations):
        with contextlib.suppress(FileNotFoundError), _store(location) as store:
            store.rm_file(location)


def delete_folder(folder: str) -> None:
    if is_remote(folder):
        delete([join(folder, name) for name in sizes_under(folder)])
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
                with _store(self._location):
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


def _sizes(listing: Mapping[str, Mapping[str, Any]], listed: str) -> dict[str, int]:
    """Returns each file's size by its URL. A store's console makes a folder as an empty object."""
    scheme = listed.partition(":")[0]
    return {
        f"{scheme}://{path}": info["size"]
        for path, info in listing.items()
        if info["type"] == "file" and not path.endswith("/")
    }


@contextlib.contextmanager
def _store(location: str) -> Iterator[Any]:
    """Yields the file system of a URL, and turns its client's errors into ours."""
    try:
        with _connecting:  # Threads that start together would each make a client.
            file_system = _file_system(location.partition(":")[0], tuple(_flags))
        yield file_system
    except InputError:
        raise
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "no such object", location) from None
    except Exception as error:
        raise StoreError(None, " ".join(str(error).split())[:300], location) from error


@functools.cache
def _file_system(scheme: str, flags: tuple[str, ...]) -> Any:
    """Returns this process's one client for a store, with its pool of connections."""
    given = {name[2:]: value for name, _, value in (flag.partition("=") for flag in flags)}
    # Other processes write to the same folders, so a cached listing would be stale.
    fresh = {"use_listings_cache": False, "skip_instance_cache": True}
    if scheme == "s3":
        with needs_extra("s3"):
            import s3fs
        use_ssl = given.keys().isdisjoint(("aws_disable_ssl", "s3_disable_ssl"))
        pool = {"max_pool_connections": _CONNECTIONS}
        s3 = s3fs.S3FileSystem(
            use_ssl=use_ssl, client_kwargs=_s3_settings(given), config_kwargs=pool, **fresh
        )
        s3.connect()  # It would otherwise connect in each of the first requests that overlap.
        return s3
    if scheme == "gs":
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
        with needs_extra("gcs"):
            import gcsfs
        return gcsfs.GCSFileSystem(token=_google_token(given), **fresh)
    raise InputError(f"{scheme}:// is not supported. Use a local path, s3:// or gs://.")


def _s3_settings(given: Mapping[str, str]) -> dict[str, Any]:
    """Returns botocore's settings from Beam's `--aws_*` flags, which `--s3_*` override."""
    names = {name: name for name in ("endpoint_url", "region_name", "verify")} | {
        name: f"aws_{name}" for name in ("access_key_id", "secret_access_key", "session_token")
    }
    return {
        setting: given[prefix + name]
        for prefix in ("aws_", "s3_")
        for name, setting in names.items()
        if prefix + name in given
    }


def _google_token(given: Mapping[str, str]) -> Any:
    """Returns the credentials that Beam's flags ask for, or None for the machine's own."""
    if "no_auth" in given:
        return "anon"
    if "impersonate_service_account" not in given:
        return None
    import google.auth.impersonated_credentials

    *delegates, account = given["impersonate_service_account"].split(",")
    own, _ = google.auth.default(_GOOGLE_SCOPES)
    return google.auth.impersonated_credentials.Credentials(own, account, _GOOGLE_SCOPES, delegates)
