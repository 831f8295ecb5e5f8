"""The value of a first action, from planning again in sampled next states.

Variables that no action affects also get a sampled future, which a plan may take into account. That
is hindsight optimisation (Yoon, Fern, Givan and Kambhampati 2008) on exogenous events alone, so
that no plan counts on luck in its own actions.
"""

import numpy as np

from regretless.rddl.circuits.circuit import WIDTH
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.search.plans import Simulation, draw_future, improve, score
from regretless.rddl.simulator import Simulator
from regretless.rng import stream

_BATCHES, _MAX_ROUNDS = 3, 300
"""The batches of samples that a small budget is cut into, and the most rounds for each plan."""


def replanned_values(
    simulator: Simulator,
    field: MeanField,
    simulation: Simulation,
    state: np.ndarray,
    actions: np.ndarray,
    plans: np.ndarray,
    returns: np.ndarray,
    budget: Budget,
    generator: np.random.Generator,
) -> np.ndarray:
    """Up to a constant, the values of `actions`, which begin `plans` with mean-field `returns`.

    All meet the same random numbers, so their values differ by less than they vary.
    """
    network, count, depth = simulator.network, len(plans), len(simulation.weights)
    left = (1 - budget.share) * budget.affords(depth * field.work)
    rounds = int(np.clip(left / count / _BATCHES, 1, _MAX_ROUNDS))
    future = np.empty((depth - 1, len(field.exogenous), WIDTH))
    later = simulation._replace(
        weights=simulation.weights[1:], exogenous=field.exogenous, future=future
    )
    states, actions = np.tile(state, (count * WIDTH, 1)), np.repeat(actions, WIDTH, axis=0)
    rng, batches = stream(int(generator.integers(2**62))), list[np.ndarray]()
    start = share = budget.share
    while share + (share - start) / max(len(batches), 1) < 1:
        uniforms = np.tile(stratified(generator, WIDTH, simulator.draws), (count, 1))
        following, rewards, _ = simulator.outcomes(states, actions, uniforms)
        starts = network.indicators(following).reshape(count, WIDTH, -1)
        if future.size:
            later.start_from(starts[0])
            draw_future(later, network.literal_meanings[0], rng)
        values, mutations = np.empty((2, count, WIDTH)), rng.copy()
        for number, plan in enumerate(plans):
            later.start_from(starts[number])
            rests, rng[:] = np.tile(plan[1:], (WIDTH, 1, 1)), mutations
            score(later, rests, values[0, number])
            values[1, number] = values[0, number]
            improve(later, rests, values[1, number], rounds, rng)
        batches.append(values + rewards.reshape(count, WIDTH))
        budget.spent += count * (rounds + 1)
        share = budget.share
    if not batches:
        return returns
    kept, replanned = np.concatenate(batches, axis=2)
    return _controlled_means(replanned, kept - returns[:, None])


def stratified(generator: np.random.Generator, cases: int, draws: int) -> np.ndarray:
    """[case, draw]: uniform numbers in (0, 1], for each draw one from each equal interval."""
    ranks = generator.random((cases, draws)).argsort(axis=0)
    return (ranks + 1 - generator.random((cases, draws))) / cases


def _controlled_means(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """The means of `values` [action, sample], less the noise that control variates account for.

    A control is the plan's return from the sample, less its return under the mean field. Its mean
    would be 0 if the mean field were exact, so only as much of it as noise explains is taken off.
    """
    values, controls = values - values.mean(axis=0), controls - controls.mean(axis=0)
    means, errors = values.mean(axis=1), controls.mean(axis=1)
    deviations = controls - errors[:, None]
    variance, observed = np.mean(deviations**2), np.mean(errors**2)
    if not (variance and observed):
        return means
    slope = np.clip(np.mean(deviations * values) / variance, 0, 1)
    return means - slope * min(1, 2 * variance / controls.shape[1] / observed) * errors
