"""Sending frames over UDP in real time."""

import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from emoanim.errors import InputError

Encoder = Callable[..., list[bytes]]  # From a frame's index, its weights and its head.
_STALL_SECONDS = 0.1


def resolve(host: str, port: int) -> tuple[Any, Any]:
    """Returns the socket's family and address. It prefers IPv4, as most receivers do."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError):
        raise InputError(f"can't find the host {host!r}. Give its port with --port.") from None
    family, *_, address = min(found, key=lambda entry: entry[0])
    return family, address


def send(
    chunks: Iterable[Any], encode: Encoder, receiver: tuple[Any, Any], is_behind: Callable[[], bool]
) -> int:
    """Sends `Chunk`s or an `Animation`, and returns the count of frames.

    Each frame waits for its time, unless `is_behind` says that its sound has already been heard.
    """
    (family, address), count, start = receiver, 0, -np.inf
    # Not connected, so that a receiver which starts late or restarts is no error.
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        for chunk in chunks:
            heads = np.zeros((len(chunk), 3)) if chunk.head is None else chunk.head
            for due, weights, head in zip(chunk.times, chunk.weights, heads, strict=True):
                datagrams, now = encode(count, weights, head), time.monotonic()
                # Restarting the clock after a pause in the input keeps later frames from rushing.
                if now - (start + due) > _STALL_SECONDS or is_behind():
                    start = now - due
                time.sleep(max(start + due - now, 0))
                for datagram in datagrams:
                    sender.sendto(datagram, address)
                count += 1
    return count
