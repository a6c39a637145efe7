import contextlib
import csv
import json
import re
import time

import av
import httpx
import numpy as np
import pytest
from playwright.sync_api import Error, expect
from starlette.exceptions import HTTPException

import emoanim
from emoanim import assets
from emoanim.audio.decode import open_sound
from emoanim.face import shapes
from emoanim.inference.excerpts import Take
from emoanim.serving.studio_state import StudioState
from tests.conftest import ROOT, wait_until
from tests.helpers.avatars import with_meshopt
from tests.helpers.browsers import chromium, pixels
from tests.helpers.pictures import QUARTERS, first_picture, write_video
from tests.helpers.servers import TOKEN, serving
from tests.helpers.sounds import SPEECH, WORDS, write_wav

HEADERS = {"Authorization": f"Bearer {TOKEN}"}
STORE_AS_RELEASED = """async (text) => {
    const record = JSON.parse(text), opening = indexedDB.open("emoanim", 1);
    const bytes = Uint8Array.from(atob(record.sound.base64), (letter) => letter.charCodeAt(0));
    delete record.sound.base64;
    opening.onupgradeneeded = () => {
        const store = (name) => opening.result.createObjectStore(name);
        store("documents").put({ slot: "old", time: 1, record }, "old");
        store("files").put(new File([bytes], record.sound.name), ["old", "sound"]);
    };
    await new Promise((done) => (opening.onsuccess = done));
}"""
EXAMPLE = "0-2.4 happy, 2.4-4.7 surprised, 4.7-6.8 laughing, 6.8-8.94 sad"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("microphone")) as browser:
        yield browser


@pytest.fixture(scope="module")
def server(browser):
    with serving("--max-render-seconds=40", EMOANIM_TOKEN=TOKEN) as process:
        yield process


@pytest.fixture(scope="module")
def page(browser, server):
    """The tests go on from each other's state, in order: loading takes long without a GPU."""
    context = browser.new_context(viewport={"width": 1000, "height": 720}, has_touch=True)
    context.set_default_timeout(60_000)
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda r: server.url in r.url or "data:" in r.url or faults.append(r.url))
    page.goto(server.url)
    for token in "a wrong one", TOKEN:
        expect(page.locator("#sign-in")).to_be_visible()
        expect(page.locator("#wrong-token")).to_be_visible(visible=token == TOKEN)
        page.fill("#token", token)
        page.keyboard.press("Enter")
    settle(page)
    yield page
    context.close()
    assert not faults


def settle(page):
    # Playwright's own waiting looks again only after a tenth of a second or more.
    page.evaluate("""async () => {
        const frame = () => new Promise(requestAnimationFrame), end = Date.now() + 60000;
        const status = () => document.getElementById("status").textContent;
        do await frame(); while (status() !== "Ready" && Date.now() < end);
        await frame();
        if (status() !== "Ready") throw new Error(document.body.innerText);
    }""")


def face(page):
    settle(page)
    return pixels(page.locator("#stage").screenshot())


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def type_in(page, control, text):
    page.fill(control, text)
    page.keyboard.press("Enter")
    page.locator(control).blur()


def set_timeline(page, text):
    type_in(page, "#timeline", text)
    settle(page)


def spans(page):
    found = re.findall(r"([\d.]+)-([\d.]+) ([^,]+)", page.input_value("#timeline"))
    return [(round(float(start), 1), round(float(end), 1), mix) for start, end, mix in found]


def drag(page, start, end, lane="#spans"):
    box = page.locator(lane).bounding_box()
    y, scale = box["y"] + 12, box["width"] / (len(SPEECH) / 16_000)
    page.mouse.move(box["x"] + scale * start, y)
    page.mouse.down()
    page.mouse.move(box["x"] + scale * end, y, steps=2)
    page.mouse.up()


def open_file(page, kind, name, contents):
    page.set_input_files(f"#{kind}-file", {"name": name, "mimeType": "", "buffer": contents})


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value


def exported(page, ending):
    page.click("#download")
    page.select_option("#format", ending)
    return saved(page, "#make")


@contextlib.contextmanager
def held(page, pattern):
    """Requests that match wait until the block ends."""
    waiting = []
    page.route(pattern, lambda route: waiting.append(route))
    yield
    while not waiting:
        page.wait_for_timeout(10)
    for route in waiting:
        route.continue_()
    page.unroute(pattern)


