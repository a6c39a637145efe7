"""Remakes docs/demo.webp, the README's picture."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import emoanim
from emoanim import assets
from emoanim.export.rendering import render
from emoanim.export.staging import Staging
from emoanim.render.view import View

SPANS = {"happy": (0, 2.4), "surprised": (2.4, 4.7), "laughing": (4.7, 6.8), "sad": (6.8, 8.9)}
HOSTS, SIZE, BAR, FPS = ("woman", "man"), (400, 420), 48, 20
# The head and shoulders, cut from a medium shot. A close one has no room for the body's motion.
SHOT, CROP = View.of((600, 660), shot="medium"), np.s_[50:470, 100:500]


def main() -> None:
    texts = {emotion: f"{start}-{end} {emotion}" for emotion, (start, end) in SPANS.items()}
    width, font, films = len(HOSTS) * SIZE[0], ImageFont.load_default(19), []
    for seed, host in enumerate(HOSTS):
        timeline = ", ".join(texts.values())
        animation = emoanim.animate(assets.EXAMPLE_SPEECH, timeline, fps=FPS, seed=seed)
        films.append(render(animation, SHOT, Staging(host)))
    frames = []
    for time, *pictures in zip(animation.times, *films, strict=True):
        frame = Image.new("RGB", (width, SIZE[1] + BAR), "#161b24")
        frame.paste(Image.fromarray(np.hstack([picture[CROP] for picture in pictures])))
        for column, (emotion, (start, end)) in enumerate(SPANS.items()):
            place = (column + 0.5) * width / len(SPANS), SIZE[1] + BAR / 2
            colour = "#ffffff" if start <= time < end else "#566173"
            ImageDraw.Draw(frame).text(place, texts[emotion], colour, font, anchor="mm")
        frames.append(frame)
    path = Path(__file__).parents[1] / "docs" / "demo.webp"
    # Every frame is a key frame, since the others leave streaks behind what moves.
    frames[0].save(
        path,
        save_all=True,
        append_images=frames[1:],
        duration=1000 // FPS,
        quality=72,
        kmin=0,
        kmax=1,
    )


if __name__ == "__main__":
    main()
