"""YAML, JSON and tables as people type them."""

import pytest

from emoanim import files, tables
from emoanim.errors import InputError
from emoanim.face.poses import read_pose_file


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("    pose: {jawOpen: 0.9}\n    pose: {cheekPuff: 0.8}", "line 4: 'pose' is given twice"),
        ("    pose: {jawOpen: 0,9}", "line 3: .* Write 0.9, not 0,9"),
        ("    pose:\n      jawOpen: 0,9", "jawOpen.* with no comma"),
        ("    pose: {jawOpen:0.9}", "needs a space after its colon"),
        ("\t\tpose: {jawOpen: 0.9}", "tab at the start of line 3"),
    ],
)
def test_a_typing_mistake_in_yaml_is_named(tmp_path, body, cause):
    (tmp_path / "a.yaml").write_text(f"emotions:\n  smug:\n{body}\n")
    with pytest.raises(InputError, match=cause):
        read_pose_file(tmp_path / "a.yaml")


def test_json_with_tabs_and_yaml_with_merged_keys_are_read():
    assert files.parse_yaml('{\n\t"a": {\n\t\t"b": 1\n\t}\n}', "it") == {"a": {"b": 1}}
    merged = files.parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}", "it")
    assert merged["b"] == {"x": 3, "y": 2}


@pytest.mark.parametrize("last", ["Total,", "TOTAL:,12.5", ",合计", "```"])
def test_a_last_row_that_is_no_data_is_left_out(last):
    rows = tables.read_table(f"path,seconds\ntotal.mp4,1\n{last}\n", "it", "path", {})
    assert [row.cells["path"] for row in rows] == ["total.mp4"]


def test_a_total_that_is_text_to_speak_stays():
    assert tables.read_table("text\nTotal!\n", "it", "text", {})[0].cells == {"text": "Total!"}


def test_whole_numbers_are_read_as_spreadsheets_write_them():
    assert [tables.whole_number(cell) for cell in ("3", "3.0", "3,00", "3E+00", "0,3e1")] == [3] * 5
    assert not any(map(tables.whole_number, ("3.5", "-3", "3,000", "3e-1", "three")))
