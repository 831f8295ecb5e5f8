"""Raw features as numbered columns: one for each number, and one for each category."""

import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from enum import Enum
from functools import lru_cache
from numbers import Number
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from pydantic import BaseModel
from scipy.sparse import issparse

from regretless.errors import InputError
from regretless.saved_state import SavedState, State

MOST_VALUES = 1024
"""In one context. A larger one is refused."""
MOST_NUMBERS = 1024
MOST_CATEGORIES = 512
MOST_CATEGORIES_EACH = 128
"""Of one feature."""
FIRST_CATEGORIES = 12
"""So many of a feature get a column at first sight. Later ones need `SIGHTINGS`; ids get none."""
SIGHTINGS = 3
MOST_CANDIDATES = 10_000
IDLE = 20_000
"""A column that so many contexts have not used may be given to a newcomer."""
FREQUENT, WINDOW, RARE = 30, 2000, 100
"""A key seen 30 times in a window of 2,000 contexts may have a column that 100 have not used."""
LONGEST_TEXT = 200
MOST_WORDS = 32
MOST_DEPTH = 8
LARGEST = 1e50
"""A number beyond it is taken as missing, like NaN and infinity."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PRICE = re.compile(r"[$€£¥]\d+(,\d{3})*(\.\d+)?")
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{2,40}(?![^\W_])")

Key = tuple[str, str | None]
"""A feature's name, with a category or `None` for its number."""


class Row(NamedTuple):
    """A sparse vector. A column that it does not list is missing."""

    columns: np.ndarray
    values: np.ndarray


EMPTY = Row(np.empty(0, np.int64), np.empty(0))
Parsed = tuple[Row, list[tuple[Key, float]], int]
"""The values that have a column, those that have none yet, and the length if it was a vector."""


