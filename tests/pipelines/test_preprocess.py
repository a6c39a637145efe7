"""Real clips with faults put in, through the real pipeline."""

import contextlib
import csv
import filecmp
import os
import shutil
import signal
import subprocess
import sys
from fractions import Fraction

import boto3
import numpy as np
import psutil
import pytest
import tensorflow_datasets as tfds
from apache_beam.io.tfrecordio import _TFRecordUtil
from PIL import Image

from benchmarks import interviews
from benchmarks.footage import delayed, read_clip, write_clip
from emoanim import assets
from emoanim.dataset.manifest import SPLITS
from emoanim.dataset.reader import Dataset
from emoanim.errors import InputError
from emoanim.face import mouth, shapes
from emoanim.labellers.recogniser import ScoreRecogniser
from tests.conftest import ROOT, finish, free_port, start, wait_until
from tests.helpers.sounds import write_wav

LOCAL = ["--runner=FnApiRunner", "--held-out=0"]
HOSTILE = '=1+<script>alert(1)<b>\'é, "x".mp4'


def rows_of(folder):
    with (folder / "clips.csv").open(encoding="utf-8") as file:
        return {row["path"]: row for row in csv.DictReader(file)}


def records_of(folder):
    by_path = {}
    for record in (r for split in SPLITS for r in Dataset(folder).split(split)):
        by_path.setdefault(record.path, []).append(record)
    return by_path


