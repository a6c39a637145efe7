import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from emoanim import Animation, assets
from emoanim.audio.decode import open_sound
from emoanim.face import landmarks, shapes
from emoanim.inference.frame_rate import parse_frame_rate

JAW, SMILE = shapes.INDEX["jawOpen"], shapes.INDEX["mouthSmileLeft"]
SOUND = open_sound(np.full(8000, 0.1), 8000)


def made(seed=0, count=40, fps=30):
    rng = np.random.default_rng(seed)
    weights, head = rng.random((count, 52), np.float32), rng.uniform(-20, 20, (count, 3))
    return Animation(weights, parse_frame_rate(fps), SOUND, head=head)


@settings(max_examples=40)
@given(
    st.sampled_from([".json", ".csv", ".npz", ".npy", ".livelink.csv", ".a2f.json"]),
    st.integers(2, 90),
    st.sampled_from([12.5, 24, 29.97, 30, 50, 60, 90]),
)
def test_what_was_saved_loads_as_it_was(tmp_path_factory, ending, count, fps):
    path, saved = tmp_path_factory.mktemp("curves") / f"a{ending}", made(count, count, fps)
    saved.save(path)
    loaded = Animation.load(path, fps=fps if ending == ".npy" else None)
    assert loaded.fps == saved.fps
    np.testing.assert_allclose(loaded.weights, saved.weights, atol=1e-4)
    if ending in (".npy", ".a2f.json"):
        assert loaded.head is None
    else:
        np.testing.assert_allclose(loaded.head, saved.head, atol=1e-3)


def test_landmarks_load_too(tmp_path):
    points = np.arange(2 * landmarks.COUNT * 3, dtype=np.float32).reshape(2, -1, 3)
    for name in "a.json", "a.npz", "a.npy":
        Animation(None, Fraction(30), SOUND, points).save(tmp_path / name)
        np.testing.assert_array_equal(Animation.load(tmp_path / name).points, points)


