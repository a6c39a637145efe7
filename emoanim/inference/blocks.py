"""How a sound is cut into blocks for the face's step. This needs no JAX."""

from typing import Any, NamedTuple

from emoanim.audio import spectrum
from emoanim.audio.clock import SAMPLES_PER_FRAME
from emoanim.model.config import CROSSFADE_FRAMES, ModelConfig

# Nods and brows are smoothed over the past, so they hear the sound this early to keep up with it.
STRESS_LEAD_FRAMES = 3


class Block(NamedTuple):
    """The inputs of one step. `Blocking` says how far they reach around its frames."""

    samples: Any  # Mono, at 16 kHz.
    emotions: Any  # [frames, emotions]: eased strengths.
    phones: Any  # [frames, constraints] from `visemes.constraints`, or None.
    first: Any  # The number of its first frame.
    count: Any  # How many of its frames are real. The others are padding.
    style: Any  # [7]: the fields of `Scales`.
    seed: Any  # Under `noise.SEEDS`.
    rest: Any  # [52]: the weights that a model's offsets are added to.


class Blocking(NamedTuple):
    """The shape of the blocks of one model.

    Attributes:
        frames: How many a step gives.
        samples_before: How many samples it takes before those frames.
        samples_after: And after them. A live frame is this late.
        emotions_before: How many rows of emotions it takes before those frames.
        emotions_after: And after them.
        warm_up_frames: Of silence, to fill the network's cache before frame 0.
        is_rigid: Whether a step waits for all its frames, as Whisper's windows must.
    """

    frames: int
    samples_before: int
    samples_after: int
    emotions_before: int = 0
    emotions_after: int = 0
    warm_up_frames: int = 0
    is_rigid: bool = False

    @property
    def samples(self) -> int:
        return self.samples_before + self.frames * SAMPLES_PER_FRAME + self.samples_after

    @property
    def delay_frames(self) -> int:
        """`samples_after`, rounded up to whole frames."""
        return -(-self.samples_after // SAMPLES_PER_FRAME)

    @property
    def silent_frames(self) -> int:
        """How much of the warm-up, in whole blocks, ends before the step can hear any sound."""
        silent = max(self.warm_up_frames - self.delay_frames, 0)
        return silent - silent % self.frames


def blocking(config: ModelConfig, frames: int) -> Blocking:
    """Returns blocks of `frames`. A network that sees whole windows sets their length itself."""
    if not config.is_causal:
        before, after = config.frames_before, config.frames_after + CROSSFADE_FRAMES
        margins = before * SAMPLES_PER_FRAME, after * SAMPLES_PER_FRAME
        return Blocking(config.window_frames - before - after, *margins, before, after, 0, True)
    start = spectra_start(config)
    after = max(start + spectrum.OVERLAP, STRESS_LEAD_FRAMES * SAMPLES_PER_FRAME)
    warm_up = config.frames_before + config.delay_frames
    return Blocking(frames, max(-start, 0), after, warm_up_frames=warm_up)


def spectra_start(config: ModelConfig) -> int:
    """Returns the first sample that a causal network hears, counted from a block's first frame."""
    return config.delay_frames * SAMPLES_PER_FRAME - spectrum.LEAD_SAMPLES
