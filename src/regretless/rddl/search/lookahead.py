"""One decision by search, in two stages.

First, plans are searched for under the mean field. A plan is fixed in advance, so its return leaves
out what can be gained by waiting to see. Second, therefore, each of the best few first actions is
valued by planning again in sampled next states.
"""

import math
from copy import deepcopy

import numpy as np

from regretless.rddl.circuits.circuit import WIDTH, aligned
from regretless.rddl.network import Network
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.search.plans import Simulation, ascend, commit, improve, score
from regretless.rddl.search.replanning import replanned_values
from regretless.rddl.simulator import Simulator
from regretless.rng import stream

_USUAL_DEPTH, _MAX_DEPTH = 50, 150
_ROUNDS_PER_DEPTH = 8
"""A plan is only as long as there are rounds to improve it."""
_CALM_DISCOUNT, _NOISY_DISCOUNT = 0.99, 0.92
"""Further discounts. The first makes ties go to acting now. The second holds where variables that
actions can influence also change at random by themselves: a fixed plan then overrates distant
troubles, which would be met in time."""
_FIRST_STAGE, _GRADIENT_SHARE = 0.55, 0.4
_FREE_STEPS, _CANDIDATES = 15, 4
_INHERITED = np.array([0, 0, 0, 0, 0.3, 0.5, 0.7, 0.9])
"""Per lane, the weight of the best plan so far in the start of gradient ascent."""
_RELIEF = np.array([1, 1, 1, 0, 1, 0.9, 0, 0])
"""Per lane, the share of the actions' costs that it leaves out at first. A random plan seldom
completes a chain of actions, so with their costs it would only learn to do nothing."""


def longest(network: Network) -> int:
    """The most steps that any decision looks ahead."""
    return min(max(network.horizon, _USUAL_DEPTH), _MAX_DEPTH)


def depth_of(network: Network, step_work: int, steps_left: int, budget: Budget) -> int:
    """The steps to look ahead, where simulating one takes so many gates."""
    timed = math.sqrt(budget.gates / step_work / _ROUNDS_PER_DEPTH)
    affordable = max(min(timed, budget.rounds / _ROUNDS_PER_DEPTH), 3)
    return int(min(affordable, steps_left, longest(network)))


