"""A frame as the UDP datagrams of Live Link Face, or of the Virtual Motion Capture protocol."""

import struct
import uuid
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from jaxtyping import Float

from emoanim.avatar import neck
from emoanim.export import livelink
from emoanim.face import presets, shapes

Weights = Float[np.ndarray, "52"]
Head = Float[np.ndarray, "3"]
_LIVE_LINK_VERSION = 6
_NECK_METRES = 0.07  # A bone must have a place, and the avatar's own is unknown.
_MAX_BYTES = 1400  # So that none is split on its way.
# Receivers know VRM 0's names, whichever version their avatar is.
_VMC_PRESETS = {
    "aa": "A", "ih": "I", "ou": "U", "ee": "E", "oh": "O",
    "happy": "Joy", "angry": "Angry", "sad": "Sorrow", "surprised": "Surprised",
    "blinkLeft": "Blink_L", "blinkRight": "Blink_R",
    "lookUp": "LookUp", "lookDown": "LookDown", "lookLeft": "LookLeft", "lookRight": "LookRight",
}  # fmt: skip


def live_link(fps: Fraction, subject: str, index: int, weights: Weights, head: Head) -> list[bytes]:
    # Some receivers take the id's length for its first character, and need it to be 36.
    device = str(uuid.uuid5(uuid.NAMESPACE_OID, subject)).upper()
    values = livelink.channels(weights[None], head[None])[0]
    return [live_link_packet(device, subject, (index, 0.0), fps, values.tolist())]


def live_link_packet(
    device: str, subject: str, frame: tuple[int, float], fps: Fraction, values: list[float]
) -> bytes:
    names = b"".join(struct.pack(">i", len(n)) + n for n in (device.encode(), subject.encode()))
    time = struct.pack(">ifii", frame[0] % 2**31, frame[1], fps.numerator, fps.denominator)
    channels = struct.pack(f">B{len(values)}f", len(values), *values)
    return bytes([_LIVE_LINK_VERSION]) + names + time + channels


def vmc(fps: Fraction, is_arkit: bool, index: int, weights: Weights, head: Head) -> list[bytes]:
    """Returns a frame as VMC datagrams: ARKit's shapes or VRM's presets, which would add up."""
    if is_arkit:
        named = dict(zip(livelink.CHANNELS[: len(shapes.NAMES)], weights.tolist(), strict=True))
    else:
        found = dict(zip(presets.NAMES, presets.from_weights(weights[None])[0], strict=True))
        named = {theirs: float(found[ours]) for ours, theirs in _VMC_PRESETS.items()}
    # Unity's axes are ours with X reversed.
    turn = neck.quaternions(head[None])[0] * [1, -1, -1, 1]
    bone = _message("/VMC/Ext/Bone/Pos", "Head", 0.0, _NECK_METRES, 0.0, *turn.tolist())
    return _bundles([
        _message("/VMC/Ext/OK", 1),
        _message("/VMC/Ext/T", float(index / fps)),
        *([bone] if head.any() else []),
        *(_message("/VMC/Ext/Blend/Val", name, value) for name, value in named.items()),
        _message("/VMC/Ext/Blend/Apply"),
    ])  # fmt: skip


def _message(address: str, *arguments: str | int | float) -> bytes:
    tags = "".join({str: "s", int: "i", float: "f"}[type(argument)] for argument in arguments)
    return b"".join(map(_osc, (address, f",{tags}", *arguments)))


def _osc(value: str | int | float) -> bytes:
    if isinstance(value, str):
        return value.encode() + bytes(4 - len(value.encode()) % 4)
    return struct.pack(">i" if isinstance(value, int) else ">f", value)


def _bundles(messages: Iterable[bytes]) -> list[bytes]:
    header = _osc("#bundle") + struct.pack(">Q", 1)  # The time 1 means at once.
    bundles = [header]
    for element in (_osc(len(message)) + message for message in messages):
        if len(bundles[-1]) + len(element) > _MAX_BYTES:
            bundles.append(header)
        bundles[-1] += element
    return bundles
