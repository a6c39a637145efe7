"""TFRecord's framing: a length, a payload, and a checksum of each."""

import struct

import google_crc32c

LEAD_BYTES, TAIL_BYTES = 12, 4


def frame(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return b"".join((length, _checksum(length), payload, _checksum(payload)))


def unframe(framed: bytes) -> bytes | None:
    """Returns the payload, or None if it is damaged."""
    payload = framed[LEAD_BYTES:-TAIL_BYTES]
    return payload if _checksum(payload) == framed[-TAIL_BYTES:] else None


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
