"""What a factored learner has seen: counts for each table, and the fit of the rewards."""

import math
from itertools import accumulate
from operator import mul

import numpy as np
from scipy import sparse

from regretless.compiled import jit
from regretless.errors import InputError
from regretless.models.factored import FactoredMDP
from regretless.models.factored.contexts import (
    MOST_CONTEXTS,
    Contexts,
    check_table_size,
    pooled_contexts,
)
from regretless.models.factored.regression import MOST_FEATURES, RewardRegression
from regretless.models.parents import MOST_COMBINATIONS, learn_parents
from regretless.models.structure import Parents, Structure, checked_parents
from regretless.saved_state import SavedState, State


class RewardFit(RewardRegression):
    """The regression of a step's reward on the sum of its variables' features.

    Tables of rewards are [group, value, local action].
    """

    def __init__(self, structure: Structure, reward_range: tuple[float, float] | None) -> None:
        self._shape = structure.legal.shape
        entries = np.flatnonzero(structure.legal)
        count = len(entries) if structure.features is None else structure.features.shape[-1]
        if count > MOST_FEATURES:
            raise InputError(
                f"the reward has {count:,} terms to fit, above the limit of {MOST_FEATURES:,}"
            )
        if structure.features is None:
            ones = np.ones(count), (entries, np.arange(count))
            self._features = sparse.csr_array(ones, shape=(structure.legal.size, count))
        else:
            self._features = sparse.csr_array(structure.features.reshape(-1, count), dtype=float)
        self._first_entry = structure.group * math.prod(self._shape[1:])
        super().__init__(count, len(structure.group), max(map(abs, reward_range or (0.0,))))

    def record(self, values: np.ndarray, local: np.ndarray, reward: float) -> None:
        """Add one step."""
        features = self._features.indptr, self._features.indices, self._features.data
        _add_step(self.moments, *features, self._first_entry, self._shape[2], values, local, reward)
        self.steps += 1

    def mean(self) -> np.ndarray:
        """The table that fits best."""
        return self._table(self.weights())

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """A table from the posterior."""
        return self._table(self.drawn_weights(random))

    def _table(self, weights: np.ndarray) -> np.ndarray:
        return (self._features @ weights).reshape(self._shape)


@jit
def _add_step(
    moments: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    amounts: np.ndarray,
    first_entry: np.ndarray,
    actions: int,
    values: np.ndarray,
    local: np.ndarray,
    reward: float,
) -> None:
    sums = np.zeros(len(moments))
    sums[-1] = reward
    for variable in range(len(values)):
        entry = first_entry[variable] + values[variable] * actions + local[variable]
        for place in range(starts[entry], starts[entry + 1]):
            sums[features[place]] += amounts[place]
    for one in range(len(sums)):
        if sums[one] != 0:
            for other in range(len(sums)):
                moments[one, other] += sums[one] * sums[other]


FIRST_SEARCH = 128
"""Unknown parents are sought after this many steps, and then whenever the steps have doubled."""
MOST_LOGGED = 2**15
"""The last search comes at this many steps."""
MOST_SEARCHED = 100


