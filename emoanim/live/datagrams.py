"""Encoding a frame for Live Link Face, or for the Virtual Motion Capture (VMC) protocol."""

import struct
import uuid
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from jaxtyping import Float
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from emoanim.avatar import neck
from emoanim.export import livelink
from emoanim.face import presets, shapes

Weights = Float[np.ndarray, "52"]
Head = Float[np.ndarray, "3"]
_LIVE_LINK_VERSION = 6
_NECK_METRES = 0.07  # VMC requires a bone's position, and the avatar's own is unknown.
_MAX_BYTES = 1400  # Of a datagram, so that the network doesn't fragment it.
_BUNDLE_HEADER_BYTES = 16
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
    """Returns a frame as VMC datagrams: ARKit's shapes or VRM's presets, as both would add up."""
    if is_arkit:
        named = dict(zip(livelink.CHANNELS[: len(shapes.NAMES)], weights.tolist(), strict=True))
    else:
        found = dict(zip(presets.NAMES, presets.from_weights(weights[None])[0], strict=True))
        named = {theirs: float(found[ours]) for ours, theirs in _VMC_PRESETS.items()}
    # Unity's axes are ours with X reversed.
    turn = neck.quaternions(head[None])[0] * [1, -1, -1, 1]
    bone = build_msg("/VMC/Ext/Bone/Pos", ["Head", 0.0, _NECK_METRES, 0.0, *turn.tolist()])
    return _bundles([
        build_msg("/VMC/Ext/OK", [1]),
        build_msg("/VMC/Ext/T", [float(index / fps)]),
        *([bone] if head.any() else []),
        *(build_msg("/VMC/Ext/Blend/Val", [name, value]) for name, value in named.items()),
        build_msg("/VMC/Ext/Blend/Apply", []),
    ])  # fmt: skip


def _bundles(messages: Iterable[OscMessage]) -> list[bytes]:
    bundles: list[OscBundleBuilder] = []
    size = _MAX_BYTES
    for message in messages:
        if (size := size + 4 + message.size) > _MAX_BYTES:
            bundles.append(OscBundleBuilder(IMMEDIATELY))
            size = _BUNDLE_HEADER_BYTES + 4 + message.size
        bundles[-1].add_content(message)
    return [bundle.build().dgram for bundle in bundles]
