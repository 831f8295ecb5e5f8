"""A network's step on marginal probabilities, as an arithmetic circuit.

This is the fully factored approximation of Boyen and Koller (1998), or aggregate simulation (Cui,
Keller and Khardon 2019). The variables are taken as independent before each step, and each one's
next marginal is its exact expectation under that assumption.
"""

from functools import reduce

import numpy as np

from regretless.rddl.circuit import ZERO, Circuit
from regretless.rddl.expectation import Expectation
from regretless.rddl.expressions import FALSE, TRUE
from regretless.rddl.native import NativeProgram
from regretless.rddl.network import Network
from regretless.rddl.slots import Entry, slots_of
from regretless.rddl.tape import Tape


class MeanField:
    """The programs of a step and of its gradient.

    Their inputs are the marginals of the state literals, the probabilities of the slots' entries,
    the derivatives of the return by the next marginals, by the reward and by the actions' costs
    within it, and any parameters.
    """

    def __init__(self, network: Network) -> None:
        graph, circuit = network.graph.copy(), Circuit()
        slots = slots_of(network, graph)
        held = [[graph.literal() for _ in own] for own in slots.entries]
        holders: dict[int, list[int]] = {literal: [] for literal in network.action_literals}
        for own, literals in zip(slots.entries, held, strict=True):
            for (choice, guard), literal in zip(own, literals, strict=True):
                holders[choice].append(graph.conjunction([literal, guard]))
        planned = graph.substitution({n: graph.disjunction(own) for n, own in holders.items()})
        number = {literal: place for place, literal in enumerate(network.action_literals)}
        listed = [entry for own in slots.entries for entry in [Entry(FALSE, TRUE), *own]]
        self.choices = np.array([number.get(entry.choice, -1) for entry in listed], np.int64)
        """Per entry of the slots, its choice. Each slot begins with −1, for none."""
        self.guards = Tape(graph, network.state_literals, [entry.guard for entry in listed])
        self.is_controlled = _controlled(network)
        self.exogenous = np.flatnonzero(~self.is_controlled & _random(network))
        """The state literals that change at random, whatever is done."""
        self.first_entry = np.cumsum([0, *(len(own) + 1 for own in held)])

        drawn = network.intermediates + network.variables
        variables = [(own, False) for own in held] + [(v.literals, not v.first) for v in drawn]
        expectation = Expectation(graph, circuit, variables)
        state = expectation.inputs(network.state_literals)
        entries = [gate for own in held for gate in [circuit.input(), *expectation.inputs(own)]]
        given = expectation.inputs(network.parameters)
        following = []
        for place, variable in enumerate(drawn):
            marginals = [expectation(planned(node)) for node in variable.probabilities]
            if not variable.first:  # or an error in their sum would grow with every step
                marginals[-1] = circuit.complement(reduce(circuit.add, marginals[:-1], ZERO))
            if place < len(network.intermediates):
                expectation.gates.update(zip(variable.literals, marginals, strict=True))
            else:
                following += marginals
        reward = expectation(planned(network.reward))
        low, high = graph.bounds[network.reward]
        penalty = min(2 * network.horizon * (high - low) + 1, 1e9)
        for rule in slots.left_over:
            reward = circuit.add(reward, expectation(graph.negation(planned(rule))), -penalty)

        costs = expectation(planned(graph.sum(slots.costs)))
        costates = [circuit.input() for _ in range(len(state) + 2)]
        seeds: dict[int, int] = {}
        for gate, costate in zip([*following, reward, costs], costates, strict=True):
            seeds[gate] = circuit.add(seeds.get(gate, ZERO), costate)
        inputs = state + entries + costates + given
        self.forward = NativeProgram(circuit.program(inputs, [*following, reward]), len(inputs))
        slopes = circuit.gradient(seeds, state + entries)
        self.backward = NativeProgram(circuit.program(inputs, slopes), len(inputs))
        self.work = self.forward.work + 8 * len(state) + 100 * len(self.first_entry)
        """About how long a step of a plan takes, in compiled gates."""
        self.parameters = slice(len(inputs) - len(given), len(inputs))


def _controlled(network: Network) -> np.ndarray:
    """Per state literal, whether an action can affect it."""
    return _descendants(network, network.action_literals)


def _random(network: Network) -> np.ndarray:
    """Per state literal, whether a draw can affect it."""
    drawn, is_certain = network.intermediates + network.variables, network.graph.is_boolean
    random = (v for v in drawn if not all(is_certain[node] for node in v.probabilities))
    return _descendants(network, [literal for variable in random for literal in variable.literals])


def _descendants(network: Network, literals: list[int]) -> np.ndarray:
    """Per state literal, whether it is one of these or depends on them, however much later."""
    graph, before = network.graph, -1
    reached = graph.mask(literals)
    while reached != before:
        before = reached
        for variable in network.intermediates + network.variables:
            if graph.mask(variable.probabilities) & reached:
                reached |= graph.mask(variable.literals)
    return np.array([bool(graph.support[n] & reached) for n in network.state_literals])
