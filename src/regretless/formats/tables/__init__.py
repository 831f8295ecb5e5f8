"""Users' tables: the one reader, to which a format declares its roles, and the one writer.

`sheets` and `workbooks` turn a file into rows, `roles` matches its headings, and `columns`
parses its cells.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from regretless.archive import write_text
from regretless.errors import InputError, located, unknown
from regretless.formats.files import File
from regretless.formats.tables.columns import Column, read_columns
from regretless.formats.tables.roles import ColumnUse, Match, Named, Role
from regretless.formats.tables.sheets import Sheet, sheets_of

_ROWS_SAMPLED = 1000
_FORMULA = re.compile(r"(?![-+]?[\d.]+$)[-=+@\t\r]")
_NUMERIC = re.compile(r"[-+]?[\d.,]+")


def read_table(
    path: File, roles: Sequence[Role], columns: Named | None = None, sheet: str | None = None
) -> "Table":
    """The columns that play the `roles` in a text file, a workbook, Parquet or a GIS file.

    `columns` names the heading of any role, and `sheet` the worksheet or the layer. Titles above
    the header, blank rows and other columns are passed over; any other row is read or refused.
    """
    sheets = sheets_of(path)
    with located(path):
        chosen = _best_candidate(_named_sheets(sheets, sheet), roles, columns)
    return Table(*chosen)


class Table:
    """Columns by their roles. That of an optional role which the file lacks is empty."""

    def __init__(self, sheet: Sheet, match: Match) -> None:
        self.sheet, self.match = sheet, match
        self._read: set[str] = set()
        self.header_place = sheet.place(sheet.header_line)
        with located(self.header_place):
            match.check()
        _check_nothing_above(sheet)

        found = {role: match.found[role.name] for role in match.roles if role.name in self}
        positions = sorted({at for some in found.values() for at in some})
        needed = [at for role, (at, *_) in found.items() if role.required or role.instead_of]
        columns = read_columns(sheet, positions, least_cells=max(needed) + 1)
        self._columns, self._lines = dict(zip(positions, columns, strict=True)), columns[0].lines
        with located(self.header_place):
            if not len(self):
                raise InputError("there are no rows below the header")
            match.check_near_misses(self._could_hold)

        numeric = [self._columns[at] for role, (at, *_) in found.items() if role.holds == "numbers"]
        for column in numeric:
            column.table_marks = {mark for other in numeric for mark in other.decimal_marks}

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, role: str) -> bool:
        return role in self.match.found

    def __getitem__(self, role: str) -> Column:
        if role not in self:
            return Column(self.sheet, role, [""], np.zeros(len(self), np.int32), self._lines)
        self._read.add(role)
        return self.columns_for(role)[0]

    def columns_for(self, role: str) -> list[Column]:
        """Every column that fits a role, the preferred one first. None counts as used by this."""
        return [self._columns[at] for at in self.match.found.get(role, ())]

    def other_columns(self, wanted: Callable[[Column], bool]) -> list[Column]:
        """The columns that play no role, and are `wanted` on the evidence of their first rows."""
        others = self.match.unmatched()
        heads = read_columns(self.sheet, others, enough_rows=_ROWS_SAMPLED)
        chosen = [at for at, head in zip(others, heads, strict=True) if wanted(head)]
        return read_columns(self.sheet, chosen)

    def drop(self, unwanted: np.ndarray) -> None:
        """Leave out the rows of a mask."""
        self._columns = {at: column.take(~unwanted) for at, column in self._columns.items()}
        self._lines = self._lines[~unwanted]

    def use(self) -> ColumnUse:
        """The columns that have been taken as `table[role]`, and the others."""
        return self.match.use(self._read, self.sheet.name)

    def _could_hold(self, position: int, role: Role) -> bool:
        return read_columns(self.sheet, [position])[0].could_hold(role.holds)


def _named_sheets(sheets: list[Sheet], name: str | None) -> list[Sheet]:
    if not sheets:
        raise InputError("the file is empty")
    if name is None:
        return sheets
    if named := [sheet for sheet in sheets if (sheet.name or "").lower() == str(name).lower()]:
        return named
    raise unknown("sheet", name, [sheet.name for sheet in sheets if sheet.name])


def _best_candidate(
    sheets: list[Sheet], roles: Sequence[Role], columns: Named | None
) -> tuple[Sheet, Match]:
    """The first row that names the most roles, in the one sheet that has all the required."""
    candidates = [(sheet, Match(sheet.headings, roles, columns)) for sheet in sheets]
    complete = dict.fromkeys(sheet.name for sheet, match in candidates if not match.missing())
    if len(complete) > 1:
        names = " or ".join(map(repr, complete))
        raise InputError(f"the table could be {names}; choose with --sheet NAME")

    def fit(candidate: tuple[Sheet, Match]) -> tuple[bool, bool, int, bool]:
        sheet, match = candidate
        several = len(sheet.headings) > 1
        only_words = not any(map(_NUMERIC.fullmatch, sheet.headings))
        return not match.missing(), several and only_words, len(match.found), several

    return max(sorted(candidates, key=lambda one: one[0].header_line or 0), key=fit)


def _check_nothing_above(sheet: Sheet) -> None:
    """Refuse a header that has been sorted in among its rows, which would pass for a title."""
    above, below = ([bool(_NUMERIC.fullmatch(cell)) for cell in row] for row in sheet.neighbours)
    if any(above) and above == below and sheet.header_line:
        raise InputError(
            f"{sheet.place(sheet.header_line - 1)}: looks like a row of data, but the header is "
            "below it; move the header up, or leave a blank line above it"
        )


def write_table(path: File, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file, whole or not at all.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, and a file with
    accents gets the byte-order mark that tells a spreadsheet it is UTF-8. `read_table` drops both.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)
    text = buffer.getvalue()
    write_text(path, text, "utf-8" if text.isascii() else "utf-8-sig")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
