"""Reading users' text files, and writing outputs so that a failure leaves the old file whole."""

import contextlib
import io
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import yaml

from emoanim.errors import InputError, writing_to

PathLike = str | os.PathLike[str]
BinaryFile = IO[bytes] | io.BufferedIOBase
_MAX_TEXT_BYTES = 1_000_000


def decode_text(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{name} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8)."
        ) from None


def read_bytes(path: Path, at_most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(at_most)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    data = read_bytes(path, _MAX_TEXT_BYTES + 1)
    if len(data) > _MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_TEXT_BYTES // 10**6} MB")
    return decode_text(data, str(path))


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, name: str) -> Any:
    try:
        return yaml.safe_load(text)
    # PyYAML lets a bad date or tag through as whatever its constructor raised.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def check_writable(path: Path) -> None:
    """Refuses a file that couldn't be written, without touching it."""
    try:
        if path.is_dir():
            raise InputError(f"can't write {path}: it is a folder")
        if not path.parent.is_dir():
            raise InputError(f"can't write {path}: there is no folder {path.parent}")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"can't write {path}: it is read-only or not a plain file")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"can't write {path}: {error.strerror}") from None


def check_spares(output: Path, inputs: Iterable[PathLike]) -> None:
    if os.path.realpath(output) in map(os.path.realpath, inputs):
        raise InputError(f"the output {output} would replace an input")


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(f"can't write to the folder {path}: {error.strerror}") from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` if the block succeeds."""
    target = path.resolve()  # Write through a link, not over it.
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial")
    with writing_to(path):
        try:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())  # Or a power cut could leave the new name with no content.
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)