@contextlib.contextmanager
def server_away(page):
    page.context.set_offline(True)
    try:
        yield
    finally:
        page.context.set_offline(False)


def test_it_opens_with_the_example_and_the_face_follows_an_edit(page):
    expect(page.locator("#timeline")).to_have_value(EXAMPLE)
    expect(page.locator("#undo")).to_be_disabled()
    happy = face(page)
    assert (happy[..., 0] > happy[..., 2] + 20).mean() > 0.08  # Skin, on a blue-grey ground.
    set_timeline(page, "0-2 angry")
    assert np.abs(face(page) - happy).mean() > 0.5
    press(page, "Control+z")
    np.testing.assert_array_equal(face(page), happy)


def test_the_woman_is_the_host_until_another_is_chosen(page):
    woman = face(page)
    expect(page.locator("#avatar-name")).to_have_text("The woman")
    page.get_by_role("button", name="Man", exact=True).click()
    assert np.abs(face(page) - woman).mean() > 5


def test_a_slow_avatar_gives_way_to_a_later_one(page):
    before, gltf = face(page), json.dumps(with_meshopt()).encode()
    with held(page, "**/studio/rig"):
        open_file(page, "avatar", "first.gltf", gltf)
        open_file(page, "avatar", "<b>me.gltf", gltf)  # It is small, so later tests draw quickly.
    expect(page.locator("#notices")).to_contain_text("no shapes for emotions")
    press(page, "Escape")
    assert np.abs(face(page) - before).mean() > 5
    expect(page.locator("#avatar-name")).to_have_text("<b>me.gltf")


def test_a_first_recording_has_none_of_the_examples_spans(page, tmp_path):
    page.set_input_files("#sound-file", write_wav(tmp_path / "Scene 1.wav", SPEECH, 16_000))
    expect(page.locator("#sound-name")).to_have_text("Scene 1.wav")
    settle(page)
    assert spans(page) == []


def test_spans_are_painted_moved_resized_and_recoloured_by_pointer(page):
    for emotion, start, end in ("happy", 1, 4), ("sad", 6, 3), ("neutral", 7, 7):
        page.get_by_role("button", name=emotion, exact=True).click()
        drag(page, start, end)
    assert spans(page) == [(1, 3, "happy"), (3, 6, "sad")]
    drag(page, 4, 5)
    drag(page, 1.03, 0.53)
    page.select_option("#cue", "look left")
    drag(page, 2, 5, "#cues")
    assert spans(page) == [(0.5, 3, "happy"), (4, 7, "sad"), (2, 5, "look left")]
    drag(page, 5, 5)
    press(page, "1", "7")
    assert spans(page)[1] == (4, 7, "sad")
    page.get_by_role("button", name="Make it angry").click()
    assert spans(page)[1] == (4, 7, "angry")
    page.click("#clear")
    assert spans(page) == []


def test_everything_in_the_lanes_works_by_keyboard(page):
    def selected():
        expect(page.locator("#lanes")).to_be_focused()
        return page.locator(f"#{page.get_attribute('#lanes', 'aria-activedescendant')}")

    set_timeline(page, "1-2 happy, 2-4 sad")
    page.focus("#undo")
    press(page, "Tab", "Home")
    expect(page.locator("[aria-selected=true]")).to_have_count(0)
    press(page, ".", *["ArrowRight"] * 10)
    assert spans(page) == [(1.5, 2.5, "happy"), (2.5, 4, "sad")]
    press(page, *["ArrowLeft"] * 10, *["Alt+ArrowLeft", "Shift+ArrowLeft", "ArrowDown"] * 2)
    edited = [(0.9, 1.9, "happy:0.8"), (2, 4, "sad")]
    assert spans(page) == edited
    press(page, ".", "Delete")
    assert spans(page) == edited[:1]
    press(page, "Control+z")
    expect(selected()).to_have_text("sad")

    page.focus("#cue")  # A menu leaves the digits to the palette.
    press(page, "0")
    page.focus("#lanes")
    press(page, "e", "Shift+Digit2", "g", *"0:06", "Enter", "n", "c")
    eleventh = emoanim.load().emotions[10]
    assert spans(page) == [*edited, (6, 7, f"{eleventh}+happy:0.5"), (6.5, 8, "look left")]
    expect(selected()).to_have_text("look left")
    expect(page.locator("#clock")).to_have_value("0:07.25")  # The face shows each new span.


