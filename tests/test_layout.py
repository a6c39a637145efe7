"""The layout and the links that the docs state."""

import ast
import functools
import re

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@functools.cache
def imports_of(path):
    """Lists what a file imports, anywhere in it, each as the parts of its dotted name."""
    return [
        f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def test_packages_import_only_from_those_above_them_in_the_architectures_table():
    table = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    order = [name.strip("/").split("/") for name in re.findall(r"`([\w/]+)`", " ".join(table))]

    def rank(parts):
        """Returns the row of the innermost package that holds a module, or -1."""
        rows = [row for row, package in enumerate(order) if parts[: len(package)] == package]
        return max(rows, key=lambda row: len(order[row]), default=-1)

    upward = []
    for path in *ROOT.glob("emoanim/*/**/*.py"), *ROOT.glob("pipelines/*.py"):
        parts = [part for part in path.relative_to(ROOT).parts if part != "emoanim"]
        assert rank(parts) >= 0 or parts[0] == "assets", path
        inner = (name[1:] for name in imports_of(path) if name[0] == "emoanim")
        upward += [(path.name, name) for name in inner if rank(name) > rank(parts)]
    assert not upward


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
