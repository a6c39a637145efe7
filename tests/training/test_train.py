import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jax
import msgspec
import numpy as np
import pytest

import emoanim
from benchmarks.generated import make_record, write_dataset
from emoanim import assets, migrations
from emoanim.face import mouth, shapes
from emoanim.inference import lookup
from emoanim.inference.style import BARE
from emoanim.model import store
from emoanim.training.checkpoints import Checkpoints
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from emoanim.training.sharding import make_mesh
from emoanim.training.speech import speech_sources
from emoanim.training.state import load_state
from emoanim.training.step import StepFunctions, TrainState
from emoanim.training.validation import Validator
from emoanim.training.workdir import run_config
from tests.conftest import ROOT, SMALL, finish, free_port, start, wait_until
from tests.helpers.sounds import write_wav
from tests.helpers.training import UNHEARD, metrics

STEPS = [*SMALL, "steps=12", "log.checkpoint_every=4", "model.dropout=0.1"]


def command(dataset, workdir, *settings):
    return ["train", "tiny", "--data", dataset, "--workdir", workdir, *STEPS, *settings]


def animate(model, timeline=None, **options):
    return emoanim.animate(
        UNHEARD.audio, timeline, sample_rate=16_000, fps=25, model=model, **options
    )


@pytest.fixture(scope="module")
def reference(dataset, tmp_path_factory):
    """Twelve steps on one device, never interrupted."""
    folder = tmp_path_factory.mktemp("reference") / "run"
    finish(start(*command(dataset, folder)))
    return folder


def test_training_learns_lips_and_emotions(workdir):
    assert np.corrcoef(mouth.lip_gap(animate(workdir).weights), UNHEARD.lip_gap)[0, 1] > 0.8
    smile = shapes.INDEX["mouthSmileLeft"]
    assert (
        animate(workdir, "happy").weights[:, smile].mean()
        > 0.5
        > animate(workdir, "angry").weights[:, smile].mean()
    )


def test_an_exported_model_stands_alone_and_equals_its_checkpoint(workdir, tmp_path, cli):
    assert cli("export", workdir, "-o", tmp_path / "model")[0] == 0
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == [
        "model.json",
        "weights.safetensors",
    ]
    np.testing.assert_array_equal(
        animate(tmp_path / "model").weights, animate(workdir / "checkpoints/0000300").weights
    )
    assert lookup.read_model(f"{workdir}@150").info.step == 150
    assert "It has [150, 300]" in cli("export", f"{workdir}@7", "-o", tmp_path / "other")[1]
    assert "holds other files" in cli("export", workdir, "-o", workdir)[1]


