"""The planner for any network: the exact policy where there is one, and else a search."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from regretless.errors import InputError
from regretless.rddl.coupled.lagrangian import LagrangianPlanner, lagrangian_planner, may_suit
from regretless.rddl.exact.reachable import cases_of
from regretless.rddl.exact.spread import is_diffuse
from regretless.rddl.exact.table import optimal_policy
from regretless.rddl.expressions import FALSE, Graph
from regretless.rddl.network import BOOLEAN, Choice, Network, Variable
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.lookahead import Lookahead
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.search.tree import TreeSearch
from regretless.rddl.simulator import Simulator
from regretless.settings import Configurable, Count, Positive

_MAX_CASES = 100_000
"""The actions, times the outcomes of intermediate variables, that a tree's node may have."""
_LAST_ROLLOUTS = 0.85
"""The share of the budget up to which the Lagrangian planner begins a batch of rollouts."""
_SIMULATIONS_PER_ROLLOUT = 20
_FOR_A_TREE, _FOR_LOOKAHEAD = 20_000, 80
"""Simulations that load the compiled code of each search. The second are too few for a tree."""


class Planner(Configurable):
    """Chooses actions in an RDDL instance, given its model.

    Each decision takes up to about `seconds` (0.1), or so many `simulations` of a plan, which with
    a `seed` makes runs repeatable. Building the planner takes up to some seconds more, once for
    each model: unless `exact` is false, it solves the instance if its states are few enough.
    """

    clock: Callable[[], float] = time.perf_counter
    """What measures the `seconds`."""

    def __init__(
        self,
        model: Network,
        *,
        seconds: Positive | None = None,
        simulations: Count | None = None,
        exact: bool = True,
        seed: int | None = None,
    ) -> None:
        if not isinstance(model, Network):
            raise InputError(f"model: should be what rddl.read gives, not {model!r:.80}")
        self.model, self._seed, self._limits = model, seed, (seconds, simulations)
        with _without_garbage_collection():
            self._policy = optimal_policy(model.guarded) if exact else None
            self._search = None if self._policy else _Search.of(model, seed)
        self.reset()

    @property
    def optimum(self) -> float | None:
        """The optimal expected return from the start, if the instance has been solved."""
        return self._policy.value if self._policy else None

    def act(self, state: Mapping[str, Any], steps_left: int | None = None) -> dict[str, Any]:
        """The action fluents to change from their defaults. Both are pyRDDLGym's dictionaries.

        `steps_left` counts this step, and is by default the horizon.
        """
        return self.model.decode_action(self.decide(self.model.encode_state(state), steps_left))

    def decide(self, state: np.ndarray, steps_left: int | None = None) -> np.ndarray:
        """The same on arrays: from the numbers of a state's values to a flag for each choice."""
        steps_left = self.model.horizon if steps_left is None else steps_left
        if not isinstance(steps_left, Integral) or steps_left < 1:
            raise InputError(f"steps_left: should be a whole number from 1 up, not {steps_left!r}")
        state = self.model.checked_state(state)
        if self._policy and (action := self._policy.action(state, steps_left)) is not None:
            return action
        self._search = self._search or _Search.of(self.model, self._seed)
        return self._search.decide(state, int(steps_left), Budget(*self._limits, self.clock))

    def reset(self) -> None:
        """Begin an episode, for `sample_action`."""
        self._steps_left = self.model.horizon

    def sample_action(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """`act`, with the steps counted since `reset`, as pyRDDLGym's agents do."""
        action = self.act(state, self._steps_left)
        self._steps_left = max(self._steps_left - 1, 1)
        return action

    def evaluate(self, env: Any, **options: Any) -> dict[str, float]:
        """Play in a pyRDDLGym environment, with the options and results of its agents' method."""
        from pyRDDLGym.core.policy import BaseAgent

        class Agent(BaseAgent):
            use_tensor_obs, sample_action, reset = env.vectorized, self.sample_action, self.reset

        return Agent().evaluate(env, **options)


class _Search:
    """The tree search where it holds the whole policy; else the Lagrangian planner or lookahead."""

    def __init__(
        self, model: Network, seed: int | None, lagrangian: LagrangianPlanner | None = None
    ) -> None:
        self._lagrangian, self._tree = lagrangian, None
        if lagrangian and not _is_small(model):
            return
        if MeanField not in model.derived:
            model.derived[MeanField] = MeanField(model)
        field = model.derived[MeanField]
        self._lookahead = Lookahead(Simulator(model), field, seed)
        if is_diffuse(model.guarded):
            return
        if cases := cases_of(model.guarded, _MAX_CASES, distinct=True):
            self._tree = TreeSearch(model.guarded, cases, field, seed)

    @classmethod
    def of(cls, model: Network, seed: int | None) -> "_Search":
        """The searches that suit a model, with their compiled code loaded."""
        is_open = model.derived.get(LagrangianPlanner, True) and may_suit(model)
        lagrangian = lagrangian_planner(model) if is_open else None
        if lagrangian and lagrangian.is_suited:
            lagrangian.decide(model.start, 3, lambda rollouts: not rollouts)
            lagrangian.seed(seed)
        else:
            lagrangian, model.derived[LagrangianPlanner] = None, False
        search = cls(model, seed, lagrangian)
        if search._tree:
            _load_kernels(_FOR_A_TREE)
        if not lagrangian:
            _load_kernels(_FOR_LOOKAHEAD)
        return search

    def decide(self, state: np.ndarray, steps_left: int, budget: Budget) -> np.ndarray:
        has_begun = bool(self._tree and self._tree.is_due(steps_left, budget))
        if self._tree and has_begun:
            self._lookahead.begin(state, steps_left, budget)
            if (action := self._tree.decide(state, self._lookahead, budget)) is not None:
                return action
        if self._lagrangian:
            most = (1 - budget.share) * budget.simulations / _SIMULATIONS_PER_ROLLOUT
            return self._lagrangian.decide(
                state, steps_left, lambda done: done < most and budget.share < _LAST_ROLLOUTS
            )
        if not has_begun:
            self._lookahead.begin(state, steps_left, budget)
        return self._lookahead.finish(budget)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and looking through them would add a tenth to it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_small(model: Network) -> bool:
    """Whether a tree may hold the policy even if all variables move at random."""
    return np.log2(model.sizes).sum() <= 20


@cache
def _load_kernels(simulations: int) -> None:
    """Search a tiny network, or compiling would use up some decision's time.

    A bet on a coin pays if it is made a step before the coin shows heads.
    """
    graph = Graph()
    heads, placed, bet = graph.literal(), graph.literal(), graph.literal()
    variables = [
        Variable("heads", BOOLEAN, (heads,), (graph.constant(0.5),)),
        Variable("placed", BOOLEAN, (placed,), (bet,)),
    ]
    choices, reward = [Choice("bet", True, False, bet)], graph.conjunction([heads, placed])
    start = np.zeros(2, np.int64)
    coin = Network("coin", graph, variables, [], choices, reward, [], 1, FALSE, start, 3, 1.0)
    _Search(coin, 0).decide(start, 3, Budget(None, simulations, time.perf_counter))
