"""What an export says of itself, and how an ONNX file is scored."""

import dataclasses
import json

import onnx
import pytest

import emoanim
from benchmarks.generated import make_record, write_dataset
from emoanim import assets
from emoanim.dataset.reader import Dataset
from emoanim.evaluation import evaluate
from emoanim.inference import lookup
from emoanim.inference.onnx_face import OnnxFace
from emoanim.labellers.probe import Probe
from emoanim.model import store
from emoanim.model.provenance import SHIPPED_TERMS, Provenance, short_name
from emoanim.training import sources
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from tests.conftest import ROOT

BARE = "--blinks=0", "--gaze=0", "--brows=0", "--head=0", "--acting=0"


def test_an_onnx_file_scores_as_its_model_and_knows_its_training(workdir, dataset, tmp_path, cli):
    path = tmp_path / "face.onnx"
    assert cli("export", workdir, "-o", path, "--frames=7", "--terms", "Ours.", *BARE)[0] == 0
    assert str(dataset.parent).encode() not in path.read_bytes()
    new = make_record("new.mp4", "new", "happy", 2.01, seed=9000)
    data = write_dataset(tmp_path / "data", {"test": [new, Dataset(dataset).split("train")[0]]})
    results, own = (evaluate(model, data, video=False) for model in (path, workdir))
    assert results.shared == own.shared and results.shared.clips == 1
    ours, theirs = results.clips[0].scores[str(path)], own.clips[0].scores[str(workdir)]
    assert ours["emotion_size"] > 0.3
    for name in "lip_sync", "delay_ms", "emotion_match", "emotion_size", "lip_error_mm":
        assert ours[name] == pytest.approx(theirs[name], abs=0.01), name
    provenance = results.origins[str(path)].provenance
    assert provenance == own.origins[str(workdir)].provenance.with_terms(["Ours."])
    assert [(s.name, s.records, s.speakers) for s in provenance.data] == [("data", 24, 3)]
    assert "Ours." in cli("inspect", path)[1]
    assert json.loads(cli("inspect", path, "--json")[1])["provenance"]["terms"] == ["Ours."]

    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {"version": "1"})
    onnx.save(graph, path)
    with pytest.raises(emoanim.InputError, match="export the model again"):
        OnnxFace(path)
    path.write_bytes(path.read_bytes()[:999])
    status, printed = cli("evaluate", path, "--data", data)
    assert status == 2 and "is not an ONNX model" in printed


def test_terms_and_parents_pass_down_a_line_of_models_with_no_path(dataset, tmp_path, cli):
    def planned(init):
        config = load_config("finetune", [f"init={init}", "data.rehearsal=0"])
        plan = make_plan(config, [str(dataset)], [])
        model = dataclasses.replace(plan.init, info=plan.model, trained_on=plan.trained_on)
        store.write_model(folder := str(tmp_path / f"after-{short_name(str(init))}"), model)
        return folder

    child = tmp_path / "child"
    assert cli("export", planned("default"), "-o", child, "--terms", "Ours.")[0] == 0
    assert cli("export", planned(child), "-o", tmp_path / "out", "--no-hashes")[0] == 0
    model = lookup.read_model(tmp_path / "out")
    provenance = model.info.provenance
    assert provenance.terms == (SHIPPED_TERMS, "Ours.") and not len(model.trained_on)
    assert [(parent.name, parent.digest) for parent in provenance.parents[:2]] == [
        ("child", lookup.read_model(tmp_path / "after-default").digest),
        ("default", lookup.read_model("default").digest),
    ]
    assert provenance.parents[0].data == provenance.data != ()
    assert "/" not in (tmp_path / "out/model.json").read_text().replace(SHIPPED_TERMS, "")
    assert "Java-SED" in cli("inspect", tmp_path / "out")[1]


def test_a_teacher_and_the_shipped_probe_pass_on_their_terms(dataset):
    video, labelled = (Dataset(dataset).split("train") for _ in range(2))
    labelled.probe = Probe.load(assets.PROBE).digest
    assert sources._terms([video], None, None) == ()
    assert sources._terms([video, labelled], None, None) == (SHIPPED_TERMS,)
    assert sources._terms([video], None, lookup.read_model("default")) == (SHIPPED_TERMS,)


def test_a_parent_that_records_nothing_is_not_taken_to_have_no_terms():
    model = lookup.read_model(ROOT / "tests/stored/v2/model")
    assert model.info.provenance == Provenance()
    assert "ancestor old doesn't record" in model.as_parent("/home/ann/old").terms[0]


@pytest.mark.parametrize(
    "location", ["/home/ann/run/", "run/best", "run@300", "s3://b/run/checkpoints/0000300"]
)
def test_only_a_folders_own_name_is_recorded(location):
    assert short_name(location) == "run"


def test_a_path_that_the_model_needs_is_warned_of(tmp_path, cli):
    assert cli("export", "default", "-o", tmp_path / "a")[0] == 0
    info = json.loads((tmp_path / "a/model.json").read_text())
    (tmp_path / "a/model.json").write_text(json.dumps(info | {"speakers": ["/home/ann/a.mp4"]}))
    with pytest.warns(emoanim.InputWarning, match="names /home/ann/a.mp4"):
        cli("export", tmp_path / "a", "-o", tmp_path / "b")
