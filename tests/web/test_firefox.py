"""The main paths of the studio, the client and the package in Firefox. See `make test-firefox`."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import emoanim
from tests.conftest import wait_until
from tests.helpers.browsers import pixels
from tests.helpers.servers import serving
from tests.helpers.sounds import SPEECH, write_wav

pytestmark = pytest.mark.firefox
CSS = "css selector"
PREFERENCES = {
    # Every address but loopback goes to a closed port. geckodriver turns off telemetry and updates.
    "network.proxy.type": 1,
    **{f"network.proxy.{kind}": "127.0.0.1" for kind in ("http", "ssl")},
    **{f"network.proxy.{kind}_port": 9 for kind in ("http", "ssl")},
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "webgl.force-enabled": True,  # It refuses a software renderer otherwise.
    "media.navigator.streams.fake": True,  # The microphone gives a tone.
    "media.navigator.permission.disabled": True,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox")


@pytest.fixture(scope="module")
def speakers(folder):
    """A sound server with no device. Without one, Firefox's audio clock never starts."""
    socket = folder / "speakers.socket"
    modules = "null-sink", f"native-protocol-unix socket={socket} auth-anonymous=1"
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load=module-{m}" for m in modules)]
    home = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
    with subprocess.Popen(command, env=os.environ | home, stderr=subprocess.DEVNULL) as process:
        wait_until(socket.is_socket, process)
        yield f"unix:{socket}"
        process.terminate()


@pytest.fixture(scope="module")
def firefox(folder, speakers):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    for name, value in (PREFERENCES | {"browser.download.dir": str(folder)}).items():
        options.set_preference(name, value)
    driver = shutil.which("geckodriver")
    assert driver and options.binary_location, "`make test-firefox` installs what is needed"
    service = webdriver.FirefoxService(driver, env=os.environ | {"PULSE_SERVER": speakers})
    with webdriver.Firefox(options, service) as browser:
        browser.set_window_size(1100, 860)
        browser.set_script_timeout(110)
        yield browser


@pytest.fixture(scope="module")
def server():
    with serving() as process:
        yield process


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        browser.get(url)

    def __getitem__(self, selector):
        return self.browser.find_element(CSS, selector)

    def run(self, body, imports=False):
        """Code that `imports` runs in the page, since modules would get the driver's globals."""
        start = """const $ = (selector) => document.querySelector(selector);
            const frame = () => new Promise(requestAnimationFrame);
            const next = (from, type, test = () => true) => new Promise((done) =>
              from.addEventListener(type, ({ detail }) => test(detail) && done(detail)));"""
        code = f"(async () => {{{start}{body}}})()"
        script = "return window.eval(arguments[0])" if imports else f"return {code}"
        return self.browser.execute_script(script, code)

    def wait(self, condition):
        self.run(f"""const end = Date.now() + 100000;
            do await frame(); while (!({condition}) && Date.now() < end);
            if (!({condition})) throw new Error(document.body.innerText);
            await frame();""")

    def face(self):
        self.wait('$("#status").textContent === "Ready"')
        return pixels(self["#stage"].screenshot_as_png)


