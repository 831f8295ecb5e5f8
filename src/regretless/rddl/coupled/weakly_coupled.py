"""A network's components as a `WeaklyCoupledMDP`, for the Lagrangian relaxation.

Tables over a component's parents would be too large, so the mean field is a circuit for

    F(μ, V) = Σᵢ Σ over (s, a) of μᵢ(s, a) E[Vᵢ(next value of i) | s, a]  +  E shared rewards,

where μ is a step's occupancy measure, and E takes the other components as independent under it.
The two maps of a `WeaklyCoupledMDP` are its gradients: ∂F/∂V is the next distribution, and ∂F/∂μ
the expected value of each local state and action, with its effect on the others.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from regretless.compiled import jit
from regretless.errors import InputError
from regretless.models.structure import spending_limit
from regretless.planning.lagrangian.weakly_coupled import LocalStates, Occupancy
from regretless.rddl.circuits.circuit import ONE, WIDTH, ZERO, Circuit, Program, evaluate
from regretless.rddl.circuits.expectation import Expectation
from regretless.rddl.coupled.components import MAX_WORK, Component, Decomposition, combined
from regretless.rddl.expressions import TRUE, Graph

MAX_TERMS, MAX_EXPRESSIONS = 100_000, 25_000
"""The products in the components' expected values, and the expressions that their probabilities
may add beyond four times the network's own. Either takes about a second."""


