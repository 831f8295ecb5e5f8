"""The Lagrangian relaxation of a weakly coupled MDP (Hawkins 2003; Adelman and Mersereau 2008).

The budget B of step t need hold only on average, and has a Lagrange multiplier λₜ ≥ 0. The problem
then falls into one small chain per variable, each with the backup

    Qₜ(s, a) = reward(s, a) + γ E Vₜ₊₁        Vₜ(s) = max over a of Qₜ(s, a) − λₜ cost(s, a),

where E Vₜ₊₁ includes the variable's effect on the others, in the mean field. Forward and backward
passes alternate as in fictitious play: the occupancy measure that the last Q-values steer, then
the backup against the average occupancy measure so far.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regretless.compiled import jit
from regretless.models.structure import spending_limit
from regretless.planning.lagrangian.weakly_coupled import LocalStates, Occupancy, WeaklyCoupledMDP

NEGLIGIBLE = 1e-7
"""A probability below which a local state is left out of a forward pass."""


class Relaxation(NamedTuple):
    """The outcome of one backward pass."""

    value: np.ndarray
    """V, by [step, local state]. It has one more row, for after the last step."""
    q_value: np.ndarray
    """Q, by [step, local state, action]."""
    multiplier: np.ndarray
    """λ, by step."""
    occupancy: np.ndarray
    """The average occupancy measure, by [step, local state, action]."""


def relaxations(
    steps: Sequence[WeaklyCoupledMDP],
    start: np.ndarray,
    discount: float = 1.0,
    extension: int = 0,
    warm: Relaxation | None = None,
    *,
    explore: bool = False,
) -> Iterator[Relaxation]:
    """Ever better multipliers, for one model a step and each local state's probability `start`.

    Nothing counts after the last step, unless there is an `extension`. Each iteration then ends
    on the values that the one before found so many steps earlier, which moves the end away.

    A `warm` start is the relaxation of a similar problem, which is left as it is.

    The first forward pass is myopic, and so can miss what takes actions on several variables. To
    `explore`, it takes each variable's actions at random, whatever the budget.

    Each iteration overwrites the arrays of the one before.
    """
    local, horizon = steps[0].local_states, len(steps)
    average = np.zeros((horizon, *local.reward.shape))
    q_value = np.tile(local.reward, (horizon, 1, 1))
    value, multiplier = np.zeros((horizon + 1, len(start))), np.zeros(horizon)
    if warm:
        value, q_value, multiplier, average = (part.copy() for part in warm)
    for iteration in itertools.count(1 if warm else 0):
        weight, steering = step_size(iteration), None if explore and not iteration else q_value
        for t, occupancy in enumerate(occupancies(steps, start, steering)):
            average[t] += weight * (occupancy - average[t])
        value[-1] = value[-1 - extension]
        for t in reversed(range(horizon)):  # the Lagrangian step
            expected = steps[t].expected_value(Occupancy.of(average[t]), discount * value[t + 1])
            np.add(local.reward, expected[0], out=q_value[t])
            distribution = average[t] @ np.ones(q_value.shape[2])
            best = best_multiplier(local, q_value[t], distribution)
            multiplier[t] += weight * (best - multiplier[t])
            value[t] = relaxed_value(local, q_value[t], multiplier[t])
        yield Relaxation(value, q_value, multiplier, average)


def occupancies(
    steps: Sequence[WeaklyCoupledMDP], start: np.ndarray, q_value: np.ndarray | None
) -> Iterator[np.ndarray]:
    """A forward pass: each step's occupancy measure under some Q-values, or else at random."""
    local, distribution = steps[0].local_states, start
    for t, model in enumerate(steps):
        if q_value is None:
            possible = np.isfinite(local.reward)
            occupancy = possible * (distribution / possible.sum(axis=1))[:, None]
        else:
            occupancy = _best_response(local, q_value[t], distribution)
        yield occupancy
        distribution = model.next_distribution(Occupancy.of(occupancy))[0]


def step_size(iteration: int) -> float:
    """An iteration's weight in the running averages. The first, which is myopic, is forgotten."""
    return 2 / (iteration + 2) if iteration > 1 else 1.0


def best_multiplier(local: LocalStates, q_value: np.ndarray, distribution: np.ndarray) -> float:
    """The λ at which the expected spending meets the budget, or 0 if it stays below."""
    return _minimise_dual(local, q_value, distribution)[0]


@jit
def relaxed_value(local: LocalStates, q_value: np.ndarray, multiplier: float) -> np.ndarray:
    """V(s) = max over a of Q(s, a) − λ cost(s, a)."""
    value = np.empty(len(q_value))
    for state in range(len(q_value)):
        action = _best_action(local, q_value, state, multiplier)
        value[state] = q_value[state, action] - multiplier * local.cost[state, action]
    return value


@jit
def _best_action(local: LocalStates, q_value: np.ndarray, state: int, multiplier: float) -> int:
    """The action of that maximum. A tie goes to the first."""
    best, chosen = q_value[state, 0], 0
    for action in range(1, q_value.shape[1]):
        net = q_value[state, action] - multiplier * local.cost[state, action]
        if net > best:
            best, chosen = net, action
    return chosen


@jit
def _spending_and_advantage(
    local: LocalStates,
    q_value: np.ndarray,
    distribution: np.ndarray,
    likely: np.ndarray,
    multiplier: float,
) -> tuple[float, float]:
    """The best actions' expected cost, and their expected advantage over doing nothing."""
    spent = advantage = 0.0
    for state in likely:
        action = _best_action(local, q_value, state, multiplier)
        spent += distribution[state] * local.cost[state, action]
        advantage += distribution[state] * (q_value[state, action] - q_value[state, 0])
    return spent, advantage


@jit
def _minimise_dual(
    local: LocalStates, q_value: np.ndarray, distribution: np.ndarray
) -> tuple[float, float, float, float]:
    """The λ ≥ 0 that minimises E V + λ B, by cutting planes.

    With it come a lower and a higher multiplier, and the share of the lower one's actions in the
    mixture that spends the budget exactly.
    """
    likely = np.flatnonzero(distribution > NEGLIGIBLE)
    room = spending_limit(local.budget)
    low, high = 0.0, 1e300
    most, most_advantage = _spending_and_advantage(local, q_value, distribution, likely, low)
    if most <= room:
        return 0.0, low, low, 1.0
    least, least_advantage = _spending_and_advantage(local, q_value, distribution, likely, high)
    while True:
        multiplier = (most_advantage - least_advantage) / (most - least)
        spent, advantage = _spending_and_advantage(local, q_value, distribution, likely, multiplier)
        if not least < spent < most or most - least < 1e-3 * room:
            return max(multiplier, 0.0), low, high, (room - least) / (most - least)
        if spent > room:
            low, most, most_advantage = multiplier, spent, advantage
        else:
            high, least, least_advantage = multiplier, spent, advantage


@jit
def _best_response(local: LocalStates, q_value: np.ndarray, distribution: np.ndarray) -> np.ndarray:
    """[local state, action]: the occupancy of the best actions that keep the budget on average."""
    _, low, high, share = _minimise_dual(local, q_value, distribution)
    occupancy = np.zeros(q_value.shape)
    for state, probability in enumerate(distribution):
        if probability > NEGLIGIBLE:
            occupancy[state, _best_action(local, q_value, state, low)] += share * probability
            occupancy[state, _best_action(local, q_value, state, high)] += (1 - share) * probability
    return occupancy