def workers_of(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        children = psutil.Process(process.pid).children()
        return [child for child in children if "local_worker" in " ".join(child.cmdline())]


def resized(picture, width, height):
    return np.asarray(Image.fromarray(picture).resize((width, height)))


def pasted(picture, width, height, left, top):
    canvas = np.full((height, width, 3), 90, np.uint8)
    canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return canvas


@pytest.fixture(scope="module")
def messy(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("messy")
    pictures, sound = read_clip(shared / "data/grid/bbaf5a.mp4")
    other, other_sound = read_clip(shared / "data/unseen/grid_brbk7n.mpg")
    long_pictures, _ = read_clip(shared / "data/unseen/hdtf_1.mp4")
    reading = read_clip(shared / "data/unseen/hdtf_4.mp4")[1]
    black = np.zeros_like(pictures[0])
    card = pasted(np.full((30, 200, 3), 255, np.uint8), 360, 288, 80, 120)

    write_clip(folder / HOSTILE, pictures, sound)
    write_clip(folder / "late.mp4", pictures, delayed(sound, 0.36))
    write_clip(folder / "early.avi", pictures, delayed(sound, -0.24))
    write_clip(folder / "rotated.mov", (np.rot90(p, -1) for p in pictures), sound, rotation=90)
    write_clip(
        folder / "squeezed.mp4",
        (resized(p, 180, 288) for p in pictures),
        sound,
        pixel_aspect=Fraction(2),
    )
    kept = [n for n in range(75) if n > 30 or n % 2 == 0]
    write_clip(folder / "variable.mkv", [pictures[n] for n in kept], sound, [n / 25 for n in kept])
    write_clip(
        folder / "offset.ts", pictures, sound[4800:], 10 + np.arange(75) / 25, sound_start=10.3
    )
    write_clip(folder / "ten-bit.mp4", pictures, sound, pixel_format="yuv420p10le")
    write_clip(
        folder / "small-in-4k.mp4",
        (pasted(p, 3840, 2160, 2900, 400) for p in pictures[:60]),
        sound[:38_400],
    )
    write_clip(
        folder / "titles.mp4", [black] * 12 + [card] * 13 + pictures, np.pad(sound, (16_000, 0))
    )
    write_clip(
        folder / "cut.mp4",
        pictures + other,
        np.concatenate([np.resize(sound, 48_000), other_sound]),
    )
    write_clip(
        folder / "pair.mp4", (np.hstack([other[n // 4], pictures[n]]) for n in range(75)), sound
    )
    takes = [
        interviews.read_take(shared / "data/javased" / name, name[:2])
        for name in ("09-01-02_01.mp4", "04-01-02_01.mp4")
    ]
    interviews.interview(folder / "interview.mp4", takes)
    interviews.split_screen(folder / "split.mp4", takes)
    hidden = (interviews.lettered(picture, 0.655) for picture in takes[0].pictures[:40])
    write_clip(folder / "subtitled.mp4", hidden, takes[0].sound[:25_600])
    write_clip(folder / "twins.mp4", (np.hstack([p, p]) for p in pictures), sound)
    write_clip(folder / "dubbed.mp4", (resized(p, 256, 256) for p in long_pictures), reading)
    write_clip(folder / "mute.mp4", pictures, None)
    write_clip(folder / "silent.mp4", pictures[:25], 0 * sound[:16_000])
    write_clip(folder / "faceless.mp4", [card] * 50, sound[:32_000])
    # Two segments, with the sentence across their border.
    talk, second = np.resize(sound, 48_000), np.zeros(16_000)
    write_clip(
        folder / "long.mp4",
        [black] * 350 + pictures + [black] * 150 + pictures + [black] * 125,
        np.concatenate([*[second] * 14, talk, *[second] * 6, talk, *[second] * 5]),
    )
    cut_short = write_clip(
        folder / "cut-short.mp4",
        pictures * 2,
        np.tile(np.resize(sound, 48_000), 2),
        options={"movflags": "+faststart"},
    )
    cut_short.write_bytes(cut_short.read_bytes()[: cut_short.stat().st_size * 55 // 100])
    (folder / "no-index.mp4").write_bytes((folder / "late.mp4").read_bytes()[:20_000])
    (folder / "empty.mp4").touch()
    shutil.copy(shared / "data/javased/03-02-03_01.mp4", folder / "lone-happy.mp4")
    return folder


@pytest.fixture(scope="module")
def result(messy, tmp_path_factory):
    output = tmp_path_factory.mktemp("result") / "data"
    finish(start("preprocess", messy, "-o", output, "--crops", *LOCAL))
    return output


@pytest.fixture
def few(shared, tmp_path):
    folder = tmp_path / "few"
    folder.mkdir()
    for path in sorted((shared / "data/grid").iterdir())[:3]:
        shutil.copyfile(path, folder / path.name)
    return folder


@pytest.mark.parametrize(
    ("name", "offset", "delay_ms"),
    [
        ("late.mp4", 0.36, 360),
        ("early.avi", -0.24, -240),
        ("rotated.mov", 0, 0),
        ("squeezed.mp4", 0, 0),
        ("variable.mkv", 0, 0),
        ("offset.ts", -0.236, 0),  # The stream starts with 64 ms of AAC's priming.
        ("ten-bit.mp4", 0, 0),
        ("small-in-4k.mp4", 0, 0),
        ("titles.mp4", 1, 0),
        ("cut.mp4", 0, 0),
        ("pair.mp4", 0, 0),
        ("cut-short.mp4", 0, 0),
        ("long.mp4", 23, 0),
    ],
)
def test_crooked_footage_gives_the_clean_clips_lips_on_its_sounds_clock(
    result, name, offset, delay_ms
):
    records = records_of(result)
    (clean,), record = records[HOSTILE], records[name][-1 if name == "long.mp4" else 0]
    slack = 40
    assert int(rows_of(result)[name]["audio_delay_ms"]) == pytest.approx(delay_ms, abs=slack)
    assert 1000 * record.audio_delay == pytest.approx(delay_ms, abs=slack)
    times = record.start + record.times[record.valid] - offset
    inside = (times > 0.4) & (times < 2.3)
    assert inside.sum() > 30
    gaps = mouth.lip_gap(record.weights[record.valid])[inside]
    best = max(
        np.corrcoef(gaps, np.interp(times[inside] + shift, clean.times, clean.lip_gap))[0, 1]
        for shift in np.arange(-slack, slack + 1, 10) / 1000
    )
    assert best > 0.95
    assert np.percentile(gaps, 95) == pytest.approx(
        np.percentile(clean.lip_gap[10:58], 95), rel=0.2
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("twins.mp4", "several faces"),
        ("dubbed.mp4", "voice is not the face's"),
        ("subtitled.mp4", "mouth hidden"),
        ("mute.mp4", "no sound"),
        ("silent.mp4", "no sound"),
        ("faceless.mp4", "no face"),
        ("no-index.mp4", "truncated"),
        ("empty.mp4", "empty"),
    ],
)
def test_unusable_footage_is_a_row_with_its_reason(result, name, reason):
    row = rows_of(result)[name]
    assert row["status"] == "skipped"
    assert reason in row["reason"]
    assert name not in records_of(result)


def test_titles_are_masked_cuts_are_followed_and_truncation_is_noted(result, messy):
    rows, records = rows_of(result), records_of(result)
    assert len(rows) == len(list(messy.iterdir()))
    assert records["titles.mp4"][0].valid.tolist() == [False] * 25 + [True] * 75
    assert [part.valid.tolist() for part in records["cut.mp4"]] == [[True] * 75] * 2
    assert "truncated" in rows["cut-short.mp4"]["notes"]
    assert float(rows["long.mp4"]["seconds"]) == pytest.approx(31, abs=0.1)
    assert records["long.mp4"][-1].start == pytest.approx(23, abs=0.1)


def test_people_are_found_across_clips_shots_and_a_split_screen(result):
    speakers = {path: [r.speaker for r in own] for path, own in records_of(result).items()}
    assert len(set(speakers["interview.mp4"])) == 2
    assert speakers["split.mp4"] == speakers["interview.mp4"]
    assert records_of(result)["split.mp4"][1].start == pytest.approx(2.76, abs=0.7)
    (he,), (first, second) = speakers.pop(HOSTILE), speakers["cut.mp4"]
    assert first == he != second
    for name in "rotated.mov", "squeezed.mp4", "small-in-4k.mp4", "pair.mp4", "long.mp4":
        assert set(speakers[name]) == {he}
    assert len({name for own in speakers.values() for name in own}) == 5


def test_a_lone_happy_clip_stays_happy_and_grid_stays_neutral(result):
    records = records_of(result)
    (happy,), (neutral,) = records["lone-happy.mp4"], records[HOSTILE]
    assert rows_of(result)["lone-happy.mp4"]["recognised"] == "happy"
    assert happy.weights[happy.valid][:, shapes.group("mouthSmile")].mean() > 0.25
    assert [span.strengths for span in neutral.spans] == [{}]
    # He squints at rest. Three seconds of him are enough to remove most of that.
    squint = shapes.group("eyeSquint")
    assert neutral.weights[:, squint].mean() < neutral.scores[:, squint].mean() / 2
    assert neutral.weights[:, shapes.EXPRESSIVE & ~squint].mean(axis=0).max() < 0.1
    assert np.corrcoef(mouth.lip_gap(neutral.weights), neutral.lip_gap)[0, 1] > 0.99
    np.testing.assert_allclose(neutral.probabilities.sum(axis=1), 1, atol=0.01)


def test_names_stay_text_in_the_report_and_the_table(result):
    page = (result / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "data:image/jpeg" in page
    assert "voice is not the face" in page
    assert "'" + HOSTILE in rows_of(result)


def test_tfds_and_beam_read_what_was_written(result):
    info = tfds.builder_from_directory(result).info
    (shard,) = result.glob("*train.tfrecord*")
    with shard.open("rb") as file:
        payloads = list(iter(lambda: _TFRecordUtil.read_record(file), None))
    assert info.splits["train"].num_examples == len(payloads) == len(Dataset(result).split("train"))
    example = info.features.deserialize_example_np(payloads[0])
    np.testing.assert_array_equal(example["weights"], Dataset(result).split("train")[0].weights)


@pytest.mark.long
def test_dask_workers_write_the_same_records_and_a_cache_saves_tracking(result, messy, tmp_path):
    cache = shutil.copytree(result / "cache", tmp_path / "cache")
    shutil.rmtree(cache / "models")
    for track in sorted(cache.glob("tracks/*/*"), key=lambda path: path.stat().st_size)[:4]:
        track.unlink()
    script = [
        ROOT / "launch/dask_local.sh",
        messy,
        "-o",
        tmp_path / "data",
        "--cache",
        cache,
        "--crops",
        "--held-out=0",
    ]
    environment = os.environ | {"PORT": str(free_port()), "PYTHON": sys.executable}
    process = subprocess.Popen(
        script, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert "tracked 4 of" in finish(process)
    for path in [*result.glob("*.tfrecord*"), result / "clips.csv"]:
        assert filecmp.cmp(tmp_path / "data" / path.name, path, shallow=False)


@pytest.mark.long
def test_a_killed_run_is_not_whole_and_reruns_track_only_what_is_new(few, tmp_path, shared):
    output = tmp_path / "data"
    command = ["preprocess", few, "-o", output, *LOCAL, "--direct_num_workers=1"]
    process = start(*command)
    wait_until(lambda: list(output.glob("cache/tracks/*/*.safetensors")), process)
    helpers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    finish(process, status=-signal.SIGKILL)
    assert all(helper.status() == "zombie" for helper in psutil.wait_procs(helpers, 10)[1])
    with pytest.raises(InputError, match="not a whole data set"):
        Dataset(output)
    assert not (output / "dataset_info.json").exists()
    done = len(list(output.glob("cache/tracks/*/*.safetensors")))
    assert f"tracked {3 - done} of 3" in finish(start(*command))

    changed, renamed, _ = sorted(few.iterdir())
    shutil.copyfile(shared / "data/grid/bbaf5a.mp4", changed)
    renamed.rename(few / "renamed.mp4")
    shipped = ScoreRecogniser.from_bytes(assets.RECOGNISER.read_bytes(), "shipped")
    other = tmp_path / "other.safetensors"
    other.write_bytes(ScoreRecogniser(shipped.arrays, ("bored", *shipped.classes[1:])).to_bytes())
    printed = finish(start(*command, "--recogniser", other))
    assert "tracked 1 of 3" in printed
    assert rows_of(output).keys() == {path.name for path in few.iterdir()}
    assert rows_of(output)[changed.name]["recognised"] == "bored"


@pytest.mark.long
@pytest.mark.parametrize("is_working", [False, True])
def test_a_lost_worker_ends_the_run_with_one_line(few, tmp_path, is_working):
    process = start("preprocess", few, "-o", tmp_path / "data", *LOCAL, "--direct_num_workers=2")
    if is_working:
        wait_until(lambda: list(tmp_path.glob("data/cache/tracks/*/*")), process)
    wait_until(lambda: workers_of(process), process)[0].kill()
    assert "a worker was lost" in finish(process, 1)


def test_the_local_runner_listens_on_loopback_and_ctrl_c_ends_it_with_one_line(few, tmp_path):
    process = start("preprocess", few, "-o", tmp_path / "data", *LOCAL, "--direct_num_workers=2")
    wait_until(lambda: list(tmp_path.glob("data/cache/probes/*/*")), process)
    hosts = [c.laddr.ip for c in psutil.Process(process.pid).net_connections() if not c.raddr]
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    for member in process, *workers_of(process):
        member.send_signal(signal.SIGINT)
    assert "interrupted" in finish(process, 130)


@pytest.mark.long
def test_a_crash_or_a_hang_costs_one_clip(few, tmp_path):
    os.mkfifo(few / "stuck.mp4")  # Opening it never returns.
    output = tmp_path / "data"
    process = start(
        "preprocess", few, "-o", output, *LOCAL, "--direct_num_workers=1", "--patience=4"
    )

    def tracker_at_work():
        for child in psutil.Process(process.pid).children(recursive=True):
            tracks = list(output.glob("cache/tracks/*/*.safetensors"))
            if tracks and any(file.path.endswith(".mp4") for file in child.open_files()):
                return child
        return None

    wait_until(tracker_at_work, process).send_signal(signal.SIGSEGV)
    finish(process)
    reasons = sorted(row["reason"].split(":")[0] for row in rows_of(output).values())
    assert reasons == ["", "", "the tracker crashed", "the tracker hung"]


@pytest.mark.long
def test_an_object_store_holds_the_footage_and_the_result(few, s3, monkeypatch):
    client = boto3.client("s3", endpoint_url=s3)
    for path in sorted(few.iterdir())[:2]:
        client.upload_file(str(path), "bucket", f"footage/{path.name}")
    finish(
        start(
            "preprocess",
            "s3://bucket/footage",
            "-o",
            "s3://bucket/made",
            *LOCAL,
            f"--s3_endpoint_url={s3}",
        )
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3)
    records = list(Dataset("s3://bucket/made").split("train"))
    assert [(record.path, int(record.valid.sum())) for record in records] == [
        ("bbaf2n.mp4", 75),
        ("bbaf3s.mp4", 75),
    ]


@pytest.mark.long
def test_takes_and_known_labels_need_no_tracker(shared, tmp_path):
    take = shutil.copyfile(shared / "formats/livelink_2021_30fps.csv", tmp_path / "take.csv")
    write_wav(
        tmp_path / "voice.wav",
        np.tile(read_clip(shared / "data/grid/bbaf2n.mp4")[1], 2)[:64_000],
        16_000,
    )
    (tmp_path / "corpus.csv").write_text(
        "path;sound;emotion\ntake.csv;voice.wav;Sadness\ngone.csv;voice.wav;\n"
    )
    command = ["preprocess", tmp_path / "corpus.csv", "-o", tmp_path / "data", "--no-sync", *LOCAL]
    finish(start(*command, EMOANIM_LANDMARKER=str(tmp_path / "none")))
    assert "No such file" in rows_of(tmp_path / "data")["gone.csv"]["reason"]
    (record,) = records_of(tmp_path / "data")["take.csv"]
    rows = list(csv.DictReader(take.read_text().splitlines()))[: len(record.times)]
    for name, column in ("jawOpen", "JawOpen"), ("jawLeft", "JawRight"):
        np.testing.assert_allclose(
            record.scores[:, shapes.INDEX[name]], [float(r[column]) for r in rows], atol=1e-3
        )
    assert np.median(np.diff(record.times)) == pytest.approx(1 / 30, abs=1e-3)
    assert [list(span.strengths) for span in record.spans] == [["sad"]]

    for cached in tmp_path.glob("data/cache/[pt]r*/*/*"):
        cached.write_bytes(b"{")
    command.append("--relabel")
    assert "tracked 1 of" in finish(start(*command))
    take.unlink()
    shutil.rmtree(tmp_path / "data/cache")
    assert "was left as it was" in finish(start(*command), status=2)
    assert list(records_of(tmp_path / "data")) == ["take.csv"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone"], "does not exist"),
        (["videos", "--direct_num_wrkers=2"], "Did you mean 'direct_num_workers'"),
        (["videos", "--direct_num_workers=-1"], "1 or more"),
        (["videos", "--direct_num_workers=two"], "invalid int value: 'two'"),
        (["videos", "--dry-run", "--landmarker=gone.task"], "No such file"),
        (["videos", "--runner=Nonesuch"], "can't use the runner"),
        (["videos", "--landmarker=videos/a.mp4"], "not MediaPipe's"),
        (["videos", "--recogniser=videos/a.mp4"], "not a safetensors file"),
        (["videos", "--layout=ravdess"], "no file is named as in ravdess"),
        (["videos", "--held-out=2"], "from 0 to 1"),
        (["videos", "-o", "videos"], "holds other files"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(
    cli, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/a.mp4").touch()
    status, printed = cli("preprocess", arguments[0], "-o", "data", *LOCAL, *arguments[1:])
    assert status == 2
    assert cause in printed
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.mp4", "videos"]


def test_a_dry_run_prints_a_corpus_in_utf8_whatever_the_terminal(tmp_path):
    (tmp_path / "開.mp4").touch()
    command = "preprocess", tmp_path, "-o", tmp_path / "data", "--dry-run", *LOCAL
    assert "\n開.mp4," in finish(start(*command, PYTHONIOENCODING="cp1252"))


def test_a_dry_run_lists_the_clips_and_writes_nothing(cli, tmp_path):
    (tmp_path / "1001_DFA_ANG_XX.flv").touch()
    status, printed = cli(
        "preprocess", tmp_path, "-o", tmp_path / "data", "--layout=CREMA-D", "--dry-run", *LOCAL
    )
    assert status == 0
    assert "1001_DFA_ANG_XX.flv,crema-d-1001,angry,train" in printed
    assert not (tmp_path / "data").exists()