class CircuitMDP:
    """A network's components as a `WeaklyCoupledMDP`."""

    def __init__(self, parts: Decomposition) -> None:
        self.local_states = local = _local_states(parts)
        circuit = Circuit()
        occupancy = np.array([circuit.input() for _ in range(local.reward.size)])
        value = [circuit.input() for _ in local.variable]
        possible = np.isfinite(local.reward).ravel()
        objective = _Objective(parts, local, circuit, occupancy.reshape(local.reward.shape))
        total, pairs = objective.of(value), occupancy[possible].tolist()
        slopes = circuit.gradient({total: ONE}, pairs + value)
        inputs = pairs + value + objective.parameters
        self._forward = circuit.program(inputs, slopes[len(pairs) :])
        self._backward = circuit.program(inputs, [*slopes[: len(pairs)], total])
        self._parameters = slice(len(pairs + value), len(inputs))
        self._pair = np.where(possible, possible.cumsum() - 1, -1).reshape(local.reward.shape)
        self.gates = len(self._forward.code) + len(self._backward.code)

    def next_distribution(self, occupancy: Occupancy) -> np.ndarray:
        return _next_distribution(self._forward, self._pair, self.local_states.first, *occupancy)

    def expected_value(self, occupancy: Occupancy, value: np.ndarray) -> np.ndarray:
        return self.gradient_and_total(occupancy, value)[0]

    def gradient_and_total(
        self, occupancy: Occupancy, value: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """∂F/∂μ by [case, entry, action], and F by case."""
        return _gradient_and_total(self._backward, self._pair, value, *occupancy)

    def set_parameters(self, values: np.ndarray) -> None:
        """Give values to the network's `parameters`."""
        for program in self._forward, self._backward:
            program.registers[self._parameters] = values[:, None]


def _local_states(parts: Decomposition) -> LocalStates:
    sizes = [len(component.states) for component in parts.components]
    first, most = np.cumsum([0, *sizes]), max(len(c.actions) for c in parts.components)
    reward, cost = np.full((first[-1], most), -np.inf), np.zeros((first[-1], most))
    for component, begin in zip(parts.components, first, strict=False):
        own = slice(begin, begin + len(component.states)), slice(len(component.actions))
        possible = component.legal & (component.cost <= spending_limit(parts.budget))
        reward[own], cost[own] = np.where(possible, component.reward, -np.inf), component.cost
    return LocalStates(first, np.repeat(np.arange(len(sizes)), sizes), reward, cost, parts.budget)


class _Objective:
    """The gates of F. A component shows the others only the literals that they read."""

    def __init__(
        self, parts: Decomposition, local: LocalStates, circuit: Circuit, occupancy: np.ndarray
    ) -> None:
        self._parts, self._circuit, self._first = parts, circuit, local.first
        self._graph = graph = parts.graph.copy()
        guarded = _guards(graph, parts)
        self._factors = [[list(map(guarded, p)) for p in c.factors] for c in parts.components]
        self._shared = guarded(parts.shared_reward)
        read = graph.support[self._shared]
        for component, factors in zip(parts.components, self._factors, strict=True):
            read |= graph.mask(n for own in factors for n in own) & ~graph.mask(component.literals)

        self._pairs, variables, gates, shown = [], [], {}, {}
        for component, begin in zip(parts.components, local.first, strict=False):
            own = slice(begin, begin + len(component.states)), slice(len(component.actions))
            possible = np.isfinite(local.reward[own]).ravel()
            rows = combined(component.states, component.actions)[possible]
            self._pairs.append((rows, occupancy[own].ravel()[possible]))
            columns = [k for k, n in enumerate(component.literals) if graph.support[n] & read]
            views, view = np.unique(rows[:, columns], axis=0, return_inverse=True)
            literals = [graph.literal() for _ in views]
            variables.append((literals, True))
            for number, literal in enumerate(literals):
                gates[literal] = reduce(circuit.add, self._pairs[-1][1][view == number].tolist())
            for column, holds in zip(columns, views.T, strict=True):
                cases = np.array(literals)[holds].tolist()
                shown[component.literals[column]] = graph.disjunction(cases)
        self._shown, self._mean = graph.substitution(shown), _Limited(graph, circuit, variables)
        self._mean.gates.update(gates)
        self.parameters = self._mean.inputs(parts.network.parameters)

    def of(self, value: list[int]) -> int:
        total = self._mean(self._shown(self._shared))
        for place, component in enumerate(self._parts.components):
            own = value[self._first[place] : self._first[place + 1]]
            total = self._circuit.add(total, self._component(place, component, own))
        return total

    def _component(self, place: int, component: Component, value: list[int]) -> int:
        """Σ μ(s, a) E[V | s, a]. Its factors are taken as independent, given s and a."""
        circuit, graph, total = self._circuit, self._graph, ZERO
        variables = self._parts.network.variables
        spans = np.cumsum([0, *(len(variables[n].literals) for n in component.variables)]).tolist()

        @cache
        def given(begin: int, holds: tuple[bool, ...]) -> Callable[[int], int]:
            return graph.substitution(
                dict(zip(component.literals[begin:], map(int, holds), strict=False))
            )

        @cache
        def mean(factors: tuple[tuple[int, ...], ...], begin: int) -> int:
            """Of the values whose first factors are fixed, and make the number `begin`."""
            if not factors:
                return value[begin]
            begin *= len(factors[0]) + 1
            if ONE in factors[0]:
                return mean(factors[1:], begin + 1 + factors[0].index(ONE))
            result = base = mean(factors[1:], begin)
            for number, probability in enumerate(factors[0], 1):
                if probability != ZERO:  # counted from the first value, so no constant can grow
                    self._mean.terms += 1
                    rise = circuit.add(mean(factors[1:], begin + number), base, -1)
                    result = circuit.multiply_add(probability, rise, result)
            return result

        rows, gates = self._pairs[place]
        for row, gate in zip(rows.tolist(), gates.tolist(), strict=True):
            steps = [given(a, tuple(row[a:b])) for a, b in pairwise([*spans, len(row)])]
            factors = tuple(
                tuple(self._probability(node, steps) for node in own[1:])
                for own in self._factors[place]
            )
            total = circuit.multiply_add(gate, mean(factors, 0), total)
        return total

    def _probability(self, node: int, steps: list[Callable[[int], int]]) -> int:
        for step in steps:
            node = step(node)
        return self._mean(self._shown(node))


class _Limited(Expectation):
    """Expectations that refuse to go on once the circuit has taken too much work."""

    def __init__(self, graph: Graph, circuit: Circuit, variables: list[Any]) -> None:
        super().__init__(graph, circuit, variables)
        self.terms = self._calls = 0
        self._most = 5 * len(graph.op) + MAX_EXPRESSIONS, graph.rebuilt + MAX_WORK

    def __call__(self, node: int) -> int:
        graph, (expressions, work) = self.graph, self._most
        self._calls += 1
        if (
            self.terms > MAX_TERMS
            or len(graph.op) > expressions
            or graph.rebuilt + self._calls > work
        ):
            raise InputError("the mean field of the components is too large")
        return super().__call__(node)


def _guards(graph: Graph, parts: Decomposition) -> Callable[[int], int]:
    """What makes a choice count only where the other components' values allow it."""
    choices, guarded = graph.mask(parts.network.action_literals), dict[int, int]()
    for rule in parts.shared_rules:
        own, *others = graph.literals_in(graph.support[rule] & choices)
        if not others:
            needed = graph.substitution({own: TRUE})(rule)
            guarded[own] = graph.conjunction([guarded.get(own, own), needed])
    return graph.substitution(guarded)


@jit
def _run(
    program: Program, pair: np.ndarray, states: np.ndarray, probability: np.ndarray, first: int
) -> int:
    """Evaluate a program on the cases from `first` on, one in each lane, and count them."""
    registers, lanes = program.registers, min(WIDTH, len(states) - first)
    for register in range(pair.max() + 1 if states.shape[1] < len(pair) else 0):
        for lane in range(WIDTH):
            registers[register, lane] = 0
    for lane in range(lanes):
        for entry in range(states.shape[1]):
            for action in range(pair.shape[1]):
                own = pair[states[first + lane, entry], action]
                if own >= 0:
                    registers[own, lane] = probability[first + lane, entry, action]
    evaluate(program.code, registers)
    return lanes


@jit
def _next_distribution(
    program: Program, pair: np.ndarray, first: np.ndarray, states: np.ndarray, given: np.ndarray
) -> np.ndarray:
    following = np.empty((len(states), len(pair)))
    for begin in range(0, len(states), WIDTH):
        for lane in range(_run(program, pair, states, given, begin)):
            row = following[begin + lane]
            for own in range(len(first) - 1):  # or an error in a total would grow with every step
                total = 0.0
                for state in range(first[own], first[own + 1]):
                    row[state] = max(program.registers[program.outputs[state], lane], 0.0)
                    total += row[state]
                for state in range(first[own], first[own + 1]):
                    row[state] /= total
    return following


@jit
def _gradient_and_total(
    program: Program, pair: np.ndarray, value: np.ndarray, states: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    expected, totals = np.zeros(given.shape), np.zeros(len(states))
    registers, outputs = program.registers, program.outputs
    for state in range(len(value)):
        for lane in range(WIDTH):
            registers[len(outputs) - 1 + state, lane] = value[state]
    for begin in range(0, len(states), WIDTH):
        for lane in range(_run(program, pair, states, given, begin)):
            totals[begin + lane] = registers[outputs[-1], lane]
            for entry in range(states.shape[1]):
                for action in range(pair.shape[1]):
                    own = pair[states[begin + lane, entry], action]
                    if own >= 0:
                        expected[begin + lane, entry, action] = registers[outputs[own], lane]
    return expected, totals
