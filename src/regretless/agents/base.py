"""What every learner on an MDP does."""

import os
from abc import ABC, abstractmethod
from typing import Any

from regretless.agents.saving import save
from regretless.agents.task import Task
from regretless.errors import InputError
from regretless.saved_state import SavedState, State
from regretless.settings import Configurable


class Agent(Configurable, ABC):
    """Acts in an environment's own observations and actions, and learns from transitions.

    A subclass is built as `Kind(task, *, settings…, seed=None)`. A mask is what the environment
    gives as `info["action_mask"]`, or `None`.
    """

    def __init__(self, task: Task) -> None:
        self.task = task

    def begin_episode(self) -> None:
        """Called before the first `act` of each episode."""

    @abstractmethod
    def act(self, observation: Any, mask: Any = None) -> Any:
        """A legal action."""

    @abstractmethod
    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        next_mask: Any = None,
    ) -> None:
        """Learn from a transition, whoever chose its action. A time limit is not `terminated`."""

    def best_action(self, observation: Any, mask: Any = None) -> Any:
        """The action that it would take if it stopped exploring."""
        raise InputError(f"{type(self).__name__} learns no values, so it has no best action")

    def value(self, observation: Any) -> float:
        """The discounted return of the best actions from a state, estimated with no optimism."""
        raise InputError(f"{type(self).__name__} learns no values")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to a file, from which `regretless.load` continues it exactly."""
        save(self, path)

    def saved_task(self) -> dict[str, Any]:
        """The task's `skeleton` or `model` as JSON values, if the agent is built from it."""
        return {}

    def saved_state(self) -> State:
        """All that has changed since it was built. The names are part of the file format."""
        return {}

    def restore_state(self, saved: SavedState) -> None:
        """Take up what `saved_state` gave, in an agent that has just been built."""
