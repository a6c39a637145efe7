import asyncio
import concurrent.futures
import contextlib
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import zipfile
from fractions import Fraction
from unittest import mock

import av
import httpx
import numpy as np
import psutil
import pytest
from prometheus_client import Gauge
from starlette.exceptions import HTTPException
from starlette.requests import Request
from websockets.exceptions import ConnectionClosed, InvalidStatus

import emoanim
from emoanim import assets, errors, processes
from emoanim.face import shapes
from emoanim.serving.jobs import longest_video
from emoanim.serving.queues import WorkQueue
from emoanim.serving.service import Service
from emoanim.serving.settings import Limits, Settings
from emoanim.serving.uploads import server_folder
from tests.conftest import ROOT, wait_until
from tests.helpers import avatars
from tests.helpers.pictures import QUARTERS, first_picture, write_video
from tests.helpers.servers import TOKEN, animate, joined, live, metric, say, serving, until
from tests.helpers.sounds import SAID, SPEECH, write_channels, write_wav

MODEL, LIVE = emoanim.load(), emoanim.load("causal")
PCM = (SPEECH[:40_000] * 32767).astype("<i2")
LONG = assets.EXAMPLE_SPEECH.read_bytes()
LIMITS = {"upload-mb": 1, "seconds": 20, "render-seconds": 15, "characters": 60, "streams": 6}
LIMITS |= {"queue": 2, "stall-seconds": 3}


@pytest.fixture(scope="module")
def server():
    flags = [f"--max-{name}={value}" for name, value in LIMITS.items()]
    with serving(*flags, "--allow-origin", "https://Friend.example/") as process:
        yield process


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, timeout=100, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def wav(tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("sound") / "speech.wav", SPEECH[:40_000], 16_000)


@contextlib.contextmanager
def raw_request(server, body, length):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 100) as connection:
        head = (
            "POST /v1/animate HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: {length}\r\n\r\n"
        )
        connection.sendall(head.encode() + body)
        yield connection


def test_a_request_gives_what_the_library_gives(http, wav):
    answer = animate(
        http, wav.read_bytes(), emotions="0-1 happy, 1-2 sad", fps=24, seed=5, lips=1.5
    )
    style = emoanim.Style(lips=1.5)
    expected = MODEL.animate(wav, "0-1 happy, 1-2 sad", fps=24, seed=5, style=style)
    assert answer.headers["content-type"] == "application/json"
    np.testing.assert_allclose(answer.json()["frames"], expected.weights, atol=2e-4)


def test_uploaded_timelines_avatars_and_blank_fields(http, wav):
    table = ("C:\\My Keys.CSV", "Start;End;Emotion\n0,5;1;Joy\n")
    answer = animate(
        http, wav.read_bytes(), emotions=table, format=".Timeline.TXT", fps="", text=" "
    )
    assert answer.text == "0.5-1 happy:1\n"
    avatar = ("me.gltf", json.dumps(avatars.document()))
    answer = animate(http, wav.read_bytes(), format="glb", avatar=avatar)
    assert b"eyeBlink_L" in answer.content and b'"animations"' in answer.content
    frames = zipfile.ZipFile(
        io.BytesIO(animate(http, wav.read_bytes(), format="png", fps=1, size=32).content)
    )
    assert frames.namelist() == [f"animation_0000{index}.png" for index in range(3)]


def test_a_background_and_music_are_uploaded_and_never_named(http, wav, tmp_path):
    path, brief = (
        write_video(tmp_path / "a.mp4", [QUARTERS]),
        {"format": "mp4", "size": 32, "fps": 1},
    )
    uploads = {"background": ("a.mp4", path.read_bytes()), "music": ("a.wav", wav.read_bytes())}
    answer = animate(http, wav.read_bytes(), shot="wide", loudness=-20, **brief, **uploads)
    np.testing.assert_allclose(
        first_picture(io.BytesIO(answer.content))[1, 1], QUARTERS[0, 0], atol=25
    )
    with av.open(io.BytesIO(answer.content)) as container:
        assert container.streams.audio[0].channels == 2
    causes = {"background": "a colour like", "music": "uploaded file", "font": "uploaded file"}
    for field, cause in causes.items():
        assert cause in animate(http, wav.read_bytes(), **brief, **{field: path}).json()["detail"]


