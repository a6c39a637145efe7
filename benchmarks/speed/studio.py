"""Times edits in the studio, in Chromium: python -m benchmarks.speed.studio"""

import argparse
import statistics

from playwright.sync_api import Page, expect

from benchmarks.speed import Row, print_rows
from benchmarks.speed.browser import chromium
from benchmarks.speed.serving import server
from benchmarks.speed.sound import speech, wav

_EDITS = 11  # Each takes another emotion, since frames that were made before are still held.
# Milliseconds from Enter until the new frames are in the page, and until the face is drawn.
_TIMED_EDIT = """async () => {
    const [status, canvas] = ["status", "stage"].map((id) => document.getElementById(id));
    const ready = new Promise((resolve, reject) => {
        setTimeout(reject, 60000, new Error("the edit brought no frames"));
        const look = () => status.textContent === "Ready" && resolve();
        new MutationObserver(look).observe(status, { childList: true });
    });
    const start = performance.now();
    const enter = new KeyboardEvent("keydown", { key: "Enter", bubbles: true });
    document.getElementById("lanes").dispatchEvent(enter);
    await ready;
    const arrived = performance.now();
    await new Promise(requestAnimationFrame);
    const gl = canvas.getContext("webgl2");
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    return [arrived - start, performance.now() - start];
}"""


def edit_times(page: Page, seconds: int) -> list[list[float]]:
    """Gives the last span one new emotion after another, from the moment that the page is ready."""
    sound = {"name": f"{seconds}.wav", "mimeType": "", "buffer": wav(speech(seconds))}
    page.set_input_files("#sound-file", sound)
    timeline = ", ".join(f"{start}-{start + 2} happy" for start in range(0, seconds, 2))
    for control, text in ("#timeline", timeline), ("#clock", str(seconds - 1)):
        page.fill(control, text)
        page.locator(control).blur()
        expect(page.locator("#status")).to_have_text("Ready", timeout=300_000)
    for key in "2", ".":
        page.keyboard.press(key)
    times = []
    for _ in range(_EDITS):
        page.keyboard.press("e")
        page.wait_for_timeout(1500)
        times.append(page.evaluate(_TIMED_EDIT))
    return times


def rows(_: argparse.Namespace) -> list[Row]:
    found = []
    with server() as (url, _process), chromium() as browser:
        for seconds in 10, 600:
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(url)
            expect(page.locator("#status")).to_have_text("Ready", timeout=300_000)
            stages = "its frames are in the page", "the face is drawn"
            for stage, times in zip(
                stages, zip(*edit_times(page, seconds), strict=True), strict=True
            ):
                measure = f"An edit in {seconds} s of sound, until {stage}"
                slowest = f"The slowest of {_EDITS}: {max(times):.0f} ms"
                found.append(Row(measure, f"{statistics.median(times):.0f} ms", slowest))
            page.close()
    return found


if __name__ == "__main__":
    print_rows("studio", argparse.Namespace())
