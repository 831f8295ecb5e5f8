"""A table's column, read as labels, numbers, counts or flags.

A column keeps each distinct cell once, with a code per row, so that a cell is parsed once.
"""

import math
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from decimal import Decimal
from functools import cached_property
from itertools import count

import numpy as np

from regretless.errors import InputError
from regretless.formats.tables.sheets import Sheet
from regretless.formats.tables.workbooks import Percentage

Cell = str | float | int | Percentage

MISSING = frozenset(["", "na", "n/a", "n.a.", "nan", "null", "none", "<null>", "<na>", "\\n"])
"""How a missing value is written, in lower case."""
_TRUTHS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0}
_TRUTHS |= {"false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
_FINITE = "should be a finite number"
_TOTALS = {"total", "totals", "sum", "grand total"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z][A-Z/0]+!|####+)")


def read_columns(
    sheet: Sheet, positions: list[int], least_cells: int = 0, enough_rows: float = math.inf
) -> list["Column"]:
    """The columns at some positions of a sheet, in one pass over its rows."""
    if not positions:
        return []
    lines = array("q")
    seen: list[dict[Cell | None, int]] = [defaultdict(count().__next__) for _ in positions]
    codes = [array("i") for _ in positions]
    for numbers, columns in sheet.batches(positions, least_cells):
        lines.fromlist(list(numbers))
        for known, coded, cells in zip(seen, codes, columns, strict=True):
            coded.fromlist(list(map(known.__getitem__, cells)))
        if len(lines) >= enough_rows:
            break
    return [
        Column(sheet, sheet.headings[at], _tidied(known), np.asarray(coded), np.asarray(lines))
        for at, known, coded in zip(positions, seen, codes, strict=True)
    ]


def _tidied(cells: Iterable[Cell | None]) -> list[Cell]:
    """Text without spaces around it, and '' for `None` and NaN."""
    return [
        cell.strip() if type(cell) is str else "" if cell is None or cell != cell else cell
        for cell in cells
    ]


class Column:
    """Rows count from 0, and errors give the file's own lines and heading."""

    def __init__(
        self, sheet: Sheet, heading: str, cells: list[Cell], codes: np.ndarray, lines: np.ndarray
    ) -> None:
        self.sheet, self.heading, self.lines = sheet, heading, lines
        self._cells, self._codes = cells, codes
        self.table_marks: set[str] = set()
        """The decimal marks that the table's other numbers show."""

    def __len__(self) -> int:
        return len(self._codes)

    def take(self, rows: np.ndarray) -> "Column":
        """The column with only some rows."""
        taken = copy(self)
        taken._codes, taken.lines = self._codes[rows], self.lines[rows]
        return taken

    def line(self, row: int) -> str:
        """Where a row is, as in "line 7"."""
        return f"{self.sheet.unit} {self.lines[row]}"

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the file, the line and the column."""
        return InputError(f"{self.sheet.place(self.lines[row])}, column {self.heading!r}: {cause}")

    def require(self, valid: np.ndarray, rule: str) -> None:
        """Refuse the first row that is not `valid`, as in "should be positive, not '-1'"."""
        if not valid.all():
            row = int(valid.argmin())
            cell = self._cells[self._codes[row]]
            raise self.error(row, f"{rule}, not {'empty' if cell == '' else repr(cell)[:80]}")

    def _require_cells(self, valid: Sequence[bool] | np.ndarray, rule: str) -> None:
        if not np.all(valid):
            self.require(np.asarray(valid)[self._codes], rule)

    # Labels

    def ids(self) -> list[str]:
        """Cells as text, '' where empty. `007` stays, while `12.0` and `1.2e+01` become `12`."""
        return np.array(self._ids, object)[self._codes].tolist()

    def texts(self) -> list[str]:
        """Cells as they are written, '' where empty."""
        return np.array(list(map(str, self._cells)), object)[self._codes].tolist()

    def labels(self, numbering: dict[str, int]) -> np.ndarray:
        """Each row's number in `numbering`, to which new ids are added in order of appearance."""
        self._require_cells(list(map(bool, self._ids)), "should be a name")
        numbers = [numbering.setdefault(name, len(numbering)) for name in self._ids]
        return np.array(numbers)[self._codes]

    def ends_in_total(self) -> bool:
        """Whether the last row, and no other, is labelled as a spreadsheet's row of totals."""
        last = self._ids[self._codes[-1]]
        return last.lower().rstrip(":") in _TOTALS and self.ids().count(last) == 1

    @cached_property
    def _ids(self) -> list[str]:
        texts = list(map(str, self._cells))
        if (joined := "".join(texts)).isascii() and joined.isalnum():
            return texts
        # `1.000` is 1 only where every number has three decimals; beside `999` it is a thousand.
        padded = all(text.endswith(".000") for text in texts if text)
        ids = [_as_id(cell, padded) for cell in self._cells]
        self._require_cells(
            [name is not None for name in ids], "should be an id with all its digits, saved as text"
        )
        self._require_cells(
            [not (name and name[0] == "#" and _SPREADSHEET_ERROR.fullmatch(name)) for name in ids],
            "should be an id",
        )
        return [name or "" for name in ids]

    # Numbers

    def numbers(self, default: float | None = None) -> np.ndarray:
        """Finite floats. `default` fills the cells that are empty or NA."""
        return self._values(default, _FINITE)[self._codes]

    def percentages(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, NaN where there is none; and which had a % sign, as 35% for 0.35."""
        units = np.array(list(map(_unit, self._cells)))
        self._require_cells(np.isin(units, ("", "%")), "should be a percentage")
        return self._parsed(math.nan, _FINITE)[self._codes], (units == "%")[self._codes]

    def counts(self) -> np.ndarray:
        """Whole numbers from 0, as floats with NaN where there is none."""
        rule = "should be a whole number from 0"
        values = self._values(math.nan, rule)
        self._require_cells(
            [str(cell).lower() != "none" for cell in self._cells], f"{rule}, or empty"
        )
        bare = [not (_unit(cell) or str(cell).lower() in _TRUTHS) for cell in self._cells]
        self._require_cells(np.isnan(values) | ((values >= 0) & (values % 1 == 0) & bare), rule)
        return values[self._codes]

    def flags(self) -> np.ndarray:
        """True or false, yes or no, 1 or 0. An empty cell is false."""
        values = self._values(0, "should be true or false")
        self._require_cells(np.isin(values, (0, 1)), "should be true or false")
        return values[self._codes] == 1

    def could_hold(self, kind: str) -> bool:
        """Whether most of the cells that are not empty are "labels", "numbers" or "flags"."""
        point, comma = self._readings
        fits = np.isfinite(point) | np.isfinite(comma) | (kind == "labels")
        if kind == "flags":
            fits = np.isin(point, (0, 1)) | np.isin(comma, (0, 1))
        filled = np.array([str(cell).lower() not in MISSING for cell in self._cells])
        return 2 * (fits & filled)[self._codes].sum() > filled[self._codes].sum()

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some cell proves, as `0,5` and `1.234.567` prove the comma."""
        point, comma = np.isfinite(self._readings)
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}

    @cached_property
    def _readings(self) -> np.ndarray:
        """Each cell's value if the decimal mark is a point, and if it is a comma; else NaN."""
        try:
            values = np.array(self._cells, float)
        except (OverflowError, ValueError):
            values = None
        if values is None or "_" in self._text or _THREE_DECIMALS.search(self._text):
            return np.array(list(map(_readings, self._cells)), float).T
        return np.array([values, values + (math.nan if "." in self._text else 0)])

    @cached_property
    def _text(self) -> str:
        """The cells that are text, a line each, for questions about all of them at once."""
        return "\n".join([cell for cell in self._cells if type(cell) is str] + [""])

    def _values(self, default: float | None, rule: str) -> np.ndarray:
        values = self._parsed(default, rule)
        self._check_units(values)
        return values

    def _parsed(self, default: float | None, rule: str) -> np.ndarray:
        point, comma = self._readings
        if len(self.decimal_marks) > 1:
            mixed = np.isfinite(comma) > np.isfinite(point)
            self._require_cells(~mixed, "should have a decimal point like the others")
        values = np.fmax(point, comma)
        twofold = np.flatnonzero(np.isfinite(point + comma) & (point != comma))
        for at, mark in zip(twofold, self._decimal_marks_of(twofold), strict=True):
            values[at] = point[at] if mark == "." else comma[at]
        valid = np.isfinite(values)
        for at in np.flatnonzero(~valid) if default is not None else ():
            if str(self._cells[at]).lower() in MISSING:
                values[at], valid[at] = default, True
        self._require_cells(valid, rule)
        return values

    def _decimal_marks_of(self, twofold: np.ndarray) -> list[str]:
        """The decimal mark for each cell such as `1.500`, whose own mark may group thousands."""
        if not len(twofold):
            return []
        shown = self.decimal_marks or self.table_marks
        usual = {",": ".", ";": ","}.get(self.sheet.separator or "")
        has_whole = any(re.fullmatch(r"-?[1-9]\d*", str(cell)) for cell in self._cells)
        marks = []
        for at in twofold:
            cell = str(self._cells[at])
            own = "." if "." in cell else ","
            if len(shown) == 1 and (own in shown or own != usual):
                marks.append(min(shown))
            elif not shown and own == "." and usual != "," and not (has_whole and cell[-1] == "0"):
                marks.append(".")
            else:
                small, large = sorted(self._readings[:, at], key=abs)
                raise self.error(
                    int(np.argmax(self._codes == at)),
                    f"{cell!r} may be {small:g} or {large:g}; write the numbers with a decimal "
                    "point and no thousands separator, and not with exactly three decimals",
                )
        return marks

    def _check_units(self, values: np.ndarray) -> None:
        """`5%` beside `7`, or dollars beside euros, have no one reading."""
        if not (any(unit in self._text for unit in _UNITS) or Percentage in map(type, self._cells)):
            return
        units = np.array(list(map(_unit, self._cells)))
        first = units[units != ""][0]
        bare = (units == "") & ~((first == "%") & (np.abs(values) > 1))
        self._require_cells((units == first) | bare, f"should be in {first} like the others")


_FLOAT_ID = re.compile(r"(-?\d+)\.0+")
_SCIENTIFIC_ID = re.compile(r"-?(\d(?:[.,]\d+)?)[eE]\+(\d\d?)")
_EXACT_IDS = 10**15
"""A spreadsheet keeps 15 digits, and shows a number of more than 11 rounded, as 1.23457E+11."""


def _as_id(cell: Cell, padded: bool) -> str | None:
    """An id without a float's decimals or `write_table`'s apostrophe. `None` if digits are lost."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < _EXACT_IDS else None
    text = str(cell)
    if whole := _FLOAT_ID.fullmatch(text):
        if not padded and _THOUSANDS.fullmatch(text):
            return text
        return whole[1] if len(whole[1]) < 16 else None
    if scientific := _SCIENTIFIC_ID.fullmatch(text):
        digits, exponent = len(re.sub("[.,]", "", scientific[1])), int(scientific[2])
        if exponent >= 11 and digits <= exponent:
            return None
        if (number := float(text.replace(",", "."))).is_integer():
            return _as_id(number, padded)
    return re.sub(r"^'(?=[-=+@])", "", unicodedata.normalize("NFC", text))


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<group>[{thousands}\s'’])\d{{3}}(?:(?P=group)\d{{3}})*"
    digits = rf"(?=\{decimal}?\d)(?:{grouped}|\d*)(?:\{decimal}\d*)?"
    return re.compile(rf"[-+]?{digits}(?:[eE][-+]?\d+)?")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_THREE_DECIMALS = re.compile(r"\.\d{3}\n(?<!\n0\.\d{3}\n)")
_UNITS = "%$€£¥₹"
_DRESSED = re.compile(r"([-+]?)\s*[$€£¥₹]?\s*(.*?)\s*([%$€£¥₹]?)", re.DOTALL)


def _unit(cell: Cell) -> str:
    return next((unit for unit in _UNITS if unit in str(cell)), "")


def _readings(cell: Cell) -> tuple[float, float]:
    """A cell's value under a decimal point and under a decimal comma.

    >>> [_readings(cell) for cell in ("1.500", "0,5", "(1 200 €)", "12.5%", "1_0")]
    [(1.5, 1500.0), (nan, 0.5), (-1200.0, -1200.0), (0.125, nan), (nan, nan)]
    """
    if not isinstance(cell, str):
        return float(cell), float(cell)
    if _PLAIN.fullmatch(cell):  # the usual cell
        return float(cell), math.nan
    if (truth := _TRUTHS.get(cell.lower())) is not None:
        return truth, truth
    text = re.sub(r"^\((.*)\)$", r"-\1", cell.replace("−", "-"))  # an accountant's minus
    sign, digits, unit = _DRESSED.fullmatch(text).groups()  # type: ignore[union-attr]
    point, comma = (
        float(re.sub(rf"[^-+\deE{mark}]", "", sign + digits).replace(",", "."))
        if number.fullmatch(sign + digits)
        else math.nan
        for mark, number in _NUMBERS.items()
    )
    if unit == "%":  # in decimal, so that 12.3% is 0.123 to the last digit
        return float(Decimal(str(point)) / 100), float(Decimal(str(comma)) / 100)
    return point, comma