def test_warnings_go_to_the_client_however_brief_its_sound(http, tmp_path):
    brief = write_wav(tmp_path / "a.wav", SPEECH[:8], 8000).read_bytes()
    answer = animate(http, brief, emotions="2-3 happy", format="wav")
    assert answer.content.startswith(b"RIFF")
    assert "the timeline runs" in json.loads(answer.headers["emoanim-warnings"])[-1]


def test_a_channel_is_chosen_and_a_warning_names_the_field(http, tmp_path):
    path = write_channels(tmp_path / "a.wav", SPEECH[:16_000], 0 * SPEECH[:16_000])
    assert "emoanim-warnings" not in animate(http, path.read_bytes(), channel="left").headers
    answer = animate(http, path.read_bytes(), channel=2)
    assert json.loads(answer.headers["emoanim-warnings"])[0].startswith("audio is silent")
    assert animate(http, path.read_bytes(), track=2).json()["detail"].startswith("audio: no audio")


def test_text_is_spoken_with_its_emotions(http):
    answer = animate(http, text="[happy] We won! [sad] It cost us.", format="timeline.txt")
    assert re.fullmatch(r"0-(\S+) happy:1\n\1-\S+ sad:1\n", answer.text)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"emotions": "hapy"}, 400, "Did you mean 'happy'"),
        ({"emotions": ("a.srt", b"\xff\xfe")}, 400, "^emotions.srt is not UTF-8"),
        ({"format": "../x"}, 400, "unknown format"),
        ({"fps": "quick"}, 400, "frame rate"),
        ({"lips": 3}, 400, "^lips: "),
        ({"model": "whisper"}, 400, "^model: there is no such field"),
        ({"text": "Hello"}, 400, "either"),
        ({"transcript": "Привет"}, 400, "only English and Mandarin"),
        ({"format": "words.tsv"}, 400, "^animation.words.tsv needs spoken text or a transcript"),
        ({"audio": b"not sound"}, 400, "^audio is not audio"),
        ({"format": "glb", "avatar": "emoanim/assets/man.glb"}, 400, "must be woman, man, head"),
        ({"format": "glb", "avatar": ("a.glb", b"glTF")}, 400, "^avatar: "),
        ({"fps": 240}, 413, "limit of 120"),
        ({"format": "mp4", "size": 2048}, 413, "limit for a video is 0.938 seconds"),
        ({"audio": LONG, "format": "gif", "size": 16, "fps": 120}, 413, "video is 3.75 seconds"),
        ({"audio": None, "text": "a" * 61}, 413, "limit of 60 characters"),
        ({"audio": bytes(1_100_000)}, 413, "limit of 1 MB"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else None,
)
def test_refusals_name_their_cause(http, wav, fields, status, cause):
    answer = animate(http, **{"audio": wav.read_bytes()} | fields)
    assert answer.status_code == status
    assert re.search(cause, answer.json()["detail"])


def test_nothing_a_client_sends_names_a_file_on_the_server(server, http, wav, tmp_path):
    (timeline := tmp_path / "timeline.txt").write_text("0-1 happy")
    assert animate(http, wav.read_bytes(), emotions=timeline).status_code == 400
    answer = http.post("/v1/animate", data={"audio": str(wav)})
    assert "must be an uploaded file" in answer.json()["detail"]
    for playlist in (
        f"ffconcat version 1.0\nfile '{wav}'\n",
        f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.5,\n{wav}\n#EXT-X-ENDLIST\n",
    ):
        assert animate(http, playlist.encode()).status_code == 400
    with live(server, f"emotions={timeline}") as stream:
        assert json.loads(stream.recv(100))["type"] == "error"


def test_a_small_file_counts_by_its_duration(http):
    with av.open(file := io.BytesIO(), "w", "flac") as container:
        stream = container.add_stream("flac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 600), np.int16), "s16", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    assert len(file.getvalue()) < 200_000
    answer = animate(http, file.getvalue())
    assert (answer.status_code, "limit of 20 seconds" in answer.text) == (413, True)


def test_uploads_that_are_huge_endless_or_stalled_are_cut_off(server, http):
    with raw_request(server, b"", 10**12) as connection:
        assert b" 413 " in connection.recv(999)
    part = b'--x\r\nContent-Disposition: form-data; name="audio"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    unstated = http.post("/v1/animate", content=iter([part, bytes(1_100_000)]), headers=headers)
    assert unstated.status_code == 413
    with raw_request(server, part, 1000) as connection:
        assert http.get("/healthz").status_code == 200
        assert b" 408 " in connection.recv(999)
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(raw_request(server, b"", 1000)) for _ in range(15)]
        assert sorted(connection.recv(999)[9:12] for connection in crowd)[-2:] == [b"408", b"503"]