def test_typed_times_move_a_span_and_ctrl_s_saves_from_their_box(page):
    set_timeline(page, "1-2 happy, 3-4 sad")
    press(page, "Home", ".")
    type_in(page, "#start", "3:12.4")
    type_in(page, "#end", "soon")
    expect(page.locator("#notices")).to_contain_text('"soon" is no time')
    assert spans(page) == [(3, 4, "sad"), (192.4, 193.4, "happy")]
    page.fill("#end", "193,1")
    with page.expect_download() as download:
        press(page, "Control+s")
    assert json.loads(download.value.path().read_text())["spans"][1]["end"] == 193.1


def test_each_try_of_a_strength_is_a_step_to_undo(page):
    set_timeline(page, "1-8 happy")
    press(page, "Home", ".", "ArrowDown", "ArrowDown", "Space", "Space", "ArrowDown", "Control+z")
    assert spans(page) == [(1, 8, "happy:0.8")]
    for x in 10, 30:
        page.click("[name=lips]", position={"x": x, "y": 8})
    press(page, "Control+z")
    assert float(page.input_value("[name=lips]")) < 0.3
    press(page, "Control+z")
    expect(page.locator("[name=lips]")).to_have_value("1")


def test_edges_snap_to_the_words_of_a_transcript(page):
    set_timeline(page, "neutral")
    drop = """(box, text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "words.txt"));
        box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.locator("#words").evaluate(drop, WORDS.replace("Wait", "[nod] Wait"))
    expect(page.locator("#cues .span")).to_have_text(["nod"])
    expect(page.locator("#words-note")).to_be_hidden()
    words = page.input_value("#words")
    page.fill("#words", "Other words")
    expect(page.locator("#words-note")).to_contain_text("still uses the earlier words")
    type_in(page, "#words", words)
    expect(page.locator("#words-note")).to_be_hidden()
    rows = exported(page, "words.tsv").path().read_text().splitlines()[1:]
    times = {word: (float(start), float(end)) for word, start, end in map(str.split, rows)}
    start, end = times["wearing"][0], times["boots"][1]
    press(page, "5")
    drag(page, start + 0.04, end - 0.04)
    assert page.input_value("#timeline").startswith(f"{start:g}-{end:g} sad")
    press(page, "Home", "w", "i")
    assert page.input_value("#timeline").startswith(f"{times['Good'][0]:g}-{end:g} sad")


def test_the_preview_is_what_a_download_holds(page):
    set_timeline(page, "0-5 laughing, 5-20 Joy, 0.2-0.8 nod, 8-8.5 look up")
    tiles = {}

    def keep(response):
        if response.url.endswith("/frames"):
            tiles[response.request.post_data_json["first"]] = response

    page.on("response", keep)
    page.select_option("#model", "causal")
    page.fill("[name=head]", "0")
    page.click("#download")
    page.select_option("#fps", "50")
    page.select_option("#format", "json")
    download = saved(page, "#make")
    assert download.suggested_filename == "Scene 1.json"
    expect(page.locator("#notices")).to_contain_text(
        re.compile(r"is cut.*Saved Scene 1.json, \d+ kB")
    )
    while sum(tile.request.post_data_json["style"]["head"] == 0 for tile in tiles.values()) < 3:
        page.wait_for_timeout(10)
    page.remove_listener("response", keep)
    whole = json.loads(download.path().read_text())
    for name in "frames", "head":
        shown = [row for first in sorted(tiles) for row in tiles[first].json()[name]]
        np.testing.assert_allclose(shown, whole[name], atol=2e-3)
    smile = np.array(whole["frames"])[:, shapes.INDEX["mouthSmileLeft"]]
    assert smile[300:].mean() > 0.3


def test_work_comes_back_after_a_crash_and_from_a_file(page, server, tmp_path):
    def state(page):
        settle(page)
        names = [page.inner_text(name) for name in ("#sound-name", "#avatar-name")]
        return names + [page.input_value(c) for c in ("#timeline", "#model", "[name=head]")]

    before = state(page)
    assert "5-20 happy" in before[2]
    expect(page.locator("#overrun")).to_be_visible()
    project = saved(page, "#save-project")
    assert project.suggested_filename == "Scene 1.emoanim"
    page.reload()
    assert state(page) == before

    # Another tab starts afresh, and keeps its own work.
    page.context.add_init_script(f"sessionStorage.token = '{TOKEN}'")
    other = page.context.new_page()
    other.route("**/v1/*.glb", lambda route: None)  # It is slow to draw, and not needed.
    other.goto(server.url)
    expect(other.locator("#timeline")).to_have_value(EXAMPLE)
    open_file(other, "any", "a.emoanim", project.path().read_bytes())
    assert state(other) == before
    set_timeline(other, "1-2 fearful")
    with other.expect_event("crash"), contextlib.suppress(Error):
        other.goto("chrome://crash")
    other.close()
    other = page.context.new_page()
    other.goto(server.url)
    assert state(other) == [*before[:2], "1-2 fearful", *before[3:]]
    other.close()
    page.select_option("#model", "")


def test_kept_work_outlasts_the_example_and_a_spare_tab(browser, server):
    def tab():
        page = context.new_page()
        page.route("**/v1/*.glb", lambda route: None)  # It is slow to draw, and not needed.
        page.goto(server.url)
        return page

    def kept(page, *names):
        page.click("#show-kept")
        expect(page.locator("#kept-list b")).to_have_text(list(names))

    with browser.new_context() as context:
        context.add_init_script(f"sessionStorage.token = '{TOKEN}'")
        # A project, stored in the layout that released versions keep in the browser.
        page = context.new_page()
        page.goto(f"{server.url}/healthz")
        page.evaluate(STORE_AS_RELEASED, (ROOT / "tests/stored/v2/line.emoanim").read_text())
        page = tab()
        expect(page.locator("#timeline")).to_have_value(stored := "0-2 happy:0.5+sad, 1-1.6 nod")
        name = page.inner_text("#sound-name")
        page.click("#example")
        expect(page.locator("#timeline")).to_have_value(EXAMPLE)
        page.click("#add-cue")
        kept(page, "example.ogg", name)

        spare = tab()
        expect(spare.locator("#sound-name")).to_have_text("example.ogg")  # The others are taken.
        page.close()
        page = tab()
        expect(page.locator("#cues .span")).to_have_count(1)
        spare.close()
        spare = tab()
        expect(spare.locator("#timeline")).to_have_value(stored)
        kept(spare, "example.ogg", name)  # Opening the older work didn't make it the latest.
        spare.close()

        kept(page, "example.ogg", name)
        page.get_by_role("button", name=f"Open {name}").click()
        expect(page.locator("#timeline")).to_have_value(stored)
        kept(page, "example.ogg", name)
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete example.ogg").click()
        expect(page.locator("#kept-list b")).to_have_text([name])


def test_it_says_when_the_browser_cannot_keep_the_work(page):
    page.evaluate("""() => {
        window.put = IDBObjectStore.prototype.put;
        IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError"); };
    }""")
    asks_first = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    page.fill("#text", "Unkept")
    expect(page.locator("#notices")).to_contain_text("isn't keeping your work")
    assert page.evaluate(asks_first)
    page.evaluate("void (IDBObjectStore.prototype.put = put)")
    page.fill("#text", "Kept")
    expect(page.locator("#notices")).not_to_contain_text("isn't keeping your work")
    assert not page.evaluate(asks_first)


def test_the_curve_of_a_chosen_shape_follows_the_timeline(page, server):
    for _ in range(3):
        page.locator("#shapes button").first.click()
    page.select_option("#shape", "cheekPuff")
    page.click("#add-shape")
    set_timeline(page, "2-3.5 cheekPuff")

    def shows_the_puff():
        picture = pixels(page.locator("#curves").screenshot())
        columns = [round(picture.shape[1] * at * 16_000 / len(SPEECH)) for at in (1.5, 3)]
        resting, puffed = picture[:, columns, 0].argmax(axis=0) / len(picture)
        return puffed < 0.1 < 0.85 < resting

    wait_until(shows_the_puff, server)


def test_a_timeline_waits_for_its_sound_and_is_not_cut(page, tmp_path):
    with held(page, "**/studio/take"):
        page.set_input_files("#sound-file", write_wav(tmp_path / "a.wav", SPEECH[:64_000], 16_000))
        open_file(page, "timeline", "a.txt", b"happy, sad")
    settle(page)
    assert spans(page) == [(0, 2, "happy"), (2, 4, "sad")]
    open_file(page, "timeline", "a.csv", b"start,end,emotion\n1,30,sad\n40,41,nod")
    expect(page.locator("#timeline")).to_have_value("1-30 sad, 40-41 nod")
    expect(page.locator("#spans .span")).to_have_accessible_name(re.compile("past the sound's end"))
    press(page, "Control+z", "Control+z", "Control+z")
    expect(page.locator("#sound-name")).to_have_text("Scene 1.wav")


def test_typing_and_painting_lose_nothing_to_each_other(page):
    page.fill("#words", "")
    page.click("#align")  # With no words, edges have none to snap to.
    set_timeline(page, "neutral")
    with held(page, "**/studio/timeline*"):
        page.fill("#timeline", "0-3 happy")
        drag(page, 2, 4)
    settle(page)
    assert spans(page) == [(0, 2, "happy"), (2, 4, "sad")]
    page.fill("#timeline", "0-1 angry, <img src=x>")
    drag(page, 6, 7)
    expect(page.locator("#notices")).to_contain_text("<img")
    expect(page.locator("#timeline")).to_have_value("0-1 angry, <img src=x>")
    expect(page.locator("#status")).to_contain_text("isn't applied")
    set_timeline(page, "0-1 angry")
    assert spans(page) == [(0, 1, "angry"), (6, 7, "sad")]


@pytest.mark.parametrize("kind", ["sound", "avatar", "timeline", "any"])
def test_a_bad_file_is_named_and_changes_nothing(page, kind):
    open_file(page, kind, f"my {kind}.emoanim", b"x")
    expect(page.locator("#notices")).to_contain_text(f"my {kind}.emoanim")
    expect(page.locator("#sound-name")).to_have_text("Scene 1.wav")
    expect(page.locator("#avatar-name")).to_have_text("<b>me.gltf")
    assert spans(page) == [(0, 1, "angry"), (6, 7, "sad")]


def test_with_the_server_away_it_says_so_saves_and_catches_up(page):
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        window.tracks = [];
        navigator.mediaDevices.getUserMedia = (asked) =>
            open(asked).then((media) => tracks.push(...media.getTracks()) && media);
    }""")
    with server_away(page):
        drag(page, 2, 3)
        expect(page.locator("#status")).to_contain_text("Out of date")
        timeline = saved(page, "#save-timeline").path().read_text()
        assert timeline.strip().split("\n") == page.input_value("#timeline").split(", ")
        page.click("#microphone")
        expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "false")
        assert page.evaluate("tracks.every((track) => track.readyState === 'ended')")
        # As after a restart, when the server has forgotten the sound.
        page.route("**/frames", lambda route: route.fulfill(status=410, json={}), times=1)
    with page.expect_response("**/studio/take"):
        settle(page)