def test_a_damaged_checkpoint_is_named_and_the_one_before_it_resumes(
    dataset, reference, tmp_path, cli
):
    run = shutil.copytree(reference, tmp_path / "run")
    for path in run.glob("checkpoints/0000012/optimiser/**/*.ocdbt"):
        path.write_bytes(b"")
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"step": 1')
    status, printed = cli(*command(dataset, run))
    assert status == 2
    assert f"can't resume from {run}/checkpoints/0000012" in printed
    shutil.rmtree(run / "checkpoints/0000012")
    assert "from step 8" in cli(*command(dataset, run))[1]
    np.testing.assert_allclose(metrics(run), metrics(reference), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("weights.safetensors", lambda data: data[: len(data) // 2]),
        ("weights.safetensors", lambda data: data[:-4096] + bytes(4096)),
        ("model.json", lambda data: data[:100]),
    ],
)
def test_damage_is_named_even_in_a_run_that_has_ended(
    dataset, reference, tmp_path, cli, name, damage
):
    path = shutil.copytree(reference, tmp_path / "run") / "checkpoints/0000012" / name
    path.write_bytes(damage(path.read_bytes()))
    status, printed = cli(*command(dataset, tmp_path / "run"))
    assert status == 2 and str(path) in printed and "damaged" in printed


def test_a_run_that_ends_worse_says_so_and_its_best_is_its_start(dataset, workdir, tmp_path):
    init, run = shutil.copytree(workdir, tmp_path / "init"), tmp_path / "run"
    settings = {"init": init, "steps": 4, "batch_size": 2, "optimiser.learning_rate": 1}
    settings |= {"data.rehearsal": 0, "log.validation_batches": 1, "log.keep": 1}
    with pytest.warns(emoanim.InputWarning, match=f"ended worse than it began.*{run}@0"):
        emoanim.train("finetune", dataset, workdir=run, settings=settings)
    best, began = lookup.read_model(run / "best"), lookup.read_model(init)
    assert best.info.step == 0
    jax.tree.map(np.testing.assert_array_equal, best.parameters, began.parameters)
    shutil.rmtree(init)  # A resumed run needs neither that model nor its settings again.
    config, _ = run_config(str(run), "finetune", ["steps=5"])
    assert make_plan(config, [str(dataset)], [], str(run)).info.start_scores


@pytest.mark.long
def test_a_longer_run_eases_its_learning_rate_up(dataset, reference, cli, tmp_path):
    run = shutil.copytree(reference, tmp_path / "run")
    status, printed = cli("train", "tiny", "--data", dataset, "--workdir", run, "--steps=40")
    assert status == 0 and "27 steps and 00:" not in printed and "26 steps and 00:" in printed
    rates = np.array(metrics(run, "learning_rate"))
    assert rates[12] == pytest.approx(rates[11])
    assert np.diff(rates[12:]).max() < 0.25 * rates[12:].max() and rates[20] > 5 * rates[11]
    info = json.loads((run / "run.json").read_text())
    assert (info["data"], info["emoanim_version"]) == ([str(dataset)], emoanim.__version__)


def test_other_validation_clips_are_refused_on_resuming(dataset, reference, cli, tmp_path):
    run, data = (
        shutil.copytree(f, tmp_path / n) for f, n in [(reference, "run"), (dataset, "data")]
    )
    manifest = json.loads((data / "emoanim.json").read_text())
    del manifest["splits"]["validation"][0]["records"][0]
    (data / "emoanim.json").write_text(json.dumps(manifest))
    status, printed = cli(*command(data, run, "steps=13"))
    assert status == 2 and "validation clips differ" in printed


def test_the_best_checkpoint_may_go_by_lip_sync(dataset, cli, tmp_path):
    assert cli(*command(dataset, tmp_path, "log.best=lip_r", "log.keep=3"))[0] == 0
    folders = [Path(lookup.checkpoint_folder(str(tmp_path), step)) for step in (4, 8, 12)]
    infos = [json.loads((folder / "model.json").read_text()) for folder in folders]
    assert [info["score"] for info in infos] == metrics(tmp_path, "validation/lip_r")[1:]
    (folders[0] / "model.json").write_text(
        json.dumps(infos[0] | {"score": 1, "validation_loss": 99})
    )
    assert lookup.best_step(str(tmp_path)) == 4


@pytest.mark.long
def test_eight_devices_match_one_and_a_checkpoint_moves_between_meshes(
    dataset, reference, tmp_path
):
    process = start(
        *command(
            dataset, tmp_path, "scale.fsdp=4", "scale.rematerialise=true", "scale.augment_in=step"
        ),
        JAX_NUM_CPU_DEVICES="8",
    )
    wait_until(lambda: metrics(tmp_path), process)
    process.terminate()
    assert "'data': 2, 'fsdp': 4" in finish(process, status=1)
    (saved,) = lookup.checkpoint_steps(str(tmp_path))[-1:]
    assert saved == len(metrics(tmp_path)) < 12
    finish(start(*command(dataset, tmp_path, "scale.fsdp=2"), JAX_NUM_CPU_DEVICES="2"))
    np.testing.assert_allclose(metrics(tmp_path), metrics(reference), rtol=2e-3)


@pytest.mark.long
def test_two_processes_match_one(dataset, reference, tmp_path):
    script = [
        ROOT / "launch/local.sh",
        "2",
        *map(str, command(dataset, tmp_path, "scale.fsdp=2")[1:]),
    ]
    environment = os.environ | {"PORT": str(free_port()), "PYTHON": sys.executable}
    process = subprocess.Popen(
        script, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    wait_until(lambda: metrics(tmp_path), process)
    process.terminate()
    assert finish(process, status=1).count("stopped by a signal") == 2
    finish(
        subprocess.Popen(
            script, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    )
    np.testing.assert_allclose(metrics(tmp_path), metrics(reference), rtol=2e-3)
    np.testing.assert_allclose(
        metrics(tmp_path, "validation/loss"), metrics(reference, "validation/loss"), rtol=2e-3
    )
    for host in range(2):  # Each wrote its own shards.
        assert list(tmp_path.glob(f"checkpoints/0000012/optimiser/ocdbt.process_{host}/d/*"))


@pytest.mark.long
def test_a_process_that_loses_the_other_says_so_and_ends(dataset, tmp_path):
    hosts = ["--coordinator", f"127.0.0.1:{free_port()}", "--processes", 2, "--process-id"]
    arguments = command(dataset, tmp_path, "scale.fsdp=2")
    first, second = (start(*arguments, *hosts, number) for number in range(2))
    try:
        wait_until(lambda: metrics(tmp_path), first)
    finally:
        second.kill()
        second.communicate()
    assert "Start them all again" in finish(first, status=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tiny init=default", "init=default: model.features is mel and not levelled, model.width"),
        ("finetune model.speech_layers=2", "model.speech_layers is 2 and not 6"),
        ("tiny log.wandb=off", "It takes disabled, offline, online."),
        ("tiny model.fusion=sum", "It takes add, multiply, concatenate."),
    ],
)
def test_a_setting_that_does_not_fit_is_named_with_what_would(cli, tmp_path, arguments, cause):
    status, printed = cli("train", *arguments.split(), "--workdir", tmp_path / "run")
    assert (status, cause in printed, (tmp_path / "run").exists()) == (2, True, False)


def test_freezing_goes_by_whole_names():
    freezes = load_config("tiny", ["optimiser.freeze=[blocks/1]"]).freezes
    assert [freezes(f"blocks/{n}/mlp_in/bias") for n in (1, 2, 10)] == [True, False, False]


def test_freezing_speech_leaves_only_what_follows_the_emotion():
    config = load_config("emotions")
    paths = [path for path in lookup.read_model("default").parameters if not config.freezes(path)]
    parts = {"/".join(path.split("/")[: 1 + path.startswith("blocks")]) for path in paths}
    assert parts == {"emotion_in", "emotion_out", "blocks/6", "norm", "head"}


def test_speech_is_known_by_the_same_names_wherever_it_lies(tmp_path, monkeypatch):
    (tmp_path / "voices").mkdir()
    (tmp_path / "voices/._a.wav").write_text("what macOS leaves")
    write_wav(tmp_path / "voices/a.wav", UNHEARD.samples[:8000], 16_000)
    monkeypatch.chdir(tmp_path / "voices")
    for given in Path(), tmp_path / "voices":
        (source,) = speech_sources([given], lookup.read_model("default"))
        assert [entry.path for entry in source.entries] == ["voices/a.wav"]


def test_validation_is_the_same_with_accumulation(dataset, reference):
    plan = make_plan(load_config("tiny", [*STEPS, "scale.accumulate=2"]), [str(dataset)], [])
    functions = StepFunctions(plan.info.config, len(plan.info.emotions), mesh=make_mesh(1))
    state, _, frontend = load_state(plan, functions, str(reference), 12)
    in_parts = Validator(plan, functions, frontend).losses(state.parameters)["loss"]
    assert in_parts == pytest.approx(metrics(reference, "validation/loss")[-1], rel=0.02)


def test_a_shipped_models_name_means_the_same_in_any_folder(reference, tmp_path, monkeypatch):
    shutil.copytree(reference, tmp_path / "causal")
    monkeypatch.chdir(tmp_path)
    with pytest.warns(emoanim.InputWarning, match="write ./causal"):
        assert lookup.read_model("causal").info.step != 12
    assert lookup.read_model("./causal").info.step == 12


def test_settings_are_checked_against_those_that_init_brings():
    config = load_config("finetune", ["loss.hints=1", "model.dropout=0.1"])
    assert (config.model.speech_layers, config.model.dropout) == (6, 0.1)


def test_a_run_killed_while_saving_resumes_to_the_same_result(dataset, reference, tmp_path):
    process = start(*command(dataset, tmp_path, "scale.reader_processes=1"))
    wait_until(lambda: list(tmp_path.glob("checkpoints/0000008*")), process)
    process.send_signal(signal.SIGKILL)
    process.communicate()  # This ends only when the reader process has.
    (tmp_path / "checkpoints/0000008/model.json").unlink(missing_ok=True)  # If it won the race.
    assert "from step 4" in finish(start(*command(dataset, tmp_path)))
    assert metrics(tmp_path) == metrics(reference)
    last = "checkpoints/0000012/weights.safetensors"
    assert (tmp_path / last).read_bytes() == (reference / last).read_bytes()
    assert not list(tmp_path.glob("checkpoints/*tmp*"))


@pytest.mark.long
def test_data_and_workdir_may_be_in_an_object_store(dataset, reference, s3, monkeypatch, cli):
    from emoanim import storage

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3)
    storage.copy_folder(str(dataset), "s3://bucket/data")
    assert "holds other files" in cli(*command(dataset, "s3://bucket/data"))[1]
    for name in storage.sizes_under(str(reference)):  # Step 12 is cut off in its upload.
        if not re.search(r"^\.|/model/ocdbt|0000012/(?!weights)", name):
            storage.write(f"s3://bucket/run/{name}", (reference / name).read_bytes())
    assert "from step 8" in cli(*command("s3://bucket/data", "s3://bucket/run"))[1]
    resumed, whole = (lookup.read_model(run) for run in ("s3://bucket/run", reference))
    for path, array in resumed.parameters.items():
        np.testing.assert_allclose(array, whole.parameters[path], atol=1e-6)


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_best_and_the_latest_checkpoints_are_kept(tmp_path, s3, monkeypatch, is_remote):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3)
    run = "s3://bucket/kept" if is_remote else str(tmp_path)
    config, arrays = store.read_info(str(assets.MODEL)).config, {"a": np.ones(1)}

    def model(step, loss):
        return store.StoredModel(store.ModelInfo(1, config, {}, step, loss), arrays, arrays)

    def save(*losses, first):
        with Checkpoints(run, 2, make_mesh(1)) as checkpoints:
            for step, loss in enumerate(losses, first):
                state = jax.device_put(TrainState(step, arrays, arrays))
                checkpoints.save(state, model(step, loss))
        return lookup.checkpoint_steps(run, whole=False)

    for step, loss in (1, 0.9), (2, 0.3):  # With no files of Orbax's.
        store.write_model(lookup.checkpoint_folder(run, step), model(step, loss))
    assert save(0.5, first=3) == [2, 3]
    assert save(0.6, first=4) == [2, 3, 4]
    if is_remote:  # Each of its requests is slow.
        return
    assert save(0.2, 0.7, first=5) == [5, 6]
    assert save(0.8, 0.9, first=7) == [5, 7, 8]
    assert [lookup.read_model(path).info.step for path in (run, f"{run}/best")] == [8, 5]


