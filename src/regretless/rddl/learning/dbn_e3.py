"""DBN-E³ (Kearns and Koller 1999) on an RDDL instance, with the thesis's pooled tables."""

from typing import Any

import numpy as np

from regretless.agents.task import Task
from regretless.rddl.actions import JointActions
from regretless.rddl.learning.base import SIMULATIONS, Learner
from regretless.rddl.learning.experience import Model
from regretless.rddl.learning.planning import LearntNetwork
from regretless.saved_state import SavedState, State
from regretless.settings import Count, NonNegative

SAMPLED_ACTIONS = 16
"""Those that balanced wandering chooses from, where the joint actions are too many to list."""


class DBNE3(Learner):
    """DBN-E³ on RDDL: it wanders, explores or exploits, by which rows of its tables are known.

    A row is known after `known_after` visits. Where an action would visit an unknown row, it takes
    the action with the least visited one. Elsewhere it heads for the unknown while a plan expects
    more than `explore_above` visits to it. Then it plans for reward on the observed frequencies,
    until the episode ends or another row becomes known. The defaults are the thesis's.
    """

    def __init__(
        self,
        task: Task,
        *,
        known_after: Count = 5,
        explore_above: NonNegative = 0.05,
        simulations: Count = SIMULATIONS,
        seed: int | None = None,
    ) -> None:
        super().__init__(task, simulations, seed)
        self.known_after, self.explore_above = known_after, explore_above
        self.is_exploring = True
        self._actions = JointActions(self._rules)

    @property
    def unknown(self) -> np.ndarray:
        """Per row of the transitions' tables."""
        return self.experience.visits < self.known_after

    def planning_model(self) -> Model:
        """To explore, a visit to an unknown row is all that pays."""
        if self.is_exploring:
            return Model(self.experience.frequencies(), self.unknown.astype(float))
        return self.experience.estimate()

    def observe(self, *transition: Any, **named: Any) -> None:
        before = self.unknown.sum()
        super().observe(*transition, **named)
        self._is_outdated |= bool(self.unknown.sum() < before)

    def saved_state(self) -> State:
        return super().saved_state() | {"is_exploring": self.is_exploring}

    def restore_state(self, saved: SavedState) -> None:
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
        """The legal action with the least visited row, if that is unknown."""
        random = self._generator
        if self._listed is None:
            legal = self._actions.drawn(np.tile(state, (SAMPLED_ACTIONS, 1)), random)
        else:
            legal = self._listed[self._actions.are_legal(state, self._listed)]
        visits = self.experience.visits[self.experience.transitions.rows_of(state, legal)]
        least = visits.min(axis=1)
        if least.min(initial=np.inf) >= self.known_after:
            return None
        return legal[np.argmin(least + random.random(len(legal)))]

    def _relaxes(self) -> bool:
        return super()._relaxes() and not self.is_exploring

    def _network(self) -> LearntNetwork:
        if not self.is_exploring:
            return super()._network()
        if "visits" not in self._networks:
            experience, filled = self.experience, (self._filled[0],) * 2
            self._networks["visits"] = LearntNetwork(experience, experience.transitions, filled)
        return self._networks["visits"]
