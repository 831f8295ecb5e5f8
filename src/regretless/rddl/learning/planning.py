"""Planning on a learnt model: a network with a parameter for each number, and plans on it."""

import time
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from regretless.rddl.coupled.lagrangian import LagrangianPlanner, RelaxedPolicy, lagrangian_planner
from regretless.rddl.expressions import FALSE
from regretless.rddl.learning.experience import Experience, Model
from regretless.rddl.learning.tables import Tables
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.lookahead import Lookahead
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.simulator import Simulator
from regretless.saved_state import SavedState, State

RELAXED_STEPS = 10
"""A relaxation is followed for so many steps, and looks twice as far."""


class LearntNetwork:
    """The network of the rows in use, compiled once for all the numbers that they may be given."""

    def __init__(
        self, experience: Experience, rewards: Tables, filled: tuple[np.ndarray, np.ndarray]
    ) -> None:
        """`filled` is how far the tables of the transitions and of the `rewards` are taken."""
        rules, transitions = experience.rules, experience.transitions
        graph = rules.graph.copy()
        firsts = np.array([rules.variables[owner].first for owner in transitions.owners])
        rows = transitions.in_use(filled[0])
        self._entries = np.zeros_like(experience.possible)
        self._entries[rows] = experience.possible[rows]
        self._entries[:, 0] &= firsts.repeat(np.diff(transitions.first_row)) == 0
        self._reward_rows = rewards.in_use(filled[1])
        self.shapes = self._entries.shape, (len(rewards),)
        """Those of a model's arrays."""

        probabilities, amounts = (np.zeros(shape, np.int64) for shape in self.shapes)
        probabilities[self._entries] = [graph.input() for _ in range(self._entries.sum())]
        amounts[self._reward_rows] = [graph.input(-np.inf, np.inf) for _ in self._reward_rows]
        variables = []
        for variable, factor in zip(rules.variables, transitions.factors, strict=True):
            following = (
                graph.choice(
                    rules.terminal, literal, transitions.lookup(graph, factor, entries, filled[0])
                )
                for literal, entries in zip(
                    variable.literals, probabilities.T[variable.first :], strict=False
                )
            )
            variables.append(variable._replace(probabilities=tuple(following)))
        terms = (rewards.lookup(graph, factor, amounts, filled[1]) for factor in rewards.factors)
        network = replace(
            rules,
            graph=graph,
            variables=variables,
            reward=graph.choice(rules.terminal, FALSE, graph.sum(terms)),
            parameters=self.parameters(Model(probabilities, amounts)).tolist(),
        )
        self.simulator, self.field = Simulator(network), MeanField(network)

    @cached_property
    def lagrangian(self) -> LagrangianPlanner | None:
        """The Lagrangian planner, if the network is a weakly coupled MDP or nearly one."""
        return lagrangian_planner(self.simulator.network)

    def parameters(self, model: Model) -> np.ndarray:
        return np.append(model.probabilities[self._entries], model.rewards[self._reward_rows])


class Plan:
    """The policy for one model: the search's, or if it `relaxes`, the Lagrangian relaxation's.

    A state is searched at its first, second, fourth, … visit, and else keeps its last action.
    Both planners carry work over from one decision to the next. They are repeatable, so the seed
    and the states met are all that needs saving. A network serves one plan at a time.
    """

    def __init__(
        self, network: LearntNetwork, model: Model, simulations: int, seed: int, relaxes: bool
    ) -> None:
        self.network, self.model, self._seed = network, model, seed
        parameters = network.parameters(model)
        self._search = Lookahead(network.simulator, network.field, seed)
        self._search.set_parameters(parameters)
        self._simulations = simulations
        self._lagrangian = network.lagrangian if relaxes else None
        if self._lagrangian:
            self._lagrangian.set_parameters(parameters)
        self._relaxed: RelaxedPolicy | None = None
        self._relaxed_at = 0
        """The steps that were left when the relaxation was solved."""
        self.states: list[np.ndarray] = []
        self.actions: list[np.ndarray] = []
        self._steps_left: list[int] = []
        self._visits, self._chosen = Counter[bytes](), dict[bytes, np.ndarray]()

    @property
    def value(self) -> float:
        """The return that the search expected at its last decision."""
        return self._search.value

    def decide(self, state: np.ndarray, steps_left: int) -> np.ndarray:
        if self._lagrangian:
            action = self._by_relaxation(self._lagrangian, state, steps_left)
        else:
            action = self._by_search(state, steps_left)
        self.states.append(state)
        self.actions.append(action)
        self._steps_left.append(steps_left)
        return action

    def saved_state(self) -> State:
        met = {"states": self.states, "steps_left": self._steps_left}
        return {
            **self.model._asdict(),
            "seed": self._seed,
            "relaxes": bool(self._lagrangian),
            **met,
        }

    @classmethod
    def restored(cls, network: LearntNetwork, simulations: int, saved: SavedState) -> "Plan":
        rules, (entries, rows) = network.simulator.network, network.shapes
        probabilities = saved.reals("probabilities", *entries, low=0, high=1 + 1e-9)
        saved.require(abs(probabilities.sum(axis=1) - 1) < 1e-6, "probabilities", "sum to 1")
        model = Model(probabilities, saved.reals("rewards", *rows))
        states = saved.integers("states", None, len(rules.sizes))
        saved.require(len(states) <= rules.horizon, "states", "be those of one episode")
        saved.require(states < rules.sizes, "states", "hold values of the variables")
        steps_left = saved.integers("steps_left", len(states), low=1, high=rules.horizon)
        plan = cls(network, model, simulations, saved.integer("seed"), saved.flag("relaxes"))
        for state, steps in zip(states, steps_left.tolist(), strict=True):
            plan.decide(state, steps)
        return plan

    def _by_search(self, state: np.ndarray, steps_left: int) -> np.ndarray:
        self._visits[key := state.tobytes()] += 1
        if self._visits[key].bit_count() == 1:
            budget = Budget(None, self._simulations, time.perf_counter)
            self._chosen[key] = self._search.decide(state, steps_left, budget)
        return self._chosen[key]

    def _by_relaxation(
        self, planner: LagrangianPlanner, state: np.ndarray, steps_left: int
    ) -> np.ndarray:
        if self._relaxed is None or not 0 <= self._relaxed_at - steps_left < RELAXED_STEPS:
            self._relaxed = planner.policy(state, min(steps_left, 2 * RELAXED_STEPS))
            self._relaxed_at = steps_left
        return self._relaxed.decide(state[None], self._relaxed_at - steps_left)[0]
