"""The tables that `make models` writes into the model card."""

import pytest

from benchmarks.quality import table, with_table


def test_a_table_replaces_its_namesake_and_nothing_else():
    text = table("Measure (a.u.)", {"a": [("x", "1"), ("y", "2")], "b": [("x", "3")]})
    assert text == "| Measure (a.u.) | `a` | `b` |\n|---|--:|--:|\n| x | 1 | 3 |\n| y | 2 |  |\n"
    before, after = "| Other | c |\n|---|---|\n\n", "\nA line.\n"
    old = "| Measure (a.u.) | `c` |\n|---|--:|\n| z | 0 |\n"
    assert with_table(before + old + after, text) == before + text + after
    with pytest.raises(SystemExit, match="has 0 tables"):
        with_table(before, text)