class Encoder:
    """Gives out columns as features and categories appear, up to a bound.

    >>> encoder = Encoder(recycles=True)
    >>> encoder.admit(encoder.parse({"age": 31, "device": "phone", "income": None})).values
    array([31.,  1.])
    >>> encoder.keys
    [('age', None), ('device', 'phone')]
    """

    def __init__(self, recycles: bool) -> None:
        self.recycles = recycles
        self.keys: list[Key] = []
        self.length = 0
        """Of the vectors, once one has been seen."""
        self.clock = self.admitted = 0
        """How many contexts it has taken, and how many keys have been given a column."""
        self.last_seen = np.zeros(MOST_NUMBERS + MOST_CATEGORIES, np.int64)
        self.candidates: dict[Key, int] = {}
        """The sightings of keys that have no column."""
        self._index()

    def __len__(self) -> int:
        return len(self.keys)

    def parse(self, context: Any) -> Parsed:
        """Check a context and look up its columns. Nothing changes."""
        if context is None:
            return EMPTY, [], 0
        if type(context) is dict:
            return *self._parse_items(context), 0
        if type(context) is not list and (type(context) is not np.ndarray or context.ndim != 1):
            context = _unwrapped(context)
        if hasattr(context, "items"):
            return *self._parse_items(context), 0
        if not isinstance(context, list | tuple | np.ndarray) or not getattr(context, "ndim", 1):
            raise InputError(f"should be a dictionary or a vector, not {context!r:.80}")
        _check_size(len(context))
        if self._positions is not None and len(context) == self.length:
            with suppress(ValueError):  # lists of several lengths
                vector = np.array(context)
                if vector.ndim == 1 and vector.dtype.kind in "fiub":
                    vector = vector.astype(float, copy=False)
                    if np.abs(vector).max() <= LARGEST:
                        return Row(self._positions, vector), [], self.length
        if self.length not in (0, len(context)):
            raise InputError(f"has {len(context)} entries, but earlier vectors had {self.length}")
        return *self._parse_items(dict(enumerate(context))), len(context)

    def admit(self, parsed: Parsed) -> Row:
        """The row of a parsed context, after giving columns to whatever has earned one."""
        row, novel, length = parsed
        self.clock += 1
        if not self.clock % WINDOW:
            self.candidates.clear()
        if self.recycles:
            self.last_seen[row.columns] = self.clock
        if length and not self.length:
            self.length = length
            self._index()
        if not novel:
            return row
        if any(key in self._columns for key, _ in novel):  # admitted since it was parsed
            known = [(self._columns[key], value) for key, value in novel if key in self._columns]
            row, novel = (
                _extended(row, dict(known)),
                [n for n in novel if n[0] not in self._columns],
            )
        admitted = {c: value for key, value in novel if (c := self._column_for(key)) is not None}
        if not admitted:
            return row
        self._index()
        return _extended(row, admitted)

    def saved_state(self) -> State:
        names = json.dumps([self.keys, list(self.candidates)]).encode()
        return {
            "names": np.frombuffer(names, np.uint8),
            "sightings": np.array(list(self.candidates.values()), np.int64),
            "last_seen": self.last_seen[: len(self)].copy(),
            "length": self.length,
            "clock": self.clock,
            "admitted": self.admitted,
        }

    def restore_state(self, saved: SavedState) -> None:
        names = json.loads(saved.integers("names", None, high=127).astype(np.uint8).tobytes())
        self.keys, candidates = ([(name, text) for name, text in keys] for keys in names)
        keys = self.keys + candidates
        named = all(isinstance(name, str) and isinstance(text, str | None) for name, text in keys)
        saved.require(named and len(set(keys)) == len(keys), "names", "name distinct features")
        numbers = sum(text is None for _, text in self.keys)
        fits = numbers <= MOST_NUMBERS and len(self) - numbers <= MOST_CATEGORIES
        saved.require(fits, "names", "be fewer")
        sightings = saved.integers("sightings", len(candidates), high=FREQUENT).tolist()
        self.candidates = dict(zip(candidates, sightings, strict=True))
        self.admitted = saved.integer("admitted")
        self.last_seen[: len(self)] = saved.integers("last_seen", len(self))
        self.length, self.clock = saved.integer("length", high=MOST_VALUES), saved.integer("clock")
        self._index()

    def _index(self) -> None:
        columns = list(enumerate(self.keys))
        self._numbers = {name: column for column, (name, text) in columns if text is None}
        self._columns = {key: column for column, key in columns}
        self._counts = Counter(name for name, text in self.keys if text is not None)
        self._categories = {key: c for c, key in columns if key[1] and _is_only_category(key[1])}
        positions = [self._numbers.get(str(position)) for position in range(self.length)]
        self._positions = np.array(positions) if positions and None not in positions else None

    def _parse_items(self, context: Any) -> tuple[Row, list[tuple[Key, float]]]:
        _check_size(len(context))
        numbers, categories = self._numbers, self._categories
        found: dict[int, float] = {}
        novel: dict[Key, float] = {}
        for name, value in context.items():
            kind = type(value)
            if (kind is float or kind is int) and name in numbers and abs(value) <= LARGEST:
                found[numbers[name]] = value
            elif kind is str and (name, value) in categories:
                found[categories[name, value]] = 1.0
            else:
                for key, number in self._entries(_short(str(name)), value, 0):
                    if key in self._columns:
                        found[self._columns[key]] = number
                    else:
                        novel[key] = number
                    _check_size(len(found) + len(novel))
        count = len(found)
        row = Row(np.fromiter(found, np.int64, count), np.fromiter(found.values(), float, count))
        return row, list(novel.items())

    def _entries(self, name: str, value: Any, depth: int) -> Iterator[tuple[Key, float]]:
        """The numbers and categories that one value stands for."""
        if depth > MOST_DEPTH:
            raise InputError(f"{name!r:.80} is nested more than {MOST_DEPTH} deep")
        if isinstance(value, np.datetime64 | np.timedelta64):
            value = value.astype(f"{value.dtype.kind}8[us]")
        if isinstance(value, np.generic | np.ndarray):
            _check_size(value.size)
            value = value.tolist()
        if isinstance(value, Enum | UUID):
            value = str(value)
        if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas's
            return
        if isinstance(value, str):
            yield from self._text_entries(name, value.strip())
        elif isinstance(value, Number) and not isinstance(value, complex):
            with suppress(OverflowError, ValueError):
                if abs(number := float(value)) <= LARGEST:  # type: ignore[arg-type]
                    yield (name, None), number
        elif isinstance(value, timedelta):
            yield (name, None), value.total_seconds()
        elif isinstance(value, date | time):
            if isinstance(value, date):
                yield (f"{name}.weekday", f"day {value.isoweekday()}"), 1.0
            if isinstance(value, datetime | time):
                yield (f"{name}.hour", None), value.hour + value.minute / 60
        elif isinstance(value, Mapping):
            _check_size(len(value))
            for part, item in value.items():
                yield from self._entries(_short(f"{name}.{part}"), item, depth + 1)
        elif isinstance(value, list | tuple | set | frozenset):
            _check_size(len(value))
            is_set = isinstance(value, set | frozenset)
            for place, item in enumerate(sorted(map(str, value)) if is_set else value):
                if isinstance(item, str):
                    yield (name, _short(item.strip())), 1.0
                else:
                    yield from self._entries(_short(f"{name}.{place}"), item, depth + 1)
        else:
            raise InputError(
                f"{name!r:.80} should be a number, text, a date, None, or a list or dictionary of"
                f" those, not {value!r:.80}"
            )

    def _text_entries(self, name: str, text: str) -> Iterator[tuple[Key, float]]:
        meaning = _meaning(text)
        yield from self._entries(name, meaning, 0)
        if text and (meaning is None or text.isdigit()):  # digits may be a code
            key, words = (name, _short(text)), _words(text)
            yield key, 1.0
            if len(words) > (2 if key in self._columns else 1):
                yield from (((_short(f"{name}.words"), word), 1.0) for word in words)

    def _column_for(self, key: Key) -> int | None:
        name, text = key
        count, categories, sightings = self._counts[name], self._counts.total(), 0
        if text is None:
            full = len(self.keys) - categories >= MOST_NUMBERS
        else:
            full = categories >= MOST_CATEGORIES or count >= MOST_CATEGORIES_EACH
        if full or (text is not None and count >= FIRST_CATEGORIES):
            if len(self.candidates) >= MOST_CANDIDATES:
                self.candidates.clear()
            sightings = self.candidates[key] = self.candidates.get(key, 0) + 1
            if sightings < SIGHTINGS or (full and SIGHTINGS < sightings < FREQUENT):
                return None
        column: int | None = len(self.keys)
        if full:
            column = self._idle_column(key, IDLE if sightings == SIGHTINGS else RARE)
        if column is not None or sightings >= FREQUENT:
            self.candidates.pop(key, None)
        if column is not None:
            if not full:
                self.keys.append(key)
            elif text is not None:
                self._counts[self.keys[column][0]] -= 1
            self.keys[column], self.last_seen[column] = key, self.clock
            self._counts[name] += text is not None
            self.admitted += 1
        return column

    def _idle_column(self, key: Key, idle: int) -> int | None:
        """The column longest out of use, and `idle` at least, whose loss makes room for a key."""
        if not self.recycles:
            return None
        crowded = key[1] is not None and self._counts[key[0]] >= MOST_CATEGORIES_EACH
        unused = np.flatnonzero(self.last_seen[: len(self)] < self.clock - idle)
        for column in unused[np.argsort(self.last_seen[unused], kind="stable")].tolist():
            name, text = self.keys[column]
            if (text is None) == (key[1] is None) and (name == key[0] or not crowded):
                return column
        return None


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="backslashreplace"))


