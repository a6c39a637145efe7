import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import emoanim
from emoanim import assets
from emoanim.audio.decode import open_sound
from emoanim.audio.hints import Hints
from emoanim.audio.phones import CLASSES, class_shares
from emoanim.corpus import recordings, teaching
from emoanim.dataset.reader import Dataset
from emoanim.evaluation import evaluate
from emoanim.evaluation.articulation import articulation
from emoanim.face import mouth
from emoanim.inference.style import BARE
from emoanim.labellers import probe
from emoanim.training import speech
from emoanim.training.config import load_config
from emoanim.training.plan import make_plan
from emoanim.training.workdir import run_config
from tests.conftest import finish, start
from tests.helpers.sounds import write_wav

TEXT = (
    "Good morning, and welcome back! Wait, you bought me a puppy? He’s wearing my blue boots! "
    "But now he has to move away."
)
SPEECH = np.concatenate(list(open_sound(assets.EXAMPLE_SPEECH).chunks(16_000)))
TINY = ["model.encoder={size: tiny, layer: 1}", "model.width=32", "log.validation_batches=1"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    for name in "a", "b":
        shutil.copy(assets.EXAMPLE_SPEECH, folder / f"{name}.ogg")
    (folder / "broken.wav").write_text("no sound")
    (folder / "a.txt").write_text(TEXT)
    (folder / "all.csv").write_text(
        "Our speech\nPath;Speaker;Start;End;Sentence;Split\n"
        f"a.ogg;ann;;;{TEXT};\n\nb.ogg;bo;0;8,9s;{TEXT};Val\nbroken.wav;;;;;\n"
    )
    return folder


@pytest.fixture(scope="module")
def probe_file(corpus, dataset):
    path, noise = corpus / "probe.safetensors", corpus / "noise.wav"
    write_wav(noise, np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    inputs = ["--data", dataset, "--speech", corpus / "a.ogg", "--noise", noise]
    finish(start("train-probe", *inputs, "--size", "tiny", "--layer", 1, "-o", path))
    return path


@pytest.fixture(scope="module")
def labelled(corpus, probe_file):
    flags = ["--probe", probe_file, "--runner", "DirectRunner", "--direct_num_workers", 1]
    printed = finish(start("label", corpus / "all.csv", "-o", corpus / "labelled", *flags))
    assert "skipped broken.wav" in printed and "100% of it with timed phones" in printed
    return corpus / "labelled"


def test_the_probe_follows_the_lips_of_clips_that_it_never_saw(probe_file, dataset):
    for record in Dataset(dataset).split("validation"):
        movement = Hints.of(probe.Probe.load(probe_file)(record.samples)).movement
        ours = np.interp(record.times, np.arange(len(movement)) / 50, movement)
        assert np.corrcoef(ours, record.lip_gap)[0, 1] > 0.7


def test_what_the_probe_reads_does_not_depend_on_the_gain(probe_file):
    usual, quiet = (probe.Probe.load(probe_file)(gain * SPEECH[:32_000]) for gain in (1, 0.01))
    np.testing.assert_allclose(quiet, usual, atol=0.01)


def test_labels_have_their_phones_on_time_and_make_each_sound(labelled):
    (record,), (other,) = (Dataset(labelled).split(name) for name in ("train", "validation"))
    assert (record.path, record.speaker, other.speaker) == ("a.ogg", "ann", "bo")
    # The dictionary says "good" in two ways.
    assert re.match("ɡ[ʊɪ]dm", "".join(phone for phone, _, _ in record.phones if phone != "sil"))
    heard = Hints.of(record.hints).phones.argmax(axis=1)
    said = class_shares(record.phones, record.times).argmax(axis=1)
    assert np.argmax([(heard == np.roll(said, shift)).mean() for shift in range(-3, 4)]) == 3
    scores = articulation([(record.weights.astype(np.float32), record.phones)])
    assert scores["mbp_shut"] == scores["fv_narrow"] == scores["oo_rounder"] == 1


def test_a_sound_whose_table_has_only_pauses_is_labelled_at_rest(probe_file, tmp_path):
    def widest():
        (recording,) = recordings.list_recordings([str(tmp_path)])
        (record,) = teaching.Teacher(probe.Probe.load(probe_file), None).records(recording)
        return mouth.lip_gap(record.weights.astype(np.float32)).max()

    write_wav(tmp_path / "a.wav", SPEECH[:32_000], 16_000)
    assert widest() > 8
    (tmp_path / "a.phones.csv").write_text("phone,start,end\nsil,0,2\n")
    assert widest() < 0.5


def test_recordings_that_no_input_names_are_dropped_only_when_asked(labelled, corpus, cli):
    status, printed = cli("label", corpus / "a.ogg", "-o", labelled, "--runner", "DirectRunner")
    assert status == 2 and "--replace" in printed


def test_a_data_set_of_one_kind_is_never_replaced_by_the_other(labelled, corpus, dataset, cli):
    status, printed = cli("label", corpus / "a.ogg", "-o", dataset, "--runner", "DirectRunner")
    assert status == 2 and "holds a data set of video" in printed
    status, printed = cli(
        "preprocess", corpus / "all.csv", "-o", labelled, "--runner", "DirectRunner"
    )
    assert status == 2 and "holds a data set of labelled speech" in printed


@pytest.mark.long
def test_a_probe_model_learns_from_stored_hints_and_then_hears_for_itself(
    labelled, probe_file, tmp_path
):
    settings = [*TINY, f"data.probe={probe_file}", "steps=200", "batch_size=4", "data.prior=0"]
    missing = str(tmp_path / "no encoder is needed")
    arguments = "train", "whisper", "--data", labelled, "--workdir", tmp_path / "run", *settings
    finish(start(*arguments, "optimiser.learning_rate=0.01", EMOANIM_WHISPER=missing))
    scores = evaluate(tmp_path / "run", labelled, video=False).overall
    model, loudness = scores[str(tmp_path / "run")], scores["loudness"]
    # A probe that was fitted to nine seconds reads them differently in other windows.
    assert model["lip_sync"].value > max(0.6, loudness["lip_sync"].value)
    assert model["mbp_shut"].value > loudness["mbp_shut"].value

    animator = emoanim.load(tmp_path / "run")
    stream, short = animator.stream(style=BARE), SPEECH[:48_000]
    live = emoanim.Chunk.join([stream.push(short[:999]), stream.push(short[999:]), stream.finish()])
    whole = animator.animate(short, sample_rate=16_000, style=BARE)
    np.testing.assert_allclose(live.weights, whole.weights, atol=1e-4)


@pytest.mark.long
def test_a_probe_model_can_go_on_learning_through_another_probe(labelled, probe_file, tmp_path):
    first = probe.Probe.load(probe_file)
    other = probe.Probe(
        {**first.arrays, "probe/bias": first.arrays["probe/bias"] + 1}, first.encoder
    )
    (tmp_path / "other").write_bytes(other.to_bytes())
    for run, own in (
        ("a", [f"data.probe={probe_file}"]),
        ("b", [f"data.probe={tmp_path}/other", f"init={tmp_path}/a"]),
    ):
        brief = *TINY, "steps=1", "batch_size=2", *own
        finish(start("train", "whisper", "--data", labelled, "--workdir", tmp_path / run, *brief))
    constants = emoanim.load(tmp_path / "b").model.constants
    assert probe.Probe.within(constants, first.encoder).digest == other.digest

    (tmp_path / "other").unlink()
    config, _ = run_config(str(tmp_path / "b"), "whisper", [])
    assert make_plan(config, [str(labelled)], [], str(tmp_path / "b")).probe.digest == other.digest


def test_noise_is_heard_alone_with_the_lips_at_rest_and_no_phone(labelled, corpus):
    def silent_examples(*settings):
        config = load_config("default", ["data.prior=0", *settings])
        examples = make_plan(config, [str(labelled)], []).training.examples()
        resting = (e for e, _ in zip(examples, range(60), strict=False) if not e["targets"].any())
        return list(resting)

    noisy = silent_examples(f"data.noise=[{corpus / 'noise.wav'}]")
    assert len(noisy) > len(silent_examples())
    for example in noisy:
        assert example["is_known"].all()
        assert (Hints.of(example["hints"]).phones[:, CLASSES.index("sil")] == 1).all()


def test_sounds_are_labelled_once_until_they_change(small_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    labelled, records = [], teaching.Teacher.records
    monkeypatch.setattr(teaching.Teacher, "records", lambda *a: labelled.append(a) or records(*a))
    gaps = []
    for samples in SPEECH[:16_000], SPEECH[:16_000], SPEECH[16_000:32_000]:
        (source,) = speech.speech_sources(
            [write_wav(tmp_path / "a.wav", samples, 16_000)], small_model.model
        )
        gaps.append(mouth.lip_gap(source[0].weights).tolist())
    assert len(labelled) == 2 and gaps[0] == gaps[1] != gaps[2]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 59), st.integers(1, 45)), min_size=1, max_size=6))
