"""The layout and the links that the docs state."""

import ast
import re

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_packages_import_only_from_those_above_them_in_the_architectures_table():
    table = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    order = re.findall(r"`(\w+)/?`", " ".join(table))
    folders = {path.parent for path in ROOT.glob("emoanim/*/*.py")} | {ROOT / "pipelines"}
    folders.remove(ROOT / "emoanim/assets")
    upward = []
    for path in (path for folder in folders for path in folder.glob("*.py")):
        later = order[order.index(path.parent.name) + 1 :]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                parts = [f"{module}{alias.name}.".split(".") for alias in node.names]
                upward += [(path.name, p) for p in parts if p[0] == "emoanim" and p[1] in later]
    assert not upward


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
