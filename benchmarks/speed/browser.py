"""Times the npm package in Chromium, on one thread: python -m benchmarks.speed.browser

It needs `make readers`.
"""

import argparse
import contextlib
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.speed import Row, print_rows
from benchmarks.speed.sound import speech, wav
from emoanim import cli

_ROOT = Path(__file__).parents[2]
_SECONDS, _REPEATS = 20, 3
_RUNTIME = "/tests/readers/node_modules/onnxruntime-web/dist/ort.wasm.bundle.min.mjs"
_PAGE = f'<script type="importmap">{{"imports": {{"onnxruntime-web/wasm": "{_RUNTIME}"}}}}</script>'
# The seconds from the call until every frame is there, decoding and warming up included.
_TIMED = """async (repeats) => {
    (await import("onnxruntime-web/wasm")).env.wasm.numThreads = 1;
    const { Animator } = await import("/emoanim/web/index.js");
    const animator = await Animator.load("face.onnx"), times = [];
    const sound = await (await fetch("speech.wav")).blob();
    while (times.length < repeats) {
        const start = performance.now();
        await animator.animate(sound, "happy, laughing, sad");
        times.push((performance.now() - start) / 1000);
    }
    return times;
}"""


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    flags = ["--enable-unsafe-swiftshader", "--disable-quic"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def rows(_: argparse.Namespace) -> Iterator[Row]:
    site = "http://127.0.0.1/"  # Playwright answers for it, so nothing listens there.
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        model = Path(folder) / "face.onnx"
        page = browser.new_page()
        page.route("**", lambda r: r.fulfill(path=_ROOT / r.request.url.removeprefix(site)))
        page.route(site, lambda r: r.fulfill(body=_PAGE, content_type="text/html"))
        page.route("**/face.onnx", lambda r: r.fulfill(path=model))
        page.route("**/speech.wav", lambda r: r.fulfill(body=wav(speech(_SECONDS))))
        for frames in 1, 2, 5:
            cli.main(["export", "default", f"--frames={frames}", f"--output={model}"])
            page.goto(site)
            seconds = statistics.median(page.evaluate(_TIMED, _REPEATS))
            measure = f"{_SECONDS} s of speech to frames in Chromium, with `--frames {frames}`"
            speed = f"{_SECONDS / seconds:.1f} times as fast"
            yield Row(measure, f"{seconds:.1f} s", f"Playing it: {_SECONDS} s", speed)


if __name__ == "__main__":
    print_rows("browser", argparse.Namespace())
