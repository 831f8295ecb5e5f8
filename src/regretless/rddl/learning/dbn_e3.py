"""DBN-E³ (Kearns and Koller 1999) on an RDDL instance, with the thesis's pooled tables."""

from typing import Any, Literal

import numpy as np

from regretless.agents.task import Task
from regretless.rddl.actions import JointActions
from regretless.rddl.learning.base import SIMULATIONS, Learner
from regretless.rddl.learning.experience import MAX_TRANSITION_ROWS, Model
from regretless.rddl.learning.planning import LearntNetwork
from regretless.rddl.learning.tables import Tables
from regretless.rddl.skeleton import Factor
from regretless.saved_state import SavedState, State
from regretless.settings import Count, NonNegative

SAMPLED_ACTIONS = 16
"""Those that balanced wandering chooses from, where the joint actions are too many to list."""


class DBNE3(Learner):
    """DBN-E³ on RDDL: it wanders, explores or exploits, by what is known.

    What becomes `known` after `known_after` visits is each of a variable's "values" with each of
    its actions, as in the thesis, or each of the "rows" of its table, as in the paper. Where an
    action would visit the unknown, it takes the one tried least. Elsewhere it heads for the unknown
    while a plan expects more than `explore_above` visits to it. Then it plans for reward on the
    observed frequencies, until the episode ends or more becomes known.
    """

    def __init__(
        self,
        task: Task,
        *,
        known: Literal["values", "rows"] = "values",
        known_after: Count = 5,
        explore_above: NonNegative = 0.05,
        simulations: Count = SIMULATIONS,
        seed: int | None = None,
    ) -> None:
        super().__init__(task, simulations, seed)
        self.known_after, self.explore_above = known_after, explore_above
        factors = task.skeleton.transitions
        counted = factors if known == "rows" else _partial_states(factors)
        self._counted = self._tables["counted"] = Tables(self._rules, counted, MAX_TRANSITION_ROWS)
        self._filled = self._filled_now()
        self.visits = np.zeros(len(self._counted))
        """To each value with an action, or to each row."""
        self.is_exploring = True
        self._actions = JointActions(self._rules)

    @property
    def unknown(self) -> np.ndarray:
        return self.visits < self.known_after

    def planning_model(self) -> Model:
        """To explore, a visit to the unknown is all that pays."""
        if self.is_exploring:
            return Model(self.experience.frequencies(), self.unknown.astype(float))
        return self.experience.estimate()

    def observe(self, observation: Any, action: Any, *outcome: Any, **named: Any) -> None:
        super().observe(observation, action, *outcome, **named)
        before, state = self.unknown.sum(), self._rules.checked_state(observation)
        np.add.at(self.visits, self._counted.visit(state, self._flags(action)), 1)
        self._is_outdated |= bool(self.unknown.sum() < before)

    def saved_state(self) -> State:
        own = {"counted": self._counted.saved_state(), "visits": self.visits}
        return super().saved_state() | own | {"is_exploring": self.is_exploring}

    def restore_state(self, saved: SavedState) -> None:
        self._counted.restore_state(saved.part("counted"))
        self.visits = saved.reals("visits", len(self.visits), low=0)
        self.is_exploring = saved.flag("is_exploring")
        super().restore_state(saved)

    def _decide(self, state: np.ndarray) -> np.ndarray:
        if (action := self._wander(state)) is not None:
            return action
        if self._is_outdated:
            self.is_exploring = bool(self.unknown.any())
        action = super()._decide(state)
        if self.is_exploring and self._plan and self._plan.value <= self.explore_above:
            self.is_exploring = False
            return self._replan().decide(state, self._steps_left)
        return action

    def _wander(self, state: np.ndarray) -> np.ndarray | None:
        """The legal action tried least, if it would visit the unknown."""
        random = self._generator
        if self._listed is None:
            legal = self._actions.drawn(np.tile(state, (SAMPLED_ACTIONS, 1)), random)
        else:
            legal = self._listed[self._actions.are_legal(state, self._listed)]
        least = self.visits[self._counted.rows_of(state, legal)].min(axis=1)
        if least.min(initial=np.inf) >= self.known_after:
            return None
        return legal[np.argmin(least + random.random(len(legal)))]

    def _row_visits(self) -> dict[str, np.ndarray]:
        return super()._row_visits() | {"counted": self.visits}

    def _relaxes(self) -> bool:
        return super()._relaxes() and not self.is_exploring

    def _network(self) -> LearntNetwork:
        return self._network_paying("counted" if self.is_exploring else "rewards")


def _partial_states(factors: list[Factor]) -> list[Factor]:
    """The variables' factors with no parents but the variable itself and its actions."""
    return [
        Factor(table, tuple(s for s in parents if s == (own,) or s[0] >= len(factors)))
        for own, (table, parents) in enumerate(factors)
    ]
