"""The first phase of a run on video, which learns how its speakers move."""

import collections
import itertools
import logging
from collections.abc import Mapping, Sequence

import jax
import msgspec
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float

from emoanim.dataset import motion_labels
from emoanim.dataset.reader import Split, StoredRecord
from emoanim.face.habits import PARTS, Habits, Motion, Score, blend
from emoanim.face.traits import Acting, MotionTraits
from emoanim.model.store import ModelInfo
from emoanim.motion import flow
from emoanim.training import looks
from emoanim.training.config import TrainConfig
from emoanim.training.motion import matching, rules
from emoanim.training.motion.tape import Tape, ruled

_RULES_MINUTES, _FLOW_MINUTES = 1.5, 2.5  # The least video that each is fitted to.
_SPEAKER_MINUTES = 0.3  # Speakers with less are fitted together.
_HELD_OUT_EVERY, _DRAWS = 5, 6
_LARGEST_TARGET = 5.0  # In the flow's units. Anything larger is a fault of tracking.
_LEAST_GAIN = 0.01
_Manners = Mapping[str, MotionTraits]
_log = logging.getLogger(__name__)


def learn(
    videos: Sequence[Split], model: ModelInfo, config: TrainConfig, mesh: Mesh
) -> tuple[Motion, dict[str, np.ndarray]] | None:
    """Returns the motion and any flow's parameters, or None if the video has too little."""
    seconds = sum(entry.seconds for split in videos for entry in split.entries)
    seconds = min(seconds, 3600 * config.motion.hours)
    if seconds < 60 * _RULES_MINUTES or not model.config.gives_weights:
        return None
    manners = {name: model.traits.get(name, MotionTraits()) for name in model.emotions}
    records = _by_speaker(videos, seconds, manners)
    tapes = {speaker: Tape.join(own) for speaker, own in records.items()}
    if (minutes := sum(tape.labels.minutes for tape in tapes.values())) < _RULES_MINUTES:
        return None
    if jax.process_index() == 0:
        _log.info("learning motion from %.1f minutes of video", minutes)

    acting = model.acting or Acting()
    prior = Habits(wander=acting.wander, swell=acting.swell)
    habits = {speaker: rules.fit(tape, prior, manners) for speaker, tape in tapes.items()}
    shares = [tape.labels.minutes ** (1 - config.data.speaker_balance) for tape in tapes.values()]
    plain, whole = blend(list(habits.values()), shares), Tape.join(list(tapes.values()))
    habits = {
        speaker: msgspec.structs.replace(own, emotions=plain.emotions | own.emotions)
        for speaker, own in habits.items()
    }
    is_seen = np.isfinite(whole.labels.moves).any(axis=0)
    motion = Motion(
        round(minutes, 1),
        plain,
        {speaker: habits[speaker] for speaker in model.speakers if speaker in habits},
        tuple(part for part, columns in PARTS.items() if is_seen[columns.start]),
    )
    if minutes < _FLOW_MINUTES or not config.motion.steps:
        return motion, {}

    parts = [_examples(tape, habits[speaker], manners) for speaker, tape in tapes.items()]
    examples = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    # The validation split's speakers are new, and have no habits, so training records are held out.
    lengths = [len(tape.emotions) for tape in itertools.chain(*records.values())]
    is_held_out = np.repeat(np.arange(len(lengths)) % _HELD_OUT_EVERY == 1, lengths)
    start = flow.first_parameters(len(manners), config.seed)
    parameters = matching.train(
        examples, whole.labels, ~is_held_out, start, config.motion.steps, config.seed, mesh
    )
    held_out = jax.tree.map(lambda a: a[is_held_out], (examples, whole.labels, whole.prosody))
    scores = matching.scores(parameters, *held_out)
    won = tuple(part for part, pair in scores.items() if _is_better(*pair))
    return msgspec.structs.replace(motion, flow=won, scores=scores), parameters if won else {}


def _by_speaker(
    videos: Sequence[Split], seconds: float, manners: _Manners
) -> dict[str, list[Tape]]:
    named, grouped = (collections.defaultdict[str, list[Tape]](list) for _ in range(2))
    records = looks.sampled(videos, seconds, StoredRecord.light)
    for record in filter(motion_labels.has_motion, records):
        if (tape := Tape.of(record, manners)).labels.minutes:
            named[record.speaker].append(tape)
    for speaker, own in sorted(named.items()):
        has_enough = sum(tape.labels.minutes for tape in own) >= _SPEAKER_MINUTES
        grouped[speaker if has_enough else ""] += own
    return grouped


def _examples(tape: Tape, habits: Habits, manners: _Manners) -> matching.Examples:
    own = [MotionTraits(), *itertools.starmap(habits.manner, manners.items())]
    scales = np.array([manner.scales for manner in own])[tape.emotions]
    draws = [ruled(tape, habits, scales, seed) for seed in range(_DRAWS)]
    sources = np.stack([draw.at_random / draw.sizes for draw in draws], axis=1)
    _, on_stress, sizes, styles, speech = draws[0]
    real = (tape.labels.moves - on_stress + _stretch_means(tape, on_stress)) / sizes
    real = real.clip(-_LARGEST_TARGET, _LARGEST_TARGET)[:, None]
    targets = np.where(np.isnan(real), sources, real + _stretch_means(tape, sources))
    return matching.Examples(sources, targets, speech, styles, tape.emotions.astype(np.int32))


def _stretch_means(tape: Tape, values: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    starts = np.flatnonzero(np.diff(tape.labels.stretches, prepend=-2))
    lengths = np.diff(starts, append=len(values))
    means = (np.add.reduceat(values, starts).T / lengths).T
    return np.repeat(means, lengths, axis=0).astype(np.float32)


def _is_better(by_rules: Score, by_flow: Score) -> bool:
    """The flow's gain in the energy score must outweigh any loss in the distribution of speeds."""
    loss = max(by_flow.speed - by_rules.speed, 0)
    return by_flow.energy < (1 - _LEAST_GAIN - loss) * by_rules.energy
