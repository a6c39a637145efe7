import io
import socket
import struct
import sys
import threading
import types
from fractions import Fraction

import numpy as np
import pytest
from pythonosc.osc_packet import OscPacket
from scipy.spatial.transform import Rotation

import emoanim
from emoanim.face import shapes
from emoanim.live import datagrams, sending, sources
from tests.helpers.sounds import SPEECH, write_wav

MODEL = emoanim.load()
PCM = (SPEECH[:12_000] * 32767).astype("<i2")


@pytest.fixture
def receive(cli):
    """Runs the command against a receiver on loopback, and returns the datagrams."""

    def run(*arguments):
        with socket.socket(type=socket.SOCK_DGRAM) as receiver:
            receiver.bind(("127.0.0.1", 0))
            got = []
            thread = threading.Thread(
                target=lambda: got.extend(iter(lambda: receiver.recv(9999), b"end"))
            )
            thread.start()
            try:
                status, printed = cli("live", *arguments, "--port", receiver.getsockname()[1])
            finally:
                receiver.sendto(b"end", receiver.getsockname())
                thread.join()
        assert status == 0, printed
        return got

    return run


@pytest.fixture
def give_input(tmp_path, monkeypatch):
    with (tmp_path / "input").open("w+b") as file:
        monkeypatch.setattr(sys, "stdin", file)
        yield (tmp_path / "input").write_bytes


def read_live_link(data):
    file = io.BytesIO(data[1:])
    device, subject = (file.read(int.from_bytes(file.read(4))).decode() for _ in range(2))
    frame, part, top, bottom, count, *values = struct.unpack(">ifiiB61f", file.read())
    assert (data[0], count) == (6, 61)
    return device, subject, (frame, part), Fraction(top, bottom), values


def test_a_real_datagram_is_written_again_byte_for_byte(shared):
    real = (shared / "formats/livelink_udp_packet.bin").read_bytes()
    assert datagrams.live_link_packet(*read_live_link(real)) == real


def test_a_file_goes_out_as_live_link_face(receive, tmp_path):
    path = write_wav(tmp_path / "a.wav", SPEECH[:12_000], 16_000)
    got = receive(path, "-e", "happy, sad", "--subject", "Zoë", "--fps", "29.97")
    devices, subjects, frames, rates, values = zip(*map(read_live_link, got), strict=True)
    expected = MODEL.animate(path, "happy, sad", fps=29.97)
    assert (len(devices[0]), subjects[0], rates[0]) == (36, "Zoë", Fraction(30_000, 1001))
    assert [frame for frame, _ in frames] == list(range(len(expected)))
    np.testing.assert_allclose(np.array(values)[:, :52], expected.weights, atol=1e-6)


@pytest.mark.parametrize(("to", "mouth"), [("vmc", "A"), ("VMC-ARKit", "JawOpen")])
def test_standard_input_goes_out_as_vmc(receive, give_input, to, mouth):
    give_input(PCM.tobytes() + b"\0")
    got = receive("-", "--to", to, "-e", "happy", "--fps", 30)
    assert max(map(len, got)) <= 1400
    frames, turns, values = [], [], {}
    for message in (timed.message for data in got for timed in OscPacket(data).messages):
        if message.address == "/VMC/Ext/Blend/Val":
            values[message.params[0]] = message.params[1]
        elif message.address == "/VMC/Ext/Bone/Pos":
            turns.append(message.params[4:])
        elif message.address == "/VMC/Ext/Blend/Apply":
            frames, values = [*frames, values], {}
    expected = emoanim.animate(PCM, "happy", sample_rate=16_000, model="causal")
    jaw = expected.weights[:, shapes.INDEX["jawOpen"]]
    assert np.corrcoef([frame[mouth] for frame in frames], jaw)[0, 1] > 0.6
    assert np.mean([frame.get("Joy", frame.get("MouthSmileLeft")) for frame in frames]) > 0.4
    # In Unity a character faces +Z, and its left is -X.
    yaws = -Rotation.from_quat(turns).as_euler("YXZ", degrees=True)[:, 0]
    np.testing.assert_allclose(yaws, expected.head[:, 0], atol=0.01)


@pytest.mark.parametrize(
    ("lagging", "expected"), [(0, [0, 0.1, 0.2, 5.2, 5.3]), (2, [0, 0, 0.1, 5.1, 5.2])]
)
def test_frames_keep_the_sounds_pace_and_rush_only_to_catch_up(monkeypatch, lagging, expected):
    clock, sent = [100.0], []
    fake = types.SimpleNamespace(
        monotonic=lambda: clock[-1], sleep=lambda seconds: clock.append(clock[-1] + seconds)
    )
    monkeypatch.setattr(sending, "time", fake)

    def chunks():
        for times in [0, 0.1, 0.2], [0.3, 0.4]:
            yield emoanim.Chunk(np.array(times), np.zeros((len(times), 52)), None, None)
            sent.extend(clock[-len(times) :])
            clock.append(clock[-1] + 5)

    receiver = sending.resolve("127.0.0.1", 9)
    assert sending.send(chunks(), lambda *_: [], receiver, lambda: len(clock) <= lagging) == 5
    np.testing.assert_allclose(sent, np.add(expected, 100))


@pytest.mark.parametrize(
    ("period", "speed", "waited", "is_behind"),
    [
        (0.02, 1, 2, True),
        (0.125, 1, 2, True),  # As arecord writes.
        (0.125, 1, 0.1, False),  # It has caught up.
        (0.02, 1000, 2, False),  # A file.
        (0.125, 1.2, 2, False),  # A synthesiser that is a little faster than speech.
        (1.5, 1, 2, False),  # One that writes a sentence at a time.
    ],
)
def test_only_a_recorders_waiting_sound_counts_as_delay(period, speed, waited, is_behind):
    arrivals = np.ceil(np.arange(1, 151) / 50 / period) * period / speed
    assert sources.lags_live_sound(arrivals.tolist(), waited) == is_behind


def test_typed_emotions_reach_a_microphones_stream(monkeypatch):
    class Microphone(io.BytesIO):
        def read(self, count):
            return np.zeros((count, 1), np.float32), False

    fake = types.SimpleNamespace(InputStream=lambda *_, **__: Microphone())
    monkeypatch.setitem(sys.modules, "sounddevice", fake)
    monkeypatch.setattr(sys, "stdin", io.StringIO("hapy\n\nHappy\n"))
    chunks = sources.from_microphone(MODEL.stream(), None, 16_000)
    weights = emoanim.Chunk.join([next(chunks) for _ in range(200)]).weights
    assert weights[-1, shapes.INDEX["mouthSmileLeft"]] > 0.5


def test_bad_input_is_refused(cli, give_input):
    give_input(b"RIFF" + bytes(999))
    for arguments, cause in (
        (["-"], "takes raw samples"),
        ([], "give one of"),
        (["-", "--subject", ""], "subject"),
        (["-", "--to", "osc"], "invalid choice"),
    ):
        status, printed = cli("live", *arguments)
        assert status == 2 and cause in printed
