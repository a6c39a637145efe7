"""The header that opens each stored record, so that a reader can fetch and check any part of it.

A TFRecord's payload is the header and then a `tf.train.Example`. The header is a protobuf field
that `Example` doesn't define, so TensorFlow and TFDS skip it. Its offsets count from the end of
the header, so a record's bytes can be copied to any place in any shard.
"""

import google_crc32c
import msgspec
import numpy as np

from emoanim.dataset import record
from emoanim.dataset.view import Summary, summarise
from emoanim.schema import Struct

BLOCK_BYTES = 4096
_TAG = bytes([15 << 3 | 2])  # Protobuf's tag for a field 15 of bytes. `Example` has only a field 1.


class Header(Struct, frozen=True):
    """About 9 kB for 30 s of video."""

    summary: Summary
    arrays: dict[str, tuple[int, int]]  # The offset of each, and its number of rows.
    light_size: int  # Of the part that comes before the bulky arrays.
    checksums: bytes  # Of each block, since TFRecord's own is of the whole record.

    def is_intact(self, offset: int, blocks: bytes) -> bool:
        found = _checksums(blocks)
        return self.checksums.startswith(found, 4 * (offset // BLOCK_BYTES))


def encode(one: record.Record) -> tuple[bytes, bytes]:
    """Returns the two parts of a record's payload: its header and its `Example`."""
    features = record.encode(one)
    # An array is stored as raw bytes, with which its feature ends.
    ends = dict(zip(features, np.cumsum(list(map(len, features.values()))).tolist(), strict=True))
    layout = one.probabilities.shape[1], isinstance(one, record.SpeechRecord)
    arrays = {}
    for name, (dtype, _) in record.array_types(*layout).items():
        array = getattr(one, name)
        arrays[name] = ends[name] - array.size * np.dtype(dtype).itemsize, len(array)
    example = b"".join(features.values())
    light_size = max(end for name, end in ends.items() if name not in record.BULKY)
    # The summary is of the record as it reads back, with its numbers rounded.
    summary = summarise(record.decode_light(example[:light_size], *layout))
    header = msgspec.msgpack.encode(Header(summary, arrays, light_size, _checksums(example)))
    return _TAG + _varint(len(header)) + header, example


def decode(data: bytes) -> Header:
    last = next(place for place in range(1, len(data)) if data[place] < 0x80)  # Of the varint.
    return msgspec.msgpack.decode(data[last + 1 :], type=Header)


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _checksums(data: bytes) -> bytes:
    blocks = (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))
    return np.fromiter(map(google_crc32c.value, blocks), "<u4").tobytes()