def test_headers_that_never_end_are_cut_off_and_a_quiet_stream_is_not(server):
    address, unfinished = ("127.0.0.1", httpx.URL(server.url).port), b"GET /healthz HTTP/1.1\r\n"
    with contextlib.ExitStack() as stack:
        stream = stack.enter_context(live(server))
        mute, slow, reused = (
            stack.enter_context(socket.create_connection(address, 100)) for _ in range(3)
        )
        reused.sendall(unfinished + b"Host: localhost\r\n\r\n")
        assert b" 200 " in reused.recv(999)
        for connection in slow, reused:
            connection.sendall(unfinished)
        for connection in mute, slow, reused:
            assert b"HTTP" not in connection.makefile("rb").read()
        stream.send(PCM[:1600].tobytes())
        say(stream, "finish")
        assert len(joined(until(stream, "finished"))) == 3


def test_work_that_cannot_be_stopped_is_answered_with_503_when_the_server_closes():
    async def ask():
        queue = WorkQueue(1, 1, mock.Mock(Gauge), 0)
        loop, request = asyncio.get_running_loop(), Request({"type": "http"}, asyncio.Queue().get)

        def work(_):
            loop.call_soon_threadsafe(queue.closed.set)
            finished.append(release.wait(30))

        await queue.run(work, request)

    release, finished = threading.Event(), []
    with pytest.raises(HTTPException, match="503"):
        asyncio.run(ask())
    assert not finished
    release.set()


@pytest.mark.skipif(sys.platform != "linux", reason="threads have priorities only on Linux")
def test_only_renders_wait_long_behind_other_programs(tmp_path):
    async def niceness(queue):
        request = Request({"type": "http"}, asyncio.Queue().get)
        return await queue.run(lambda _: os.nice(0), request)

    queues = Service(MODEL, Settings(), tmp_path).queues
    found = {name: asyncio.run(niceness(queue)) for name, queue in queues.items()}
    assert found.pop("render") == min(os.nice(0) + 10, 19)
    assert max(found.values()) <= os.nice(0) + 2


def test_renders_queue_apart_and_stop_when_their_clients_leave(server, http, wav):
    fields = {"audio": ("a", wav.read_bytes()), "format": (None, "webm"), "fps": (None, "120")}
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    body = httpx.Request("POST", server.url, files=fields, headers=headers).read()
    with raw_request(server, body, len(body)), raw_request(server, body, len(body)):
        wait_until(lambda: jobs_in(http, "render") == 2, server)
        full = animate(http, wav.read_bytes(), format="gif")
        assert (full.status_code, full.headers["retry-after"]) == (503, "2")
        assert animate(http, wav.read_bytes(), format="vrma").status_code == 200
        with live(server) as stream:
            stream.send(PCM.tobytes())
            say(stream, "finish")
            assert len(joined(until(stream, "finished"))) == 75
        assert jobs_in(http, "render") == 2
    wait_until(lambda: jobs_in(http, "render") == 0, server)
    # A request is counted once its folder is gone, which is after it has left the queue.
    abandoned = 'emoanim_request_seconds_count{route="/v1/animate",status="499"}'
    wait_until(
        lambda: abandoned in http.get("/metrics").text and metric(http, abandoned) > 1, server
    )
    assert metric(http, abandoned) == 2


