"""The files of an evaluation: a table, JSON, and a page with curves and side-by-side video."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from emoanim import files, pages, schema
from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE
from emoanim.audio.decode import open_sound
from emoanim.dataset.reader import Split
from emoanim.dataset.record import Record
from emoanim.errors import InputError
from emoanim.evaluation import candidates, expression, results
from emoanim.evaluation.metrics import METRICS
from emoanim.export import video
from emoanim.export.frames import Frames
from emoanim.export.rendering import render
from emoanim.render.view import View

_EXAMPLES, _FILMED_EXAMPLES, _FILMED_MODELS = 6, 2, 4
_SECONDS = 4
_PANEL, _STRIDE = 256, 2
_COLOURS = ("#2f6fd6", "#d6532f", "#1f9d62", "#9a4fd0", "#c99700", "#0e9bb0")
_PLOT_WIDTH, _PLOT_HEIGHT = 1100, 130


def prepare_folder(folder: Path) -> None:
    """Makes the folder, and refuses to replace a report that no evaluation wrote."""
    for name in "results.json", "report.html":
        if (folder / name).exists() and not (folder / "table.txt").exists():
            raise InputError(
                f"{folder} holds a {name} that no evaluation wrote. Name a new folder."
            )
    files.make_folder(folder)


def write_report(
    summary: results.Results,
    compared: Sequence[candidates.Candidate],
    records: Split,
    folder: Path,
    with_video: bool,
) -> None:
    files.write_bytes(folder / "table.txt", f"{summary}\n".encode(errors="replace"))
    files.write_bytes(folder / "results.json", schema.to_json(summary))
    shown = [c for c in compared if c.name == candidates.LABELS] + [
        c for c in compared if c.name in summary.models
    ]
    one_a_speaker = list({entry.speaker: n for n, entry in enumerate(records.entries)}.values())
    examples = []
    for position, number in enumerate(one_a_speaker[::-1][:_EXAMPLES]):
        record = records[number]
        acts = {c.name: c.predict(record, record.spans)[: _SECONDS * FRAME_RATE] for c in shown}
        example = {"path": record.path, "curves": _curves(acts)}
        if with_video and position < _FILMED_EXAMPLES:
            example["video"] = f"example-{position + 1}.mp4"
            _film(record, shown[: 1 + _FILMED_MODELS], folder / example["video"])
        examples.append(example)
    page = pages.render(
        "Evaluation",
        Path(__file__).with_suffix(".html"),
        summary=summary,
        metrics={name: METRICS[name] for name in summary.metrics},
        cell=results.cell,
        interval=results.interval,
        examples=examples,
        limits=expression.LIMITS,
        plot=(_PLOT_WIDTH, _PLOT_HEIGHT),
    )
    files.write_bytes(folder / "report.html", page)


def _curves(acts: dict[str, np.ndarray]) -> Any:
    gaps = {name: candidates.lip_gap(values) for name, values in acts.items()}
    top = max(10.0, *(float(gap.max()) for gap in gaps.values()))
    lines = []
    for index, (name, gap) in enumerate(gaps.items()):
        points = zip(
            np.linspace(0, _PLOT_WIDTH, len(gap)),
            (_PLOT_HEIGHT - 4) * (1 - gap / top) + 2,
            strict=True,
        )
        colour = _COLOURS[(index - 1) % len(_COLOURS)] if index else "#8b95a3"
        lines.append(
            {
                "name": name,
                "colour": colour,
                "points": " ".join(f"{x:.0f},{y:.0f}" for x, y in points),
            }
        )
    return {"lines": lines, "top": top, "seconds": len(next(iter(gaps.values()))) / FRAME_RATE}


def _film(record: Record, shown: Sequence[candidates.Candidate], path: Path) -> None:
    sound = open_sound(record.audio[: _SECONDS * SAMPLE_RATE], SAMPLE_RATE)
    fps = Fraction(FRAME_RATE, _STRIDE)
    panels = {"video": _speaker(record, fps)} if len(record.crops) else {}
    for candidate in shown:
        values, head = (
            None if part is None else part[: _SECONDS * FRAME_RATE : _STRIDE]
            for part in candidate.samples(record)[0]
        )
        assert values is not None
        if head is not None and candidate.name == candidates.LABELS:
            head = head - head.mean(axis=0)  # The camera's offset.
        weights, points = (values, None) if values.ndim == 2 else (None, values)
        panels[candidate.name] = render(Frames(weights, fps, sound, points, head), View.of(_PANEL))

    def captioned(pictures: tuple[np.ndarray, ...]) -> np.ndarray:
        image = Image.fromarray(np.concatenate(pictures, axis=1))
        for column, name in enumerate(panels):
            ImageDraw.Draw(image).text(
                (column * _PANEL + 6, _PANEL - 18),
                name[-40:],
                "white",
                stroke_width=1,
                stroke_fill="black",
            )
        return np.asarray(image)

    pictures = map(captioned, zip(*panels.values(), strict=False))
    with files.replacing(path) as scratch:
        video.encode(
            scratch,
            pictures,
            View(len(panels) * _PANEL, _PANEL),
            fps,
            sound.chunks(video.SOUND_RATE),
        )


def _speaker(record: Record, fps: Fraction) -> Iterator[np.ndarray]:
    for time in np.arange(int(_SECONDS * fps)) / float(fps):
        crop = Image.fromarray(record.crops[np.abs(record.times - time).argmin()])
        yield np.asarray(crop.resize((_PANEL, _PANEL), Image.Resampling.BICUBIC))