def test_a_line_is_directed_played_kept_and_downloaded_in_the_studio(firefox, server, folder):
    from selenium.webdriver import ActionChains, Keys

    page = Page(firefox, server.url)
    happy = page.face()
    assert (happy[..., 0] > happy[..., 2] + 20).mean() > 0.08  # Skin, on a blue-grey ground.
    page["#sound-file"].send_keys(str(write_wav(folder / "line.wav", SPEECH[:64_000], 16_000)))
    page.wait('$("#sound-name").textContent === "line.wav"')
    page.face()

    ActionChains(firefox).send_keys("7").perform()
    lane = page["#spans"]
    stroke = ActionChains(firefox).move_to_element(lane).click_and_hold()
    stroke.move_by_offset(lane.size["width"] // 4, 0).release().perform()
    assert page["#timeline"].get_property("value") == "2-3 angry"
    assert np.abs(page.face() - happy).mean() > 0.5
    page["#start"].send_keys(Keys.BACKSPACE, "0:01.5", Keys.ENTER)
    page["#add-cue"].click()
    page["#play"].click()
    page.wait('$("audio").currentTime > 3')

    page["#download"].click()
    page.run('$("#format").value = "json"')
    page["#make"].click()
    page.wait('$("#notices").innerText.includes("Saved line.json")')
    wait_until(lambda: (folder / "line.json").exists() and not [*folder.glob("*.part")], server)
    assert len(json.loads((folder / "line.json").read_text())["frames"]) == 120

    timeline = page["#timeline"].get_property("value")
    assert timeline.startswith("1.5-3 angry") and timeline.endswith("nod")
    page["#example"].click()
    page.wait('$("#sound-name").textContent === "example.ogg"')
    page["#show-kept"].click()
    page.wait('$("#kept").open')
    firefox.refresh()
    page.face()
    page["#show-kept"].click()
    page.wait('$("#kept").open')
    page["[aria-label='Open line.wav']"].click()
    page.wait(f'$("#timeline").value === "{timeline}"')


def test_the_studio_speaks_and_follows_the_microphone(firefox, server):
    page = Page(firefox, server.url)
    page.face()
    page["#text"].send_keys("[sad] Oh no.")
    page["#speak"].click()
    page.wait('$("#timeline").value.endsWith("sad") && $("audio").ended')
    sad = page.face()
    page["#palette button:nth-child(4)"].click()
    page["#microphone"].click()
    wait_until(lambda: np.abs(page.face() - sad).mean() > 1, server)
    assert page["#microphone"].get_attribute("aria-pressed") == "true"
    page["#microphone"].click()


def test_the_client_shows_speaks_plays_mirrors_and_is_interrupted(firefox, server, site):
    page = Page(firefox, f"{site.url}/blank.html")
    page.run("""document.body.innerHTML = '<canvas width="128" height="128">'""")
    page["canvas"].click()  # A page may play sound only once it has been touched.
    result = page.run(
        f"""const {{ DigitalHuman }} = await import("{server.url}/v1/client.js");
        const human = new DigitalHuman({{ idle: "off" }});
        await human.show($("canvas"));
        const text = new Response("[happy] Hello there.").body.pipeThrough(new TextDecoderStream());
        const smiling = next(human, "frame", ({{ weights }}) => weights.mouthSmileLeft > 0.4);
        const [said] = await Promise.all([human.say(text), smiling]);
        const played = human.play(await (await fetch("example.ogg")).blob());
        await next(human, "frame", ({{ time, weights }}) => time > 1.5 && weights.jawOpen > 0.1);
        human.interrupt();
        const media = await navigator.mediaDevices.getUserMedia({{ audio: true }});
        const mirrored = human.mirror(media);
        await next(human, "frame", ({{ time }}) => time > 0.5);
        media.getTracks()[0].stop();
        return [said, await played, await mirrored];""",
        imports=True,
    )
    assert [(outcome["heard"], outcome["interrupted"]) for outcome in result] == [
        ("Hello there.", False),
        ("", True),
        ("", False),
    ]
    assert np.ptp(pixels(page["canvas"].screenshot_as_png)[64, 64]) > 30  # Skin, on a white page.


def test_the_package_gives_pythons_frames_plays_and_mirrors(firefox, site):
    write_wav(site.folder / "brief.wav", SPEECH[:32_000], 16_000)
    page = Page(firefox, f"{site.url}/device.html?idle=off&avatar=default.glb")
    page.wait('!$("fieldset").disabled')
    found = page.run(
        """const { Animator } = await import("emoanim");
        const animator = await Animator.load("face.onnx");
        const frames = await animator.animate(await (await fetch("brief.wav")).blob(), "happy");
        return frames.map(({ weights, head }) => [...Object.values(weights), ...head]);""",
        imports=True,
    )
    pcm = (SPEECH[:32_000] * 32767).astype("<i2")  # As the file holds it.
    stream = emoanim.load().stream("happy", fps=50)
    chunk = emoanim.Chunk.join([stream.push(pcm), stream.finish()])
    np.testing.assert_allclose(found, np.hstack([chunk.weights, chunk.head]), atol=0.01)
    for button in "#play", "#listen":
        page[button].click()
        page.wait("!human.frame?.isIdle && human.frame?.time > 0.5")
        page["#stop"].click()
        page.wait("human.frame.isIdle")
    assert not page["p"].text
