"""What `Animator.excerpt` needs to animate a few frames of a long sound. A frame is 20 ms."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import Samples, Sound
from emoanim.audio.phones import Phone
from emoanim.face.motion import MotionState
from emoanim.face.prosody import HISTORY_FRAMES
from emoanim.inference.performance import AnimationOptions, amplitudes, state_after
from emoanim.model.config import CROSSFADE_FRAMES
from emoanim.model.store import ModelInfo, StoredModel
from emoanim.timeline.spans import EASE_SECONDS

_FEATURE_FRAMES = 64  # Levelled features remember this many.
_MAX_STATES = 500
_SPARE_FRAMES = 15  # For the smoothing of phones, and the lead of stress and of emotions.


class Take:
    """A sound that is decoded once and held in memory. Its length is its number of frames."""

    def __init__(self, sound: Sound) -> None:
        self._samples = np.concatenate([np.zeros(0, np.float32), *sound.chunks(SAMPLE_RATE)])
        self.sound = Sound((self._samples, SAMPLE_RATE), sound.seconds)
        self._amplitudes = amplitudes(self._samples, max(len(self) - _SPARE_FRAMES, 0))
        self._states: dict[Hashable, MotionState] = {}

    def __len__(self) -> int:
        return math.ceil(self.sound.seconds * FRAME_RATE)

    def state_at(self, frame: int, model: StoredModel, options: AnimationOptions) -> MotionState:
        """Returns the state at `frame`. No timeline changes it, so it is cached for later edits."""
        key = frame, model, options.emotions, options.seed, options.style
        if (found := self._states.get(key)) is None:
            if len(self._states) >= _MAX_STATES:
                self._states.clear()
            found = state_after(self._amplitudes[:frame], model, options)
            self._states[key] = found
        return found

    def samples_of(self, frames: range) -> Samples:
        """Returns the samples of these frames, with silence after the sound's end."""
        part = self._samples[frames.start * SAMPLES_PER_FRAME : frames.stop * SAMPLES_PER_FRAME]
        return np.pad(part, (0, len(frames) * SAMPLES_PER_FRAME - len(part)))


def frames_heard(info: ModelInfo, wanted: range) -> range:
    """Returns the frames whose sound affects those that are `wanted`."""
    config, start = info.config, wanted.start - _memory_frames(info)
    if config.is_causal:
        return range(max(start, 0), wanted.stop + config.frames_after + _SPARE_FRAMES)
    # Whisper's windows must lie where the whole sound's do. The first has silence for its past.
    hop = config.window_frames - config.frames_before - config.frames_after - CROSSFADE_FRAMES
    first, last = (start - CROSSFADE_FRAMES) // hop - 1, (wanted.stop - 1) // hop
    return range(max(first, 0) * hop, last * hop + config.window_frames - config.frames_before)


def reach_seconds(info: ModelInfo) -> tuple[float, float]:
    """Returns how long before its start, and after its end, a span or a cue can change a frame."""
    before, after = info.config.frames_after / FRAME_RATE, _memory_frames(info) / FRAME_RATE
    return before + EASE_SECONDS, after + EASE_SECONDS


def phones_within(phones: Sequence[Phone], frames: range) -> list[Phone]:
    start, end = frames.start / FRAME_RATE, frames.stop / FRAME_RATE
    near = [phone for phone in phones if phone[2] > start and phone[1] < end]
    # Cutting a phone would move a diphthong's turn, so only one of no natural length is cut.
    return [(name, first, min(last, end + 10)) for name, first, last in near]


def _memory_frames(info: ModelInfo) -> int:
    """Returns how many earlier frames affect a frame, through the network or through acting."""
    network = info.config.frames_before + _FEATURE_FRAMES * info.config.is_causal
    acting = 0 if info.acting is None else math.ceil((info.acting.settle_seconds + 1) * FRAME_RATE)
    return max(network + HISTORY_FRAMES, acting)