def test_a_render_shows_its_progress_and_can_be_cancelled(page, server):
    def renders():
        metrics = httpx.get(f"{server.url}/metrics", headers=HEADERS, trust_env=False).text
        return float(re.search(r'queue="render"} (\S+)', metrics)[1])

    page.click("#download")
    page.select_option("#format", "mp4")
    page.select_option("#size", "1920x1080")
    expect(page.locator("#limit")).to_contain_text("may last 0:05. This sound lasts 0:09")
    expect(page.locator("#make")).to_be_disabled()
    page.select_option("#size", "1024")
    expect(page.locator("#limit")).to_have_text(re.compile(r"may last 0:10\.$"))
    page.dblclick("#make")
    expect(page.locator("#progress-text")).to_have_text(re.compile(r"Picture \d+ of 269"))
    assert renders() == 1
    page.click("#cancel")
    expect(page.locator("#download")).to_be_enabled()
    wait_until(lambda: renders() == 0, server)


def test_a_video_is_downloaded_with_its_background_and_music(page, tmp_path):
    page.click("#download")
    for name, value in {"format": "mp4", "size": "256", "fps": "24", "background": "file"}.items():
        page.select_option(f"#{name}", value)
    page.select_option("#music-volume", "0")
    page.click("#make")  # The files aren't chosen yet, so the dialog stays.
    page.set_input_files("#background-file", write_video(tmp_path / "a.mp4", [QUARTERS]))
    page.set_input_files("#music-file", write_wav(tmp_path / "a.wav", SPEECH[:9000], 16_000))
    path = str(saved(page, "#make").path())
    np.testing.assert_allclose(first_picture(path)[1, 1], QUARTERS[0, 0], atol=25)
    with av.open(path) as container:
        assert container.streams.audio[0].channels == 2
    with page.expect_request("**/export/*") as request:
        exported(page, "json")
    assert "emoanim-warnings" not in request.value.response().headers  # No music was sent.


