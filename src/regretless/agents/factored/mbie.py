"""Factored MBIE (Strehl 2007): MBIE's confidence set around each row of each table."""

import math
from typing import Literal, NamedTuple

import numpy as np

from regretless.agents.factored.base import Discount, FactoredAgent, Source
from regretless.agents.task import Task
from regretless.compiled import jit
from regretless.models.factored.regression import RewardRegression
from regretless.models.factored.smoothing import normalised, smoothed
from regretless.planning.factored import Planner
from regretless.planning.optimistic.confidence import best_case, l1_radius, log_subsets
from regretless.settings import NonNegative, OpenProbability, Positive

Variant = Literal["proper", "realistic"]


class Intervals(NamedTuple):
    """The confidence intervals of a row of probabilities and of a term of the reward."""

    variant: Variant
    delta: float
    optimism: float
    decline: float

    def radius(self, visits: np.ndarray, size: int) -> np.ndarray:
        """In L1, for a variable with so many values. Half of it is the mass that may move."""
        if self.variant == "realistic":
            return self.optimism * (2 * np.maximum(1 - self.decline * visits, 0))
        return self.optimism * l1_radius(np.maximum(visits, 1), log_subsets(size), self.delta)

    def shift(self, table: np.ndarray, visits: np.ndarray, values: np.ndarray) -> None:
        """Make each row of [context, action, next value] the best one within its interval."""
        _shift(table, self.radius(visits, len(values)), values)

    def reward_bonus(self, fit: RewardRegression, visits: np.ndarray) -> np.ndarray:
        """A multiple of a term's standard error, or of a typical reward where it has no data."""
        error = np.where(visits > 0, fit.noise() / np.sqrt(np.maximum(visits, 1)), fit.scale)
        return self.optimism * math.sqrt(-2 * math.log(self.delta)) * error


class FactoredMBIE(FactoredAgent):
    """Factored MBIE: plans on the best tables within confidence intervals around its counts.

    "proper" has the L1 intervals that hold with probability 1 − `delta` at `optimism` 1.
    "realistic" moves the mass 1 − `decline` × count, as the thesis does. The mass goes to the
    values that the last plan found best.
    """

    def __init__(
        self,
        task: Task,
        *,
        variant: Variant = "proper",
        delta: OpenProbability = 0.05,
        optimism: NonNegative = 1.0,
        decline: Positive = 0.05,
        planner: Planner = "chains",
        discount: Discount = 0.9,
        parents: Source = "given",
        seed: int | None = None,
    ) -> None:
        super().__init__(task, planner, discount, parents)
        self.intervals = Intervals(variant, delta, optimism, decline)

    def planning_model(self) -> tuple[np.ndarray, np.ndarray]:
        experience, contexts = self.experience, self.experience.contexts
        transitions = smoothed(experience)
        for owner in contexts.owners:
            counts, table = (
                rows[contexts.rows(owner)] for rows in (experience.counts, transitions)
            )
            visits = counts.sum(axis=2)
            table[visits > 0] = normalised(counts[visits > 0])
            self.intervals.shift(table, visits, self._local_values(owner))
        rewards, visits = experience.rewards, experience.group_counts().sum(axis=3)
        return transitions, rewards.mean() + self.intervals.reward_bonus(rewards, visits)


@jit
def _shift(table: np.ndarray, radius: np.ndarray, values: np.ndarray) -> None:
    for context in range(table.shape[0]):
        for action in range(table.shape[1]):
            best_case(
                table[context, action], values, len(values), radius[context, action], -np.inf, 0.0
            )
