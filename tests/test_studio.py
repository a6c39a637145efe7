import contextlib
import functools
import http.server
import io
import json
import os
import re
import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from emoanim.face import shapes
from tests.conftest import ROOT, free_port, wait_until
from tests.servers import serving
from tests.test_animate import SPEECH
from tests.test_audio import write_wav
from tests.test_rigs import with_meshopt

TOKEN = "a-token-of-some-length"
EXAMPLE = "0-2.4 happy, 2.4-4.7 surprised, 4.7-6.8 laughing, 6.8-8.9 sad"
MODULES = ROOT / "tests/readers/node_modules"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("site") / "examples")
    (folder / "node_modules").symlink_to(MODULES)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", free_port()), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    speech = write_wav(tmp_path_factory.mktemp("microphone") / "speech.wav", SPEECH, 16_000)
    flags = [
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--enable-unsafe-swiftshader",
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={speech}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def server(browser, examples):
    with serving("--allow-origin", examples, EMOANIM_TOKEN=TOKEN) as process:
        yield process


@pytest.fixture(scope="module")
def page(browser, server):
    """The tests go on from each other's state, in order: loading takes long without a GPU."""
    page, faults = browser.new_page(viewport={"width": 900, "height": 620}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("request", lambda r: server.url in r.url or "data:" in r.url or faults.append(r.url))
    page.goto(server.url)
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#avatar-name")).to_have_text("The default head")
    yield page
    assert not faults


def settle(page):
    expect(page.locator("#status")).to_have_text("Ready")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def face(page):
    settle(page)
    return np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())), float)


def set_timeline(page, text):
    page.fill("#timeline", text)
    page.locator("#timeline").blur()
    settle(page)


def spans(page):
    found = re.findall(r"([\d.]+)-([\d.]+) ([^,]+)", page.input_value("#timeline"))
    return [(round(float(start), 1), round(float(end), 1), mix) for start, end, mix in found]


def drag(page, start, end):
    seconds, box = len(SPEECH) / 16_000, page.locator("#lane").bounding_box()
    y = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * start / seconds, y)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end / seconds, y, steps=2)
    page.mouse.up()


@contextlib.contextmanager
def saved(page):
    with page.expect_download() as download:
        yield lambda: download.value.path().read_text()


def test_it_opens_with_the_example_and_the_face_follows_an_edit(page):
    expect(page.locator("#timeline")).to_have_value(re.compile(EXAMPLE[:-8]))
    expect(page.locator("#undo")).to_be_disabled()
    happy = face(page)
    assert (happy[..., 0] > happy[..., 2] + 20).mean() > 0.08  # Skin, on a blue-grey ground.
    set_timeline(page, "0-2 angry")
    assert np.abs(face(page) - happy).mean() > 0.5
    page.click("#undo")
    np.testing.assert_array_equal(face(page), happy)


def test_spans_are_painted_moved_resized_weighed_and_undone(page):
    set_timeline(page, "neutral")
    page.keyboard.press("2")
    drag(page, 1, 4)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="sad", exact=True).click()
    drag(page, 6, 3)
    assert spans(page) == [(1, 3, "happy"), (3, 6, "sad")]
    drag(page, 4, 5)
    drag(page, 1.03, 0.53)
    assert spans(page) == [(0.5, 3, "happy"), (4, 7, "sad")]
    for key in "ArrowDown", "ArrowDown", "Shift+Digit4", "Shift+ArrowRight", "Shift+ArrowRight":
        page.keyboard.press(key)
    edited = [(0.5, 3.1, "happy:0.8+surprised:0.4"), (4, 7, "sad")]
    assert spans(page) == edited
    page.keyboard.press("Delete")
    assert spans(page) == edited[1:]
    page.keyboard.press("Control+z")
    assert spans(page) == edited
    page.keyboard.press("Control+Shift+z")
    assert spans(page) == edited[1:]