def test_a_span_loops_and_zoom_keeps_the_playhead(page):
    set_timeline(page, "6-6.3 happy")
    press(page, "Home", ".", "l")
    times = page.evaluate("""async () => {
        const audio = document.querySelector("audio"), times = [];
        while (times.filter((time, at) => time < times[at - 1]).length < 2) {
            times.push(audio.currentTime);
            await new Promise(requestAnimationFrame);
        }
        return times;
    }""")
    assert 5.99 < min(times) < max(times) < 8
    press(page, "l", "Space")
    settle(page)
    before = page.locator("#playhead").bounding_box()["x"]
    press(page, *"++++")
    assert page.locator("#spans").bounding_box()["width"] > 2500
    assert page.locator("#playhead").bounding_box()["x"] == pytest.approx(before, abs=3)


def test_on_a_phone_the_face_palette_and_lanes_share_a_screen_and_pan_by_touch(page):
    page.set_viewport_size({"width": 390, "height": 660})
    for part in "#stage", "#palette", "#scroller", "#delete":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#stage").bounding_box()["height"] > 200
    left, y = (
        page.locator("#spans").bounding_box()["x"],
        page.locator("#waveform").bounding_box()["y"],
    )
    touch = page.context.new_cdp_session(page)
    for kind, x in ("Start", 100), ("Move", 150), ("Move", 300), ("End", 300):
        points = [] if kind == "End" else [{"x": x, "y": y + 30}]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    wait = "(left) => document.getElementById('spans').getBoundingClientRect().x > left + 100"
    while not page.evaluate(wait, left):
        page.wait_for_timeout(10)
    page.click("#delete")
    assert spans(page) == []
    for slider in page.locator("[type=range]").all():
        label = slider.locator("..")
        assert label.inner_text() and label.evaluate("l => getComputedStyle(l).fontSize") != "0px"
    page.locator("#seed").scroll_into_view_if_needed()
    open_file(page, "sound", "empty.wav", b"x")
    for part in "#stage", "#notices .error:has-text('empty.wav')":
        expect(page.locator(part)).to_be_in_viewport(ratio=0.95)
    page.set_viewport_size({"width": 1000, "height": 720})
    page.fill("#zoom", "0")


