"""Remakes docs/short.jpg, the README's frame of the short video in examples/short."""

from pathlib import Path

from PIL import Image

import emoanim
from emoanim.export.rendering import render
from emoanim.export.staging import Staging
from emoanim.face.shapes import INDEX

ROOT = Path(__file__).parents[1]
PRICE = "59"  # The frame is the broadest smile of this caption.


def main() -> None:
    animation = emoanim.load().say((ROOT / "examples/short/script.txt").read_text("utf-8"))
    start, end, _ = next(one for one in animation.subtitles(11) if PRICE in "".join(one.lines))
    smile, pucker, blink = (
        animation.values[:, INDEX[name]]
        for name in ("mouthSmileLeft", "mouthPucker", "eyeBlinkLeft")
    )
    is_captioned = (start < animation.times) & (animation.times < end)
    frame = int((smile - pucker - 2 * blink + 9 * is_captioned).argmax())
    staging = Staging(size="1080x1920", background=ROOT / "examples/short/shop.jpg", subtitles=True)
    (picture,) = render(animation, staging.view(), staging, [frame])
    Image.fromarray(picture).reduce(3).save(ROOT / "docs/short.jpg", quality=88)


if __name__ == "__main__":
    main()
