"""What the agents on RDDL instances share, and the one that is given the model."""

from abc import abstractmethod
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from regretless.agents.base import Agent
from regretless.agents.task import Task
from regretless.envs.base import coded, numbered
from regretless.errors import InputError
from regretless.rddl.actions import all_actions
from regretless.rddl.description import described
from regretless.rddl.network import Network
from regretless.rddl.planner import Planner
from regretless.saved_state import SavedState, State
from regretless.settings import Count, Positive


class RDDLAgent(Agent):
    """Counts the steps left, and turns joint actions into the environment's and back."""

    def __init__(self, task: Task, rules: Network | None) -> None:
        super().__init__(task)
        if rules is None:
            raise InputError('needs a problem of the kind "rddl", with no wrapper that changes it')
        self._rules, self._listed = rules, all_actions(rules)
        if self._listed is not None and task.action_space != Discrete(len(self._listed)):
            raise InputError("the task's actions should be those of its RDDL instance")
        self._steps_left = self._episode_steps = min(task.steps or rules.horizon, rules.horizon)

    def begin_episode(self) -> None:
        self._steps_left = self._episode_steps

    def act(self, observation: Any, mask: Any = None) -> Any:
        made = self._decide(self._rules.checked_state(observation))
        self._steps_left = max(self._steps_left - 1, 1)
        return self._action(made)

    def saved_state(self) -> State:
        return {"steps_left": self._steps_left}

    def restore_state(self, saved: SavedState) -> None:
        self._steps_left = saved.integer("steps_left", 1, self._episode_steps)

    @abstractmethod
    def _decide(self, state: np.ndarray) -> np.ndarray:
        """A flag for each choice."""

    def _action(self, flags: np.ndarray) -> Any:
        if self._listed is None:
            return flags.astype(np.int64)
        return int((self._listed == flags).all(axis=1).argmax())

    def _flags(self, action: Any) -> np.ndarray:
        if self._listed is None:
            return coded("action", action, len(self._rules.choices), 2) > 0
        return self._listed[numbered("action", action, len(self._listed))]


class PlannerAgent(RDDLAgent):
    """The RDDL planner, which is given the true model and learns nothing.

    A decision takes so many `simulations` of a plan (20,000), or else `seconds`, with which results
    are not repeatable. With `exact`, it plays the optimal policy of a small instance.
    """

    needs_model = True

    def __init__(
        self,
        task: Task,
        *,
        simulations: Count | None = None,
        seconds: Positive | None = None,
        exact: bool = True,
        seed: int | None = None,
    ) -> None:
        if task.skeleton and not task.model:
            raise InputError("only an experiment gives it the model; in Python, use rddl.Planner")
        super().__init__(task, task.model)
        simulations = simulations or (None if seconds else 20_000)
        self._planner = Planner(
            task.model, seconds=seconds, simulations=simulations, exact=exact, seed=seed
        )

    def observe(self, *transition: Any, **named: Any) -> None:
        """It learns nothing."""

    def saved_task(self) -> dict[str, Any]:
        return {"model": described(self.task.model)}

    def _decide(self, state: np.ndarray) -> np.ndarray:
        return self._planner.decide(state, self._steps_left)
