"""Pending decisions with their features, packed so that about a million can wait."""

from itertools import pairwise
from typing import Any

import numpy as np

from regretless.bandits.contextual.encoding import LARGEST, MOST_VALUES, Row
from regretless.bandits.runtime.pending import PendingDecisions
from regretless.saved_state import SavedState, State

MOST_BYTES = 2**29
"""Decisions expire only while they take more than this, and are more than `MOST_OPEN`."""
DECISION_BYTES = 400
"""What a pending decision takes besides its values."""
_ENTRY = np.dtype([("column", np.int16), ("value", np.float64)])

Memory = tuple[Row | bytes, Row | bytes]
"""The visitor's features and the chosen arm's. They are packed once the decision is shelved."""


class PendingFeatures(PendingDecisions):
    """Its limit is on the memory that the features take, and not on their number of decisions."""

    def __init__(self) -> None:
        super().__init__()
        self._bytes = 0

    def _file(self, step: int, position: int, memory: Memory | None) -> None:
        memory = memory and (packed(memory[0]), packed(memory[1]))
        self._bytes += _size(memory)
        super()._file(step, position, memory)

    def _unfile(self, step: int) -> tuple[int, Any]:
        position, memory = super()._unfile(step)
        self._bytes -= _size(memory)
        return position, memory

    def _is_full(self) -> bool:
        return self._bytes > MOST_BYTES and super()._is_full()


def _size(memory: Any) -> int:
    return DECISION_BYTES + (len(memory[0]) + len(memory[1]) if memory else 0)


def packed(row: Row | bytes) -> bytes:
    if isinstance(row, bytes):
        return row
    return _entries(*row).tobytes() if len(row.columns) else b""


def unpacked(row: Row | bytes) -> Row:
    if not isinstance(row, bytes):
        return row
    entries = np.frombuffer(row, _ENTRY)
    return Row(entries["column"].astype(np.int64), entries["value"].copy())


def _entries(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    entries = np.empty(len(columns), _ENTRY)
    entries["column"], entries["value"] = columns, values
    return entries


def saved_rows(rows: list[Row | bytes]) -> State:
    """Rows in compressed sparse row form."""
    parts = list(map(packed, rows))
    entries = np.frombuffer(b"".join(parts), _ENTRY)
    return {
        "sizes": np.fromiter(map(len, parts), np.int64, len(parts)) // _ENTRY.itemsize,
        "columns": entries["column"].copy(),
        "values": entries["value"].copy(),
    }


def restored_rows(saved: SavedState, count: int, width: int) -> list[bytes]:
    ends = [0, *saved.integers("sizes", count, high=MOST_VALUES).cumsum().tolist()]
    columns = saved.integers("columns", ends[-1], high=width - 1)
    entries = _entries(columns, saved.reals("values", ends[-1], low=-LARGEST, high=LARGEST))
    return [entries[start:end].tobytes() for start, end in pairwise(ends)]
