"""Remakes docs/studio.png. It needs Chromium. Run it as `python -m scripts.make_studio_picture`."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.conftest import ROOT
from tests.helpers.browsers import chromium
from tests.helpers.servers import serving

TIMELINE = (
    "0-2.4 happy, 2.4-4.7 surprised, 4.7-6.8 laughing, 6.8-8.94 sad, 1.2-1.8 nod, 7.4-8.6 look down"
)
SECONDS, PATIENCE_MS = "1.1", 300_000


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium(Path(folder)) as browser,
        serving() as server,
    ):
        # It is drawn at twice the size, since WebGL with no GPU leaves edges jagged.
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=2)
        page.set_default_timeout(PATIENCE_MS)

        def settle() -> None:
            page.wait_for_timeout(3000)  # For the status to leave "Ready".
            expect(page.locator("#status")).to_have_text("Ready", timeout=PATIENCE_MS)

        page.goto(server.url)
        settle()
        page.click("#align")
        expect(page.locator("#words-note")).to_be_hidden(timeout=PATIENCE_MS)
        for box, text in {"#timeline": TIMELINE, "#clock": SECONDS}.items():
            page.fill(box, text)
            page.keyboard.press("Enter")
            page.locator(box).blur()
            settle()
        Image.open(io.BytesIO(page.screenshot())).reduce(2).save(ROOT / "docs/studio.png")


if __name__ == "__main__":
    main()
