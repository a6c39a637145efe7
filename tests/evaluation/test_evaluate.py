import dataclasses
import json
import math
import shutil

import av
import numpy as np
import pytest

import emoanim
from emoanim.dataset.reader import Dataset
from emoanim.evaluation import evaluate, expression, metrics
from emoanim.evaluation.bootstrap import Bootstrap
from emoanim.evaluation.results import Comparison
from emoanim.evaluation.scoring import read_words
from emoanim.face import shapes
from emoanim.inference import lookup
from emoanim.model import store

CLOCK, TIMES = np.arange(200) / 50, np.arange(100) / 25


def wave(times):
    return 6 + 3 * np.sin(7 * times) + 2 * np.sin(17 * times)


def test_lip_sync_finds_a_known_delay_and_ignores_scale():
    score, delay = metrics.lip_sync(0.5 * wave(CLOCK - 0.08) + 1, TIMES, wave(TIMES))
    assert (score, delay) == (pytest.approx(1), 80)
    assert metrics.lip_sync(wave(CLOCK - 0.4), TIMES, wave(TIMES))[0] < 0.7
    score, delay = metrics.lip_sync(np.zeros(200), TIMES, wave(TIMES))
    assert score == 0
    assert math.isnan(delay)


def test_vertex_errors_are_millimetres_in_their_own_region():
    still = np.zeros((2, 52))
    jaw, brow, blink = (
        still + shapes.vector({name: 0.5}) for name in ("jawOpen", "browInnerUp", "eyeBlinkLeft")
    )
    assert metrics.vertex_error(jaw, still, "lips") == pytest.approx(33.6 / 2, rel=0.2)
    assert metrics.vertex_error(brow, still, "upper") == pytest.approx(5 / 2, rel=0.25)
    assert (
        metrics.vertex_error(brow, still, "lips")
        == metrics.vertex_error(blink, still, "upper")
        == 0
    )


def test_amplitude_jitter_and_silence():
    assert metrics.amplitude(wave(TIMES) / 2, wave(TIMES)) == pytest.approx(0.5)
    assert metrics.jitter(CLOCK) == pytest.approx(0, abs=1e-9)
    assert metrics.jitter(np.resize([0.0, 1.0], 200)) == pytest.approx(2)
    assert metrics.in_silence(3 * CLOCK, CLOCK <= 1) == pytest.approx((1.5, 3))


def test_closure_counts_mid_sentence_b_and_p_only():
    gap = np.full(200, 8.0)
    gap[45:50] = 1
    words = [("bin", 0.5, 1.0), ("blue", 1.0, 1.5), ("photo", 1.5, 2.0), ("please", 2.0, 2.5)]
    assert metrics.closure(gap, words) == (0.5, 0.05)


def test_word_times_read_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "words.csv").write_text(
        "Words\nPath;Word;Start;End\na.mp4;Blue;1,5;2\na.mp4;bin;0,5;1,5\n"
    )
    assert read_words(tmp_path / "words.csv") == {"a.mp4": [("bin", 0.5, 1.5), ("blue", 1.5, 2.0)]}


