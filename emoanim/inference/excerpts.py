"""What `Animator.excerpt` needs to animate a few frames of a long sound. A frame is 20 ms."""

import math
from collections.abc import Sequence

import numpy as np

from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples, Sound
from emoanim.audio.phones import Phone
from emoanim.face.traits import Acting
from emoanim.inference.blocks import blocking
from emoanim.model.config import CROSSFADE_FRAMES
from emoanim.model.store import ModelInfo
from emoanim.timeline.spans import EASE_SECONDS

_FEATURE_FRAMES = 64  # Levelled features remember this many.
# How far the stages of motion, taken together, may look back on the network's frames, and on the
# sound or the emotions.
_FACE_MEMORY_FRAMES, _SOUND_MEMORY_FRAMES = 2 * FRAME_RATE, 4 * FRAME_RATE
# A flow looks back further, and makes the gaze depend on the speech, which blinks look back on.
_FLOW_MEMORY_FRAMES = 5 * FRAME_RATE
_SPARE_FRAMES = 15  # For the blending of phones, and the lead of stress.


class Take:
    """A sound that is decoded once and held in memory. Its length is its number of frames."""

    def __init__(self, sound: Sound) -> None:
        self._samples = np.concatenate([np.zeros(0, np.float32), *sound.chunks(SAMPLE_RATE)])
        self.sound = Sound((self._samples, SAMPLE_RATE), sound.seconds)

    def __len__(self) -> int:
        return math.ceil(self.sound.seconds * FRAME_RATE)

    def samples_of(self, frames: range) -> Samples:
        return self._samples[frames.start * SAMPLES_PER_FRAME : frames.stop * SAMPLES_PER_FRAME]


def frames_heard(info: ModelInfo, wanted: range) -> range:
    """Returns the frames whose sound affects those that are `wanted`."""
    config, start = info.config, wanted.start - _memory_frames(info)
    if config.is_causal:  # With no warm-up, the network starts to hear after its look-ahead.
        start -= config.delay_frames
        return range(max(start, 0), wanted.stop + config.frames_after + _SPARE_FRAMES)
    # Whisper's windows must lie where the whole sound's do. The first has silence for its past.
    hop = blocking(config, 1).frames
    first, last = (start - CROSSFADE_FRAMES) // hop - 1, (wanted.stop - 1) // hop
    return range(max(first, 0) * hop, last * hop + config.window_frames - config.frames_before)


def reach_seconds(info: ModelInfo) -> tuple[float, float]:
    """Returns how long before its start, and after its end, a span or a cue can change a frame."""
    before, after = info.config.frames_after / FRAME_RATE, _memory_frames(info) / FRAME_RATE
    return before + EASE_SECONDS, after + EASE_SECONDS


def phones_within(phones: Sequence[Phone], frames: range) -> list[Phone]:
    start, end = frames.start / FRAME_RATE, frames.stop / FRAME_RATE
    near = [phone for phone in phones if phone[2] > start and phone[1] < end]
    # Cutting a phone would move the turn of a diphthong, so only an absurdly long one is cut.
    return [(name, first, min(last, end + 10)) for name, first, last in near]


def _memory_frames(info: ModelInfo) -> int:
    """Returns how many earlier frames affect a frame, through the network or through acting."""
    network = info.config.frames_before + _FEATURE_FRAMES * info.config.is_causal
    acting = math.ceil(((info.acting or Acting()).settle_seconds + 1) * FRAME_RATE)
    flow = _FLOW_MEMORY_FRAMES if info.motion and info.motion.flow else 0
    return max(network + _FACE_MEMORY_FRAMES, _SOUND_MEMORY_FRAMES, acting) + flow