def test_a_non_finite_loss_names_the_step_and_the_clips(tmp_path, cli):
    good = make_record("good.mp4", "a", "neutral", 3.0, 1)
    bad = dataclasses.replace(good, path="bad.mp4", weights=good.weights * np.nan)
    data = write_dataset(
        tmp_path / "data", {"train": [good] * 4 + [bad] + [good] * 75, "validation": [UNHEARD]}
    )
    status, printed = cli(*command(data, tmp_path / "run", "log.checkpoint_every=1", "steps=40"))
    last_good = lookup.read_model(tmp_path / "run")
    assert status == 1
    assert (
        f"not finite at step {last_good.info.step + 1}, on these clips: bad.mp4, good.mp4"
        in printed
    )
    assert all(np.isfinite(array).all() for array in last_good.parameters.values())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["model.widht=8"], "Did you mean 'width'"),
        (["steps=many"], "Expected `int`"),
        (["steps"], "a setting looks like"),
        (["model.heads=3"], "multiple of"),
        (["scale.accumulate=3"], "doesn't divide"),
        (["scale.fsdp=2"], "doesn't divide"),
        (["data.weights=[1,2]", "--workdir", "unmade"], "needs 1 numbers"),
        (
            ["optimiser.freeze=[block]", "--speech", "gone", "--workdir", "unmade"],
            "no part 'block'",
        ),
        (["loss.video=1", "model.output=landmarks"], "can't be landmarks"),
        (["model.speech_layers=1"], "fewer than layers"),
        (["loss.hints=1"], "needs speech_layers"),
        (["log.best=lipsync", "--workdir", "unmade"], "Did you mean 'lip_sync'"),
        (["log.best=lip_sync", "--workdir", "unmade"], "set log.evaluation_records"),
        (["loss.extra={'gone:term': 1}"], "can't import 'gone:term'"),
        (["model.features=custom"], "need `custom`"),
        (["seed=5"], "seed was 0 and is now 5"),
        (["log.validation_batches=2"], "validation_batches was 1"),
        (["seed=5", "--speech", "gone"], "seed was 0"),
        (["--data", "gone"], "does not exist"),
        (["--coordinator", "127.0.0.1:1"], "--processes"),
    ],
)
def test_what_does_not_fit_is_refused_before_compiling(
    dataset, reference, cli, monkeypatch, tmp_path, settings, cause
):
    import emoanim.training.train  # noqa: F401

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax, "jit", None)
    status, printed = cli(*command(dataset, reference, *settings))
    assert status == 2
    assert cause in printed


