"""Reading users' text files, and writing outputs so that a failure leaves the old file whole."""

import collections
import contextlib
import io
import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import yaml

from emoanim.errors import InputError, writing_to

PathLike = str | os.PathLike[str]
BinaryFile = IO[bytes] | io.BufferedIOBase
_MAX_TEXT_BYTES = 1_000_000
# Text that is copied from a chat or a README often comes inside a Markdown code fence.
FENCE = re.compile(r"^```\w* *(?=\r?$)", re.MULTILINE)
_REPEATED = "{!r} is given twice. Keep one, or merge them."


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
    """Reads YAML, or JSON, which is a subset of it."""
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, name: str) -> Any:
    text = FENCE.sub("", text)
    is_json = text.lstrip().startswith(("{", "["))
    if not is_json and (tab := re.search(r"^ *\t[ \t]*[^\s#]", text, re.MULTILINE)):
        line = text.count("\n", 0, tab.start()) + 1
        raise InputError(f"{name} has a tab at the start of line {line}. YAML indents with spaces.")
    try:
        # PyYAML takes neither a tab nor a pasted no-break space for white space.
        return yaml.load(re.sub("\t|(?<=:)\xa0", " ", text), _StrictLoader)
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise InputError(f"{name} is not valid YAML{place}: {cause}") from None
    # PyYAML lets a bad date or tag through as whatever its constructor raised.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


class _StrictLoader(yaml.SafeLoader):
    """Refuses the typing mistakes that PyYAML would read as something else."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, value in (pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode)):
            word, is_bare = key.value, node.flow_style and value.value == "" and not value.style
            if is_bare and word.isdecimal():
                problem = f"a comma splits a number before {word[:40]!r}. Write 0.9, not 0,9."
            elif is_bare and ":" in word:
                problem = f"{word[:40]!r} needs a space after its colon"
            elif word in seen and word != "<<":
                problem = _REPEATED.format(word[:40])
            else:
                seen.add(word)
                continue
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return node


def parse_json(text: str, name: str) -> Any:
    """Parses JSON that a person may have edited."""
    try:
        return json.loads(FENCE.sub("", text), object_pairs_hook=unique_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None


def unique_keys(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Makes a dictionary, and refuses a key that would replace an earlier one."""
    if len(result := dict(pairs)) < len(pairs):
        ((repeated, _),) = collections.Counter(key for key, _ in pairs).most_common(1)
        raise InputError(_REPEATED.format(repeated[:40]))
    return result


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
    """Refuses an output that is one of the inputs."""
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
