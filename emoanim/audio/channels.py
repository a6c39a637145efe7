"""Choosing a recording's audio track and channel."""

import collections

import numpy as np
from jaxtyping import Float

from emoanim import tables
from emoanim.errors import InputError
from emoanim.schema import Struct

Block = Float[np.ndarray, "_samples _channels"]
_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}
# Unrelated channels keep all their energy when they are added, and opposite ones keep none.
_CANCELLED_SHARE = 0.25


class Selection(Struct, frozen=True):
    """A track and a channel, from 1. None means the default track, or the channels' mean."""

    track: int | None = None
    channel: int | None = None

    @property
    def suffix(self) -> str:
        """A suffix for file names, like "-track2". It is empty for the default selection."""
        return f"-track{self.track}" * bool(self.track) + f"-channel{self.channel}" * bool(
            self.channel
        )

    def over(self, usual: "Selection") -> "Selection":
        """Returns this selection, with its unset fields taken from `usual`."""
        return Selection(self.track or usual.track, self.channel or usual.channel)


USUAL = Selection()


def select(track: int | str | None, channel: int | str | None) -> Selection:
    """Checks a track and a channel as a user gives them."""
    side = _SIDES.get(str(channel).strip().casefold(), channel)
    return Selection(
        _number(track, "a track is a number from 1"),
        _number(side, "a channel is left, right or a number from 1"),
    )


def to_mono(block: Block, channel: int | None) -> Float[np.ndarray, "_samples"]:
    """Returns one channel, or the mean. FFmpeg's downmix would change the level."""
    if channel is None and block.shape[1] == 1:
        return block[:, 0]
    if channel is None:
        return block.mean(axis=1)
    if channel > block.shape[1]:
        raise InputError(f"no channel {channel}: the sound has only {block.shape[1]}")
    return block[:, channel - 1]


class Balance:
    """Adds up the channels' energy, to find a recording whose channels are out of phase."""

    def __init__(self) -> None:
        self._of_channels: dict[int, float] = collections.defaultdict(float)
        self._of_sum = 0.0

    def add(self, block: Block) -> None:
        if block.shape[1] > 1:
            products = block.T @ block
            self._of_sum += float(products.sum())
            for channel, energy in enumerate(products.diagonal().tolist(), 1):
                self._of_channels[channel] += energy

    @property
    def rescue(self) -> int | None:
        """The loudest channel if their mean cancels out, and otherwise None."""
        energies = self._of_channels
        is_cancelled = self._of_sum < _CANCELLED_SHARE * sum(energies.values())
        return max(energies, key=energies.__getitem__) if is_cancelled else None


def _number(given: int | str | None, rule: str) -> int | None:
    if given is None or not (text := str(given).strip()):
        return None
    if not (number := tables.whole_number(text)) or number > 9999:
        raise InputError(f"{rule}, not {text[:40]!r}")
    return number
