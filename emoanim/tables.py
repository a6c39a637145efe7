"""Reading CSV tables as people and spreadsheets save them, and writing them safely."""

import csv
import difflib
import io
import math
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from emoanim import files
from emoanim.errors import InputError, InputWarning

SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HEADER_WITHIN_ROWS = 30
_SIGNS = str.maketrans(",\uff0e\u2212\uff0d", "..--")  # With full-width signs and the true minus.
# Columns that people keep for themselves, so that leaving them out needs no warning.
NOTES = frozenset((
    "", "id", "index", "no", "note", "notes", "comment", "comments", "remark", "remarks",
    "description", "序号", "备注",
))  # fmt: skip
_TOTALS = ("total", "totals", "grandtotal", "sum", "合计", "总计")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


def read_table(text: str, name: str, key: str, aliases: Mapping[str, str]) -> list[Row]:
    """Reads the rows below the header, which is the first row with a column called `key`.

    Column names lose their case, spaces and punctuation, and are then looked up in `aliases`.
    """
    rows = find_table(text, name, key, aliases)
    if rows is None:
        raise InputError(f"{name} has no header row with a column called {key!r}")
    return rows


def find_table(text: str, name: str, key: str, aliases: Mapping[str, str]) -> list[Row] | None:
    """Reads a table as `read_table` does, but returns None if there is no such header."""
    for separator in SEPARATORS:
        rows = split_rows(text, separator, name)
        for position, (_, cells) in enumerate(rows[:_HEADER_WITHIN_ROWS]):
            header = [aliases.get(folded(cell), folded(cell)) for cell in cells]
            # With the wrong separator, a header of one column would still seem to match.
            if key in header and not any(mark in cells[header.index(key)] for mark in SEPARATORS):
                if '"' in text and list(_reader(text + "\n\n", separator))[-1]:
                    line = rows[-2][0] + 1 if rows[1:] else 1
                    raise InputError(f"{name}, line {line}: a quotation mark is never closed")
                return _below(header, rows[position + 1 :], name, set(aliases.values()))
    return None


def check_columns(rows: Iterable[Mapping[str, str]], known: Mapping[str, str]) -> None:
    """Refuses a misspelt column, and warns of any other that has cells and won't be read.

    `known` maps each accepted spelling to the name that the rows use for it.
    """
    present = {name for cells in rows for name, cell in cells.items() if cell}
    lacking = [spelling for spelling, name in known.items() if name not in present]
    for name in sorted(present - NOTES - set(known.values()))[:20]:
        if near := difflib.get_close_matches(name, lacking, 1, 0.8):
            raise InputError(f"unknown column {name!r}. Did you mean {known[near[0]]!r}?")
        warnings.warn(f"the column {name[:40]!r} isn't used", InputWarning, stacklevel=2)


def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def read_timed_rows(
    path: Path, label: str, *others: str
) -> Iterator[tuple[dict[str, str], tuple[str, float, float]]]:
    """Yields each row's cells, and its `label` with its `start` and `end` in seconds."""
    return timed_rows(
        files.decode_text(files.read_bytes(path), str(path)), str(path), label, *others
    )


def timed_rows(
    text: str, path: str, label: str, *others: str
) -> Iterator[tuple[dict[str, str], tuple[str, float, float]]]:
    columns = {name: name for name in (*others, label, "start", "end")}
    for line, cells in read_table(text, path, next(iter(columns)), columns):
        if missing := [name for name in columns if name not in cells]:
            raise InputError(f"{path}, line {line}: there is no {missing[0]!r} cell")
        start, end = (number(cells[name].removesuffix("s")) for name in ("start", "end"))
        if not 0 <= start <= end < math.inf:
            raise InputError(f"{path}, line {line}: start and end must be seconds, in order")
        yield cells, (cells[label].casefold(), start, end)


def number(cell: str) -> float:
    """Reads a number with a decimal point or comma, or returns NaN."""
    try:
        return float(cell.translate(_SIGNS))
    except ValueError:
        return math.nan


def plain_number(cell: str) -> str:
    """Rewrites a number like 1.5e+00, from NumPy or a spreadsheet, as plain digits."""
    if re.fullmatch(r"\d+([.,]\d*)?[eE][+-]?\d\d?", cell):
        return f"{Decimal(cell.replace(',', '.')):f}"
    return cell


def whole_number(cell: str) -> int | None:
    """Reads a whole number of 0 or more, which a spreadsheet may write as 7.0, 7,00 or 7E+00."""
    # "1,000" may be one or a thousand, so three zeros are refused.
    match = re.fullmatch(r"(\d{1,19})(?:[.,](?!000$)0*)?", plain_number(cell))
    return int(match[1]) if match else None


def table_bytes(
    header: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ","
) -> bytes:
    """Writes a CSV, with an apostrophe before text that a spreadsheet would run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def as_written(cell: str) -> str:
    """Returns a cell without the apostrophe that `table_bytes` may have put before it."""
    return cell.removeprefix("'") if cell[1:].startswith(_FORMULA_STARTS) else cell


def split_rows(text: str, separator: str, name: str) -> list[tuple[int, list[str]]]:
    """Returns each row's line number and cells, without empty rows, Markdown or a last total."""
    reader = _reader(text, separator)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}") from None
    rows = [(line, cells) for line, cells in rows if not _is_decoration(cells)]
    return rows[:-1] if rows and _is_total(rows[-1][1], rows[0][1]) else rows


def _reader(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _is_decoration(cells: Sequence[str]) -> bool:
    """Tells whether a row is empty, a code fence, or the rule under a Markdown table's header."""
    first = next(filter(None, cells), "")
    if first[:1] in ("-", ":"):
        return all(re.fullmatch(r"(:?-{2,}:?)?", cell) for cell in cells)
    return not first or bool(files.FENCE.fullmatch(first))


def _is_total(cells: Sequence[str], header: Sequence[str]) -> bool:
    label, *sums = filter(None, cells)
    # In a column of text to be spoken, "Total" is a line like any other.
    is_text = any(
        cell == label and folded(name) in ("text", "script")
        for cell, name in zip(cells, header, strict=False)
    )
    is_numeric = all(re.fullmatch(r"-?[\d.,: ]+(m?s|%)?|=.*", cell) for cell in sums)
    return folded(label) in _TOTALS and is_numeric and not is_text


def _below(
    header: list[str], rows: list[tuple[int, list[str]]], name: str, used: Collection[str]
) -> list[Row]:
    for column in used:
        if header.count(column) > 1:
            raise InputError(f"{name} has more than one column for {column!r}")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"{name}, line {line}: there are more cells than the header has. "
                "Put quotation marks around a cell that holds a comma."
            )
    # A first column with no name holds row numbers. Any other gets a name, for warnings to use.
    for place in (place for place in range(1, len(header)) if not header[place]):
        if any(any(cells[place : place + 1]) for _, cells in rows):
            header[place] = f"number {place + 1}"
    return [Row(line, dict(zip(header, cells, strict=False))) for line, cells in rows]


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
