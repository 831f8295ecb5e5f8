"""A policy that keeps the budget: a knapsack at each step, on the relaxation's Q-values."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from regretless.compiled import jit
from regretless.planning.knapsack import knapsack
from regretless.planning.lagrangian.relaxation import (
    Relaxation,
    best_multiplier,
    relaxations,
    relaxed_value,
)
from regretless.planning.lagrangian.weakly_coupled import LocalStates, Occupancy, WeaklyCoupledMDP

_STEPS, _ITERATIONS, _EXTENSION = 20, 20, 4
LOOKAHEAD = _STEPS + _ITERATIONS * _EXTENSION
"""The steps that count in the policy's values."""
_WARM_ITERATIONS = 4
_IMPROVEMENTS = 2


class Lookahead(NamedTuple):
    """What one step's choice rests on."""

    model: WeaklyCoupledMDP
    q_value: np.ndarray
    """[local state, action]."""
    next_value: np.ndarray
    """Per local state, discounted."""

    @classmethod
    def of(
        cls, model: WeaklyCoupledMDP, relaxation: Relaxation, step: int, discount: float
    ) -> "Lookahead":
        return cls(model, relaxation.q_value[step].copy(), discount * relaxation.value[step + 1])


class LagrangianPolicy:
    """A policy for a problem without end, whose local states have the probabilities `start`.

    Its values follow the mean field from there for some steps, and then stay as they are.
    """

    def __init__(self, model: WeaklyCoupledMDP, start: np.ndarray, discount: float) -> None:
        iterates = relaxations([model] * _STEPS, start, discount, _EXTENSION)
        self._relaxation = next(islice(iterates, _ITERATIONS, None))
        self._model, self._start, self._discount = model, start, discount

    def lookahead(self, step: int = 0) -> Lookahead:
        return Lookahead.of(self._model, self._relaxation, min(step, _STEPS - 1), self._discount)

    def lookahead_under(self, model: WeaklyCoupledMDP) -> Lookahead:
        """The first step's lookahead for the same rewards under other transition probabilities."""
        start, discount = self._start, self._discount
        iterates = relaxations([model] * _STEPS, start, discount, _EXTENSION, self._relaxation)
        return Lookahead.of(model, next(islice(iterates, _WARM_ITERATIONS - 1, None)), 0, discount)

    def act(self, step: int, values: np.ndarray) -> np.ndarray:
        """The local actions where the variables have these `values`, both [case, variable]."""
        states = np.add(values, self._model.local_states.first[:-1], order="C")
        return _choose([self.lookahead(step)], states, np.ones(states.shape[1]))

    def first_action(self, lookaheads: Sequence[Lookahead]) -> np.ndarray:
        """The best local actions on average over equally likely models, as in QMDP.

        Only `start` is known, and the actions are allowed wherever it can be.
        """
        states = np.flatnonzero(self._start)
        return _choose(lookaheads, states[None], self._start[states])[0]

    def value_of_information(self, lookaheads: Sequence[Lookahead]) -> np.ndarray:
        """Per variable, what seeing its value before the first action adds to the expected return.

        That is E maxₐ (Q − λ cost) − maxₐ (E Q − λ × the greatest cost), where λ is what the last
        of the budget earns among the actions that can be taken unseen.
        """
        local, start = self._model.local_states, self._start
        q_value = np.mean([lookahead.q_value for lookahead in lookaheads], axis=0)
        first, possible = local.first[:-1], (start > 0)[:, None]
        mean = np.add.reduceat(start[:, None] * np.where(possible, q_value, 0), first)
        cost = np.maximum.reduceat(np.where(possible, local.cost, 0), first)
        unseen = local._replace(cost=cost)
        multiplier = best_multiplier(unseen, mean, np.ones(len(mean)))
        seen = np.add.reduceat(start * relaxed_value(local, q_value, multiplier), first)
        gain = seen - relaxed_value(unseen, mean, multiplier)
        return np.where(gain > 1e-9 * np.abs(seen), gain, 0)


def _choose(
    lookaheads: Sequence[Lookahead], states: np.ndarray, probability: np.ndarray
) -> np.ndarray:
    """[case, variable]: the actions for local states [case, entry] of these probabilities.

    One variable's action changes another's Q-values. So each round takes them anew, given the
    others' last actions, and solves the knapsack. The best round's answer is kept.
    """
    local, share = lookaheads[0].model.local_states, 1 / len(lookaheads)
    variable, cases = local.variable[states[0]], np.arange(len(states))
    q_value = share * sum(lookahead.q_value[states] for lookahead in lookaheads)
    actions = knapsacks(local, states, probability, q_value)
    best, best_value = actions.copy(), np.full(len(states), -np.inf)
    for improvement in range(_IMPROVEMENTS + 1):
        taken = actions[:, variable]
        one_hot = np.eye(local.cost.shape[1]).take(taken, axis=0)
        occupancy = Occupancy(states, one_hot * probability[:, None])
        value = (local.reward[states, taken] * probability).sum(axis=1)
        for model, _, next_value in lookaheads:
            value += share * np.einsum("cs,s->c", model.next_distribution(occupancy), next_value)
        better = value > best_value[cases]
        best[cases[better]], best_value[cases[better]] = actions[better], value[better]
        if improvement < _IMPROVEMENTS:
            q_value = local.reward[states]
            for model, _, next_value in lookaheads:
                q_value += share * model.expected_value(occupancy, next_value)
            chosen = knapsacks(local, states, probability, q_value)
            moved = (chosen != actions).any(axis=1)
            cases, states, actions = cases[moved], states[moved], chosen[moved]
        if not len(cases):
            break
    return best


@jit
def knapsacks(
    local: LocalStates, states: np.ndarray, probability: np.ndarray, q_value: np.ndarray
) -> np.ndarray:
    """[case, variable]: the knapsack on each variable's mean Q-values and its greatest costs."""
    actions = np.empty((len(states), len(local.first) - 1), np.int64)
    for case in range(len(states)):
        mean = np.zeros((actions.shape[1], q_value.shape[2]))
        cost = np.zeros(mean.shape)
        for entry, state in enumerate(states[case]):
            variable = local.variable[state]
            for action in range(q_value.shape[2]):
                mean[variable, action] += probability[entry] * q_value[case, entry, action]
                cost[variable, action] = max(cost[variable, action], local.cost[state, action])
        knapsack(mean, cost, local.budget, actions[case])
    return actions