def test_intervals_match_theory_and_widen_for_few_speakers():
    values = np.random.default_rng(0).normal(size=400)
    estimate = Bootstrap(["one"] * 400).estimate(values)
    assert estimate.value == pytest.approx(values.mean(), abs=1e-6)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert Bootstrap(["one"] * 400).estimate(values, median=True).value == pytest.approx(
        np.median(values)
    )
    alike = Bootstrap([str(n // 50) for n in range(400)]).estimate(values[:8].repeat(50))
    assert alike.high - alike.low > 3 * (estimate.high - estimate.low)
    # Where only two of eight speakers have a metric, its interval is of their clips.
    few = Bootstrap([str(n // 50) for n in range(400)]).estimate(
        np.where(np.arange(400) < 100, values, np.nan)
    )
    assert (alike.count, alike.unit, few.count, few.unit) == (8, "speakers", 100, "clips")
    lone = {"lip_sync": Bootstrap(["one"]).estimate(np.ones(1))}
    assert Comparison("a", "b", lone).verdict("lip_sync") == "too few to tell"


def test_a_model_ties_with_itself_and_beats_a_still_face(workdir, dataset):
    results = evaluate([workdir, workdir], dataset, video=False)
    verdicts = {
        c.second: c.verdict("lip_sync") for c in results.comparisons if c.first == str(workdir)
    }
    assert (verdicts[f"{workdir}'"], verdicts["still"]) == ("no clear difference", "worse")
    assert results.overall["labels"]["lip_sync"].value > 0.999
    assert results.overall["loudness"]["lip_sync"].value > 0.85
    assert (len(results.by_speaker), list(results.by_emotion)) == (3, ["happy", "neutral"])


def test_another_tools_curves_are_scored_and_a_gate_fails_them(workdir, dataset, tmp_path, cli):
    folder = tmp_path / "theirs"
    folder.mkdir()
    arguments = "evaluate", folder, "--data", dataset, "--no-video"
    assert "has no curves for" in cli(*arguments)[1]
    for record in Dataset(dataset).split("test"):
        rows = np.column_stack([record.times, record.weights[:, shapes.INDEX["jawOpen"]] / 9])
        path = (folder / record.path).with_suffix(".csv")
        path.parent.mkdir(exist_ok=True)
        np.savetxt(path, rows, delimiter=",", header="time,JawOpen", comments="")
    assert cli(*arguments, "--require", "lip_sync>=0.95")[0] == 0
    gates = "--require", "amplitude > 0.5", "--require", "closure>0", "--baseline", workdir
    gates += "--metrics", "lip_sync,lip_error_mm", "--margin", "lip_sync=0.2"
    status, printed = cli(*arguments, *gates, "-o", tmp_path / "out")
    assert status == 1 and "needs > 0.5" in printed and "has no closure" in printed
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["comparisons"][0]["verdicts"]["lip_error_mm"] == "worse"
    assert results["failures"][-1].startswith(f"{folder} is worse than {workdir} in lip_error_mm")
    assert (results["origins"][str(workdir)]["step"], results["data"]["location"]) == (
        300,
        str(dataset),
    )
    assert "Did you mean 'lip_sync'" in cli(*arguments, "--require", "lipsync>1")[1]


@pytest.mark.long
def test_a_model_that_shows_no_emotion_is_worse(dataset, tmp_path):
    model = lookup.read_model("default")
    parameters = {**model.parameters}
    parameters["emotion_in/kernel"] = 0 * parameters["emotion_in/kernel"]
    store.write_model(str(tmp_path), dataclasses.replace(model, parameters=parameters))
    results = evaluate(tmp_path, dataset, video=False, baseline="default")
    assert results.comparisons[0].verdict("lip_sync") == "no clear difference"
    assert "in projection" in results.failures[-1] and "worse in " in str(results)


@pytest.mark.long
def test_the_command_compares_checkpoints_and_writes_a_report(workdir, dataset, tmp_path, cli):
    run = shutil.copytree(workdir, tmp_path / "<script>run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("emoanim.tracking.landmarker_file.is_at_hand", lambda _: False)
        with pytest.warns(emoanim.InputWarning, match="aren't recognised"):
            status, printed = cli(
                "evaluate", run, "--every-checkpoint", "--data", dataset, "-o", tmp_path / "out"
            )
    assert status == 0
    assert (tmp_path / "out/table.txt").read_text() in printed
    assert json.loads((tmp_path / "out/results.json").read_text())["models"] == [
        f"{run}@150",
        f"{run}@300",
    ]
    page = (tmp_path / "out/report.html").read_text()
    assert "<polyline" in page
    assert "<script" not in page
    with av.open(str(tmp_path / "out/example-1.mp4")) as container:
        assert (container.streams.video[0].width, container.streams.video[0].frames) == (
            4 * 256,
            75,
        )


@pytest.mark.long
def test_the_shipped_models_emotions_are_recognised_in_its_render(shared):
    shown = expression.emotions_shown(emoanim.load(), shared / "models/face_landmarker.task")
    assert [shown[name].recognised for name in ("happy", "surprised")] == ["happy", "surprised"]
    assert shown["sad"].projection == pytest.approx(1, abs=0.2)
    assert shown["laughing"].probability is None


def test_fdd_is_positive_for_a_still_face_and_ignores_timing():
    moving = np.outer(wave(CLOCK) / 12, shapes.vector({"browInnerUp": 1}))
    still = metrics.dynamics_deviation(0 * moving + 0.5, moving)
    assert still > 0.05
    assert metrics.dynamics_deviation(moving / 2, moving) == pytest.approx(still / 2)
    assert metrics.dynamics_deviation(moving[::-1], moving) == pytest.approx(0, abs=1e-9)


def test_diversity_is_the_mean_distance_over_pairs():
    rest, jaw = np.zeros((3, 52)), np.tile(shapes.vector({"jawOpen": 0.5}), (3, 1))
    apart = metrics.diversity([rest, jaw])
    assert 1 < apart < 33.6 / 2 and metrics.diversity([jaw, jaw]) == 0
    assert metrics.diversity([rest, rest, jaw]) == pytest.approx(2 / 3 * apart)
    assert math.isnan(metrics.diversity([jaw]))


def test_beat_alignment_falls_as_the_heads_pauses_leave_the_onsets():
    loudness = 20 * np.tanh(5 * np.sin(2 * np.pi * (CLOCK - 0.01)))  # An onset every second.

    def score(lateness):
        turns = 2 * np.pi * (CLOCK - 0.01 - lateness)
        return metrics.beat_alignment(
            np.outer(turns - np.sin(turns), [1, 0, 0])[10:-10], loudness[10:-10]
        )

    inner = [score(lateness) for lateness in (0, 0.06, 0.3)]
    np.testing.assert_allclose(inner, [1, np.exp(-(0.06**2) / (2 * 0.05**2)), 0], atol=0.01)
    assert math.isnan(metrics.beat_alignment(np.zeros((200, 3)), loudness))
