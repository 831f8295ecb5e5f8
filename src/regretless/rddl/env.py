"""An RDDL instance's Gymnasium face."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from regretless.envs.base import Environment, Step, coded, numbered
from regretless.models.tabular import MDP
from regretless.rddl.actions import all_actions
from regretless.rddl.exact.table import optimal_policy, tabulate
from regretless.rddl.reading.grounding import read
from regretless.rddl.simulator import Simulator
from regretless.rddl.skeleton import Skeleton
from regretless.settings import Count


class RDDLEnv(Environment):
    """An MDP written in RDDL: a `domain` file with an `instance` file, or a competition's by name.

    `instance_name` picks one of several in the files, and `horizon` replaces the instance's.

    An observation has the number of each state variable's value. An action is the number of a row
    of `joint_actions`, or where those are too many to list, a 0 or 1 for each of the choices.
    `step` and `reset` also take pyRDDLGym's dictionaries. An episode is cut off at the horizon.
    Its rewards are added up, so `rddl_network` has no discount, and `discount` is the instance's.
    """

    file_settings: ClassVar = dict.fromkeys(["domain", "instance", "non_fluents"], "*.rddl")
    """The settings that may name a file, or a folder of such files."""

    def __init__(
        self,
        *,
        domain: str,
        instance: int | str | None = None,
        non_fluents: str | None = None,
        instance_name: str | None = None,
        horizon: Count | None = None,
    ) -> None:
        given = [
            part for part in (domain, non_fluents, instance, instance_name) if part is not None
        ]
        self.rddl_network = network = read(given, horizon=horizon)
        self.discount, network.discount = network.discount, 1.0
        self._simulator = Simulator(network)
        self.joint_actions = all_actions(network)
        self.horizon = network.horizon
        self.observation_space = spaces.MultiDiscrete(network.sizes)
        self.action_space: spaces.Space = (
            spaces.MultiDiscrete(np.full(len(network.choices), 2))
            if self.joint_actions is None
            else spaces.Discrete(len(self.joint_actions))
        )
        low, high = network.graph.bounds[network.reward]
        self.reward_range = float(low), float(high)
        self._state: np.ndarray = network.start
        self._time = 0

    @property
    def rddl_skeleton(self) -> Skeleton:
        """All that a learner is told of the instance."""
        return Skeleton.of(self.rddl_network)

    def optimum(self, steps: int) -> float | None:
        """The optimal expected sum of rewards, if it takes no more than seconds to find."""
        policy = optimal_policy(self.rddl_network.guarded, min(steps, self.horizon), discount=1.0)
        return policy.value if policy else None

    def exact(self) -> MDP:
        """The table of the reachable states. Labels name the fluents that are not false."""
        return tabulate(self.rddl_network.guarded).mdp

    def step(self, action: Any) -> Step:
        if isinstance(action, Mapping):
            made = self.rddl_network.encode_action(action)
        elif self.joint_actions is None:
            made = coded("action", action, len(self.rddl_network.choices), 2) > 0
        else:
            made = self.joint_actions[numbered("action", action, len(self.joint_actions))]
        self._time += 1
        if self._simulator.actions.are_legal(self._state, made[None])[0]:
            states, rewards, ended = self._simulator.step(
                self._state[None], made[None], self.np_random
            )
            self._state = states[0]
            result = self._result(float(rewards[0]), bool(ended[0]))
        else:
            result = self._refusal(
                f"the constraints forbid {self.rddl_network.decode_action(made)!r:.200}"
            )
        return *result[:3], self._time >= self.horizon, result[4]

    def _start(self, state: Any) -> None:
        network, self._time = self.rddl_network, 0
        if state is None or isinstance(state, Mapping):
            self._state = network.start if state is None else network.encode_state(state)
        else:
            self._state = network.checked_state(state)

    def _observation(self) -> np.ndarray:
        return self._state.copy()

    def _mask(self) -> Any:
        if self.joint_actions is None:
            return None
        if not self.rddl_network.constraints:
            return np.ones(len(self.joint_actions), np.int8)
        return self._simulator.actions.are_legal(self._state, self.joint_actions).astype(np.int8)
