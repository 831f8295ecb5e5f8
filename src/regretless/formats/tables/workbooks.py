"""A workbook's cells as its user sees them.

calamine gives their values. Which of them show as percentages, and which are formulas that were
saved without a value, is read from the workbook's XML (ECMA-376, part 1, section 18).
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from regretless.errors import InputError
from regretless.formats import files

MOST_WORKSHEET_CELLS = 20_000_000

Grid = list[list[Any]]


@dataclass(frozen=True, slots=True)
class Percentage:
    """A number that a workbook shows with a % sign. It equals no plain number.

    >>> float(Percentage(0.123)), str(Percentage(0.123))
    (0.123, '12.3%')
    """

    share: float

    def __float__(self) -> float:
        return self.share

    def __repr__(self) -> str:
        return f"{100 * self.share:.15g}%"


def worksheets(path: str) -> Iterator[tuple[str, Grid]]:
    """Each worksheet's name, and its cells from A1."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with (
        files.decoding(path, "workbook"),
        zipfile.ZipFile(path) as archive,
        Path(path).open("rb") as file,
    ):
        files.check_zip(path, archive)
        book, package = CalamineWorkbook.from_filelike(file), _Package(archive)
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                worksheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                yield about.name, _grid(path, worksheet, package)


def _grid(path: str, worksheet: Any, package: "_Package") -> Grid:
    """A merged cell counts in each of its rows."""
    from python_calamine import CellError

    height, width = (last + 1 for last in worksheet.end or (-1, -1))
    if height * width > MOST_WORKSHEET_CELLS:
        raise InputError(
            f"{path}, {worksheet.name!r}: {height:,} rows by {width:,} columns; a worksheet's "
            f"limit is {MOST_WORKSHEET_CELLS:,} cells"
        )
    grid = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    for cells in grid:
        for column, cell in enumerate(cells):
            if type(cell) not in (str, float, int):
                cells[column] = cell.value if isinstance(cell, CellError) else str(cell)
    xml = package.read(package.worksheets[worksheet.name])
    for row, column in map(_position, _UNCALCULATED.findall(xml)):
        if row < height and column < width and grid[row][column] == "":
            grid[row][column] = "#UNCALCULATED!"
    if package.percent_styles:
        _mark_percentages(grid, xml, package.percent_styles)
    for (top, column), (bottom, _) in worksheet.merged_cell_ranges:
        for cells in grid[top : bottom + 1] if column < width else ():
            cells[column] = grid[top][column]
    return grid


_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def _position(reference: bytes) -> tuple[int, int]:
    """The row and the column of a cell such as AB12, from 0."""
    letters = reference.upper().rstrip(b"0123456789")
    column = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
    return int(reference[len(letters) :]) - 1, column - 1


def _mark_percentages(grid: Grid, xml: bytes, styles: dict[str, int]) -> None:
    """A row or a cell without a reference `r` follows the one before it."""
    row, reference, cells_since = -1, "A1", -1

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, reference, cells_since
        if tag == "c" or tag.endswith(":c"):
            reference = attributes.get("r", reference)
            cells_since = 0 if "r" in attributes else cells_since + 1
            if divisor := styles.get(attributes.get("s", "0")):
                at, column = _position(reference.encode())
                _mark(grid[at : at + 1], column + cells_since, divisor)
        elif tag == "row" or tag.endswith(":row"):
            row = int(attributes.get("r", row + 2)) - 1
            reference, cells_since = f"A{row + 1}", -1

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(xml, True)


def _mark(rows: Grid, column: int, divisor: int) -> None:
    for cells in rows:
        if column < len(cells) and type(cells[column]) in (float, int):
            cells[column] = Percentage(float(Decimal(str(cells[column])) / divisor))


_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^]]*]')
_PADDING = re.compile(r"[_*].")


def _divisor(number_format: str) -> int:
    """What turns a cell's value into a share, or 0 if it shows no % sign.

    >>> [_divisor(code) for code in ("0.0%", '0" %"', "0.00_%", "General")]
    [1, 100, 0, 0]
    """
    shown = _PADDING.sub("", number_format)
    return 1 if "%" in _LITERAL.sub("", shown) else 100 * ("%" in shown)


class _Package:
    """The parts of a workbook's archive: its worksheets by name, and its styles that show a %."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        book = self._related("")["officeDocument"]
        parts = self._related(book)
        self.worksheets = {
            sheet.attrib["name"]: parts.get(value, "")
            for sheet in self._elements(book, "{*}sheets/*")
            for key, value in sheet.attrib.items()
            if key.endswith("}id")
        }
        styles = parts.get("styles", "")
        formats = _BUILT_IN_FORMATS | {
            custom.get("numFmtId", ""): custom.get("formatCode", "")
            for custom in self._elements(styles, "{*}numFmts/*")
        }
        self.percent_styles = {
            str(number): divisor
            for number, style in enumerate(self._elements(styles, "{*}cellXfs/{*}xf"))
            if (divisor := _divisor(formats.get(style.get("numFmtId", ""), "")))
        }

    def read(self, part: str) -> bytes:
        return self._archive.read(self._members[part.lower()])

    def _elements(self, part: str, pattern: str) -> list[ElementTree.Element]:
        if part.lower() not in self._members:
            return []
        return ElementTree.fromstring(self.read(part)).findall(pattern)

    def _related(self, part: str) -> dict[str, str]:
        """The parts that one refers to, by their ids and by their types."""
        folder, name = posixpath.split(part)
        related = {}
        for link in self._elements(posixpath.join(folder, "_rels", f"{name}.rels"), "*"):
            target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            related[link.attrib["Id"]] = related[posixpath.basename(link.attrib["Type"])] = target
        return related
