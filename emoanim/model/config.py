"""The settings that fix a network's shape."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from emoanim.audio.encoder_config import DEFAULT_ENCODER, AnyEncoder, CustomEncoder, EncoderConfig
from emoanim.errors import InputError
from emoanim.schema import Struct

Count = Annotated[int, msgspec.Meta(ge=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

# A window's last frames lack part of their sound, and successive windows fade into each other.
_EDGE_FRAMES = 2
CROSSFADE_FRAMES = 12
_DILATIONS = (1, 2, 4)


class Reach(NamedTuple):
    """A convolution's receptive field: every `dilation`th frame, from `behind` to `ahead`."""

    behind: int
    ahead: int
    dilation: int


class ModelConfig(Struct, frozen=True):
    """The architecture of a network. Frames are 20 ms long."""

    features: Literal["whisper", "probe", "custom", "levelled", "mel", "mfcc"] = "whisper"
    fusion: Literal["add", "multiply", "concatenate"] = "add"
    # Offsets are signed, and are added to a head's own rest. Landmarks are MediaPipe's 478.
    output: Literal["weights", "offsets", "landmarks"] = "weights"
    width: Count = 128
    layers: Count = 3
    # This many of the layers hear the speech alone, before the emotion joins it.
    speech_layers: Annotated[int, msgspec.Meta(ge=0)] = 0
    heads: Count = 4
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0
    # The convolution over the features reaches this far both ways.
    lookahead_frames: Annotated[int, msgspec.Meta(ge=0)] = 3
    # How far back each attention layer looks.
    context_frames: Count = 8
    # How far back a convolution in each layer reaches, channel by channel. 0 leaves it out.
    mixing_frames: Annotated[int, msgspec.Meta(ge=0)] = 0
    # Training and inference use one length, because Whisper's features depend on it.
    window_frames: Annotated[int, msgspec.Meta(ge=1, le=1500)] = 160
    # For whisper and probe features. None is layer 3 of whisper-tiny.
    encoder: EncoderConfig | None = None
    # The features are narrowed to this width before their convolution. None leaves it at `width`.
    bottleneck: Count | None = None
    # Without attention, speech layers are dilated convolutions, at a third of the cost.
    speech_attention: bool = True
    # Convolutional layers after the speech layers, which look ahead. Streams leave them out.
    long_layers: Annotated[int, msgspec.Meta(ge=0)] = 0
    custom: CustomEncoder | None = None  # For custom features, or in place of Whisper's.

    def __post_init__(self) -> None:
        if self.width % (2 * self.heads):
            raise ValueError("width must be a multiple of twice the number of heads")
        if self.speech_layers >= self.layers:
            raise ValueError("speech_layers must be fewer than layers")
        if not self.mixing_frames and (self.long_layers or not self.speech_attention):
            raise ValueError("long_layers, and speech layers without attention, need mixing_frames")
        if self.features != "whisper" and (self.features == "custom") != bool(self.custom):
            raise ValueError("custom features need `custom`, and spectral or probe ones take none")
        if self.encoder and (self.is_causal or self.custom):
            raise ValueError(f"{self.features} features use no Whisper encoder")
        # A causal model's windows are only trained on, and needn't hold all that it can see.
        shortest = (
            self.frames_before * (not self.is_causal) + self.frames_after + 2 * CROSSFADE_FRAMES
        )
        if self.window_frames < shortest:
            raise ValueError(f"window_frames must be at least {shortest} for this much context")

    @property
    def is_causal(self) -> bool:
        """Whether its features see only the past. Those of an encoder see their whole window."""
        return self.features not in ("whisper", "probe", "custom")

    @property
    def gives_weights(self) -> bool:
        """Whether it gives ARKit weights, or offsets to them. Landmarks have no poses or motion."""
        return self.output != "landmarks"

    def require_weights(self, user: str) -> None:
        """Refuses a model of landmarks on behalf of a `user` such as "serving"."""
        if not self.gives_weights:
            raise InputError(f"{user} needs a model that gives weights, and this gives landmarks")

    @property
    def encoder_config(self) -> AnyEncoder:
        """The settings of its pretrained encoder, of either kind."""
        return self.custom or self.encoder or DEFAULT_ENCODER

    @property
    def reaches(self) -> list[Reach | None]:
        """Each block's receptive field, or None if it has attention. The long layers come last."""

        def reach(number: int, looks_ahead: bool) -> Reach:
            dilation = _DILATIONS[number % len(_DILATIONS)]
            frames = self.mixing_frames * dilation
            return Reach(frames, frames * looks_ahead, dilation)

        plain = 0 if self.speech_attention else self.speech_layers
        usual = [reach(n, False) if n < plain else None for n in range(self.layers)]
        return usual + [reach(n, True) for n in range(self.long_layers)]

    @property
    def speech_blocks(self) -> list[int]:
        """The blocks that come before the emotion, in the order that they run."""
        return [*range(self.speech_layers), *range(self.layers, self.layers + self.long_layers)]

    @property
    def delay_frames(self) -> int:
        """How far the whole network looks ahead."""
        return self.lookahead_frames + sum(reach.ahead for reach in self.reaches if reach)

    @property
    def frames_after(self) -> int:
        return self.delay_frames + _EDGE_FRAMES

    @property
    def frames_before(self) -> int:
        attended = self.context_frames + self.mixing_frames
        behind = sum(reach.behind if reach else attended for reach in self.reaches)
        return self.lookahead_frames + _EDGE_FRAMES + behind