class Lookahead:
    """The search, whose plans are carried over from one decision to the next."""

    def __init__(self, simulator: Simulator, field: MeanField, seed: int | None) -> None:
        self._simulator, self._field, self._network = simulator, field, simulator.network
        self._rng = stream(seed, "mutations")
        self._generator = np.random.default_rng(stream(seed, "samples"))
        self._registers = field.forward.registers(), field.backward.registers()
        self._guards = deepcopy(field.guards)
        size, entries = len(field.forward.program.outputs), len(field.choices)
        depth = longest(self._network)
        self._marginals, self._slopes = aligned(depth + 1, size), aligned(size + entries)
        self._policy = aligned(depth, entries)
        self._plans = np.tile(field.first_entry[:-1], (WIDTH, depth, 1))
        self._values, self._passes = np.zeros(WIDTH), np.ones(entries, bool)
        self._weights: np.ndarray = np.ones(1)
        self._state, self._on_gradients = self._network.start, 0.0
        self._gradient_rounds = 1 + (field.backward.work + 16 * size + 100 * entries) / field.work

    @property
    def value(self) -> float:
        """The return of the best plan of the last decision, under the mean field."""
        return float(self._values.max())

    @property
    def depth(self) -> int:
        """The steps that the present decision looks ahead."""
        return len(self._weights)

    @property
    def plan(self) -> np.ndarray:
        """[step, slot]: the best plan."""
        return self._plans[self._values.argmax()]

    def simulation(self) -> Simulation:
        """That of the present decision, set to start from its state."""
        program = self._field.forward.on(self._registers[0])
        simulation = Simulation(*program, self._field.first_entry, self._marginals, self._weights)
        simulation.start_from(self._network.indicators(self._state)[None])
        return simulation

    def set_parameters(self, values: np.ndarray) -> None:
        """Give values to the network's `parameters`."""
        self._simulator.set_parameters(values)
        for registers in self._registers:
            registers[self._field.parameters] = values[:, None]

    def decide(self, state: np.ndarray, steps_left: int, budget: Budget) -> np.ndarray:
        """A legal joint action."""
        self.begin(state, steps_left, budget)
        return self.finish(budget)

    def begin(self, state: np.ndarray, steps_left: int, budget: Budget) -> None:
        """Move the plans on to a new state, and choose how far they look."""
        depth = depth_of(self._network, self._field.work, steps_left, budget)
        self._state, self._on_gradients = state, 0.0
        self._passes = self._guards(self._network.indicators(state)[None])[0] > 0
        self._plans[:, :-1] = self._plans[:, 1:].copy()
        self._weights = (self._network.discount * _NOISY_DISCOUNT) ** np.arange(depth)
        if self._is_calm():
            self._weights = (self._network.discount * _CALM_DISCOUNT) ** np.arange(depth)
        score(self.simulation(), self._plans, self._values)

    def find_plans(self, budget: Budget, until: float) -> None:
        """Gradient ascent and local search, in turns, up to a share of the budget."""
        simulation, plans, values = self.simulation(), self._plans, self._values
        rounds = budget.affords(self.depth * self._field.work)
        whole = (_FREE_STEPS + self.depth / 2) * self._gradient_rounds
        thoroughness = min(1.0, _GRADIENT_SHARE * _FIRST_STAGE * rounds / whole)
        batch, cost = math.ceil(min(rounds / 50, 64)), thoroughness * whole
        while plans.size and (share := budget.share) < until:
            fits = not self._on_gradients or share + 1.5 * cost / rounds < until
            if fits and self._on_gradients <= _GRADIENT_SHARE * budget.spent:
                self._ascend(thoroughness, budget)
                self._on_gradients += cost
                budget.spent += cost
            improve(simulation, plans, values, batch, self._rng)
            budget.spent += batch
            if self._generator.random() * rounds < 20 * batch:
                worst, best = values.argmin(), values.argmax()
                plans[worst], values[worst] = plans[best], values[best]

    def finish(self, budget: Budget) -> np.ndarray:
        """A legal joint action, by both stages in the rest of the budget."""
        if not self._plans.size:
            return self._action(self.plan)
        self.find_plans(budget, _FIRST_STAGE + (1 - _FIRST_STAGE) * budget.share)
        plans, values = self._candidates(budget)
        if not len(plans):
            self.find_plans(budget, 0.97)
            return self._action(self.plan)
        actions = np.array([self._action(plan) for plan in plans])
        given = self._simulator, self._field, self.simulation(), self._state
        best = replanned_values(*given, actions, plans, values, budget, self._generator).argmax()
        self._plans[self._values.argmin()] = plans[best]
        return actions[best]

    def _is_calm(self) -> bool:
        """Whether the plans should look far, from their returns under the stronger discount.

        They should if nothing that they can influence changes by itself, or if doing nothing
        leads to no trouble and none of them is better.
        """
        simulation, idle = self.simulation(), np.zeros(WIDTH)
        score(simulation, np.tile(self._field.first_entry[:-1], (WIDTH, self.depth, 1)), idle)
        if not (self._marginals[1, np.flatnonzero(self._field.is_controlled), 0] % 1).any():
            return True
        rewards = self._marginals[1 : self.depth + 1, -1, 0]
        if rewards.min() < rewards[0]:
            return False
        score(simulation, self._plans, self._values)
        return bool(self.value <= idle[0])

    def _ascend(self, thoroughness: float, budget: Budget) -> None:
        """Ascend from random plans, fixing their steps one by one; the best replace our worst."""
        first, depth = self._field.first_entry, self.depth
        policy = self._policy[:depth]
        policy[:] = self._generator.exponential(size=policy.shape)
        policy /= np.add.reduceat(policy, first[:-1], axis=1).repeat(np.diff(first), axis=1)
        policy *= 1 - _INHERITED
        policy[np.arange(depth)[:, None], self.plan[:depth]] += _INHERITED
        rates = 0.15 * 10 ** self._generator.random(WIDTH) / math.sqrt(thoroughness)
        given = self.simulation(), self._field.backward.on(self._registers[1]), policy
        plans, values = self._plans.copy(), np.zeros(WIDTH)
        for _ in range(math.ceil(thoroughness * _FREE_STEPS)):
            ascend(*given, self._slopes, rates, _RELIEF, 0, 0)
        stride = math.ceil(1 / thoroughness)
        for step in range(0, depth, stride):
            fixed = min(step + stride, depth)
            commit(first, policy, plans, step, fixed)
            if budget.share < 1:
                ascend(*given, self._slopes, rates, 0 * _RELIEF, fixed, step)
        score(self.simulation(), plans, values)
        new, old = np.argsort(-values)[:3], np.argsort(self._values)[:3]
        self._plans[old], self._values[old] = plans[new], values[new]

    def _candidates(self, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        """The best plans whose first steps differ in effect, with their returns.

        There are none if they would leave nothing to choose, or nothing to wait and see.
        """
        first, best = self._field.first_entry, self.plan
        room = max(WIDTH, int(budget.spent * WIDTH / 10))
        entries = self._generator.permutation(first[-1])[:room]
        trials = np.tile(best, (2, len(entries), 1, 1))  # each entry replaces, or is put before
        trials[1, :, 1:] = best[:-1]
        slots = np.searchsorted(first, entries, "right") - 1
        trials[:, np.arange(len(entries)), 0, slots] = entries
        trials = np.concatenate([self._plans, *trials])
        trials = np.resize(trials, (math.ceil(len(trials) / WIDTH), WIDTH, *best.shape))
        values, effects = np.zeros((len(trials), WIDTH)), []
        simulation = self.simulation()
        for plans, own in zip(trials, values, strict=True):
            score(simulation, plans, own)
            effects += list(self._marginals[1, :-1].T.copy())
        budget.spent += len(trials)
        distinct: dict[bytes, int] = {}
        for trial in np.argsort(-values.ravel(), kind="stable"):
            distinct.setdefault(effects[trial].tobytes(), trial)
        kept = list(distinct.values())[:_CANDIDATES]
        plans, returns = trials.reshape(-1, *best.shape)[kept], values.ravel()[kept]
        worst = self._values.argmin()
        self._plans[worst], self._values[worst] = plans[0], returns[0]
        is_open = len(kept) > 1 and any((effects[trial] % 1).any() for trial in kept)
        return (plans, returns) if is_open and self.depth > 1 else (plans[:0], returns[:0])

    def _action(self, plan: np.ndarray) -> np.ndarray:
        """The legal action nearest to a plan's first step."""
        wanted = np.zeros(len(self._network.choices) + 1, bool)
        wanted[self._field.choices[plan[0][self._passes[plan[0]]]]] = True
        return self._simulator.actions.nearest(self._state, wanted[:-1])
