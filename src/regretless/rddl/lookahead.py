"""One decision by search, in two stages.

First, plans are searched for under the mean field. A plan is fixed in advance, so its return leaves
out what can be gained by waiting to see. Second, therefore, each of the best few first actions is
tried on sampled next states, and credited with the mean gain from planning again in those.
"""

import math
from collections.abc import Callable
from copy import deepcopy

import numpy as np

from regretless.rddl import search
from regretless.rddl.circuit import WIDTH, aligned
from regretless.rddl.mean_field import MeanField
from regretless.rddl.simulator import Simulator
from regretless.rng import stream

MAX_DEPTH = 50
_ROUNDS_PER_DEPTH = 8
"""A plan is only as long as there are rounds to improve it."""
_GATES_PER_SECOND = 3e9
_CALM_DISCOUNT, _NOISY_DISCOUNT = 0.99, 0.92
"""Further discounts. The first makes ties go to acting now. The second holds where variables that
actions can influence also change at random by themselves: a fixed plan then overrates distant
troubles, which would be met in time."""
_FIRST_STAGE, _GRADIENT_SHARE = 0.55, 0.4
_FREE_STEPS, _CANDIDATES, _REPLANNING_ROUNDS = 15, 4, 40
_INHERITED = np.array([0, 0, 0, 0, 0.3, 0.5, 0.7, 0.9])
"""Per lane, the weight of the best plan so far in the start of gradient ascent."""
_RELIEF = np.array([1, 1, 1, 0, 1, 0.9, 0, 0])
"""Per lane, the share of the actions' costs that it leaves out at first. A random plan seldom
completes a chain of actions, so with their costs it would only learn to do nothing."""


class Budget:
    """What one decision may take. A round simulates a plan in each lane."""

    def __init__(self, seconds: float | None, rounds: float | None, clock: Callable[[], float]):
        self.seconds, self.rounds, self.spent = seconds, rounds, 0.0
        self._clock, self._start = clock, clock()

    @property
    def share(self) -> float:
        """The share that is used."""
        timed = (self._clock() - self._start) / self.seconds if self.seconds else 0.0
        return max(timed, self.spent / self.rounds if self.rounds else 0.0)


