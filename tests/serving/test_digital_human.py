"""Text, idle frames and barge-in on the live socket, and the browser client over them."""

import asyncio
import base64
import functools
import io
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import wave

import httpx
import numpy as np
import pytest
import scipy.signal
from playwright.sync_api import expect

import emoanim
from emoanim.face import shapes
from emoanim.serving.settings import Limits
from emoanim.serving.speaker import Speaker, TextAllowance
from tests.conftest import ROOT, wait_until
from tests.helpers import avatars, browsers
from tests.helpers.browsers import MODULES, needs, pixels
from tests.helpers.servers import TOKEN, animate, joined, live, metric, say, serving, until
from tests.helpers.sounds import SPEECH, write_wav

SMILE, FROWN = shapes.INDEX["mouthSmileLeft"], shapes.INDEX["mouthFrownLeft"]
LIMITS = ["--max-characters=300", "--max-seconds=12"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with browsers.example_site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    write_wav((sounds := tmp_path_factory.mktemp("sounds")) / "ha.wav", SPEECH[:32_000], 16_000)
    with serving(*LIMITS, f"--sounds={sounds}", EMOANIM_TOKEN=TOKEN) as process:
        yield process


@pytest.fixture(scope="module")
def api(server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=server.url, headers=headers, timeout=100, trust_env=False) as client:
        yield client


@pytest.fixture
def stream(server):
    with live(server, f"token={TOKEN}") as stream:
        until(stream, "ready")
        yield stream


def words_of(messages):
    return [word["word"] for message in messages for word in message.get("words", ())]


def errors_of(messages):
    return [message["message"] for message in messages if message["type"] == "error"]


def test_text_in_pieces_gives_what_the_library_gives_from_its_first_clause(stream):
    say(stream, "emotion", emotion="sad")
    say(stream, "cue", cue="nod")
    for piece in "Well", ", we [hap", "py:0.", "5] won", ".":
        say(stream, "text", text=piece)
    messages = until(stream, "words") + until(stream, "words")  # Neither waits for a finish.
    say(stream, "finish")
    messages += until(stream, "finished")

    reply = emoanim.Reply(emoanim.load(), sample_rate=16_000)
    parts = [*reply.push("[sad] [nod] Well, we [happy:0.5] won."), *reply.finish()]
    frames = emoanim.Chunk.join([part.frames for part in parts])
    np.testing.assert_allclose(joined(messages), frames.weights, atol=2e-3)
    np.testing.assert_allclose(joined(messages, "head"), frames.head, atol=0.02)
    timed = [word["start"] for message in messages for word in message.get("words", ())]
    assert timed == pytest.approx([word[1] for part in parts for word in part.words], abs=1e-3)
    sound, covered = b"", 0
    for message in messages:
        covered += len(message.get("times", ())) / 30
        if message["type"] == "sound":
            assert message["start"] == pytest.approx(len(sound) / 32_000)
            sound += base64.b64decode(message["samples"])
            assert covered > len(sound) / 32_000 - 0.002  # Its frames came first.
    expected = np.concatenate([part.samples for part in parts])
    np.testing.assert_allclose(np.frombuffer(sound, "<i2") / 32767, expected, atol=1e-3)


def test_faults_in_text_are_named_and_the_stream_goes_on(stream):
    say(stream, "text", text="Привет! [hapy] Hi!")
    stream.send(bytes(3200))
    say(stream, "finish")
    messages = until(stream, "finished")
    unsayable, mixed = errors_of(messages)
    assert "can't say 'П'" in unsayable and "either sound or text" in mixed
    assert any("Did you mean [happy]" in message.get("message", "") for message in messages)
    assert words_of(messages) == ["Hi!"]
    for command in {"type": "idle", "manner": "dancing"}, {"type": "interrupt", "at": -1}:
        stream.send(json.dumps(command))
        assert "must be like" in until(stream, "error")[0]["message"]


@pytest.mark.parametrize(
    ("pieces", "words", "cause"),
    [
        (["Hi!" + " " * 290 + "So dropped", "Too."], ["Hi!", "So"], "limit of 300 characters,"),
        (["7777777! " * 5, "More."], ["7777777!"] * 2, "limit of 12 seconds"),
    ],
)
def test_text_is_spoken_up_to_its_limit(stream, pieces, words, cause):
    for piece in pieces:
        say(stream, "text", text=piece)
    say(stream, "finish")
    messages = until(stream, "finished")
    (error,) = errors_of(messages)
    assert cause in error and words_of(messages) == words


def test_a_streams_rate_of_text_counts_across_utterances():
    allowance = TextAllowance(Limits(characters=300, characters_per_minute=400))
    assert allowance.admit("好" * 300) == ("好" * 300, None)
    allowance.end_utterance()
    allowed, complaint = allowance.admit("好" * 300)
    assert 100 <= len(allowed) < 200 and "400 characters a minute" in complaint
    assert allowance.admit("More") == ("", None)


def test_barge_in_eases_from_the_frame_that_the_viewer_saw(stream):
    say(stream, "text", text="[happy] Yes, we won! [sad] But it cost us.")
    say(stream, "finish")
    sent = joined(until(stream, "finished"))
    assert sent[12, SMILE] > 0.4 and sent[-1, FROWN] > 0.4
    say(stream, "interrupt", at=0.41)
    say(stream, "text", text="Oh.")
    say(stream, "finish")
    following = joined(until(stream, "finished"))
    np.testing.assert_allclose(following[0], sent[12], atol=2e-4)
    assert following[:, FROWN].max() < 0.2


def test_an_interruption_drops_the_text_that_waits(stream):
    say(stream, "text", text="One more line. " * 20)
    say(stream, "finish")
    until(stream, "sound")
    say(stream, "interrupt", utterance=0, at=0)
    messages = until(stream, "interrupted") + until(stream, "interrupted")
    assert len(words_of(messages)) < 20 and messages[-1]["utterance"] == 1


def test_idle_frames_fill_the_time_around_a_reply_with_no_jump(stream):
    say(stream, "idle", manner="thinking")
    messages = [json.loads(stream.recv(100)) for _ in range(3)]
    assert {(message["type"], message["manner"]) for message in messages} == {("idle", "thinking")}
    say(stream, "text", text="[happy] Yes!")
    say(stream, "finish")
    say(stream, "idle", manner="listening")
    messages += until(stream, "finished")
    thinking = np.concatenate([m["frames"] for m in messages if m["type"] == "idle"])
    assert np.abs(thinking - joined(messages)[0]).max(axis=1).min() < 2e-4

    listening = until(stream, "idle")[-1]
    assert (listening["manner"], listening["times"][0]) == ("listening", 0)
    np.testing.assert_allclose(listening["frames"][0], joined(messages)[-1], atol=2e-4)
    say(stream, "cue", cue="cheekPuff")
    while until(stream, "idle")[-1]["frames"][-1][shapes.INDEX["cheekPuff"]] < 0.9:
        pass
    say(stream, "idle", manner="off")
    say(stream, "finish")
    until(stream, "finished")
    with pytest.raises(TimeoutError):
        stream.recv(0.3)


def test_a_vanished_client_leaves_no_work_behind(server, api, stream):
    with live(server, f"token={TOKEN}") as vanishing:
        say(vanishing, "idle")
        say(vanishing, "text", text="One more line. " * 20)
        until(vanishing, "sound")
        vanishing.socket.shutdown(socket.SHUT_RDWR)
    say(stream, "text", text="Hi!")
    assert words_of(until(stream, "words")) == ["Hi!"]
    wait_until(lambda: metric(api, "emoanim_streams") == 1, server)


def test_a_slow_clause_holds_up_no_other_and_the_most_urgent_goes_first():
    async def order():
        speaker, done, gates = Speaker(), [], [threading.Event() for _ in range(4)]
        slow = [speaker.run(functools.partial(gates[0].wait, 100), 0)]
        assert await speaker.run(lambda: "spoken", 1) == "spoken" and not slow[0].done()
        slow += [speaker.run(functools.partial(gate.wait, 100), 0) for gate in gates[1:]]
        jobs = [speaker.run(functools.partial(done.append, due), due) for due in (9, 2, 5, 3)]
        jobs.pop().cancel()
        await asyncio.sleep(0)
        gates[0].set()
        await asyncio.gather(*jobs)
        for gate in gates:
            gate.set()
        await asyncio.gather(*slow)
        return done

    assert asyncio.run(order()) == [2, 5, 9]


def test_a_client_sets_the_speed_and_names_only_the_servers_own_sounds(api, stream):
    text = "Absolutely. [sound ha] No."
    usual, slow = (animate(api, text=text, with_sound=True, speed=s).json() for s in (1, 0.6))
    (first, second), (slow_first, _) = usual["words"], slow["words"]
    assert second["start"] > first["end"] + 2 and slow_first["end"] > 1.3 * first["end"]
    assert "no sound called" in animate(api, text="Hi [sound ../ha.wav]").json()["detail"]
    say(stream, "text", text="[sound ha] [sound /ha.wav] No.")
    say(stream, "finish")
    messages = until(stream, "finished")
    assert any("no sound called" in message.get("message", "") for message in messages)
    (word,) = (word for message in messages for word in message.get("words", ()))
    assert 2 < word["start"] < 2.3


def test_a_request_gives_the_sound_with_its_timeline(api):
    answer = animate(api, text="[happy] We won! [sad] [nod] It cost.", with_sound=True).json()
    with wave.open(io.BytesIO(base64.b64decode(answer["sound"]))) as sound:
        assert len(answer["frames"]) == np.ceil(30 * sound.getnframes() / sound.getframerate())
    assert [word["word"] for word in answer["words"]] == ["We", "won!", "It", "cost."]
    assert answer["spans"][1]["start"] == answer["cues"][0]["start"]
    assert 0 <= answer["words"][2]["start"] - answer["cues"][0]["start"] < 0.25
    assert "format json" in animate(api, text="Hi", with_sound=True, format="csv").json()["detail"]


def test_the_python_example_takes_a_token_and_text(server, tmp_path):
    command = [sys.executable, ROOT / "examples/live_client.py", tmp_path / "a.wav"]
    command += [f"ws{server.url[4:]}", "--say", "Hello there."]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert refused.returncode == 1 and "401" in refused.stderr and "Trace" not in refused.stderr
    printed = subprocess.check_output([*command, "--token", TOKEN], timeout=100)
    with wave.open(str(tmp_path / "a.wav")) as sound:
        assert len(printed.splitlines()) == np.ceil(sound.getnframes() / 800) > 15


# In Chromium.


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browsers.chromium(tmp_path_factory.mktemp("microphone")) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with chromium.new_context() as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        # The tests keep each socket, to listen to it or to cut it.
        page.add_init_script("""window.sockets = [];
            WebSocket = class extends WebSocket {
              constructor(url) { super(url); sockets.push(this); }
            };""")
        yield page
    assert not faults


@pytest.fixture
def script(page, site, server):
    """Runs the body of a function that has a connected `human`, and returns its result."""
    page.goto(f"{site.url}/blank.html")
    page.mouse.click(1, 1)  # A page may play sound only once it has been touched.
    start = f"""const {{ DigitalHuman }} = await import("{server.url}/v1/client.js");
        let asked = 0;
        const human = new DigitalHuman({{ token: async () => (asked++, "{TOKEN}") }});
        const next = (type, test = () => true, from = human) => new Promise((done) =>
          from.addEventListener(type, ({{ detail }}) => test(detail) && done(detail)));
        await next("state");"""
    late = "new Promise((_, fail) => setTimeout(fail, 90000, new Error('it never ended')))"
    return lambda body: page.evaluate(f"Promise.race([(async () => {{{start}{body}}})(), {late}])")


def test_the_page_shows_each_frame_as_its_sound_plays(script):
    """The sound that the page made is recorded, and found in what the server sent."""
    result = script("""
      const tap = `registerProcessor("tap", class extends AudioWorkletProcessor {
        process([[samples]]) {
          if (samples) this.port.postMessage([currentFrame, [...samples]]);
          return true;
        }
      })`;
      const { context } = human, played = [], shown = [], sent = [], words = [];
      await context.resume();
      await context.audioWorklet.addModule(`data:text/javascript,${encodeURIComponent(tap)}`);
      const node = new AudioWorkletNode(context, "tap");
      node.port.onmessage = ({ data }) => played.push(data);
      human.output.connect(node).connect(context.destination);
      const heardAt = () => {
        const { contextTime, performanceTime } = context.getOutputTimestamp();
        return contextTime + (performance.now() - performanceTime) / 1000;
      };
      sockets[0].addEventListener("message", ({ data }) => sent.push(JSON.parse(data)));
      human.addEventListener("frame", ({ detail: { isIdle, time, weights } }) =>
        isIdle || shown.push([heardAt(), time, weights.jawOpen]));
      human.addEventListener("word", ({ detail }) => words.push([heardAt(), detail.start]));
      const outcome = await human.say("[happy] Maybe Bob bought my map.");
      return JSON.stringify({ outcome, played, shown, sent, words, rate: context.sampleRate });""")
    result = json.loads(result)
    assert result["outcome"] == {"heard": "Maybe Bob bought my map.", "interrupted": False}
    rate, played = result["rate"], np.zeros(result["played"][-1][0] + 128)
    for first, samples in result["played"]:
        played[first : first + len(samples)] = samples
    data = b"".join(base64.b64decode(m["samples"]) for m in result["sent"] if "samples" in m)
    sent = np.frombuffer(data, "<i2") / 32768
    first = scipy.signal.correlate(np.pad(played, (0, len(sent))), sent, "valid").argmax()
    assert np.corrcoef(played[first : first + rate], sent[:rate])[0, 1] > 0.99

    heard_at, times, jaw = np.transpose(result["shown"])
    rows = np.round(60 * times).astype(int)
    np.testing.assert_array_equal(jaw, joined(result["sent"])[rows, shapes.INDEX["jawOpen"]])
    late = 1000 * (heard_at - first / rate - times)
    print(f"Frames trail their sound by {np.percentile(late, [5, 50, 95]).round(1)} ms")
    assert abs(np.median(late)) < 17  # A busy machine skips frames, and shows none later.
    assert min(at - first / rate - start for at, start in result["words"]) > -0.02


def test_an_interruption_stops_the_sound_and_the_face_goes_on_from_there(script):
    result = script("""
      async function* stalling() {
        yield "[happy] We won the big prize! [sad] But";
        yield " it cost us. ";
        await new Promise(() => {});
      }
      const thinking = [];
      sockets[0].addEventListener("message", ({ data }) => thinking.push(JSON.parse(data)));
      const replies = [human.say(stalling()), human.say("Never said.")];
      await next("word", ({ word }) => word === "won");
      human.interrupt();
      const seen = human.frame.weights.mouthSmileLeft;
      const outcomes = await Promise.all(replies);
      const resumed = await next("frame");
      const after = thinking.slice(thinking.findIndex(({ type }) => type === "interrupted"));
      const first = after.find(({ type }) => type === "idle");
      return { outcomes, seen, resumed, first, last: await human.say("Yes?") };""")
    cut, unsaid = result["outcomes"]
    assert cut["interrupted"] and cut["heard"].startswith("We won") and "But" not in cut["heard"]
    assert unsaid == {"heard": "", "interrupted": True}
    assert result["resumed"]["isIdle"] and result["first"]["manner"] == "listening"
    assert result["first"]["frames"][0][SMILE] == pytest.approx(result["seen"], abs=0.15)
    assert result["first"]["frames"][0][FROWN] < 0.1
    assert result["last"] == {"heard": "Yes?", "interrupted": False}


def test_it_speaks_a_stream_and_ignores_the_silent_switch_as_safari_needs(script):
    """Safari's missing iterator and its audio session are stood in for."""
    result = script("""
      delete ReadableStream.prototype[Symbol.asyncIterator];
      const results = [];
      for (const state of ["prompt", "granted"]) {
        navigator.audioSession = { type: "auto" };
        navigator.permissions.query = async () => ({ state });
        const said = human.say(new Response("Hi!").body.pipeThrough(new TextDecoderStream()));
        await next("word");
        results.push(navigator.audioSession.type, (await said).heard);
        await new Promise(requestAnimationFrame);
        results.push(navigator.audioSession.type);
      }
      return results;""")
    # A "playback" session would end the recording of a page that listens.
    assert result == ["playback", "Hi!", "auto", "auto", "Hi!", "auto"]


def test_the_client_reconnects_and_names_each_fault(script):
    result = script(
        """
      human.feel("sad");
      const fault = (promise) => promise.then(() => "none", (error) => error.message);
      const stalled = fault(human.say((async function* () { await new Promise(() => {}); })()));
      await next("frame");
      sockets[0].close();
      const faults = [await stalled, await fault(human.say("Привет"))];
      await next("frame", ({ weights }) => weights.mouthFrownLeft > 0.4);
      const beep = new AudioBuffer({ length: 4000, sampleRate: 16000, numberOfChannels: 2 });
      const [played] = await Promise.all([human.play(beep), next("frame", (f) => !f.isIdle)]);
      for (const options of [{ token: "wrong" }, { token: "TOKEN", query: { lips: 9 } }]) {
        faults.push(await fault(new DigitalHuman(options).say("Hi")));
      }
      human.close();
      faults.push(await fault(human.say("Hi")));
      return { faults, asked, played };""".replace("TOKEN", TOKEN)
    )
    causes = "was lost", "can't say", "token is missing or wrong", "^lips: ", "closed"
    assert all(map(re.search, causes, result["faults"])), result["faults"]
    assert result["asked"] == 2 and not result["played"]["interrupted"]


@pytest.mark.parametrize("name", ["avatar.gltf", "vrm0_godette.vrm", "vrm1_godette_derived.vrm"])
def test_an_avatar_takes_the_frames_shapes_and_turns_to_its_own_left(script, site, request, name):
    needs(MODULES.exists(), "`make readers`")
    if name.endswith(".vrm"):
        shutil.copy(request.getfixturevalue("shared") / "heads" / name, site.folder)
    avatars.write(site.folder, avatars.document())
    result = script(
        """
      const THREE = await import("three"), from = (path) => import(`./node_modules/${path}`);
      const { GLTFLoader } = await from("three/examples/jsm/loaders/GLTFLoader.js");
      const { VRMLoaderPlugin, VRMUtils } = await from("@pixiv/three-vrm/lib/three-vrm.module.js");
      const loader = new GLTFLoader().register((parser) => new VRMLoaderPlugin(parser));
      const { scene, userData: { vrm } } = await loader.loadAsync("NAME");
      if (vrm) VRMUtils.rotateVRM0(vrm);
      const head = vrm?.humanoid.getRawBoneNode("head") ?? scene.getObjectByName("rigHead");
      const turn = () => head.getWorldQuaternion(new THREE.Quaternion());
      const rest = turn(), frame = structuredClone(await next("frame"));
      human.drive(vrm ?? scene);
      Object.assign(frame.weights, { jawOpen: 0.5, eyeBlinkLeft: 0.25 });
      Object.assign(frame.presets, { aa: 0.5, blink: 0.25, blinkLeft: 0.25, happy: 0 });
      human.dispatchEvent(new CustomEvent("frame", { detail: { ...frame, head: [20, 10, 5] } }));
      vrm?.update(0);
      const angles = new THREE.Euler().setFromQuaternion(turn().multiply(rest.invert()), "YXZ");
      const value = (name) => vrm.expressionManager.getValue(name);
      return {
        head: [angles.y, angles.x, angles.z].map(THREE.MathUtils.radToDeg),
        shapes: vrm ? [value("aa"), value("blink") + value("blinkLeft")]
                    : scene.getObjectByName("Face").morphTargetInfluences,
      };""".replace("NAME", name)
    )
    assert result["head"] == pytest.approx([20, 10, 5], abs=0.01)
    assert result["shapes"] == [0.5, 0.25]


def test_the_types_compile_and_name_every_member(script, api):
    needs(MODULES.exists(), "`make readers`")
    command = [MODULES / ".bin/tsc", "--noEmit", "--strict", "--target", "esnext"]
    subprocess.run([*command, "--module", "esnext", MODULES.parent / "uses_client.mts"], check=True)
    members = script("""const own = DigitalHuman.prototype;
      return [human, own, Object.getPrototypeOf(own)].flatMap(Object.getOwnPropertyNames)""")
    declared = api.get("/v1/client.d.ts").text.partition("export class")[2]
    assert {*members, "addEventListener"} == {
        *re.findall(r"^  (?:readonly )?(\w+)", declared, re.M)
    }


def picture(page):
    return pixels(page.locator("canvas").screenshot())


def test_the_example_avatar_shows_the_chosen_emotion(page, site, server, tmp_path):
    needs(MODULES.exists(), "`make readers`")
    head = f"{server.url}/v1/head.glb"  # With no GPU, a host is slow to draw in this page.
    page.goto(f"{site.url}/avatar.html?server={server.url}&token={TOKEN}&idle=off&avatar={head}")
    expect(page.locator("input")).to_be_enabled()
    wait_until(lambda: 100 < picture(page)[256, 256, 0] < 255, server)
    resting = picture(page)
    page.select_option("select", "surprised")
    page.click("canvas")  # A page may play sound only once it has been touched.
    page.set_input_files("input", write_wav(tmp_path / "a.wav", SPEECH[:8000], 16_000))
    above_the_brows = np.s_[170:230, 180:330]
    wait_until(lambda: np.abs(resting - picture(page))[above_the_brows].mean() > 5, server)


def test_the_example_pages_load_a_compressed_avatar_or_say_why_not(chromium, site, server):
    needs(MODULES.exists(), "`make readers`")
    (site.folder / "packed.gltf").write_text(json.dumps(avatars.with_meshopt()))
    query = f"server={server.url}&token={TOKEN}&idle=off"
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{site.url}/avatar.html?{query}&avatar=packed.gltf")
        expect(page.locator("input")).to_be_enabled()
        page.goto(f"{site.url}/avatar.html?{query}&avatar=lost.glb")
        expect(page.get_by_role("status")).to_contain_text("Can't load lost.glb")
        page.route("**/v1/**", lambda route: route.abort())
        for name in "talk", "avatar", "live":
            page.goto(f"{site.url}/{name}.html")
            expect(page.get_by_role("status")).to_contain_text("emoanim serve")


def test_the_page_of_ten_lines_talks(page, site, server):
    text = (site.folder / "talk.html").read_text()
    assert len(text.splitlines()) <= 10
    text = text.replace("http://127.0.0.1:8000", server.url).replace('"512"', '"128"')
    # With no GPU, drawing an idle face would take all of a core.
    own = f"window.human = new DigitalHuman({{token: '{TOKEN}', idle: 'off'}})"
    text = text.replace("new DigitalHuman()", own)
    (site.folder / "mine.html").write_text(text)
    page.goto(f"{site.url}/mine.html")
    wait_until(lambda: np.ptp(picture(page)[64, 64]) > 30, server)  # Skin, on a white page.
    page.fill("input", "Hi!")
    page.evaluate("human.addEventListener('word', ({ detail }) => (document.title = detail.word))")
    page.click("button")
    expect(page).to_have_title("Hi!")


def test_the_microphone_example_lets_go_when_stopped_or_cut_off(page, site, server):
    page.goto(f"{site.url}/live.html?server=ws{server.url[4:]}&token={TOKEN}")
    page.evaluate("""() => {
      const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
      navigator.mediaDevices.getUserMedia = async (asked) => (window.media = await open(asked));
    }""")
    for stop in lambda: page.click("button"), lambda: page.evaluate("sockets[0].close()"):
        page.get_by_role("button", name="Listen").click()
        open_mouth = re.compile(r"Q0 (2[5-9]|[3-8]\d)")
        expect(page.locator("path")).to_have_attribute("d", open_mouth)
        page.wait_for_function("media.active")
        stop()
        page.wait_for_function("!media.active")


def test_the_docs_page_takes_a_token_and_its_form_works_as_it_stands(page, server):
    page.goto(f"{server.url}/docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(TOKEN)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_text("/v1/animate").click()
    page.get_by_role("button", name="Try it out").click()
    expect(page.locator("[data-property-name=audio] input[type=file]")).to_be_visible()
    page.locator("[data-property-name=text] input[type=text]").fill("Hi!")
    with page.expect_response("**/v1/animate") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.status == 200, answer.value.text()