def _extended(row: Row, values: dict[int, float]) -> Row:
    return Row(np.append(row.columns, [*values]), np.append(row.values, [*values.values()]))


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 8]}{checksum(text):08x}"


def _meaning(text: str) -> float | date | None:
    """The number or the ISO date that a text spells, if it does. "Nan" may be a name."""
    with suppress(ValueError):
        if _DATE.match(text):
            return (datetime if len(text) > 10 else date).fromisoformat(text)
        number = float(text[1:].replace(",", "") if _PRICE.fullmatch(text) else text)
        return number if math.isfinite(number) else None
    return None


def _words(text: str) -> list[str]:
    """The first words of a sentence, an address or the like."""
    return _WORD.findall(text[: 20 * MOST_WORDS].lower())[:MOST_WORDS]


@lru_cache(maxsize=4 * MOST_CATEGORIES)
def _is_only_category(text: str) -> bool:
    return _meaning(text) is None and len(_words(text)) <= 2


def _unwrapped(context: Any) -> Any:
    """A record as a mapping, and a table or matrix of one row as that row."""
    shape: tuple[int, ...] = getattr(context, "shape", ())
    if len(shape) > 1:
        if shape[0] != 1:
            raise InputError(f"should be one row, not a table of shape {shape}")
        _check_size(math.prod(shape))
        if hasattr(context, "iloc"):
            return context.iloc[0]
        return np.ravel(np.asarray(context.toarray() if issparse(context) else context))
    if shape and hasattr(context, "__array__") and not hasattr(context, "items"):  # a tensor
        return np.asarray(context)
    if hasattr(context, "_asdict"):
        return context._asdict()
    if is_dataclass(context):
        return {field.name: getattr(context, field.name) for field in fields(context)}
    return dict(context) if isinstance(context, BaseModel) else context


def _check_size(size: int) -> None:
    if size > MOST_VALUES:
        raise InputError(f"has more than {MOST_VALUES:,} values")