def helpers_of(server):
    """The processes of the server's voices, aligners and exporter."""
    children = psutil.Process(server.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


@contextlib.contextmanager
def frozen_helpers(server):
    """Work that needs one of them is then certain to be still running."""
    for helper in (helpers := helpers_of(server)):
        helper.suspend()
    try:
        yield helpers
    finally:
        for helper in helpers:
            with contextlib.suppress(psutil.NoSuchProcess):
                helper.resume()


def jobs_in(http, queue):
    return metric(http, f'emoanim_jobs{{queue="{queue}"}}')


def test_edits_and_streams_are_served_while_slow_jobs_fill_their_queues(server, http, wav):
    take = json.loads(http.post("/studio/take", files={"audio": LONG}).headers["Emoanim-Take"])
    edit = {"take": take["key"], "model": "", "first": 0, "count": 50, "seed": 0}
    edit |= {"timeline": "0-1 sad", "style": {}, "phones": []}
    slow = [{"audio": LONG, "transcript": SAID}, {"text": "Hello."}] * 2
    slow.append({"audio": wav.read_bytes(), "format": "vrma"})
    with concurrent.futures.ThreadPoolExecutor(5) as pool, live(server) as talking:
        # This starts the voice's process, the exporter, and an aligner for each of two threads.
        list(pool.map(lambda fields: animate(http, **fields).raise_for_status(), slow))
        with frozen_helpers(server):
            answers = [pool.submit(animate, http, **fields) for fields in slow]
            say(talking, "text", text="Hello!")
            wait_until(lambda: jobs_in(http, "analysis") == jobs_in(http, "speech") == 2, server)
            # "auto" is as slow as a transcript, and gets the same full queue.
            assert animate(http, LONG, emotions="auto").status_code == 503
            for timeline, status in ("auto", 503), ("0-1 sad", 200):
                asked = {"take": take["key"], "timeline": timeline}
                assert http.post("/studio/timeline", data=asked).status_code == status
            assert http.get("/healthz").status_code == 200
            assert len(http.post("/studio/frames", json=edit).json()["frames"]) == 50
            assert animate(http, wav.read_bytes()).status_code == 200
            with live(server) as stream:
                stream.send(PCM.tobytes())
                say(stream, "finish")
                assert len(joined(until(stream, "finished"))) == 75
            assert not any(answer.done() for answer in answers)
        assert [answer.result().status_code for answer in answers] == [200] * 5
        until(talking, "sound")


def test_a_helper_process_that_dies_fails_its_own_call_and_is_replaced():
    with processes.use_children():
        first = processes.call("helper", os.getpid)
        with pytest.raises(emoanim.InputError, match="'speech' extra"):
            processes.call("helper", errors.require, "speech", "no_such_module")
        assert processes.call("helper", os.getpid) == first != os.getpid()
        with pytest.raises(errors.RunError, match="has stopped"):
            processes.call("helper", os._exit, 1)
        assert processes.call("helper", os.getpid) not in (first, os.getpid())
    assert processes.call("helper", os.getpid) == os.getpid()


def test_a_killed_servers_files_are_cleared_and_a_running_ones_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with server_folder() as running:
        (running / "upload").write_text("A voice")
        killed = shutil.copytree(running, running.with_name(f"{running.name}2"))  # With no lock.
        with server_folder():
            assert (running / "upload").exists() and not killed.exists()
    assert not list(tmp_path.iterdir())


def test_other_sites_cannot_drive_it(server, http, wav):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost.other.example"},
        {"Origin": "http://127.0.0.1.other.example:3000"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "127.0.0.1.other.example"},
    ):
        assert animate(http, wav.read_bytes(), headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), live(server, origin="https://other.example"):
        pass
    assert any("a page from 'https://other.example'" in line for line in server.stdout)
    for headers in {"Origin": server.url}, {"Host": "[::1]:8000"}, {"Host": "LocalHost"}:
        assert http.get("/v1/emotions", headers=headers).json() == list(MODEL.emotions)
    for origin in "https://friend.example", "http://localhost:3000", "http://127.0.0.1:5173":
        allowed = http.get("/v1/info", headers={"Origin": origin})
        assert allowed.headers["access-control-allow-origin"] == origin
        assert allowed.json()["limits"]["streams"] == 6
        with live(server, origin=origin) as stream:
            until(stream, "ready")


def test_a_minute_of_1080p_is_allowed_and_the_studio_can_ask_for_the_limit(http):
    assert longest_video("1920x1080", Fraction(60), Limits()) >= 60
    assert longest_video("512", Fraction(30), Limits()) == Limits().seconds
    assert http.get("/studio/longest-video?size=2048&fps=30").json() == {"seconds": 15 / 16}


def test_the_docs_need_no_other_host(http):
    page = http.get("/docs").text
    assert "//" not in "".join(links := re.findall(r'(?:src|href)="(.*?)"', page))
    assert {http.get(link).status_code for link in links} == {200}
    body = http.get("/openapi.json").json()["paths"]["/v1/animate"]["post"]["requestBody"]
    assert list(body["content"]) == ["multipart/form-data"]


