"""Tables as spreadsheets and people save them, and as spreadsheets may safely open them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from emoanim import files
from emoanim.errors import InputError

SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_HEADER_WITHIN_ROWS = 30
_SIGNS = str.maketrans(",\uff0e\u2212", "..-")  # With the full-width point and the minus sign.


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
                return _below(header, rows[position + 1 :], name, set(aliases.values()))
    return None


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


def table_bytes(
    header: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ","
) -> bytes:
    """Writes a CSV in which a spreadsheet can take no text for a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(header)
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def as_written(cell: str) -> str:
    """Returns a cell without the apostrophe that `table_bytes` may have put before it."""
    return cell.removeprefix("'") if cell[1:].startswith(_FORMULA_STARTS) else cell


def split_rows(text: str, separator: str, name: str) -> list[tuple[int, list[str]]]:
    """Returns the cells of each row that isn't empty, with its line number."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells)]


def _below(
    header: list[str], rows: list[tuple[int, list[str]]], name: str, used: set[str]
) -> list[Row]:
    for column in used:
        if header.count(column) > 1:
            raise InputError(f"{name} has more than one column for {column!r}")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{name}, line {line}: there are more cells than the header has")
    return [Row(line, dict(zip(header, cells, strict=False))) for line, cells in rows]


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
