"""The search for a plan, a sequence of joint actions, with the best return under the mean field.

Each lane of the circuit holds one plan. Gradient ascent on random plans, as in SOGBOFA (Cui, Keller
and Khardon 2019), finds long chains of actions. Local search then improves the plans that it gives.

Plans are [lane, step, slot]: the entry of the slot. Random plans are [step, entry, lane].
"""

from typing import Any, NamedTuple

import numpy as np

from regretless.compiled import jit
from regretless.rddl.circuits.circuit import WIDTH, copy_probabilities, copy_row, evaluate
from regretless.rng import below, uniform

_LEAST = 1e-6
"""The probability that an entry keeps, so that it can return."""
_FORESIGHT = 0.5
"""How far each step moves an exogenous marginal to its sampled future. With full hindsight, a plan
would count on events that it could not have seen coming."""
_RUN_SHARE, _LONGEST_RUN = 0.35, 11
"""The share of changes to a plan that take several steps at once, and about how many at most."""


class Simulation(NamedTuple):
    """The mean field's program, with all that it needs to give the returns of plans."""

    code: np.ndarray
    registers: np.ndarray
    outputs: np.ndarray
    first_entry: np.ndarray
    """Per slot, its first entry; then the number of entries."""
    marginals: np.ndarray
    """[step, literal, lane], then any probability of having ended, and last the reward."""
    weights: np.ndarray
    """Of each step's reward."""
    exogenous: np.ndarray = np.empty(0, np.int64)
    """The literals that have a sampled `future`."""
    future: np.ndarray = np.empty((0, 0, WIDTH))
    """[step, exogenous literal, lane]."""

    def start_from(self, indicators: np.ndarray) -> None:
        """Set the state literals [lane, literal] that plans start from."""
        self.marginals[0, : indicators.shape[1]] = indicators.T


@jit(forceinline=True, no_cpython_wrapper=True)
def _advance(simulation: Simulation, before: int, after: int) -> None:
    """The marginals of one step from those of another. The action is in place."""
    registers, outputs, marginals = simulation.registers, simulation.outputs, simulation.marginals
    rows = len(outputs)
    for row in range(rows - 1):
        copy_row(registers, row, marginals, before * rows + row)
    evaluate(simulation.code, registers)
    for row in range(rows - 1):
        copy_probabilities(marginals, after * rows + row, registers, outputs[row])


@jit
def score(simulation: Simulation, plans: np.ndarray, values: np.ndarray) -> None:
    """The return of each plan. No entry may be set before.

    It leaves the marginals after the first step in `marginals[1]`, and every step's reward.
    """
    _, registers, outputs, _, marginals, weights, exogenous, future = simulation
    size = len(outputs) - 1
    for lane in range(WIDTH):
        values[lane] = 0.0
    for step in range(len(weights)):
        for lane in range(WIDTH):
            for slot in range(plans.shape[2]):
                registers[size + plans[lane, step, slot], lane] = 1.0
        after = min(step + 1, 2)  # later marginals all take one place, which stays in the cache
        _advance(simulation, min(step, 2), after)
        for row, literal in enumerate(exogenous):
            for lane in range(WIDTH):
                surprise = future[step, row, lane] - marginals[after, literal, lane]
                marginals[after, literal, lane] += _FORESIGHT * surprise
        for lane in range(WIDTH):
            marginals[step + 1, size, lane] = registers[outputs[size], lane]
            values[lane] += weights[step] * marginals[step + 1, size, lane]
            for slot in range(plans.shape[2]):
                registers[size + plans[lane, step, slot], lane] = 0.0


@jit
def draw_future(simulation: Simulation, owners: np.ndarray, rng: np.ndarray) -> None:
    """Fill the `future` with a trajectory in each lane. `owners` are the literals' variables."""
    marginals, exogenous, future = simulation.marginals, simulation.exogenous, simulation.future
    for step in range(len(future)):
        _advance(simulation, step, step + 1)
        for lane in range(WIDTH):
            owner, point = -1, 0.0
            for row, literal in enumerate(exogenous):
                if owners[literal] != owner:
                    owner, point = owners[literal], uniform(rng)
                probability = marginals[step + 1, literal, lane]
                future[step, row, lane] = 0 <= point < probability
                marginals[step + 1, literal, lane] = future[step, row, lane]
                point -= probability


@jit
def ascend(
    simulation: Simulation,
    backward: Any,
    policy: np.ndarray,
    slopes: np.ndarray,
    rates: np.ndarray,
    relief: np.ndarray,
    fixed: int,
    known: int,
) -> None:
    """A step of exponentiated gradient on the steps of random plans from `fixed` on.

    Each lane leaves out its `relief`, a share of the actions' costs. The marginals are already
    right up to the step `known`.
    """
    code, registers, outputs = backward
    _, forward, _, first_entry, marginals, weights, _, _ = simulation
    depth, entries, size = len(weights), first_entry[-1], marginals.shape[1] - 1
    for step in range(known, depth):
        for entry in range(entries):
            copy_row(forward, size + entry, policy, step * entries + entry)
        _advance(simulation, step, step + 1)
    for lane in range(WIDTH):
        for row in range(size):
            registers[size + entries + row, lane] = 0.0
        for entry in range(entries):
            forward[size + entry, lane] = 0.0
    for step in range(depth - 1, fixed - 1, -1):
        for row in range(size):
            copy_row(registers, row, marginals, step * (size + 1) + row)
        for entry in range(entries):
            copy_row(registers, size + entry, policy, step * entries + entry)
        for lane in range(WIDTH):
            registers[2 * size + entries, lane] = weights[step]
            registers[2 * size + entries + 1, lane] = -relief[lane] * weights[step]
        evaluate(code, registers)
        for row in range(size + entries):
            copy_row(slopes, row, registers, outputs[row])
        for row in range(size):
            copy_row(registers, size + entries + row, slopes, row)
        for slot in range(len(first_entry) - 1):
            low, high = first_entry[slot], first_entry[slot + 1]
            _reweigh(policy[step, low:high], slopes[size + low : size + high], rates)


