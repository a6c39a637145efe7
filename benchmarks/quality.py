"""The model card's tables of the lips: lip sync on video, and the measures of `voices.py`.

python -m benchmarks.quality FOLDER DATA [--models MODEL ...] [--test] [--card docs/model-card.md]

FOLDER is where `make models` worked, and DATA is what it read. Without --test, it reads only what
is for validation.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks import voices
from benchmarks.voices import Rows, Trial
from emoanim.dataset.reader import Dataset
from emoanim.dataset.record import Record
from emoanim.evaluation import metrics
from emoanim.evaluation.bootstrap import Bootstrap

KNOWN_CLIPS = 20


def clip_groups(dataset: Dataset, test: bool) -> dict[str, list[Record]]:
    validation = list(dataset.split("validation"))
    grid, javanese, new = (
        [record for record in validation if record.path.startswith(folder)]
        for folder in ("grid/", "javased/", "unseen/")
    )
    groups = {
        "GRID's speaker, whom the probe knows": grid[:KNOWN_CLIPS],
        "Two new Javanese actors": javanese,
        "Four new voices": new,
    }
    return groups | ({"Six new voices, test": list(dataset.split("test"))} if test else {})


def scores(trial: Trial, records: Sequence[Record], emotion: str | None = None) -> np.ndarray:
    """Returns each record's r and delay."""
    return np.array([
        metrics.lip_sync(
            trial.gap(r.samples, emotion),
            r.times[r.valid] - r.audio_delay,
            r.lip_gap[r.valid].astype(float),
        )
        for r in records
    ])  # fmt: skip


def lip_sync(trial: Trial, groups: Mapping[str, Sequence[Record]]) -> Rows:
    delays = []
    for name, records in groups.items():
        fits, lags = scores(trial, records).T
        found = Bootstrap([r.speaker for r in records]).estimate(fits)
        interval = f" ({found.low:.2f} to {found.high:.2f})" * ("voices" in name)
        yield f"{name}, {len(records)} clips", f"{found.value:.3f}{interval}"
        # HDTF's sound runs behind its picture.
        delays += list(lags[[bool(re.match("unseen/(?!hdtf)", r.path)) for r in records]])
    yield "The lips' median delay on new voices, ms", f"{np.median(delays):z.0f}"


def under_emotions(trial: Trial, records: Sequence[Record]) -> Rows:
    worst = min(scores(trial, records, emotion)[:, 0].mean() for emotion in trial.model.emotions)
    yield "Four new voices, under the worst emotion", f"{worst:.3f}"


def table(title: str, columns: Mapping[str, Sequence[tuple[str, str]]]) -> str:
    """Returns Markdown with a column for each model. A model may lack the last rows."""
    names = [name for name, _ in max(columns.values(), key=len)]
    rows = [[title, *(f"`{model}`" for model in columns)]]
    for row, name in enumerate(names):
        rows.append([name, *(cells[row][1] if cells[row:] else "" for cells in columns.values())])
    head, *body = (f"| {' | '.join(cells)} |\n" for cells in rows)
    return "".join([head, "|---|", "--:|" * len(columns), "\n", *body])


def with_table(page: str, text: str) -> str:
    """Replaces the table of `page` whose first cell is that of `text`."""
    first = re.escape(text[: text.index("|", 1) + 1])
    page, count = re.subn(rf"^{first}.*\n(\|.*\n)+", lambda _: text, page, flags=re.MULTILINE)
    if count != 1:
        raise SystemExit(f"the page has {count} tables that start as this one does:\n{text}")
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=["default", "causal", "whisper"])
    parser.add_argument("--test", action="store_true", help="only for models that are final")
    parser.add_argument("--card", type=Path, help="a page whose tables are replaced")
    args = parser.parse_args()
    split = "test" if args.test else "validation"
    groups = clip_groups(Dataset(args.folder / "unsynced"), args.test)
    lines = voices.held_out_lines(args.folder, split)
    first, *others = sorted((args.data / "mandarin_curves").glob("*.csv"))
    filmed, heard = {}, {}
    for model in args.models:
        trial = Trial(model)
        filmed[model] = list(lip_sync(trial, groups))
        heard[model] = [
            *voices.english(trial, lines),
            *voices.mandarin(trial, lines, others if args.test else [first]),
            *voices.effort(trial, lines),
            *voices.other_sounds(trial, lines, args.folder / "noise" / split),
            *(voices.song_and_shout(trial, args.data / "speech") if args.test else ()),
        ]
        if trial.model.model.info.config.is_causal:  # An encoder would take too long over these.
            filmed[model] += under_emotions(trial, groups["Four new voices"])
            heard[model] += [*voices.under_emotions(trial, lines), *voices.changes(trial)]
    for text in table("Clips never trained on (95% interval)", filmed), table("Measure", heard):
        print(text)
        if args.card:
            args.card.write_text(with_table(args.card.read_text("utf-8"), text), "utf-8")


if __name__ == "__main__":
    main()
