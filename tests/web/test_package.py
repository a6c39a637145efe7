"""The npm package and its example page, in Chromium, with no emoanim server."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import scipy.signal
from playwright.sync_api import expect

import emoanim
from emoanim.face import shapes
from tests.conftest import ROOT
from tests.helpers import browsers
from tests.helpers.browsers import MODULES, pixels
from tests.helpers.sounds import SPEECH, write_wav

LINE = SPEECH[:50_100]
TIMELINE = "0.33-1.01 joy, 1.3-2.2 laughing:0.8, 2.2-9 sad+angry:0.3"
JAW = shapes.INDEX["jawOpen"]
pytestmark = pytest.mark.filterwarnings("ignore::emoanim.InputWarning")


@pytest.fixture(scope="module")
def page(site, tmp_path_factory):
    write_wav(site.folder / "line.wav", LINE, 16_000)
    write_wav(site.folder / "line48.wav", scipy.signal.resample_poly(LINE, 3, 1), 48_000)
    with browsers.chromium(tmp_path_factory.mktemp("microphone")) as browser:
        page, faults = browser.new_page(viewport={"width": 390, "height": 700}), []
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda r: site.url in r.url or faults.append(r.url))
        page.goto(f"{site.url}/device.html?idle=off&avatar=default.glb")
        expect(page.locator("#play")).to_be_enabled()
        page.evaluate("""async () => {
          Object.assign(window, await import("emoanim"));
          window.animator = await Animator.load("face.onnx");
          window.file = async (name) => (await fetch(name)).blob();
          window.rows = (frames) =>
            frames.map(({ time, weights, head }) => [time, ...Object.values(weights), ...head]);
          window.next = (test) => new Promise((done) =>
            human.addEventListener("frame", ({ detail }) => test(detail) && done(detail)));
        }""")
        yield page
    assert not faults


def run(page, body):
    late = "new Promise((_, fail) => setTimeout(fail, 120000, new Error('it never ended')))"
    return page.evaluate(f"Promise.race([(async () => {{{body}}})(), {late}])")


def pythons(timeline, seed=0, emotions=(None,)):
    """Rows of a time, weights and angles. The line is cut into a piece for each of `emotions`."""
    stream = emoanim.load().stream(timeline, fps=50, seed=seed)
    pieces = np.split((LINE * 32767).astype("<i2"), len(emotions))  # As the file holds it.
    chunk = emoanim.Chunk.join([*map(stream.push, pieces, emotions), stream.finish()])
    return np.column_stack([chunk.times, chunk.weights, chunk.head])


@pytest.fixture(scope="module")
def expected():
    return pythons(TIMELINE)


def test_its_frames_are_those_of_a_stream_in_python(page, expected):
    found = run(page, f'return rows(await animator.animate(await file("line.wav"), "{TIMELINE}"))')
    print(f"The largest difference is {np.abs(found - expected).max():.2g}")
    np.testing.assert_allclose(found, expected, atol=0.01)
    assert np.ptp(expected[:, 1 + shapes.INDEX["eyeBlinkLeft"]]) > 0.5 < np.ptp(expected[:, -2])


def test_a_stream_takes_any_pieces_a_seed_and_changes_of_emotion(page):
    found = run(
        page,
        """const sound = await (await file("line.wav")).arrayBuffer();
        const buffer = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(sound);
        const samples = buffer.getChannelData(0), stream = animator.stream("sad", { seed: 7 });
        const pushes = [[0, 1], [1, 25050], [25050, 25051, "surprised"], [25051, 50100]].map(
          ([start, end, emotion]) => stream.push(samples.subarray(start, end), emotion));
        return rows((await Promise.all([...pushes, stream.finish()])).flat());""",
    )
    np.testing.assert_allclose(found, pythons("sad", 7, (None, "surprised")), atol=0.01)


def test_the_last_of_some_bare_names_holds_to_the_end(page):
    body = 'return rows(await animator.animate(await file("line.wav"), "sad, sad, happy"))'
    expected = pythons(f"0-{len(LINE) / 24_000} sad, happy 9s")
    np.testing.assert_allclose(run(page, body)[-10:], expected[-10:], atol=0.01)


def test_a_buffer_at_another_rate_gives_the_same_lips(page, expected):
    found = run(
        page,
        f"""const sound = await (await file("line48.wav")).arrayBuffer();
        const buffer = await new OfflineAudioContext(1, 1, 48000).decodeAudioData(sound);
        return rows(await animator.animate(buffer, "{TIMELINE}"));""",
    )
    np.testing.assert_allclose(np.array(found)[:, 1 + JAW], expected[:, 1 + JAW], atol=0.05)


def test_the_page_plays_those_frames_on_the_avatar_as_the_sound_plays(page, site, expected):
    resting = pixels(page.locator("canvas").screenshot())
    assert resting[187, 187, 0] > resting[187, 187, 2] + 20  # Skin, on a blue-grey ground.
    page.set_input_files("#sound", site.folder / "line.wav")
    page.fill("#timeline", TIMELINE)
    page.evaluate("""() => {
      window.shown = [];
      human.addEventListener("frame", ({ detail }) => detail.isIdle || shown.push(detail));
      window.ended = next(({ isIdle }) => isIdle && shown.length);
    }""")
    page.click("#play")
    shown = np.array(run(page, "await ended; return rows(shown);"))
    shown = shown[shown[:, 0] >= 0.2]  # Until then it fades in from the idle face.
    assert len(shown) > 1
    np.testing.assert_allclose(shown, expected[np.round(50 * shown[:, 0]).astype(int)], atol=0.01)

    page.select_option("select", "surprised")
    run(page, "await next(({ weights }) => weights.browInnerUp > 0.4)")
    assert np.abs(pixels(page.locator("canvas").screenshot()) - resting).mean() > 1


def test_it_follows_the_microphone_until_it_is_interrupted(page):
    outcome = run(
        page,
        """const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
        const mirrored = human.mirror(microphone);
        human.feel("angry");
        await next(({ isIdle, weights }) => !isIdle && weights.jawOpen > 0.15);
        await next(({ isIdle, weights }) => !isIdle && weights.browDownLeft > 0.5);
        human.interrupt();
        await next(({ isIdle }) => isIdle);
        return mirrored;""",
    )
    assert outcome == {"interrupted": True}


def test_each_fault_is_named(page):
    faults = run(
        page,
        """const tries = [
          () => Animator.load("lost.onnx"),
          () => Animator.load("line.wav"),
          () => human.play(new File(["x"], "notes.txt")),
          async () => human.play(await file("line.wav"), "0-1 nod"),
          () => animator.animate(Float32Array.of(NaN)),
          () => animator.animate(new Float32Array(9), "sad", { seed: -1 }),
          () => human.show(document.querySelector("canvas"), "line.wav"),
        ], faults = [];
        for (const attempt of tries) faults.push(await attempt().catch(({ message }) => message));
        return faults;""",
    )
    causes = (
        "load lost.onnx",
        "emoanim export",
        "notes.txt",
        "nod",
        "finite",
        "seed",
        "isn't a glTF",
    )
    assert [cause in fault for cause, fault in zip(causes, faults, strict=True)] == [True] * 7


@pytest.mark.parametrize(
    "name", ["vrm0_godette.vrm", "vrm1_godette_derived.vrm", "vroid_arkit.glb"]
)
def test_a_shown_avatar_faces_the_camera_and_opens_its_mouth(page, site, shared, name):
    shutil.copy(shared / "heads" / name, site.folder)
    moved = run(
        page,
        f"""const {{ Stage }} = await import("./node_modules/emoanim/stage.js");
        const {{ SHAPES, frameOf }} = await import("./node_modules/emoanim/frames.js");
        const canvas = Object.assign(document.createElement("canvas"), {{ width: 96, height: 96 }});
        const stage = new Stage(canvas), pen = new OffscreenCanvas(96, 96).getContext("2d");
        await stage.load("{name}");
        const [shut, open] = [0, 0.6].map((jaw) => {{
          stage.show(frameOf(SHAPES.map((name) => (name === "jawOpen" ? jaw : 0))));
          pen.drawImage(canvas, 0, 0);
          return pen.getImageData(32, 48, 32, 44).data;
        }});
        return open.filter((value, at) => Math.abs(value - shut[at]) > 40).length;""",
    )
    assert moved > 20


def test_the_types_compile_and_the_version_is_the_projects(site):
    shutil.copy(ROOT / "tests/readers/uses_package.mts", site.folder)
    flags = "--noEmit", "--strict", "--target", "esnext", "--module", "nodenext"
    subprocess.run([MODULES / ".bin/tsc", *flags, site.folder / "uses_package.mts"], check=True)
    manifest = json.loads((site.folder / "node_modules/emoanim/package.json").read_text())
    assert manifest["version"] == emoanim.__version__