@jit(no_cpython_wrapper=True)
def _reweigh(policy: np.ndarray, slopes: np.ndarray, rates: np.ndarray) -> None:
    """π ← π·exp(rate·slope / scale), where the scale is the best entry's advantage."""
    for lane in range(WIDTH):
        best, mean, total = -np.inf, 0.0, 0.0
        for entry in range(len(policy)):
            best = max(best, slopes[entry, lane])
            mean += policy[entry, lane] * slopes[entry, lane]
        if not 1e-200 < best - mean < np.inf:
            continue
        scale = rates[lane] / (best - mean)
        for entry in range(len(policy)):
            x = min((best - slopes[entry, lane]) * scale, 3 * rates[lane])
            policy[entry, lane] = policy[entry, lane] / (1 + x * (1 + x / 2)) + _LEAST
            total += policy[entry, lane]
        total = 1 / total
        for entry in range(len(policy)):
            policy[entry, lane] *= total


@jit
def commit(
    first_entry: np.ndarray, policy: np.ndarray, plans: np.ndarray, start: int, stop: int
) -> None:
    """Make some steps of the random plans certain of their likeliest entries, and copy those."""
    for case in range(start * WIDTH, stop * WIDTH):
        step, lane = divmod(case, WIDTH)
        for slot in range(len(first_entry) - 1):
            best = first_entry[slot]
            for entry in range(first_entry[slot], first_entry[slot + 1]):
                best = entry if policy[step, entry, lane] > policy[step, best, lane] else best
            for entry in range(first_entry[slot], first_entry[slot + 1]):
                policy[step, entry, lane] = entry == best
            plans[lane, step, slot] = best


@jit
def improve(
    simulation: Simulation,
    plans: np.ndarray,
    values: np.ndarray,
    rounds: int,
    rng: np.ndarray,
) -> None:
    """Local search: each plan is changed at random, and keeps a change that is no worse."""
    trials, scores, depth = np.empty_like(plans), np.empty(WIDTH), len(simulation.weights)
    first_entry = simulation.first_entry
    for _ in range(rounds):
        for lane in range(WIDTH):
            copy_steps(trials[lane], plans[lane], depth)
            _mutate(trials[lane], plans, depth, first_entry, rng)
            while uniform(rng) < 0.4:
                _mutate(trials[lane], plans, depth, first_entry, rng)
        score(simulation, trials, scores)
        for lane in range(WIDTH):
            if scores[lane] >= values[lane]:
                values[lane] = scores[lane]
                copy_steps(plans[lane], trials[lane], depth)


@jit(forceinline=True, no_cpython_wrapper=True)
def copy_steps(target: np.ndarray, source: np.ndarray, steps: int) -> None:
    for step in range(steps):
        for slot in range(target.shape[1]):
            target[step, slot] = source[step, slot]


@jit(no_cpython_wrapper=True)
def _mutate(
    plan: np.ndarray, others: np.ndarray, depth: int, first_entry: np.ndarray, rng: np.ndarray
) -> None:
    """Replace, insert, delete, move or swap a run of actions, or copy a stretch of another plan.

    Most runs are one step long. Longer ones serve tasks that pay only once they are finished.
    """
    kind, slots = below(rng, 8), plan.shape[1]
    here = int(depth * uniform(rng) ** 2)  # the early steps matter most
    there = here + 1 + int((depth - here - 1) * uniform(rng) ** 2) if here < depth - 1 else here
    length = 2 + int(_LONGEST_RUN * uniform(rng) ** 2) if uniform(rng) < _RUN_SHARE else 1
    chosen, donor = below(rng, slots), below(rng, WIDTH)
    source = here if uniform(rng) < 0.5 else below(rng, depth)
    every = kind > 1 and uniform(rng) < 0.5
    for slot in range(0 if every else chosen, slots if every else chosen + 1):
        fresh = first_entry[slot]
        if uniform(rng) < 0.8:
            fresh += below(rng, first_entry[slot + 1] - fresh)
        if kind == 7:
            for step in range(min(there - here + 1, depth - source)):
                plan[here + step, slot] = others[donor, source + step, slot]
            continue
        for place in range(here, min(here + length, depth)):
            if kind <= 1:
                plan[place, slot] = fresh
            elif kind <= 3:
                last = depth - 1 if kind == 2 else min(there + length - 1, depth - 1)
                moved = fresh if kind == 2 else plan[last, slot]
                for step in range(last, here, -1):
                    plan[step, slot] = plan[step - 1, slot]
                plan[here, slot] = moved
            elif kind <= 5:
                last = depth - 1 if kind == 4 else min(there + length - 1, depth - 1)
                moved = fresh if kind == 4 else plan[here, slot]
                for step in range(here, last):
                    plan[step, slot] = plan[step + 1, slot]
                plan[last, slot] = moved
            else:
                other = min(there + length - 1 + place - here, depth - 1)
                plan[place, slot], plan[other, slot] = plan[other, slot], plan[place, slot]
