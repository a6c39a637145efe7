"""The scores of an evaluation, summarised and compared."""

import itertools
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from emoanim.evaluation.bootstrap import FEWEST_UNITS, Bootstrap, Estimate
from emoanim.evaluation.expression import Shown
from emoanim.evaluation.held_out import Shared, counted
from emoanim.evaluation.metrics import METRICS, MOTION
from emoanim.model.provenance import Provenance
from emoanim.schema import Struct

FORMAT_VERSION = 1
_HEADLINES = "lip_sync", "emotion_match"
Scores = dict[str, dict[str, float]]  # By candidate, then by metric.


class ClipScores(Struct, frozen=True):
    path: str
    speaker: str
    emotion: str
    scores: Scores
    start: float | None = None  # Only where clips are so few that each record stands for itself.


class Comparison(Struct, frozen=True):
    """The paired differences between two candidates: `second` less `first`, clip by clip."""

    first: str
    second: str
    differences: dict[str, Estimate]
    verdicts: dict[str, str] = {}  # noqa: RUF012 (`verdict` of each, for readers of the JSON)

    def metrics_that_are(self, verdict: str) -> list[str]:
        return [metric for metric in self.differences if self.verdict(metric) == verdict]

    def changes(self) -> Iterator[str]:
        """Lists the clear differences. Those within the margin may be due to the training seed."""
        for verdict, is_slight in itertools.product(("better", "worse"), (False, True)):
            if metrics := [
                metric
                for metric in self.metrics_that_are(verdict)
                if (abs(self.differences[metric].value) < METRICS[metric].margin) == is_slight
            ]:
                yield f"    {'slightly ' * is_slight}{verdict} in {', '.join(metrics)}"

    def line(self, metric: str) -> str:
        found = self.differences[metric]
        return (
            f"{METRICS[metric].title}, {self.second} less {self.first}: {found.value:+.3f} "
            f"({interval(metric, found)}, over {found.count} {found.unit}), {self.verdict(metric)}"
        )

    def verdict(self, metric: str) -> str:
        """Says how `second` stands against `first` in one metric."""
        difference, better = self.differences.get(metric), METRICS[metric].better
        if difference is None or difference.count < FEWEST_UNITS:
            return "too few to tell"
        if difference.low <= 0 <= difference.high:
            return "no clear difference"
        if not better:
            return "higher" if difference.value > 0 else "lower"
        return "better" if difference.value * better > 0 else "worse"


class Origin(Struct, frozen=True):
    """Where something that was scored came from. The digest changes when its content does."""

    location: str
    digest: str | None = None
    step: int | None = None
    provenance: Provenance | None = None  # Of a model.
    revision: int | None = None  # Of a data set.


class Results(Struct, frozen=True):
    """The result of `evaluate`, which prints as a table. Metrics with no clips are absent."""

    version: int
    split: str
    models: list[str]
    resampled: str  # What the intervals of lip sync resample: "speakers" or "clips".
    overall: dict[str, dict[str, Estimate]]
    comparisons: list[Comparison]
    by_speaker: dict[str, Scores]
    by_emotion: dict[str, Scores]
    emotions_shown: dict[str, dict[str, Shown]]
    clips: list[ClipScores]
    data: Origin | None = None
    origins: dict[str, Origin] = {}  # noqa: RUF012 (of each model)
    failures: list[str] = []  # noqa: RUF012 (the requirements that were missed)
    is_held_out: bool = True
    shared: Shared = Shared()

    @property
    def scope(self) -> str:
        """Says which clips were scored."""
        clips = counted(len({(clip.path, clip.speaker) for clip in self.clips}), "clip")
        if self.clips[0].start is not None:
            clips = f"{counted(len(self.clips), 'record')} from {clips}"
        return f"{clips} of the {self.split} split{'' if self.is_held_out else ', not held out'}"

    @property
    def metrics(self) -> list[str]:
        return [name for name in METRICS if any(name in row for row in self.overall.values())]

    def __str__(self) -> str:
        shown = [name for name in self.metrics if name not in MOTION]
        rows = [["", *(METRICS[name].title for name in shown), "95% interval of lip sync"]]
        for candidate, found in self.overall.items():
            cells = [cell(name, found[name].value) if name in found else "-" for name in shown]
            rows.append([candidate, *cells, interval("lip_sync", found["lip_sync"])])
        lines = [f"{self.scope}; intervals resample {self.resampled}", *self.shared.notes()]
        lines += _aligned(rows)
        for comparison in self.comparisons:
            if comparison.first == self.models[0]:
                lines += (comparison.line(m) for m in _HEADLINES if m in comparison.differences)
                lines += comparison.changes() if comparison.second in self.models else ()
        lines += self._motion_table()
        return "\n".join(lines + [f"FAILED: {failure}" for failure in self.failures])

    def _motion_table(self) -> list[str]:
        """Has a column for each candidate that moves, so that there is room for the intervals."""
        moving = {name: row for name, row in self.overall.items() if row.keys() & MOTION.keys()}
        rows = [["motion", *moving]]
        for name in (name for name in self.metrics if name in MOTION):
            found = (row.get(name) for row in moving.values())
            cells = (f"{cell(name, e.value)} ({interval(name, e)})" if e else "-" for e in found)
            rows.append([name, *cells])
        return ["", *_aligned(rows)] if moving else []


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in rows]