def test_streams_share_steps_and_each_gets_its_own_files_frames(server, http):
    emotions = MODEL.emotions

    def perform(number):
        data, size = np.roll(PCM, 5000 * number).tobytes(), 333 + 1500 * number
        with live(server, f"seed={number}&lips={1 + number % 2 / 2}") as stream:
            say(stream, "emotion", emotion=emotions[number + 1])
            for start in range(0, len(data), size):  # Some cut a sample in two.
                stream.send(data[start : start + size])
            say(stream, "finish")
            return until(stream, "finished")

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        results = list(pool.map(perform, range(5)))
    for number, messages in enumerate(results):
        options = {"seed": number, "style": emoanim.Style(lips=1 + number % 2 / 2)}
        sound = np.roll(PCM, 5000 * number)
        expected = LIVE.animate(sound, emotions[number + 1], sample_rate=16_000, **options)
        assert messages[0]["names"] == list(shapes.NAMES)
        np.testing.assert_array_equal(joined(messages, "times"), expected.times)
        np.testing.assert_allclose(joined(messages), expected.weights, atol=2e-4)
        np.testing.assert_allclose(joined(messages, "head"), expected.head, atol=2e-3)
    streams, steps = (metric(http, f"emoanim_batch_streams_{part}") for part in ("sum", "count"))
    assert streams > steps


def test_cues_reach_the_face_in_a_request_and_live(server, http, wav):
    answer = animate(http, wav.read_bytes(), emotions="sad, 0.2-0.9 cheekPuff")
    assert np.array(answer.json()["frames"])[15, shapes.INDEX["cheekPuff"]] == 1
    with live(server) as stream:
        say(stream, "cue", cue="happy")
        assert "cues alone" in until(stream, "error")[-1]["message"]
        say(stream, "cue", cue="cheekPuff:0.8")
        stream.send(bytes(16_000))
        say(stream, "finish")
        assert joined(until(stream, "finished"))[10, shapes.INDEX["cheekPuff"]] == 0.8


def test_a_transcript_is_typed_or_uploaded(http):
    fields = {"audio": LONG, "format": "words.tsv"}
    typed = animate(http, transcript=SAID, **fields)
    assert "puppy\t" in typed.text
    assert animate(http, transcript=("a.txt", SAID.encode()), **fields).text == typed.text


def test_a_stream_may_ask_for_a_files_look_ahead(server):
    with live(server, "lookahead=long") as stream:
        stream.send(PCM.tobytes())
        say(stream, "finish")
        frames = joined(until(stream, "finished"))
    np.testing.assert_allclose(frames, MODEL.animate(PCM, sample_rate=16_000).weights, atol=3e-4)


def test_an_interruption_drops_what_waits_and_the_next_utterance_is_whole(server):
    with live(server, "encoding=float32&sample_rate=8000") as stream:
        say(stream, "emotion", emotion="sad")
        for _ in range(4):
            stream.send(np.tile(SPEECH[:40_000], 6).tobytes())  # Two minutes in all.
        say(stream, "finish")
        say(stream, "interrupt")
        messages = until(stream, "interrupted") + until(stream, "interrupted")
        assert sum(len(message.get("frames", ())) for message in messages) < 30 * 60
        stream.send(SPEECH[:9000].tobytes())
        say(stream, "finish")
        messages = until(stream, "finished")
    assert {message["utterance"] for message in messages} == {2}
    expected = LIVE.animate(SPEECH[:9000], "sad", sample_rate=8000, seed=2)
    np.testing.assert_allclose(joined(messages)[9:], expected.weights[9:], atol=2e-4)


def test_the_face_does_not_jump_between_utterances(server):
    with live(server, "emotions=happy") as stream:
        for emotion in "happy", "sad":
            say(stream, "emotion", emotion=emotion)
            stream.send(bytes(32_000))
            say(stream, "finish")
        messages = until(stream, "finished") + until(stream, "finished")
    smile = joined(messages)[:, shapes.INDEX["mouthSmileLeft"]]
    assert smile[29] > 0.7 > 0.1 > smile[40]
    assert np.abs(np.diff(smile)).max() < 0.2
    assert np.abs(np.diff(joined(messages, "head"), axis=0)).max() < 2.5