def test_other_data_or_data_without_pictures_is_refused(reference, tmp_path, cli):
    data = write_dataset(tmp_path / "data", {"train": [UNHEARD]})
    assert "the data or the poses differ" in cli(*command(data, reference))[1]
    assert "--crops" in cli(*command(data, tmp_path / "run", "loss.video=1"))[1]
    assert "holds other files" in cli(*command(data, data))[1]


def test_another_tools_files_are_left_alone(dataset, workdir, tmp_path, cli):
    names = ["run/run.json", "run/checkpoints/100/a.pt", "hub/weights.safetensors", "report.html"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{}")
    assert cli(*command(dataset, tmp_path / "run"))[0] == 2
    assert cli("export", workdir, "-o", tmp_path / "hub")[0] == 2
    assert cli("evaluate", workdir, "--data", dataset, "-o", tmp_path, "--no-video")[0] == 2
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["{}"] * 4


def test_emotions_without_data_and_a_still_face_are_warned_of(dataset, tmp_path, cli):
    with pytest.warns(emoanim.InputWarning) as caught:
        assert (
            cli(
                *command(dataset, tmp_path, "data.prior=0", "optimiser.learning_rate=0", "steps=2")
            )[0]
            == 0
        )
    said = " ".join(str(warning.message) for warning in caught)
    assert "no pose in use for: laughing, surprised" in said
    assert "nearly still" in said


@pytest.mark.long
def test_the_default_model_learns_a_new_emotion_from_a_pose_alone(tmp_path):
    (tmp_path / "poses.yaml").write_text(
        "emotions: {smug: {synonyms: [cocky], pose: {mouthSmileLeft: 1}}}"
    )
    settings = [f"data.poses=[{migrations.FIRST_POSES}, {tmp_path}/poses.yaml]"]
    quick = ["data.augment=false", "model.window_frames=120", "log.validation_batches=0"]
    finish(start("train", "finetune", "--workdir", tmp_path / "run", *settings, *quick))
    left, right = shapes.INDEX["mouthSmileLeft"], shapes.INDEX["mouthSmileRight"]
    smug, happy = (
        animate(tmp_path / "run", name, style=BARE).weights.mean(axis=0)
        for name in ("cocky", "happy")
    )
    assert smug[left] > 0.75 > 0.15 > smug[right]
    assert happy[[left, right]].min() > 0.5
    before, after = (
        lookup.read_model(path).parameters["project/kernel"]
        for path in ("default", tmp_path / "run")
    )
    np.testing.assert_array_equal(before, after)


def test_offsets_are_added_to_a_heads_own_rest_and_only_then_clipped(workdir, tmp_path):
    model = lookup.read_model(workdir)
    offsets = shapes.vector({"browInnerUp": -0.2, "mouthPucker": 0.5, "jawLeft": -0.3})
    head = {"head/kernel": 0 * model.parameters["head/kernel"], "head/bias": offsets}
    info = msgspec.structs.replace(
        model.info, config=msgspec.structs.replace(model.info.config, output="offsets")
    )
    store.write_model(
        str(tmp_path), store.StoredModel(info, {**model.parameters, **head}, model.constants)
    )
    (tmp_path / "rest.json").write_text(
        '{"browInnerUp": 0.5, "mouthPucker": 0.8, "cheekPuff": 0.1}'
    )
    expected = shapes.vector({"browInnerUp": 0.3, "mouthPucker": 1.0, "cheekPuff": 0.1})
    weights = animate(tmp_path, rest=tmp_path / "rest.json", style=BARE).weights
    np.testing.assert_allclose(weights[7], expected, atol=1e-6)


@pytest.mark.long
def test_a_model_of_landmarks_writes_points_and_video_and_refuses_weights(dataset, tmp_path, cli):
    settings = [
        "model.output=landmarks",
        "model.features=mfcc",
        "model.fusion=concatenate",
        "steps=120",
    ]
    assert (
        cli(
            *command(
                dataset, tmp_path / "run", *settings, "log.checkpoint_every=120", "log.every=60"
            )
        )[0]
        == 0
    )
    points = animate(tmp_path / "run").points
    assert (
        np.corrcoef(np.linalg.norm(points[:, 13] - points[:, 14], axis=-1), UNHEARD.lip_gap)[0, 1]
        > 0.7
    )
    arguments = ["animate", assets.EXAMPLE_SPEECH, "--model", tmp_path / "run", "--fps", "1", "-o"]
    assert cli(*arguments, tmp_path / "a.json", "-o", tmp_path / "a.mp4")[0] == 0
    assert np.shape(json.loads((tmp_path / "a.json").read_text())["points"]) == (9, 478, 3)
    status, printed = cli(*arguments, tmp_path / "a.csv")
    assert status == 2
    assert "gives landmarks" in printed


@pytest.mark.long
def test_wandb_tensorboard_the_profiler_both_losses_and_bfloat16_work_together(dataset, tmp_path):
    settings = [
        "log.wandb=offline",
        "log.profile=true",
        "log.tensorboard=true",
        "loss.video=1",
        "data.prior=0.5",
        "steps=6",
    ]
    finish(
        start(
            *command(
                dataset,
                tmp_path,
                *settings,
                "log.checkpoint_every=6",
                "scale.precision=bfloat16",
                "model.fusion=multiply",
                "optimiser.kind=muon",
            )
        )
    )
    (log,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert all(
        word in log.read_bytes()
        for word in (b"validation/lip_r", b"lookahead_frames", b"loss/video")
    )
    assert list(tmp_path.glob("wandb/offline-run-*/files/media/videos/*.mp4"))
    (events,) = tmp_path.glob("tensorboard/events*")
    assert b"validation/lip_r" in events.read_bytes()
    assert list(tmp_path.glob("profile/**/*.xplane.pb"))
    assert (tmp_path / "frames.png").read_bytes().startswith(b"\x89PNG")
    assert metrics(tmp_path, "speed/utilisation")[-1] > 0
