"""The examples in the README and the manual, as a reader would copy them."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import emoanim
from emoanim import cli
from emoanim.training.config import load_config
from tests.conftest import ROOT
from tests.helpers import avatars
from tests.helpers.sounds import SPEECH, write_channels, write_wav

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BRIEF = SPEECH[4000:12_000]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """The arguments of each `emoanim` command, but for synopses, whose options are in brackets."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    found = (re.search(r"(?:^|[|\w] )emoanim (.*)", line) for line in lines)
    real = (match[1] for match in found if match and not re.search(r" \[[-\w]\S* ", match[1]))
    return [shlex.split(text, comments=True) for text in real]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The files that the examples name, each very short."""
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "speech.wav", SPEECH[:36_000], 16_000)
    write_channels(tmp_path / "call.wav", BRIEF, BRIEF / 2)
    avatars.write(tmp_path, avatars.document()).rename("me.vrm")
    for name in "edited.csv", "talk.json":
        avatars.BRIEF.save(name)
    for text in (text for page in PAGES for text in blocks(page, "yaml")):
        if named := re.match(r"# (\w+\.yaml)", text):
            (tmp_path / named[1]).write_text(text)
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_every_command_has_real_flags_and_settings(page, readers_folder, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/research")
    for words in commands(page):
        args, rest = cli._parser(words[:1]).parse_known_args(words)
        if args.command == "train":
            # An earlier command of the page makes the model that `init` names.
            load_config(args.config, [re.sub("^init=.*", "init=default", w) for w in rest])
        else:
            assert not rest, words


def test_the_recipe_of_the_models_has_real_commands_and_skips_what_is_done(tmp_path):
    def planned():
        variables = f"ROOT={ROOT}", "BIN=bin", "DATA=data"
        command = [
            "make",
            "-n",
            "--no-print-directory",
            "-f",
            ROOT / "scripts/models.mk",
            *variables,
        ]
        printed = subprocess.check_output(command, cwd=tmp_path, text=True)
        return [shlex.split(line) for line in printed.replace("\\\n", "").splitlines()]

    for program, *words in planned():
        if program == "bin/python":
            assert Path(words[0]).is_file()
        elif program == "bin/emoanim":
            args, rest = cli._parser(words[:1]).parse_known_args(words)
            assert load_config(args.config, rest) if words[0] == "train" else not rest
    (tmp_path / "done").mkdir()
    labels = [f"labelled-{name}" for name in ("voices", "short", "mandarin", "kokoro", "songs")]
    for step in "footage", "sounds", "probe", *labels, "degraded", "whisper":
        (tmp_path / "done" / step).touch()
    assert planned()[0][:3] == ["bin/emoanim", "train", "default"]


@pytest.mark.filterwarnings("ignore::emoanim.InputWarning")
def test_the_commands_that_need_only_a_sound_run(readers_folder, cli):
    write_wav(readers_folder / "speech.wav", BRIEF, 16_000)
    others = {"--model", "--transcript", "--emotions-from", "--text", "auto", "me.glb", "take.csv"}
    chosen = [
        words
        for page in PAGES
        for words in commands(page)
        if words[0] in ("animate", "convert") and others.isdisjoint(words)
    ]
    assert len(chosen) >= 5
    for words in chosen:
        status, printed = cli(*words, "--size=32")
        assert status == 0, printed


@pytest.mark.filterwarnings("ignore::emoanim.InputWarning")
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/live.md",
        *(
            pytest.param(f"docs/{name}.md", marks=pytest.mark.long)
            for name in ("animating", "evaluating", "research")
        ),
    ],
)
def test_the_python_examples_run(page, readers_folder, request):
    if page in ("docs/evaluating.md", "docs/research.md"):
        (readers_folder / "dataset").symlink_to(request.getfixturevalue("dataset"))
        for name in "run-a", "run-b":
            shutil.copytree(request.getfixturevalue("workdir"), name)
    given = {
        "emoanim": emoanim,
        "samples": BRIEF,
        "more_samples": BRIEF,
        "language_model": ["[happy] Hello th", "ere, and welcome."],
        "my_engine": lambda _, marks: (BRIEF, np.linspace(0, 0.2, len(marks)).tolist()),
    }
    # A Pipecat pipeline needs a reader's own services, and tests/live has its own.
    examples = [text for text in blocks(ROOT / page, "python") if "pipecat" not in text]
    assert examples
    for text in examples:
        exec(text, given)
