"""Factored MBIE (Strehl 2007) on an RDDL instance, with the thesis's two kinds of interval."""

import numpy as np

from regretless.agents.factored.mbie import Intervals, Variant
from regretless.agents.task import Task
from regretless.rddl.learning.base import SIMULATIONS, Learner
from regretless.rddl.learning.experience import Model
from regretless.settings import Count, NonNegative, OpenProbability, Positive

_RUNS, _STEPS, _DISCOUNT = 32, 12, 0.9
"""Of the simulations that say how good each value of a table's variables is."""


class MBIE(Learner):
    """Factored MBIE on RDDL: plans on the best tables within confidence intervals around counts.

    "proper" has the L1 intervals that hold with probability 1 − `delta` at `optimism` 1.
    "realistic" moves the mass 1 − `decline` × count, as the thesis does. The mass goes to the
    values that were best under the last episode's plan.
    """

    def __init__(
        self,
        task: Task,
        *,
        variant: Variant = "proper",
        delta: OpenProbability = 0.05,
        optimism: NonNegative = 1.0,
        decline: Positive = 0.05,
        simulations: Count = SIMULATIONS,
        seed: int | None = None,
    ) -> None:
        super().__init__(task, simulations, seed)
        self.intervals = Intervals(variant, delta, optimism, decline)

    def planning_model(self) -> Model:
        experience, tables = self.experience, self.experience.transitions
        probabilities, visits = experience.frequencies(), experience.visits
        for table, values in enumerate(self._local_values()):
            rows = tables.rows(table)
            self.intervals.shift(probabilities[rows, None], visits[rows, None], values)
        bonus = self.intervals.reward_bonus(experience.fit, experience.reward_visits)
        return Model(probabilities, experience.fit.weights() + bonus)

    def _local_values(self) -> list[np.ndarray]:
        """Per table, how good each value of its variables is; all the same before any plan.

        A run takes a state that the last plan met, gives the value to one of the variables, and
        repeats that plan's actions in its model. All values meet the same random numbers.
        """
        tables, plan, random = self.experience.transitions, self._plan, self._generator
        sizes = self._rules.sizes[tables.owners]
        if plan is None or not plan.states:
            return [np.zeros(size) for size in sizes]
        times = random.integers(len(plan.states), size=_RUNS)
        states = np.tile(np.array(plan.states)[times], (sizes.sum(), 1, 1))
        own = np.split(states, sizes.cumsum()[:-1])
        for table, starts in enumerate(own):
            variables = random.choice(np.flatnonzero(tables.table_of == table), _RUNS)
            starts[:, np.arange(_RUNS), variables] = np.arange(len(starts))[:, None]

        simulator, cases = plan.network.simulator, len(states)
        states, returns = states.reshape(cases * _RUNS, -1), np.zeros(cases * _RUNS)
        for step in range(_STEPS):
            actions = np.array(plan.actions)[np.minimum(times + step, len(plan.actions) - 1)]
            uniforms = 1 - random.random((_RUNS, simulator.draws))
            given = (np.tile(part, (cases, 1)) for part in (actions, uniforms))
            states, rewards, _ = simulator.outcomes(states, *given)
            returns += _DISCOUNT**step * rewards
        return np.split(returns.reshape(cases, _RUNS).mean(axis=1), sizes.cumsum()[:-1])
