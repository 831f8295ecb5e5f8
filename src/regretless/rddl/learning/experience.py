"""What a learner on an RDDL instance has seen: counts for each row, and the fit of the rewards."""

from typing import NamedTuple

import numpy as np

from regretless.models.factored.regression import MOST_FEATURES, RewardRegression
from regretless.models.factored.smoothing import normalised
from regretless.rddl.learning.tables import Tables
from regretless.rddl.skeleton import Skeleton
from regretless.saved_state import SavedState, State

MAX_TRANSITION_ROWS = 12_000
"""Over all variables, which is what a simulated step takes time for."""


class Model(NamedTuple):
    """Numbers for a skeleton's tables."""

    probabilities: np.ndarray
    """[row, next value]."""
    rewards: np.ndarray
    """Per row of the reward's tables."""


class Experience:
    """`counts` is [row, next value], with the rows of `transitions`.

    Only the sum of the reward's terms is observed, so their rows are fitted by least squares.
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self.rules = rules = skeleton.rules
        self.transitions = tables = Tables(rules, skeleton.transitions, MAX_TRANSITION_ROWS)
        self.rewards = Tables(rules, skeleton.rewards, MOST_FEATURES)
        self.sizes = rules.sizes[tables.owners].repeat(np.diff(tables.first_row))
        """Per row, the number of its variable's values."""
        self.possible = np.arange(rules.sizes.max()) < self.sizes[:, None]
        self.counts = np.zeros(self.possible.shape)
        self.fit = RewardRegression(len(self.rewards), len(skeleton.rewards))
        self.reward_visits = np.zeros(len(self.rewards))

    @property
    def steps(self) -> int:
        return self.fit.steps

    @property
    def visits(self) -> np.ndarray:
        return np.einsum("rv->r", self.counts)

    def record(
        self, state: np.ndarray, action: np.ndarray, reward: float, after: np.ndarray
    ) -> None:
        """Add one step."""
        np.add.at(self.counts, (self.transitions.visit(state, action), after), 1)
        features = np.bincount(self.rewards.visit(state, action), minlength=len(self.rewards))
        self.reward_visits += features
        self.fit.add(features, reward)

    def frequencies(self) -> np.ndarray:
        """[row, next value]: the observed probabilities.

        A row without counts gets those of its table's rows with the same first parent, which is
        the variable's own value if that matters. Failing those, each value is as likely.
        """
        tables, counts = self.transitions, self.counts.copy()
        table = np.arange(len(tables.owners)).repeat(np.diff(tables.first_row))
        group = tables.first_row[table] + tables.contexts[:, 0]
        pooled = np.zeros_like(counts)
        np.add.at(pooled, group, counts)
        for fallback in pooled[group], self.possible:
            counts += fallback * ~counts.any(axis=1, keepdims=True)
        return normalised(counts)

    def estimate(self) -> Model:
        return Model(self.frequencies(), self.fit.weights())

    def saved_state(self) -> State:
        return {
            "steps": self.steps,
            "transitions": self.transitions.saved_state(),
            "rewards": self.rewards.saved_state(),
            "counts": self.counts,
            "reward_visits": self.reward_visits,
            "reward_moments": self.fit.moments,
        }

    def restore_state(self, saved: SavedState) -> None:
        self.transitions.restore_state(saved.part("transitions"))
        self.rewards.restore_state(saved.part("rewards"))
        self.counts = saved.reals("counts", *self.counts.shape, low=0)
        saved.require(self.possible | (self.counts == 0), "counts", "be of the variables' values")
        self.reward_visits = saved.reals("reward_visits", len(self.rewards), low=0)
        self.fit.restore_state(saved)