def cell(metric: str, value: float) -> str:
    return f"{value:z.{METRICS[metric].digits}f}"


def interval(metric: str, estimate: Estimate) -> str:
    return f"{cell(metric, estimate.low)} to {cell(metric, estimate.high)}"


def summarise(
    clips: list[ClipScores],
    split: str,
    models: list[str],
    emotions_shown: dict[str, dict[str, Shown]],
) -> Results:
    bootstrap = Bootstrap([clip.speaker for clip in clips])
    names = list(clips[0].scores)

    def estimates(name: str, less: str | None = None) -> dict[str, Estimate]:
        found = {
            metric: bootstrap.estimate(
                _column(clips, name, metric) - (_column(clips, less, metric) if less else 0),
                median=metric == "delay_ms",
            )
            for metric in METRICS
        }
        if emotions := list(emotions_shown.get(name, ())):
            shown = projections(emotions_shown[name], emotions)
            shown -= projections(emotions_shown.get(less, {}), emotions) if less else 0
            estimate = Bootstrap(emotions).estimate(shown)
            found["projection"] = estimate and msgspec.structs.replace(estimate, unit="emotions")
        return {metric: estimate for metric, estimate in found.items() if estimate}

    def compared(first: str, second: str) -> Comparison:
        bare = Comparison(first, second, estimates(second, less=first))
        return Comparison(
            first, second, bare.differences, {m: bare.verdict(m) for m in bare.differences}
        )

    pairs = [
        pair
        for pair in itertools.combinations(names, 2)
        if pair[0] in models and pair[1] != names[-1]
    ]
    overall = {name: estimates(name) for name in names}
    return Results(
        version=FORMAT_VERSION,
        split=split,
        models=models,
        resampled=overall[names[0]]["lip_sync"].unit,
        overall=overall,
        comparisons=[compared(first, second) for first, second in pairs],
        by_speaker=_grouped(clips, [clip.speaker for clip in clips]),
        by_emotion=_grouped(clips, [clip.emotion for clip in clips]),
        emotions_shown=emotions_shown,
        clips=clips,
    )


def averaged(rows: Sequence[Scores]) -> Scores:
    """Returns each metric's mean, and the delay's median, over the rows that have it."""
    result: Scores = {name: {} for name in rows[0]}
    for name, metric in itertools.product(result, METRICS):
        if values := [v for row in rows if np.isfinite(v := row[name].get(metric, np.nan))]:
            result[name][metric] = float(
                np.median(values) if metric == "delay_ms" else np.mean(values)
            )
    return result


def _column(clips: Sequence[ClipScores], name: str, metric: str) -> np.ndarray:
    return np.array([clip.scores[name].get(metric, np.nan) for clip in clips])


def projections(shown: dict[str, Shown], emotions: Sequence[str]) -> np.ndarray:
    """Returns each emotion's projection or NaN, capped at 1 so that overshooting earns nothing."""
    return np.minimum(
        np.array([shown.get(name, Shown()).projection for name in emotions], float), 1
    )


def _grouped(clips: Sequence[ClipScores], keys: Sequence[str]) -> dict[str, Scores]:
    groups: dict[str, list[Scores]] = {}
    for clip, key in zip(clips, keys, strict=True):
        groups.setdefault(key, []).append(clip.scores)
    return {key: averaged(groups[key]) for key in sorted(groups)}
