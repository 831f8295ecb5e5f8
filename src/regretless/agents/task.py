"""All that an agent is told about its environment before it acts."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium

from regretless.declarations import (
    declared,
    declared_structure,
    runs_known_code,
    table_rewards,
    time_limit,
)
from regretless.models.structure import Structure


@dataclass(frozen=True)
class Task:
    """Spaces, limits and rules. A learner takes no probability and no reward table from it."""

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    reward_range: tuple[float, float] | None = None
    """True bounds on one step's reward, where the environment declares them."""
    steps: int | None = None
    """The most steps in an episode, if there is a limit."""
    episodes: int | None = None
    structure: Structure | None = None
    skeleton: Any = None
    """An RDDL instance's variables, their parents and which are alike."""
    model: Any = None
    """An RDDL instance's true model. `of` leaves it out, and only its planner is given it."""

    @classmethod
    def of(
        cls, env: gymnasium.Env, steps: int | None = None, episodes: int | None = None
    ) -> "Task":
        """The task that an environment sets, within its own time limit.

        What a wrapper or a subclass may have made untrue is left out.
        """
        return cls(
            env.observation_space,
            env.action_space,
            _reward_range(env),
            time_limit(env, steps),
            episodes,
            declared_structure(env),
            declared(env, "rddl_skeleton"),
        )


def _reward_range(env: gymnasium.Env) -> tuple[float, float] | None:
    if (bounds := declared(env, "reward_range")) is None:
        return None
    rewards = list(bounds)
    if runs_known_code(env):  # its table may have been edited since the range was set
        rewards += table_rewards(env)
    low, high = float(min(rewards)), float(max(rewards))
    return (low, high) if math.isfinite(low) and math.isfinite(high) else None
