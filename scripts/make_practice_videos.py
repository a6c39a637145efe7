"""Renders a small corpus to practise on: the reference head speaking in three synthetic voices."""

import argparse
from fractions import Fraction
from pathlib import Path

import numpy as np
from tqdm import tqdm

import emoanim
from emoanim import assets, files, tables
from emoanim.audio.decode import open_sound
from emoanim.export import video
from emoanim.export.rendering import render
from emoanim.render.view import View

SPLITS = {"ljspeech": "train", "john": "train", "cori": "test"}
EMOTIONS = ("neutral", "happy", "neutral", "surprised")
SIZE, FPS = 256, 25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files.make_folder(folder)
    rows = []
    for voice, split in tqdm(SPLITS.items(), "rendering", unit="voice", disable=None):
        sound = open_sound(assets.PRACTICE_SPEECH / f"{voice}.ogg")
        parts = np.array_split(np.concatenate(list(sound.chunks(video.SOUND_RATE))), len(EMOTIONS))
        for number, (samples, emotion) in enumerate(zip(parts, EMOTIONS, strict=True)):
            rows.append((f"{voice}-{number}.mp4", voice, emotion, split))
            if (folder / rows[-1][0]).exists():
                continue
            animation = emoanim.animate(samples, emotion, fps=FPS, sample_rate=video.SOUND_RATE)
            with files.replacing(folder / rows[-1][0]) as path:
                video.encode(
                    path, render(animation, View.of(SIZE)), View.of(SIZE), Fraction(FPS), [samples]
                )
    table = tables.table_bytes(("path", "speaker", "emotion", "split"), rows)
    files.write_bytes(folder / "corpus.csv", table)


if __name__ == "__main__":
    main()