class Experience:
    """`counts` is [row, local action, next value], with the rows of `contexts`.

    Variables that are alike pool their counts if their parents are given. Learnt parents come in
    no particular order, so each variable then keeps a table of its own.
    """

    def __init__(
        self,
        structure: Structure,
        given_parents: Parents | None,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        self.structure, self._pooled = structure, given_parents is not None
        self.rewards = RewardFit(structure, reward_range)
        if given_parents is None and len(structure.sizes) > MOST_SEARCHED:
            raise InputError(
                f"parents can be learnt for up to {MOST_SEARCHED} variables, "
                f"not {len(structure.sizes):,}"
            )
        self.parents = _affordable(given_parents or ((),) * len(structure.sizes), structure.sizes)
        self.log = None if self._pooled else self._empty_log(FIRST_SEARCH)
        """[(value, local action, next value), step, variable], while parents are being sought."""

    @property
    def steps(self) -> int:
        return self.rewards.steps

    @property
    def parents(self) -> Parents:
        """Each variable's parents. Setting them empties the counts."""
        return self.contexts.parents

    @parents.setter
    def parents(self, parents: Parents) -> None:
        sizes, group = self.structure.sizes, self.structure.group
        _, values, actions = self.structure.legal.shape
        self.contexts: Contexts = (
            pooled_contexts(sizes, group, parents)
            if self._pooled
            else Contexts(sizes, parents, range(len(sizes)))
        )
        check_table_size(self.contexts, values, actions)
        self.counts = np.zeros((self.contexts.row_count, actions, values))

    def record(
        self, values: np.ndarray, local: np.ndarray, reward: float, after: np.ndarray
    ) -> None:
        """Add one step. This may change `parents`, and with them `contexts`."""
        _count(self.counts, self.contexts.first_row, self.contexts.of(values), local, after)
        self.rewards.record(values, local, reward)
        if self.log is not None:
            self.log[:, self.steps - 1] = values, local, after
            if self.steps == self.log.shape[1]:
                self._seek_parents(self.log)

    def table(self, variable: int) -> np.ndarray:
        """One variable's counts: [own value, each parent's value…, local action, next value]."""
        rows = self.counts[self.contexts.rows(variable)]
        return rows.reshape(*self.contexts.shapes[variable], *rows.shape[1:])

    def own_counts(self) -> np.ndarray:
        """[table, own value, local action, next value]: the counts, whatever the parents were."""
        _, actions, values = self.counts.shape
        counts = np.zeros((len(self.contexts.owners), values, actions, values))
        for own, table in zip(counts, map(self.table, self.contexts.owners), strict=True):
            own[: len(table)] = table.reshape(len(table), -1, actions, values).sum(axis=1)
        return counts

    def group_counts(self) -> np.ndarray:
        """[group, own value, local action, next value]: the counts of all that are alike."""
        own = self.own_counts()
        counts = np.zeros((len(self.structure.legal), *own.shape[1:]))
        np.add.at(counts, self.structure.group[self.contexts.owners], own)
        return counts

    def frequencies(self) -> np.ndarray:
        """[row, local action, next value]: the observed probabilities.

        A row without counts gets those of its own value and action under any parents' values, or
        else keeps its value.
        """
        counts, (_, actions, values) = self.counts.copy(), self.counts.shape
        for owner, own in zip(self.contexts.owners, self.own_counts(), strict=True):
            size = self.structure.sizes[owner]
            table = counts[self.contexts.rows(owner)].reshape(size, -1, actions, values)
            for fallback in own[:size, None], np.eye(size, values)[:, None, None]:
                table += fallback * (table.sum(axis=3, keepdims=True) == 0)
        return counts / counts.sum(axis=2, keepdims=True)

    def model(self, transitions: np.ndarray, reward: np.ndarray) -> FactoredMDP:
        """The model with these estimates, in which every value is as likely at the start."""
        start = self.structure.uniform_probabilities
        return FactoredMDP(self.structure, self.contexts, transitions, reward, start)

    def saved_state(self) -> State:
        return {
            "steps": self.steps,
            "parents": parents_table(self.parents),
            "counts": self.counts,
            "reward_moments": self.rewards.moments,
            "log": None if self.log is None else self.log[:, : self.steps],
        }

    def restore_state(self, saved: SavedState) -> None:
        sizes, steps = self.structure.sizes, saved.integer("steps", high=2**53)
        parents = saved_parents(saved, len(sizes))
        allowed = self.parents if self._pooled else _affordable(parents, sizes)
        saved.require(parents == allowed, "parents", "be those that the learner could have")
        self.parents = parents
        self.counts = saved.reals("counts", *self.counts.shape, low=0, high=steps * len(sizes))
        self.rewards.restore_state(saved)

        if self.log is None or steps >= MOST_LOGGED:
            self.log = None
            return
        log = saved.integers("log", 3, steps, len(sizes))
        in_range = (log[::2] < sizes).all() and (log[1] < self.counts.shape[1]).all()
        saved.require(in_range, "log", "hold values and actions of the variables")
        self.log = self._empty_log(max(FIRST_SEARCH, 2 ** steps.bit_length()))
        self.log[:, :steps] = log

    def _empty_log(self, steps: int) -> np.ndarray:
        return np.zeros((3, steps, len(self.structure.sizes)), np.int32)

    def _seek_parents(self, log: np.ndarray) -> None:
        values, local, after = log
        parents = learn_parents(values, local, after)
        if parents != self.parents:
            self.parents = parents
            rows = self.contexts.first_row + self.contexts.of(values)
            np.add.at(self.counts, (rows, local, after), 1)
        more = self.steps < MOST_LOGGED
        self.log = np.concatenate([log, self._empty_log(self.steps)], axis=1) if more else None


def parents_table(parents: Parents) -> np.ndarray:
    """[variable, place]: each variable's parents, padded with −1, for a saved file."""
    width = max(map(len, parents))
    return np.array([[*others, *[-1] * (width - len(others))] for others in parents])


def saved_parents(saved: SavedState, variables: int) -> Parents:
    """The parents of a saved `parents_table`."""
    table = saved.integers("parents", variables, None, low=-1, high=variables - 1)
    return checked_parents([row[row >= 0].tolist() for row in table], variables)


def _affordable(parents: Parents, sizes: np.ndarray) -> Parents:
    """Each variable's first parents, as many as keep its table small enough to learn."""
    most = min(MOST_COMBINATIONS, MOST_CONTEXTS // len(sizes))
    kept = []
    for variable, others in enumerate(parents):
        combinations = accumulate(sizes[list(others)].tolist(), mul, initial=int(sizes[variable]))
        kept.append(others[: max(sum(count <= most for count in combinations) - 1, 0)])
    return tuple(kept)


@jit
def _count(
    counts: np.ndarray,
    first_row: np.ndarray,
    contexts: np.ndarray,
    local: np.ndarray,
    after: np.ndarray,
) -> None:
    for variable in range(len(local)):
        counts[first_row[variable] + contexts[variable], local[variable], after[variable]] += 1
