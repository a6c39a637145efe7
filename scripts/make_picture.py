"""Remakes docs/demo.gif, the README's picture."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import emoanim
from emoanim import assets
from emoanim.export.rendering import render
from emoanim.render.view import View

SPANS = [(0, 2.4, "happy"), (2.4, 4.7, "surprised"), (4.7, 6.8, "laughing"), (6.8, 8.9, "sad")]
SIZE, FPS = 240, 12.5


def main() -> None:
    texts = [f"{start}-{end} {emotion}" for start, end, emotion in SPANS]
    animation = emoanim.animate(assets.EXAMPLE_SPEECH, ", ".join(texts), fps=FPS)
    frames = []
    for time, picture in zip(animation.times, render(animation, View.of(SIZE)), strict=True):
        frame = Image.new("RGB", (SIZE + 200, SIZE), "#161b24")
        frame.paste(Image.fromarray(picture))
        for row, ((start, end, _), text) in enumerate(zip(SPANS, texts, strict=True)):
            colour = "#ffffff" if start <= time < end else "#566173"
            ImageDraw.Draw(frame).text(
                (SIZE + 22, 55 + 36 * row), text, colour, ImageFont.load_default(19)
            )
        frames.append(frame)
    # One palette and no dithering, so that only what moves is stored again.
    samples = Image.new("RGB", (frames[0].width, SIZE * 8))
    for row in range(8):
        samples.paste(frames[row * len(frames) // 8], (0, row * SIZE))
    palette = samples.quantize(160)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    path = Path(__file__).parents[1] / "docs" / "demo.gif"
    first.save(path, save_all=True, append_images=rest, duration=1000 / FPS, loop=0, optimize=True)


if __name__ == "__main__":
    main()
