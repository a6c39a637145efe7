"""The settings that fix a network's shape."""

from typing import Annotated, Literal

import msgspec

from emoanim.schema import Struct

Count = Annotated[int, msgspec.Meta(ge=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

# A window's last frames lack part of their sound, and successive windows fade into each other.
_EDGE_FRAMES = 2
CROSSFADE_FRAMES = 12


class ModelConfig(Struct, frozen=True):
    """Frames are 20 ms long."""

    features: Literal["whisper", "levelled", "mel", "mfcc"] = "whisper"
    fusion: Literal["add", "multiply", "concatenate"] = "add"
    # Offsets are signed, and are added to a head's own rest. Landmarks are MediaPipe's 478.
    output: Literal["weights", "offsets", "landmarks"] = "weights"
    width: Count = 128
    layers: Count = 3
    # This many of the layers hear the speech alone, before the emotion joins it.
    speech_layers: Annotated[int, msgspec.Meta(ge=0)] = 0
    heads: Count = 4
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0
    # The convolution over the features reaches this far both ways. Nothing after it looks ahead.
    lookahead_frames: Annotated[int, msgspec.Meta(ge=0)] = 3
    # How far back each attention layer looks.
    context_frames: Count = 8
    # How far back a convolution in each layer reaches, channel by channel. 0 leaves it out.
    mixing_frames: Annotated[int, msgspec.Meta(ge=0)] = 0
    # Training and inference use one length, because Whisper's features depend on it.
    window_frames: Annotated[int, msgspec.Meta(ge=1, le=1500)] = 160

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads):
            raise ValueError("width must be a multiple of twice the number of heads")
        if self.speech_layers >= self.layers:
            raise ValueError("speech_layers must be fewer than layers")
        shortest = self.frames_before + self.frames_after + 2 * CROSSFADE_FRAMES
        if self.window_frames < shortest:
            raise ValueError(f"window_frames must be at least {shortest} for this much context")

    @property
    def is_causal(self) -> bool:
        """Whisper sees its whole window, and spectral features only the past."""
        return self.features != "whisper"

    @property
    def frames_after(self) -> int:
        return self.lookahead_frames + _EDGE_FRAMES

    @property
    def frames_before(self) -> int:
        return self.frames_after + self.layers * (self.context_frames + self.mixing_frames)
