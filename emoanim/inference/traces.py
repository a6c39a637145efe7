"""Keeps traced functions beside JAX's compiled code, so that a later process needn't trace them.

Importing Flax and tracing the network take far longer than animating a short clip.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

import emoanim
from emoanim import files
from emoanim.errors import RunError

_Function = Callable[..., Any]
_TRACED_PACKAGES = (".", "audio", "face", "model", "motion", "inference")


def kept(function: _Function, identity: object) -> _Function:
    """Jits `function` and keeps its traces, which may depend only on `identity` and the shapes."""
    by_shapes: dict[tuple, _Function] = {}

    def call(*arguments: Any) -> Any:
        check_not_forked()
        # Only flat arrays are stored with a trace, which can't name our own types of tuple.
        arrays, structure = jax.tree.flatten(arguments)
        shapes = tuple(array.shape for array in arrays)
        if shapes not in by_shapes:

            def face(*leaves: Any) -> Any:
                return function(*jax.tree.unflatten(structure, leaves))

            # Compiled ahead of time, or a state that is on the device would compile it again.
            traced = _traced(face, (identity, str(structure)), arrays)
            by_shapes[shapes] = jax.jit(traced).lower(*arrays).compile()
        return by_shapes[shapes](*arrays)

    return call


def check_not_forked() -> None:
    if _first_process() != os.getpid():
        raise RunError(
            "this process was forked from one that had already animated, and JAX would hang in "
            'it. Start workers with multiprocessing.get_context("spawn").'
        )


def _traced(function: _Function, identity: object, arrays: list) -> _Function:
    config = jax.config.values
    folder = config["jax_compilation_cache_dir"]
    if not folder or "://" in folder:
        return function
    versions = _source_digest(), jax.__version__, jax.default_backend()
    settings = config["jax_default_matmul_precision"]
    key = repr((identity, versions, settings, jax.tree.map(jax.typeof, arrays)))
    path = Path(folder, "traces", hashlib.sha256(key.encode()).hexdigest())
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return jax.export.deserialize(bytearray(stored[32:])).call
    exported = jax.export.export(jax.jit(function))(*arrays)
    with contextlib.suppress(OSError):  # A cache that can't be written only costs time.
        data = bytes(exported.serialize())
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(path, hashlib.sha256(data).digest() + data)
    return exported.call


@functools.cache
def _first_process() -> int:
    """The process that started JAX's threads. A fork inherits this answer, but not the threads."""
    return os.getpid()


@functools.cache
def _source_digest() -> str:
    root = Path(emoanim.__file__).parent
    paths = sorted(path for name in _TRACED_PACKAGES for path in (root / name).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