@pytest.mark.slow
def test_a_proposal_follows_the_words_and_changes_nothing_when_they_are_plain(page, tmp_path):
    page.set_input_files("#sound-file", write_wav(tmp_path / "a.wav", SPEECH[:38_400], 16_000))
    expect(page.locator("#sound-name")).to_have_text("a.wav")
    for words, emotion in ("The shop opens at nine.", "sad"), ("We won the cup!", "happy"):
        set_timeline(page, "0-1 sad, 1-1.6 nod")
        timed = [
            {"word": w, "start": n / 4, "end": n / 4 + 0.2} for n, w in enumerate(words.split())
        ]
        (tmp_path / "a.json").write_text(json.dumps({"words": timed}))
        page.set_input_files("#transcript-file", tmp_path / "a.json")
        expect(page.locator("#words")).to_have_value(words)
        page.click("#propose")
        if emotion == "sad":
            expect(page.locator("#notices")).to_contain_text("No emotion was clear")
        expect(page.locator("#spans .span")).to_have_text([re.compile(emotion)])


@pytest.mark.slow
def test_a_proposal_replaces_the_emotions_and_keeps_the_cues(page, shared, tmp_path):
    with (shared / "data/voices/utterances.csv").open(encoding="utf-8") as table:
        row = next(row for row in csv.DictReader(table) if row["emotion"] == "angry")
    whole = np.concatenate(list(open_sound(shared / "data/voices" / row["path"]).chunks(16_000)))
    line = whole[slice(*(round(16_000 * float(row[edge])) for edge in ("start", "end")))]
    page.set_input_files("#sound-file", write_wav(tmp_path / "angry.wav", line, 16_000))
    page.click("#propose")
    expect(page.locator("#spans .span")).to_have_text([re.compile("angry")])
    assert spans(page)[1:] == [(1, 1.6, "nod")]


