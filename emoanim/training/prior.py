"""The expression prior: poses laid over real speech along random timelines."""

from collections.abc import Sequence

import numpy as np

from emoanim.face.acting import Acting
from emoanim.face.blending import with_expression
from emoanim.face.poses import Pose, PoseLibrary
from emoanim.model.store import StoredModel
from emoanim.timeline.spans import Span
from emoanim.training.config import TrainConfig

__all__ = ["acting_of", "random_timeline", "with_expression"]
_NEUTRAL_SHARE, _FULL_SHARE, _MIXED_SHARE = 0.2, 0.55, 0.2


def random_timeline(
    emotions: Sequence[str], seconds: float, rng: np.random.Generator
) -> list[Span]:
    spans, start = [], -rng.uniform(0, 1)
    while start < seconds:
        end = start + rng.uniform(0.5, 3.0)
        count = 0 if rng.random() < _NEUTRAL_SHARE else 1 + (rng.random() < _MIXED_SHARE)
        names = [emotions[index] for index in rng.permutation(len(emotions))[:count]]
        is_full = len(names) == 1 and rng.random() < _FULL_SHARE
        spans.append(Span(start, end, {n: 1.0 if is_full else rng.uniform(0.1, 1) for n in names}))
        start = end
    return spans


def acting_of(
    config: TrainConfig, library: PoseLibrary, init: StoredModel | None
) -> tuple[Acting | None, dict[str, Pose]]:
    """The acting that a model stores, and the poses that it varies. Footage has its own acting."""
    acting = library.acting or (init.info.acting if init else None)
    if not (acting and config.data.prior and config.loss.parameters):
        return None, {}
    return acting, (init.info.poses if init else {}) | library.named()