def test_a_table_may_be_edited_in_a_spreadsheet(tmp_path):
    rows = [
        "Time (s);Jaw Open;MOUTHSMILE;take;headYaw",
        "0;0;1,2;start;",
        "0,03;;1;;",
        "0,07;0,2;1",
    ]
    rows += ["", "0,1;0,3;1;;10", "0,2;0,6;1", "0,23;0,7;1", "0,27;0,8;1", "0,3;0,9;1"]
    (tmp_path / "a.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    with pytest.warns(emoanim.InputWarning) as caught:
        loaded = Animation.load(tmp_path / "a.csv")
    assert "left out: take" in str(caught[0].message) and "cut to" in str(caught[1].message)
    assert loaded.fps == 30 and (loaded.head == [10, 0, 0]).all()
    np.testing.assert_allclose(loaded.weights[:, JAW], np.arange(10) / 10, atol=0.02)
    assert (loaded.weights[:, shapes.group("mouthSmile")] == 1).all()


def test_a_few_keys_are_filled_in_and_fitted_to_a_sound(tmp_path):
    (tmp_path / "a.csv").write_text("time,jawOpen\n0,0\n1,1\n2,0\n")
    assert Animation.load(tmp_path / "a.csv").weights[[15, 30, 45], JAW].tolist() == [0.5, 1, 0.5]
    with pytest.warns(emoanim.InputWarning, match="the curves last 2.03 s"):
        loaded = Animation.load(tmp_path / "a.csv", audio=assets.EXAMPLE_SPEECH, fps=10)
    assert len(loaded) == np.ceil(10 * loaded.sound.seconds) and loaded.weights[10, JAW] == 1


def test_azures_events_are_joined(tmp_path):
    rows = np.zeros((6, 55))
    rows[:, 17] = np.arange(6) / 10
    events = [{"FrameIndex": n, "BlendShapes": rows[n : n + 3].tolist()} for n in (0, 3)]
    for document, count in (events[0], 3), (events, 6):
        (tmp_path / "a.json").write_text(json.dumps(document))
        loaded = emoanim.Animation.load(tmp_path / "a.json")
        assert loaded.fps == 60
        np.testing.assert_allclose(loaded.weights[:, shapes.INDEX["jawOpen"]], rows[:count, 17])
    (tmp_path / "a.json").write_text(json.dumps(events[::-1]))
    with pytest.raises(emoanim.InputError, match="gaps"):
        emoanim.Animation.load(tmp_path / "a.json")


def test_a_real_take_has_its_sides_true(shared):
    loaded = Animation.load(shared / "formats/livelink_2021_30fps.csv")
    assert round(loaded.fps) == 30
    first = dict(zip(loaded.names, loaded.weights[0], strict=True))
    assert (first["jawLeft"], first["jawRight"]) == (pytest.approx(0.0185, abs=1e-4), 0)


def test_the_eyes_of_a_real_recording_turn_against_its_head(shared, tmp_path):
    header, *rows = (shared / "formats/livelink_udp_head_motion.csv").read_text().splitlines()
    timed = [f"12:00:{i // 60:02}:{i % 60:02}.000,{row}" for i, row in enumerate(rows)]
    (tmp_path / "a.csv").write_text("\n".join([f"Timecode,{header}", *timed]))
    loaded = Animation.load(tmp_path / "a.csv")
    look = dict(zip(loaded.names, loaded.weights.T, strict=True))
    left = look["eyeLookOutLeft"] - look["eyeLookInLeft"]
    down = look["eyeLookDownLeft"] - look["eyeLookUpLeft"]
    assert np.corrcoef(left, loaded.head[:, 0])[0, 1] < -0.8
    assert np.corrcoef(down, loaded.head[:, 1])[0, 1] < -0.3


def test_the_command_writes_a_character_a_video_and_mapped_curves(cli, tmp_path):
    (saved := made(count=3)).save(tmp_path / "a.json")
    outputs = ["-o", tmp_path / "a.glb", "-o", tmp_path / "a.mp4", "-o", tmp_path / "a.wav"]
    assert cli("convert", tmp_path / "a.json", *outputs, "--size", 32)[0] == 0
    assert (tmp_path / "a.glb").read_bytes().startswith(b"glTF")
    with av.open(tmp_path / "a.mp4") as video:
        assert len(list(video.decode(video=0))) == 3

    (tmp_path / "map.yaml").write_text(
        "gains: {jawOpen: 0.5}\nmirror: true\nnames: {jawOpen: Gape}"
    )
    mapped = ["-o", tmp_path / "b.csv", "--map-curves", "--mapping", tmp_path / "map.yaml"]
    assert cli("convert", tmp_path / "a.json", *mapped)[0] == 0
    loaded = Animation.load(tmp_path / "b.csv")
    np.testing.assert_allclose(loaded.weights[:, JAW], saved.weights[:, JAW] / 2, atol=2e-4)
    mirrored = saved.weights[:, shapes.MIRROR[SMILE]]
    np.testing.assert_allclose(loaded.weights[:, SMILE], mirrored, atol=2e-4)
    np.testing.assert_allclose(loaded.head, saved.head * [-1, 1, -1], atol=2e-4)
    assert "needs a mapping" in cli("convert", tmp_path / "a.json", *mapped[:3])[1]
    assert "replace an input" in cli("convert", tmp_path / "a.json", "-o", tmp_path / "a.json")[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no curves"),
        (b"glTF\0\0", "read from JSON, CSV"),
        (b"\x93NUMPY\x01", "no whole NumPy file"),
        (b"{", "not valid JSON"),
        (b"[]", "need 'names' and 'frames'"),
        ({"version": 9}, "Upgrade"),
        ({"frames": [[0], [0, 1]]}, "each of 1 numbers"),
        ({"frames": [[None]]}, "each of 1 numbers"),
        ({"head": [[0, 0, 0]] * 2}, "1 frames of weights, and 2"),
        ({"names": ["gape"]}, "none of ARKit's"),
        ({"fps": 0}, "frame rate"),
        (b"time,jawOpen\n0,wide", "line 2: 'wide' is no number"),
        (b"time,jawOpen\n1,0\n0.5,0", "line 3 needs a time"),
        (b"jawOpen,time\n1,0\n0.5", "line 3 needs a time"),
        (b"time,jawOpen\n0,0\n1e9,0", "Are its times in seconds"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, tmp_path, content, cause):
    if isinstance(content, dict):
        content = json.dumps({"names": ["jawOpen"], "frames": [[0]]} | content).encode()
    (tmp_path / "a").write_bytes(content)
    status, printed = cli("convert", tmp_path / "a", "-o", tmp_path / "b.json")
    assert status == 2 and cause in printed
