"""The layout and the links that the docs state."""

import ast
import configparser
import functools
import importlib.metadata
import re
import sys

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


def test_every_import_is_declared_and_the_products_own_need_no_development_extra():
    def plain(name):
        return name.lower().replace("_", "-")

    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    groups = {"base": setup["options"]["install_requires"], **setup["options.extras_require"]}
    declared = {
        group: set(re.findall(r"^[\w-]+", plain(text), re.MULTILINE))
        for group, text in groups.items()
    }
    for_all = set().union(*declared.values())
    for_users = set().union(*(declared[group] for group in declared.keys() - {"dev", "recipes"}))
    distributions = importlib.metadata.packages_distributions()
    ours = {
        "emoanim",
        "benchmarks",
        "tests",
        "scripts",
        *(path.stem for path in ROOT.glob("scripts/*.py")),
    }
    from_blender = {"aud", "bpy", "bpy_extras", "mathutils"}
    missing = set()
    for folder in "emoanim", "pipelines", "examples", "benchmarks", "scripts", "tests", "blender":
        allowed = for_users if folder in ("emoanim", "pipelines") else for_all
        for path in (ROOT / folder).rglob("*.py"):
            for top, *inner in imports_of(path):
                # Many distributions share Google's namespace.
                names = [f"google-{inner[0]}"] if top == "google" else distributions.get(top, [top])
                is_free = top in sys.stdlib_module_names or top in ours | from_blender
                if not is_free and allowed.isdisjoint(map(plain, names)):
                    missing.add((top, str(path.relative_to(ROOT))))
    assert not missing
    pinned = re.findall(r"^[\w-]+", plain((ROOT / "constraints.txt").read_text()), re.MULTILINE)
    assert declared["base"] | declared["dev"] <= set(pinned)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
