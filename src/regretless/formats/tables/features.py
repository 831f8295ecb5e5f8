"""A table's columns as the features of a contextual policy."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from regretless.errors import InputError
from regretless.formats.tables.columns import MISSING, Column


def feature_values(column: Column) -> list[Any]:
    """A feature's cells as numbers or truth values if all are, and else as text.

    A missing cell is `None`. Codes such as `007`, and words such as `yes`, stay text.
    """
    cells = column.texts()
    meanings: dict[str, Any] = {cell: cell for cell in set(cells)}
    present = {cell.lower() for cell in meanings} - MISSING
    if present and present <= {"true", "false"}:
        meanings = {cell: cell.lower() == "true" for cell in meanings}
    elif not any(cell.isalpha() or re.fullmatch(r"0\d+", cell) for cell in present):
        with suppress(InputError):
            numbers = column.numbers(math.nan)
            whole = (numbers[np.isfinite(numbers)] % 1 == 0).all()
            kind = int if whole else float
            return [kind(number) if number == number else None for number in numbers.tolist()]
    meanings |= {cell: None for cell in meanings if cell.lower() in MISSING - {"none"}}
    return list(map(meanings.__getitem__, cells))


def json_values(column: Column) -> list[Any] | None:
    """The cells' objects or lists, if the first that is filled holds one in JSON."""
    cells = column.texts()
    values: dict[str, Any] = {}
    for row, cell in enumerate(cells):
        if cell not in values and cell.lower() not in MISSING:
            value = None
            with suppress(ValueError, RecursionError):
                value = json.loads(cell)
            if not isinstance(value, dict | list):
                if not values:
                    return None
                raise column.error(row, "should be an object or a list in JSON, as those above are")
            values[cell] = value
    return list(map(values.get, cells)) if values else None


class FeatureRows(Sequence[dict[str, Any]]):
    """Each heading's `feature_values`, seen as a dictionary for each row."""

    def __init__(self, columns: dict[str, list[Any]]) -> None:
        self._columns, self._count = columns, len(next(iter(columns.values())))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: Any) -> Any:
        return {heading: values[row] for heading, values in self._columns.items()}
