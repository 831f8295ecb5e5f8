"""The kinds of file that hold a table. Each is read by its library, chosen by the file's ending."""

import csv
import glob
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from regretless.errors import InputError
from regretless.formats import files, layers
from regretless.formats.tables.workbooks import Grid, worksheets

Batch = tuple[Sequence[int], Sequence[Sequence[Any]]]
"""Some rows' numbers in their file, and their cells: text, numbers, percentages or `None`."""

_ROWS_SEARCHED = 100
_BATCH_ROWS = 256
_UNREAD_ENDINGS = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".zst", ".feather")


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as a table: a header, and the rows below it."""

    path: str
    headings: list[str]
    batches: Callable[[list[int], int], Iterator[Batch]]
    """Gives the cells at some positions, by column. The number is how many cells a row needs."""
    name: str | None = None
    """The worksheet or the layer."""
    unit: str = "row"
    header_line: int | None = None
    separator: str | None = None
    neighbours: tuple[Sequence[str], Sequence[str]] = ((), ())
    """The cells just above and just below the header."""

    def place(self, line: int | None = None) -> str:
        """The file, the sheet and a line, as messages name them."""
        name = f", {self.name!r}" if self.name else ""
        return f"{self.path}{name}" + ("" if line is None else f", {self.unit} {line}")


def sheets_of(path: files.File) -> list[Sheet]:
    """Every candidate for the table in a file. An unknown ending is taken for text."""
    ending = files.ending(path)
    if ending in _UNREAD_ENDINGS or (ending in _BINARY_READERS and files.is_gzip(path)):
        raise InputError(f"{path}: save the table as {', '.join(ENDINGS)} or .csv.gz")
    return list(_BINARY_READERS.get(ending, _text_sheets)(str(path)))


# Text and workbooks, where any of the first rows may be the header


_DECORATION = re.compile(r"[\s\x1a]*|```\w*|[\s:+|]*[-=]{3}[-=\s:+|]*")
_SEPARATORS = ",;\t|"


def _is_filled(cells: Sequence[Any]) -> bool:
    """Whether a row is more than blanks, the fence of a Markdown block, or a rule."""
    return not _DECORATION.fullmatch("".join(map(str, cells)))


def _candidates(
    path: str, top: Iterator[Batch], below: Callable[[int], Iterator[Batch]], **details: Any
) -> Iterator[Sheet]:
    """A sheet for each of the `top` rows. `below(n)` gives the rows below line n."""
    filled = (row for batch in top for row in zip(*batch, strict=True) if _is_filled(row[1]))
    texts = {
        line: [str(cell).strip() for cell in cells]
        for line, cells in islice(filled, _ROWS_SEARCHED)
    }
    for line, headings in texts.items():
        neighbours = texts.get(line - 1, ()), texts.get(line + 1, ())
        batches = partial(_by_column, path, headings, partial(below, line))
        yield Sheet(path, headings, batches, header_line=line, neighbours=neighbours, **details)


def _by_column(
    path: str,
    headings: list[str],
    by_row: Callable[[], Iterator[Batch]],
    positions: list[int],
    least_cells: int,
) -> Iterator[Batch]:
    for lines, rows in by_row():
        if not _all_regular(rows, headings, positions[0]):
            kept = dict(_regular_rows(path, headings, (lines, rows), least_cells))
            lines, rows = list(kept), list(kept.values())
        yield lines, [list(map(itemgetter(position), rows)) for position in positions]


def _all_regular(rows: Sequence[Sequence[Any]], headings: list[str], position: int) -> bool:
    """A quick test, by one column, that no row needs a closer look."""
    if set(map(len, rows)) != {len(headings)}:
        return False
    cells = set(map(str.strip, map(str, map(itemgetter(position), rows))))
    return headings[position] not in cells and not any(map(_DECORATION.fullmatch, cells))


def _regular_rows(
    path: str, headings: list[str], batch: Batch, least_cells: int
) -> Iterator[tuple[int, Sequence[Any]]]:
    """The rows that hold data, each as wide as the header. Files that were joined repeat that."""
    width = len(headings)
    for line, cells in zip(*batch, strict=True):
        if _is_filled(cells) and [str(cell).strip() for cell in cells] != headings:
            if len(cells) < least_cells or "".join(cells[width:]).strip():
                count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
                raise InputError(f"{path}, line {line}: {count}, but the header has {width}")
            yield line, [*cells, *[""] * (width - len(cells))]


def _text_sheets(path: str) -> Iterator[Sheet]:
    content = files.read_utf8(path)
    csv.field_size_limit(2**31 - 1)  # a river's geometry is one cell
    for separator in _SEPARATORS:
        top = _text_rows(path, content[: 2**20], separator, 0, strict=False)
        below = partial(_text_rows, path, content, separator)
        yield from _candidates(path, top, below, unit="line", separator=separator)


def _text_rows(
    path: str, content: bytes, separator: str, below: int, strict: bool = True
) -> Iterator[Batch]:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="ignore")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    start = max(below - 1, 0)
    deque(islice(text, start), maxlen=0)  # skip the titles, whose quotation marks need not match
    is_header = below > 0
    while True:
        line = start + reader.line_num + 1
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, 1 if is_header else _BATCH_ROWS))
        except csv.Error:
            cause = "a quotation mark is open or out of place"
            raise InputError(f"{path}, line {_first_lines(line, rows)[-1]}: {cause}") from None
        if not rows:
            return
        lines = range(line, start + reader.line_num + 1)
        if not is_header:
            yield lines if len(lines) == len(rows) else _first_lines(line, rows)[:-1], rows
        is_header = False


def _first_lines(line: int, rows: list[list[str]]) -> Sequence[int]:
    """The line on which each row starts, and that of the next. A cell may span several."""
    return list(accumulate((1 + "".join(cells).count("\n") for cells in rows), initial=line))


def _workbook_sheets(path: str) -> Iterator[Sheet]:
    for name, grid in worksheets(path):
        below = partial(_worksheet_rows, grid)
        yield from _candidates(path, below(0), below, name=name)


def _worksheet_rows(grid: Grid, below: int) -> Iterator[Batch]:
    for start in range(below, len(grid), _BATCH_ROWS):
        rows = grid[start : start + _BATCH_ROWS]
        yield range(start + 1, start + 1 + len(rows)), rows


# Files whose columns have names and types

_PARQUET = "read_parquet($1, hive_partitioning = false)"
_WHOLE_TYPES = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(\d+,0\)")
_REAL_TYPES = re.compile(r"DOUBLE|FLOAT|DECIMAL\(\d+,\d+\)")


def _parquet_sheets(path: str) -> Iterator[Sheet]:
    import duckdb

    pattern = glob.escape(str(Path(path).absolute()))  # DuckDB takes a name for a pattern or a URL
    with files.decoding(path, "Parquet file"):
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        database.execute("SET enable_progress_bar = false")
        schema = database.execute(f"DESCRIBE SELECT * FROM {_PARQUET}", [pattern]).fetchall()
        sizes = database.execute(
            """SELECT column_id, sum(greatest(total_uncompressed_size, 4 * num_values))
            FROM parquet_metadata($1) GROUP BY column_id ORDER BY 2 DESC""",
            [pattern],
        ).fetchall()

    def batches(positions: list[int], _: int) -> Iterator[Batch]:
        files.check_unpacked_size(path, sum(size for _, size in sizes[: len(positions)]))
        cells = ", ".join(_parquet_cell(at, schema[at][1]) for at in positions)
        with files.decoding(path, "Parquet file"):
            chosen, count = database.execute(f"SELECT {cells} FROM {_PARQUET}", [pattern]), 0
            while rows := chosen.fetchmany(_BATCH_ROWS):
                yield range(count + 1, count + 1 + len(rows)), list(zip(*rows, strict=True))
                count += len(rows)

    yield Sheet(path, [name for name, *_ in schema], batches)


def _parquet_cell(position: int, kind: str) -> str:
    """SQL for a cell. A float32 goes through its shortest digits, so that 0.1 stays 0.1."""
    cell = f"#{position + 1}"
    if _WHOLE_TYPES.fullmatch(kind):
        return f"{cell}::HUGEINT" if kind.startswith("DECIMAL") else cell
    if _REAL_TYPES.fullmatch(kind):
        return cell if kind == "DOUBLE" else f"{cell}::VARCHAR::DOUBLE"
    return f"decode({cell})" if kind == "BLOB" else f"{cell}::VARCHAR"


def _gis_sheets(path: str) -> Iterator[Sheet]:
    file = layers.GisFile(path)

    def batches(name: str, headings: list[str], positions: list[int], _: int) -> Iterator[Batch]:
        layer = file.read(name, [headings[at] for at in positions if at])
        fields = [layer.fields[headings[at]] if at else layer.features for at in positions]
        yield layer.features.tolist(), list(map(_field_cells, fields))

    for name, headings in file.layers():
        yield Sheet(path, headings, partial(batches, name, headings), name, "feature")


def _field_cells(field: Any) -> list[Any]:
    if field.dtype.kind == "f":
        return (field if field.itemsize == 8 else field.astype(str).astype(float)).tolist()
    if field.dtype.kind in "iu":
        return field.tolist()
    if field.dtype.kind == "b":
        field = field.tolist()
    return [None if cell is None else str(cell) for cell in field]


_WORKBOOK_ENDINGS = (".xlsx", ".xlsm")
_PARQUET_ENDINGS = (".parquet", ".pq")
_BINARY_READERS = {
    **dict.fromkeys(_WORKBOOK_ENDINGS, _workbook_sheets),
    **dict.fromkeys(_PARQUET_ENDINGS, _parquet_sheets),
    **dict.fromkeys(layers.KINDS, _gis_sheets),
}
BINARY_ENDINGS = (*_WORKBOOK_ENDINGS, *_PARQUET_ENDINGS, ".gpkg")
ENDINGS = (".csv", ".tsv", ".txt", *BINARY_ENDINGS)
"""Those of files that hold any kind of table. The other GIS files are for tables with a map."""
