"""Decoders for the two kinds of compressed geometry in glTF: meshopt and Draco.

Run as a program, this decodes Draco meshes from one NumPy archive into another. A Draco stream can
ask for any amount of memory, so it is decoded in a process of its own, under a limit.
"""

import io
import mmap
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emoanim.avatar.document import Meshopt
from emoanim.errors import InputError

INDICES = "indices"
_DRACO_SECONDS = 30


def decode_meshopt(data: memoryview, stated: Meshopt) -> memoryview:
    import meshopt

    filtering = None if stated.filter == "NONE" else stated.filter
    try:
        rows = meshopt.decode_gltf_buffer(
            bytes(data), stated.count, stated.byte_stride, stated.mode, filtering
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"its meshopt data is damaged: {error}") from None
    return memoryview(rows.tobytes())


def decode_draco(streams: Sequence[memoryview], most_bytes: int) -> dict[str, np.ndarray]:
    """Returns arrays named by their stream's number, a slash, and an attribute's id or INDICES."""
    np.savez(given := io.BytesIO(), *(np.frombuffer(stream, np.uint8) for stream in streams))
    command = [sys.executable, "-m", __name__, str(most_bytes)]
    try:
        done = subprocess.run(
            command, input=given.getvalue(), capture_output=True, timeout=_DRACO_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        raise InputError("its Draco data is damaged, or is too large to decode") from None
    return dict(np.load(io.BytesIO(done.stdout)))


def _main() -> None:
    import DracoPy

    if sys.platform == "linux":  # No other system enforces this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_data_bytes() + int(sys.argv[1]),) * 2)
    arrays: dict[str, Any] = {}
    for number, stream in enumerate(np.load(io.BytesIO(sys.stdin.buffer.read())).values()):
        mesh = DracoPy.decode(stream.tobytes())
        arrays[f"{number}/{INDICES}"] = np.reshape(mesh.faces, (-1, 1))
        arrays |= {f"{number}/{part['unique_id']}": part["data"] for part in mesh.attributes}
    np.savez(sys.stdout.buffer, **arrays)


def _data_bytes() -> int:
    """Returns the memory that the process holds already, which grows with the number of cores."""
    return int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE


if __name__ == "__main__":
    _main()