def test_a_bad_client_costs_only_its_own_stream(server, http):
    with live(server) as good, live(server, "encoding=float32") as bad, live(server) as large:
        good.send(PCM[:20_000].tobytes())
        for text in "{", '{"type": "dance"}', '{"type": "emotion", "emotion": "hapy"}':
            good.send(text)
        bad.send(np.full(999, np.nan, np.float32).tobytes())
        assert "NaN" in until(bad, "error")[-1]["message"]
        with pytest.raises(ConnectionClosed, match="1009|no close frame"):
            large.send(bytes(2**23 + 2))
            until(large, "never")
        with live(server) as vanishing:
            vanishing.send(PCM.tobytes())
            vanishing.socket.shutdown(socket.SHUT_RDWR)
        good.send(PCM[20_000:].tobytes())
        say(good, "finish")
        messages = until(good, "finished")
    assert [message["type"] for message in messages].count("error") == 3
    expected = LIVE.animate(PCM, sample_rate=16_000)
    np.testing.assert_allclose(joined(messages), expected.weights, atol=2e-4)
    wait_until(lambda: metric(http, "emoanim_streams") == 0, server)


def test_streams_past_the_limit_are_refused(server, http):
    with contextlib.ExitStack() as stack:
        for _ in range(6):
            until(stack.enter_context(live(server)), "ready")
        refused = stack.enter_context(live(server))
        assert "limit of 6 streams" in until(refused, "error")[0]["message"]
        with pytest.raises(ConnectionClosed, match="1013"):
            refused.recv(100)
    wait_until(lambda: metric(http, "emoanim_streams") == 0, server)


def test_the_example_client(server, tmp_path):
    path = write_wav(tmp_path / "speech.wav", SPEECH[:16_000], 16_000)
    command = [sys.executable, ROOT / "examples/live_client.py", path, f"ws{server.url[4:]}"]
    printed = subprocess.run(command, capture_output=True, check=True, timeout=100).stdout
    jaw = LIVE.animate(path, "happy").weights[:, shapes.INDEX["jawOpen"]]
    np.testing.assert_allclose(np.loadtxt(io.BytesIO(printed))[:, 1], jaw, atol=2e-4)


def test_a_token_no_late_compiling_and_draining(wav, tmp_path):
    with (
        concurrent.futures.ThreadPoolExecutor(1) as pool,
        serving(EMOANIM_TOKEN=TOKEN, JAX_LOG_COMPILES="1", TMPDIR=str(tmp_path)) as server,
        httpx.Client(base_url=server.url, timeout=100, trust_env=False) as http,
    ):
        assert [http.get(path).status_code for path in ("/", "/healthz")] == [200, 200]
        for path in "/metrics", f"/v1/emotions?token={TOKEN}":
            assert http.get(path, headers={"Authorization": b"Basic \xff"}).status_code == 401
        with pytest.raises(InvalidStatus, match="401"), live(server, "token=wrong"):
            pass
        http.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "avatars.example"})
        assert animate(http, wav.read_bytes(), lips=0.5).status_code == 200
        # Scaled lips take two runs of the network, so even one such stream makes a batch.
        for lookahead in "short", "long":
            with live(server, f"token={TOKEN}&lips=0.5&lookahead={lookahead}") as batched:
                batched.send(PCM[:20_000].tobytes())
                until(batched, "frames")

        animate(http, text="Hi.").raise_for_status()
        with (
            live(server, f"token={TOKEN}") as speaking,
            live(server, f"token={TOKEN}") as idle,
            frozen_helpers(server) as voices,  # There are two where Kokoro is downloaded.
        ):
            endless = pool.submit(animate, http, text="Hi.")
            wait_until(lambda: jobs_in(http, "speech") == 1, server)
            speaking.send(PCM[:20_000].tobytes())
            messages = until(speaking, "frames")
            server.send_signal(signal.SIGTERM)
            assert "shutting down" in until(idle, "error")[-1]["message"]
            assert http.get("/healthz").status_code == 503
            assert animate(http, wav.read_bytes()).status_code == 503
            speaking.send(PCM[20_000:].tobytes())
            say(speaking, "finish")
            assert len(joined(messages + until(speaking, "finished"))) == 75
            assert server.wait(100) == 0 and endless.result().status_code == 503
            assert {voice.is_running() for voice in voices} == {False}
            assert not list(tmp_path.glob("emoanim*"))
    assert "ompil" not in server.printed and TOKEN not in server.printed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "0.0.0.0"], "EMOANIM_TOKEN"),
        (["--host", ""], "EMOANIM_TOKEN"),
        (["--token", "short"], "16 or more"),
        (["--allow-origin", "*"], "an origin is like"),
        (["--max-streams", "0"], "whole number"),
    ],
)
def test_unsafe_flags_are_refused_before_anything_is_bound(cli, flags, cause):
    status, printed = cli("serve", "--model", "no-such-model", *flags)
    assert status == 2 and cause in printed