class Lookahead:
    """The search, whose plans are carried over from one decision to the next."""

    def __init__(self, simulator: Simulator, field: MeanField, seed: int | None) -> None:
        self._simulator, self._field, self._network = simulator, field, simulator.network
        self._rng = stream(seed, "mutations")
        self._generator = np.random.default_rng(stream(seed, "samples"))
        self._registers = field.forward.registers(), field.backward.registers()
        self._guards = deepcopy(field.guards)
        size, entries = len(field.forward.program.outputs), len(field.choices)
        self._marginals, self._slopes = aligned(MAX_DEPTH + 1, size), aligned(size + entries)
        self._policy = aligned(MAX_DEPTH, entries)
        self._plans = np.tile(field.first_entry[:-1], (WIDTH, MAX_DEPTH, 1))
        self._values, self._passes = np.zeros(WIDTH), np.ones(entries, bool)
        self._weights: np.ndarray = np.ones(1)
        self._gates = field.forward.work + 8 * size + 100 * len(field.first_entry)
        self._gradient_rounds = 1 + (field.backward.work + 16 * size + 100 * entries) / self._gates

    @property
    def value(self) -> float:
        """The return of the best plan of the last decision, under the mean field."""
        return float(self._values.max())

    @property
    def _forward(self) -> tuple[np.ndarray, ...]:
        return self._field.forward.on(self._registers[0])

    @property
    def _backward(self) -> tuple[np.ndarray, ...]:
        return self._field.backward.on(self._registers[1])

    def set_parameters(self, values: np.ndarray) -> None:
        """Give values to the network's `parameters`."""
        self._simulator.set_parameters(values)
        for registers in self._registers:
            registers[self._field.parameters] = values[:, None]

    def decide(self, state: np.ndarray, steps_left: int, budget: Budget) -> np.ndarray:
        """A legal joint action."""
        gates = (budget.seconds or math.inf) * _GATES_PER_SECOND / self._gates
        most = budget.rounds or math.inf
        reach = min(math.sqrt(gates / _ROUNDS_PER_DEPTH), most / _ROUNDS_PER_DEPTH)
        depth = int(min(max(reach, 3), steps_left, MAX_DEPTH))
        rounds = min(gates / depth, most)
        indicators = self._network.indicators(state)
        self._marginals[0, :-1] = indicators[:, None]
        self._passes = self._guards(indicators[None])[0] > 0
        self._weights = self._discount() ** np.arange(depth)
        self._plans[:, :-1] = self._plans[:, 1:].copy()
        search.score(self._forward, self._marginals, self._weights, self._plans, self._values)
        if self._plans.size:
            self._find_plans(rounds, budget, _FIRST_STAGE)
            plans, values = self._candidates(budget)
            if len(plans) and depth > 1:
                best = np.argmax(values + self._gains(state, plans, rounds, budget))
                self._plans[self._values.argmin()] = plans[best]
                return self._action(state, plans[best])
            self._find_plans(rounds, budget, 0.97)
        return self._action(state, self._plans[self._values.argmax()])

    def _discount(self) -> float:
        idle = np.tile(self._field.first_entry[:-1], (WIDTH, 1, 1))
        search.score(self._forward, self._marginals, np.ones(1), idle, self._values)
        is_noisy = (self._marginals[1, :-1, 0][self._field.is_controlled] % 1).any()
        return self._network.discount * (_NOISY_DISCOUNT if is_noisy else _CALM_DISCOUNT)

    def _find_plans(self, rounds: float, budget: Budget, until: float) -> None:
        """Gradient ascent and local search, in turns."""
        plans, values, depth = self._plans, self._values, len(self._weights)
        affordable = _GRADIENT_SHARE * _FIRST_STAGE * rounds / self._gradient_rounds
        thoroughness = min(1.0, affordable / (_FREE_STEPS + depth / 2))
        given = self._forward, self._marginals, self._weights, self._field.first_entry
        batch, on_gradients = math.ceil(min(rounds / 50, 64)), 0.0
        while (share := budget.share) < until:
            cost = thoroughness * (_FREE_STEPS + depth / 2) * self._gradient_rounds
            fits = not on_gradients or share + 1.5 * cost / rounds < until
            if fits and on_gradients <= _GRADIENT_SHARE * budget.spent:
                self._ascend(thoroughness, budget)
                on_gradients, budget.spent = on_gradients + cost, budget.spent + cost
            search.improve(*given, plans, values, batch, self._rng)
            budget.spent += batch
            if self._generator.random() * rounds < 20 * batch:
                worst, best = values.argmin(), values.argmax()
                plans[worst], values[worst] = plans[best], values[best]

    def _ascend(self, thoroughness: float, budget: Budget) -> None:
        """Ascend from random plans, fixing their steps one by one; the best replace our worst."""
        first, depth = self._field.first_entry, len(self._weights)
        policy = self._policy[:depth]
        policy[:] = self._generator.exponential(size=policy.shape)
        policy /= np.add.reduceat(policy, first[:-1], axis=1).repeat(np.diff(first), axis=1)
        policy *= 1 - _INHERITED
        policy[np.arange(depth)[:, None], self._plans[self._values.argmax(), :depth]] += _INHERITED
        rates = 0.15 * 10 ** self._generator.random(WIDTH) / math.sqrt(thoroughness)
        given = self._forward, self._backward, self._marginals, self._weights, first, policy
        plans, values = self._plans.copy(), np.zeros(WIDTH)
        for _ in range(math.ceil(thoroughness * _FREE_STEPS)):
            search.ascend(*given, self._slopes, rates, _RELIEF, 0, 0)
        stride = math.ceil(1 / thoroughness)
        for step in range(0, depth, stride):
            fixed = min(step + stride, depth)
            search.commit(first, policy, plans, step, fixed)
            if budget.share < 1:
                search.ascend(*given, self._slopes, rates, 0 * _RELIEF, fixed, step)
        search.score(self._forward, self._marginals, self._weights, plans, values)
        new, old = np.argsort(-values)[:3], np.argsort(self._values)[:3]
        self._plans[old], self._values[old] = plans[new], values[new]

    def _candidates(self, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        """The best plans whose first steps differ in effect, with their returns.

        There are none if they would leave nothing to choose, or nothing to wait and see.
        """
        first, best = self._field.first_entry, self._plans[self._values.argmax()]
        room = max(WIDTH, int(budget.spent * WIDTH / 10))
        entries = self._generator.permutation(first[-1])[:room]
        trials = np.tile(best, (2, len(entries), 1, 1))  # each entry replaces, or is put before
        trials[1, :, 1:] = best[:-1]
        slots = np.searchsorted(first, entries, "right") - 1
        trials[:, np.arange(len(entries)), 0, slots] = entries
        trials = np.concatenate([self._plans, *trials])
        trials = np.resize(trials, (math.ceil(len(trials) / WIDTH), WIDTH, *best.shape))
        values, effects = np.zeros((len(trials), WIDTH)), []
        for plans, own in zip(trials, values, strict=True):
            search.score(self._forward, self._marginals, self._weights, plans, own)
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
        return (plans, returns) if is_open else (plans[:0], returns[:0])

    def _gains(
        self, state: np.ndarray, plans: np.ndarray, rounds: float, budget: Budget
    ) -> np.ndarray:
        """For each plan, the mean gain from improving it in sampled next states.

        All plans meet the same random numbers, so their gains differ by less than they vary.
        """
        each = int(np.clip((1 - budget.share) * rounds / len(plans) / 3, 1, _REPLANNING_ROUNDS))
        actions = np.repeat([self._action(state, plan) for plan in plans], WIDTH, axis=0)
        states, given = np.tile(state, (len(actions), 1)), (self._forward, self._marginals)
        weights, first = self._weights[1:], self._field.first_entry
        gains, values = [np.zeros(len(plans))], np.zeros(WIDTH)
        start, share = budget.share, budget.share
        while share + (share - start) / max(len(gains) - 1, 1) < 1:
            uniforms = np.tile(self._stratified(), (len(plans), 1))
            following = self._simulator.outcomes(states, actions, uniforms)[0]
            starts = self._network.indicators(following).reshape(len(plans), WIDTH, -1)
            mutations = self._rng.copy()
            gains.append(np.zeros(len(plans)))
            for number, plan in enumerate(plans):
                self._marginals[0, :-1], self._rng[:] = starts[number].T, mutations
                rests = np.tile(plan[1:], (WIDTH, 1, 1))
                search.score(*given, weights, rests, values)
                before = values.mean()
                search.improve(*given, weights, first, rests, values, each, self._rng)
                gains[-1][number] = values.mean() - before
            budget.spent += len(plans) * (each + 1)
            share = budget.share
        return np.sum(gains, axis=0) / max(len(gains) - 1, 1)

    def _stratified(self) -> np.ndarray:
        """[lane, draw]: uniform numbers, one from each of `WIDTH` equal intervals for each draw."""
        shape = WIDTH, self._simulator.draws
        ranks = self._generator.random(shape).argsort(axis=0)
        return (ranks + 1 - self._generator.random(shape)) / WIDTH

    def _action(self, state: np.ndarray, plan: np.ndarray) -> np.ndarray:
        """The legal action nearest to a plan's first step."""
        wanted = np.zeros(len(self._network.choices) + 1, bool)
        wanted[self._field.choices[plan[0][self._passes[plan[0]]]]] = True
        return self._simulator.actions.nearest(state, wanted[:-1])
