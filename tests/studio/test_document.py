"""Runs the tests of the studio's document, which are in JavaScript."""

import os
import re
import shutil
import subprocess

import pytest

from tests.conftest import ROOT


def test_the_document_keeps_its_invariants():
    if not shutil.which("node"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Node on the PATH")
    command = "node", "--test", "--test-reporter=tap", ROOT / "tests/studio/document.test.mjs"
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.search(r"# pass [1-9]", ran.stdout)