def test_pieces_hold_every_utterance_at_its_own_samples(tmp_path_factory, spans):
    path, ramp = tmp_path_factory.getbasetemp() / "ramp.wav", np.arange(60 * 16_000) // 16_000
    if not path.exists():
        write_wav(path, (ramp + 0.5) / 100, 16_000)
    said = tuple(recordings.Utterance(a, a + length) for a, length in sorted(spans))
    seconds = []
    for piece in recordings.pieces(recordings.Recording("ramp", str(path), "", "train", said)):
        assert len(piece.audio) <= 30 * 16_000
        held = (piece.samples * 100).astype(int)
        seconds += [
            held[at * 16_000] for u in piece.utterances for at in range(int(u.start), int(u.end))
        ]
    assert sorted(seconds) == sorted(at for a, n in spans for at in range(a, min(a + n, 60)))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("path,start,end\na.ogg,2,1\n", "line 2: start and end"),
        ("path,start\na.ogg,soon\n", "line 2: start and end"),
        ("path,text\n", "lists no sound"),
        ("name,text\na.ogg,hello\n", "a column called 'path'"),
    ],
)
def test_a_bad_table_is_refused(cli, tmp_path, table, cause):
    (tmp_path / "a.csv").write_text(table)
    status, printed = cli(
        "label", tmp_path / "a.csv", "-o", tmp_path / "out", "--runner", "DirectRunner"
    )
    assert (status, cause in printed, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("text", ["Good morning, Zzyxq", "Доброе утро", "", TEXT * 9])
def test_text_that_cannot_be_aligned_gives_no_phones(text):
    said = [recordings.Utterance(0, 2, text)]
    audio = (SPEECH[:32_000] * 32_767).astype(np.int16)
    assert recordings.Piece(recordings.Recording("a", "a", "a"), 0, audio, said, []).phones() == []