def test_downloads_follow_the_timeline(page):
    page.fill("#timeline", "1-3 Joy")
    with saved(page) as timeline:
        page.click("#save-timeline")
    assert timeline() == "1-3 happy:1\n"
    page.select_option("#format", "json")
    with saved(page) as animation:
        page.click("#download")
    smile = np.array(json.loads(animation())["frames"])[:, shapes.INDEX["mouthSmileLeft"]]
    assert smile[40:80].mean() > smile[120:].mean() + 0.4


def test_playing_moves_the_clock_and_the_face(page):
    before = face(page)
    page.click("#undo")
    page.keyboard.press("Space")
    expect(page.locator("#clock")).to_have_text(re.compile("^0:0[1-9]"))
    page.evaluate("document.querySelector('audio').pause()")
    assert np.abs(face(page) - before).mean() > 0.1


def test_faults_are_shown_as_text_and_lose_nothing(page):
    set_timeline(page, "1-3 happy")
    set_timeline(page, "<img src=x>")
    expect(page.locator("#error")).to_contain_text("<img")
    page.set_input_files("#sound-file", {"name": "a.wav", "mimeType": "audio/wav", "buffer": b"x"})
    expect(page.locator("#error")).to_contain_text("not audio")
    expect(page.locator("#sound-name")).to_have_text("The example")
    expect(page.locator(".span")).to_have_text(["happy"])


def test_an_avatar_and_typed_text_replace_the_defaults(page):
    before, gltf = face(page), json.dumps(with_meshopt()).encode()
    file = {"name": "<b>me.gltf", "mimeType": "model/gltf+json", "buffer": gltf}
    page.set_input_files("#avatar-file", file)
    expect(page.locator("#avatar-name")).to_have_text("<b>me.gltf")
    expect(page.locator("#error")).to_contain_text("no shapes for emotions")
    assert np.abs(face(page) - before).mean() > 5
    page.fill("#text", "[sad] Oh no. [happy] Oh yes!")
    page.click("#speak")
    expect(page.locator(".span")).to_have_text(["sad", "happy"])


def test_the_microphone_drives_the_face_with_the_chosen_emotion(page):
    frames = []

    def keep(text):
        frames.extend(json.loads(text).get("frames", []))

    def last(name):
        page.wait_for_timeout(50)
        assert len(frames) < 50 * 60
        assert page.locator("#error").is_hidden()
        return frames[-1][shapes.INDEX[name]] if frames else 0

    page.on("websocket", lambda socket: socket.on("framereceived", keep))
    page.click("#microphone")
    page.keyboard.press("1")
    while last("jawOpen") < 0.1:
        pass
    page.keyboard.press("7")
    while last("browDownLeft") < 0.6:
        pass
    page.click("#microphone")
    expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "false")


def test_the_example_page_works_from_an_allowed_site(browser, server, examples):
    page = browser.new_page()
    page.goto(f"{examples}/live.html?server=ws{server.url[4:]}&token={TOKEN}")
    page.select_option("select", "happy")
    page.click("button")
    expect(page.locator("path")).to_have_attribute("d", re.compile(r"^M-20 (8|9|10|11)\."))
    page.close()


def test_the_example_avatar_shows_the_chosen_emotion(browser, server, examples, tmp_path):
    if not MODULES.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `make readers`")
    page = browser.new_page()
    with page.expect_response("**/head.glb"):
        page.goto(f"{examples}/avatar.html?server={server.url}&token={TOKEN}")
    expect(page.locator("input")).to_be_enabled()

    def picture():
        return np.array(Image.open(io.BytesIO(page.locator("canvas").screenshot())), int)[..., :3]

    wait_until(lambda: 100 < picture()[256, 256, 0] < 255, server)
    resting = picture()
    page.select_option("select", "surprised")
    page.click("canvas")  # A page may play sound only once it has been touched.
    page.set_input_files("input", write_wav(tmp_path / "a.wav", SPEECH[:8000], 16_000))
    above_a_brow = np.s_[200:212, 185:230]
    wait_until(lambda: (resting - picture())[above_a_brow].mean() > 20, server)
    page.close()
