"""The rows of the tables that factors share.

A *context* is the value of each set of parents: that of a lone parent, or how many alike ones hold.
A small table has a row for every context. A large one gives a row to each context when it is first
seen, until it is full. Its other contexts share a default row for each value of the first parent.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy import sparse

from regretless.errors import InputError
from regretless.rddl.expressions import FALSE, Graph
from regretless.rddl.network import Network
from regretless.rddl.skeleton import Factor
from regretless.saved_state import SavedState, State

MAX_WHOLE = 256
"""The most contexts of a small table."""
MAX_ROWS, MIN_ROWS = 512, 8
"""The contexts that a large table has room for: as many as the limit on all tables allows."""
MAX_PARENTS = 200
"""Of one factor, with alike parents counted once."""


class Tables:
    """Some factors' tables, as one list of rows. Counted by factor, there are at most `limit`."""

    def __init__(self, rules: Network, factors: Sequence[Factor], limit: int) -> None:
        self.factors, self._rules = factors, rules
        self._literals = [variable.literals for variable in rules.variables]
        self._literals += [(literal,) for literal in rules.action_literals]
        self.table_of = np.array([factor.table for factor in factors])
        highest = np.append(rules.sizes - 1, np.ones(len(rules.choices), np.int64))
        shapes = [[int(highest[list(s)].sum()) + 1 for s in factor.parents] for factor in factors]
        self.owners = np.unique(self.table_of, return_index=True)[1]
        """Per table, the first factor that has it."""
        self._shapes = [shapes[owner] for owner in self.owners]
        if shapes != [self._shapes[table] for table in self.table_of]:
            raise InputError("factors that share a table should have parents of the same sizes")
        if (width := max(map(len, shapes))) > MAX_PARENTS:
            raise InputError(
                f"{rules.name} is too large to learn: a variable or a term of the reward has "
                f"{width:,} parents that are not alike, and the limit is {MAX_PARENTS}"
            )
        sizes = np.array([min(math.prod(shape), MAX_ROWS + 1) for shape in self._shapes])
        self._room = np.minimum(sizes, self._capacity(sizes[self.table_of], limit))
        is_whole = (self._room == sizes) & (sizes <= MAX_WHOLE)
        self._defaults = np.array([[*shape, 1][0] for shape in self._shapes]) * ~is_whole
        self.first_row = np.cumsum([0, *(self._defaults + self._room)])
        """Per table, and then the number of rows. A table begins with its default rows."""
        self.contexts = np.zeros((self.first_row[-1], width + 1), np.int64)
        """[row, set of parents], padded with zeros."""
        self.filled = self._room * is_whole
        """Per table, the contexts that have a row."""
        for table, shape in enumerate(self._shapes):
            own = self.contexts[self.rows(table)]
            if is_whole[table]:
                own[:, : len(shape)] = np.array(list(product(*map(range, shape))))
            own[: self._defaults[table], 0] = np.arange(self._defaults[table])

        # A context is found by its key: a linear hash, modulo 2⁶⁴, of its table and its values.
        random = np.random.default_rng(0).integers(-(2**63), 2**63, width + 1 + len(sizes))
        self._weights, self._offsets = random[: width + 1], random[width + 1 :]
        extent = len(factors), len(highest)
        hashing, leading = (sparse.lil_array(extent, dtype=np.int64) for _ in range(2))
        for number, factor in enumerate(factors):
            for position, alike in enumerate(factor.parents):
                hashing[number, list(alike)] = self._weights[position]
                leading[number, list(alike)] = position == 0
        self._hashing, self._leading = hashing.tocsr(), leading.tocsr()
        self._index()

    def __len__(self) -> int:
        return len(self.contexts)

    @property
    def are_small(self) -> bool:
        """Whether every context has had a row from the start."""
        return not self._defaults.any()

    def rows(self, table: int) -> slice:
        return slice(self.first_row[table], self.first_row[table + 1])

    def rows_of(self, state: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """[action, factor]: its row in a state."""
        values = np.empty((len(state) + actions.shape[1], len(actions)), np.int64)
        values[: len(state)], values[len(state) :] = state[:, None], actions.T
        keys = (self._hashing @ values).T + self._offsets[self.table_of]
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        if (is_found := self._keys[places] == keys).all():
            return self._keyed_rows[places]
        defaults = self.first_row[self.table_of] + (self._leading @ values).T
        return np.where(is_found, self._keyed_rows[places], defaults)

    def visit(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        """Each factor's row in a step, after giving rows to new contexts where there is room."""
        while True:
            rows = self.rows_of(state, action[None])[0]
            is_default = rows < (self.first_row[:-1] + self._defaults)[self.table_of]
            is_new = is_default & (self.filled < self._room)[self.table_of]
            if not is_new.any():
                return rows
            values, (table, parents) = np.append(state, action), self.factors[is_new.argmax()]
            row = self.first_row[table] + self._defaults[table] + self.filled[table]
            self.contexts[row, : len(parents)] = [values[list(alike)].sum() for alike in parents]
            self.filled[table] += 1
            self._index()

    def in_use(self, filled: np.ndarray) -> np.ndarray:
        """The rows that were in use when the tables were so far filled."""
        ends = self.first_row[:-1] + self._defaults + filled
        return np.concatenate(list(map(np.arange, self.first_row[:-1], ends)))

    def lookup(self, graph: Graph, factor: Factor, entries: np.ndarray, filled: np.ndarray) -> int:
        """The expression that picks a factor's row from `entries`, which has a node for each."""
        conditions = [list(self._conditions(graph, alike)) for alike in factor.parents]
        first, defaults = self.first_row[factor.table], self._defaults[factor.table]

        def pick(rows: np.ndarray, position: int, less: int = FALSE) -> int:
            """The entry of the one of `rows` whose context holds, less another; or else 0."""
            if not len(rows):
                return FALSE
            if position == len(conditions):
                return graph.difference(int(entries[rows[0]]), less)
            branches = []
            for value in range(len(conditions[position])):
                own = rows[self.contexts[rows, position] == value]
                if defaults and position == 0:
                    default = int(entries[first + value])
                    branches.append(graph.sum([default, pick(own, 1, default)]))
                else:
                    branches.append(pick(own, position + 1, less))
            if len(branches) == 2 and FALSE not in branches:
                return graph.choice(conditions[position][1], branches[1], branches[0])
            return graph.sum(map(graph.product, zip(conditions[position], branches, strict=True)))

        if defaults and not filled[factor.table]:
            pairs = zip(conditions[0], entries[first : first + defaults].tolist(), strict=True)
            return graph.sum(map(graph.product, pairs))
        return pick(first + defaults + np.arange(filled[factor.table]), 0)

    def saved_state(self) -> State:
        return {"contexts": self.contexts, "filled": self.filled}

    def restore_state(self, saved: SavedState) -> None:
        self.filled = self.checked_filled(saved, "filled", self._room)
        self.contexts = saved.integers("contexts", *self.contexts.shape)
        for table, shape in enumerate(self._shapes):
            limits = np.pad(shape, (0, self.contexts.shape[1] - len(shape)), constant_values=1)
            saved.require(self.contexts[self.rows(table)] < limits, "contexts", "fit the parents")
        self._index()

    def checked_filled(self, saved: SavedState, name: str, most: np.ndarray) -> np.ndarray:
        """A saved count of each table's contexts."""
        filled = saved.integers(name, len(self.filled))
        least = self._room * (self._defaults == 0)
        saved.require((least <= filled) & (filled <= most), name, "fit the tables")
        return filled

    def _capacity(self, sizes: np.ndarray, limit: int) -> int:
        """The most contexts that each table can have, given each factor's number of them."""
        for capacity in range(MAX_ROWS, MIN_ROWS - 1, -1):
            if np.minimum(sizes, capacity).sum() <= limit:
                return capacity
        raise InputError(
            f"{self._rules.name} is too large to learn: {len(sizes):,} variables or terms of the "
            f"reward need over {limit:,} rows"
        )

    def _conditions(self, graph: Graph, alike: Sequence[int]) -> Iterator[int]:
        """For each value of a set of parents, the expression that it has that value."""
        if alike[0] < len(self._rules.variables) and not self._rules.variables[alike[0]].first:
            yield from self._literals[alike[0]]
            return
        count = graph.sum(self._literals[place][0] for place in alike)
        for value in range(len(alike) + 1):
            yield graph.is_zero(graph.linear([(count, 1.0)], -value))

    def _index(self) -> None:
        """Sort the keys of the contexts that have a row."""
        rows = self.in_use(self.filled)
        tables = self.first_row.searchsorted(rows, "right") - 1
        keys = self.contexts[rows] @ self._weights + self._offsets[tables]
        keys[rows < (self.first_row[:-1] + self._defaults)[tables]] = 0  # a default row has none
        order = keys.argsort()
        self._keys, self._keyed_rows = keys[order], rows[order]
