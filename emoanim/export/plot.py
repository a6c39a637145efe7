"""A plot of the timeline, the sound's waveform and the main curves."""

from pathlib import Path

import numpy as np

from emoanim.audio.clock import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from emoanim.audio.decode import in_pieces
from emoanim.export.frames import Frames
from emoanim.export.staging import Staging
from emoanim.face import mouth, shapes
from emoanim.timeline.spans import strengths_at

_PANELS = {
    "mouth": ("jawOpen", "mouthPucker", "mouthSmile", "mouthFrown", "mouthStretch"),
    "upper face": ("browInnerUp", "browDown", "eyeWide", "cheekSquint", "eyeBlink"),
}


def write_png(frames: Frames, path: Path, _: Staging) -> None:
    _write(frames, path, "png")


def write_svg(frames: Frames, path: Path, _: Staging) -> None:
    _write(frames, path, "svg")


def _write(frames: Frames, path: Path, kind: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    times, seconds = frames.times, float(frames.sound.seconds)
    emotions = list(dict.fromkeys(name for span in frames.spans for name in span.strengths))
    strengths = strengths_at(frames.spans, emotions, times, seconds).T
    panels = {"timeline": dict(zip(emotions, strengths, strict=True)), "sound": {}}
    panels["lip gap, mm"] = {"": mouth.lip_gap(frames.values)}
    for title, names in _PANELS.items():
        panels[title] = {name: frames.values[:, shapes.group(name)].mean(axis=1) for name in names}
    if frames.head is not None:
        panels["head, degrees"] = dict(zip(("yaw", "pitch", "roll"), frames.head.T, strict=True))

    figure = Figure((float(np.clip(1.3 * seconds, 9, 40)), 1.5 * len(panels)), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True)
    for axis, (title, curves) in zip(axes, panels.items(), strict=True):
        axis.set(ylabel=title, xlim=(0, seconds))
        axis.spines[["top", "right"]].set_visible(False)
        for name, curve in curves.items():
            axis.plot(times, curve, label=name, linewidth=1.2)
        if any(curves):
            axis.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
    for curve in strengths:
        axes[0].fill_between(times, curve, alpha=0.25)
    pieces = in_pieces(frames.sound.chunks(SAMPLE_RATE), SAMPLES_PER_FRAME)
    peaks = np.array([np.abs(piece).max() for piece in pieces])
    axes[1].fill_between(np.arange(len(peaks)) / FRAME_RATE, -peaks, peaks, color="grey")
    axes[-1].set_xlabel("seconds")
    with matplotlib.rc_context({"svg.hashsalt": "emoanim"}):  # So that the bytes repeat.
        figure.savefig(path, format=kind, metadata={"Date": None} if kind == "svg" else None)
