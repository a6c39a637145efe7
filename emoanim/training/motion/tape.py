"""Records' labels of motion, joined end to end, and the rules run over the same speech."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
from jaxtyping import Float, Int

from emoanim.audio.clock import FRAME_RATE
from emoanim.dataset import motion_labels
from emoanim.dataset.motion_labels import MotionLabels
from emoanim.dataset.record import Record
from emoanim.face.habits import Habits
from emoanim.face.traits import MotionTraits
from emoanim.motion import flow, moves
from emoanim.motion.stage import Clock, Context, Prosody

_BLOCK_FRAMES = 2048


class Tape(NamedTuple):
    """Every array has a row for each frame."""

    labels: MotionLabels
    prosody: Prosody
    emotions: Int[np.ndarray, "frames"]  # 0 is neutral, and 1 the model's first emotion.

    @classmethod
    def of(cls, record: Record, manners: Mapping[str, MotionTraits]) -> "Tape":
        labels, names = motion_labels.of_record(record), list(manners)
        clock, emotions = (
            np.arange(len(labels.moves)) / FRAME_RATE,
            np.zeros(len(labels.moves), int),
        )
        for span in record.spans:
            if span.strengths:
                name = max(span.strengths, key=span.strengths.__getitem__)
                rows = (clock >= span.start) & (clock < span.end)
                emotions[rows] = 1 + names.index(name) if name in names else 0
                if name not in names or manners[name].laugh:  # A laugh has a stage of its own.
                    labels.stretches[rows], labels.moves[rows], labels.blinks[rows] = -1, np.nan, 0
        weights = motion_labels.at_frames(record, record.weights)
        return cls(labels, motion_labels.heard(weights, record.samples), emotions)

    @classmethod
    def join(cls, tapes: Sequence["Tape"]) -> "Tape":
        joined = jax.tree.map(lambda *parts: np.concatenate(parts), *tapes)
        lengths, stretches = [len(tape.emotions) for tape in tapes], joined.labels.stretches
        counts = np.array([tape.labels.stretches.max() + 1 for tape in tapes])
        stretches += (stretches >= 0) * np.repeat(np.cumsum(counts) - counts, lengths)
        return joined


class Ruled(NamedTuple):
    """What the rules make of a tape's speech, and what the flow is told of them."""

    at_random: Float[Any, "frames 7"]
    on_stress: Float[Any, "frames 7"]
    sizes: Float[Any, "frames 7"]
    style: Float[Any, "frames 13"]
    speech: Float[Any, "frames 2"]


def ruled(tape: Tape, habits: Habits, scales: Float[np.ndarray, "frames 3"], seed: int) -> Ruled:
    """Runs the rules. The habits are traced, so that every speaker shares one compiled function."""
    fields = msgspec.structs.asdict(habits).items()
    arrays = {name: np.float32(value) for name, value in fields if name != "emotions"}
    rows = scales.astype(np.float32), tape.prosody
    return in_blocks(lambda *block: _ruled(arrays, seed, *block), rows)


def in_blocks(function: Callable[..., Any], rows: tuple) -> Any:
    """Calls `function(first frame, *rows)` on blocks of one size, and joins its results."""
    count = len(jax.tree.leaves(rows)[0])

    def block(first: int) -> Any:
        places = np.arange(first, first + _BLOCK_FRAMES)
        return function(first, *jax.tree.map(lambda a: a.take(places, 0, mode="clip"), rows))

    results = map(block, range(0, count, _BLOCK_FRAMES))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


@jax.jit
def _ruled(fields: dict, seed: Any, first: Any, scales: Any, prosody: Prosody) -> Ruled:
    habits, clock = Habits(**fields), Clock(first, _BLOCK_FRAMES, _BLOCK_FRAMES)
    stress = clock.recent(moves.NO_STRESS, prosody.stress)[1]
    return Ruled(
        moves.at_random(habits, scales, prosody.busy, stress, Context(clock, seed=seed)),
        moves.on_stress(habits, scales, prosody),
        flow.sizes(habits, scales),
        flow.style(habits)[None].repeat(_BLOCK_FRAMES, axis=0),
        flow.speech(prosody),
    )