def test_text_is_spoken_at_once_with_its_own_tags_and_words(page):
    page.select_option("#voice", "en_US-john-medium")
    for text, emotions in ("[sad] Oh no. [happy] Oh yes!", ["sad", "happy"]), ("Plain words.", []):
        page.fill("#text", text)
        page.click("#speak")
        expect(page.locator("#words")).to_have_value(re.compile(text[-6:-1]))
        expect(page.locator(".span")).to_have_text(emotions)
    expect(page.locator("#sound-name")).to_have_text("Plain words.wav")
    expect(page.locator("#clock")).not_to_have_value("0:00.00")
    assert exported(page, "srt").path().read_text().splitlines()[2] == "Plain words."


def test_the_microphone_drives_the_face_with_the_chosen_emotion(page):
    frames, deadline = [], time.monotonic() + 200

    def keep(text):
        frames.extend(json.loads(text).get("frames", []))

    def last(name):
        page.wait_for_timeout(50)
        assert time.monotonic() < deadline
        assert page.get_attribute("#microphone", "aria-pressed") == "true"
        return frames[-1][shapes.INDEX[name]] if frames else 0

    page.on("websocket", lambda socket: socket.on("framereceived", keep))
    page.evaluate("""() => {
        const { send } = WebSocket.prototype;
        WebSocket.prototype.send = function (data) { send.call((window.socket = this), data); };
    }""")
    press(page, "Home", "2", "n")
    page.click("#microphone")
    press(page, "1")
    while last("jawOpen") < 0.1:
        pass
    press(page, "7")
    while last("browDownLeft") < 0.6:
        pass
    page.select_option("#cue", "cheekPuff")
    page.click("#add-cue")
    while last("cheekPuff") < 0.9:
        pass
    expect(page.locator(".span")).to_have_text(["happy"])

    # As after a restart with another token.
    page.route("**/v1/info", lambda route: route.fulfill(status=401, json={}), times=1)
    page.evaluate("socket.close()")
    expect(page.locator("#sign-in")).to_be_visible()
    frames.clear()
    page.fill("#token", TOKEN)
    press(page, "Enter")
    while last("browDownLeft") < 0.6:
        pass
    page.evaluate("tracks.at(-1).stop()")
    expect(page.locator("#notices")).to_contain_text("unplugged")
    expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "false")


def test_the_routes_refuse_what_they_cannot_use(server):
    with httpx.Client(base_url=server.url, headers=HEADERS, trust_env=False, timeout=60) as http:
        audio = {"audio": assets.EXAMPLE_SPEECH.read_bytes()}
        key = json.loads(http.post("/studio/take", files=audio).headers["Emoanim-Take"])["key"]
        good = {"take": key, "model": "", "first": 440, "count": 200, "timeline": "", "seed": 0}
        good |= {"style": {}, "phones": [["a", 9, -1e300], ["m", 8.8, 1e300]]}
        assert len(http.post("/studio/frames", json=good).json()["frames"]) == 8
        for change, status, words in [
            ({"take": "lost"}, 410, "no longer holds"),
            ({"model": "../run"}, 400, "no model"),
            ({"first": 448}, 400, "448 frames"),
            ({"count": 10**6}, 400, "count"),
            ({"style": {"lips": 3}}, 400, "lips must be"),
            ({"timeline": "README.md"}, 400, "unknown emotion"),
            ({"timeline": " " * 10**6}, 413, "limit"),
        ]:
            answer = http.post("/studio/frames", json=good | change)
            assert (answer.status_code, words in answer.json()["detail"]) == (status, True)
        assert "voices are" in http.post("/studio/sound?voice=.", data={"text": "Hi"}).text


def test_the_server_drops_the_sound_that_was_used_longest_ago():
    studio, take = StudioState(emoanim.load()), Take(open_sound(SPEECH[:8000], 16_000))
    first, second, *_ = [studio.keep(take) for _ in range(64)]
    studio.take(first)
    studio.keep(take)
    assert studio.take(first) is take
    with pytest.raises(HTTPException, match="410"):
        studio.take(second)
