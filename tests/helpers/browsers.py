"""Chromium, and a copy of the example pages served from loopback."""

import contextlib
import functools
import http.server
import io
import json
import os
import shutil
import subprocess
import threading

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.conftest import ROOT
from tests.helpers.sounds import SPEECH, write_wav

MODULES = ROOT / "tests/readers/node_modules"
_BLANK = """<!doctype html><script type="importmap">
{"imports": {"three": "./node_modules/three/build/three.module.js"}}</script>"""
expect.set_options(timeout=60_000)


def needs(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def in_node(module, function, cases):
    """Returns what `function`, which sees the module as `m`, gives or throws for each case."""
    needs(shutil.which("node"), "Node on the PATH")
    script = f"""import {{ readFileSync }} from "node:fs"; import * as m from "./{module}";
        const attempt = async (one) => {{
          try {{ return await ({function})(one); }} catch (error) {{ return error.message; }}
        }};
        console.log(JSON.stringify(await Promise.all(JSON.parse(readFileSync(0)).map(attempt))));"""
    command = "node", "--input-type=module", "-e", script
    given = json.dumps(cases).encode()
    return json.loads(subprocess.check_output(command, input=given, cwd=ROOT / "emoanim/web"))


@contextlib.contextmanager
def chromium(folder):
    """Yields a browser that reaches only loopback, and whose microphone plays the example."""
    needs(program := shutil.which("chromium"), "Chromium on the PATH")
    flags = [
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--enable-unsafe-swiftshader",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={write_wav(folder / 'speech.wav', SPEECH, 16_000)}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextlib.contextmanager
def example_site(folder):
    """Yields a server of the examples and of `blank.html`, with its `folder` and `url` set."""
    folder = shutil.copytree(
        ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("node_modules")
    )
    (folder / "node_modules").mkdir()
    for module in MODULES.glob("*"):
        (folder / "node_modules" / module.name).symlink_to(module)
    (folder / "blank.html").write_text(_BLANK)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        site.folder, site.url = folder, f"http://127.0.0.1:{site.server_port}"
        yield site
        site.shutdown()


def pixels(png):
    return np.array(Image.open(io.BytesIO(png)), float)[..., :3]
