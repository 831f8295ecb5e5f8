"""A network's step on marginal probabilities, as an arithmetic circuit.

This is the fully factored approximation of Boyen and Koller (1998), or aggregate simulation (Cui,
Keller and Khardon 2019). The variables are taken as independent before each step, and each one's
next marginal is its exact expectation under that assumption.

Where episodes can end, the marginals are conditional on the episode going on, and a further one is
the probability that it has ended. Or the states that have stopped would hold back the others.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from regretless.rddl.circuits.circuit import ONE, ZERO, Circuit
from regretless.rddl.circuits.expectation import Expectation
from regretless.rddl.circuits.native import NativeProgram
from regretless.rddl.expressions import FALSE, TRUE, Op
from regretless.rddl.network import Network
from regretless.rddl.search.mutex import mutex_groups
from regretless.rddl.search.slots import Entry, slots_of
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
        unguarded = dict.fromkeys(network.action_literals, FALSE)
        for own, literals in zip(slots.entries, held, strict=True):
            for (choice, guard), literal in zip(own, literals, strict=True):
                holders[choice].append(graph.conjunction([literal, guard]))
                unguarded[choice] = graph.disjunction([unguarded[choice], literal])
        made = {n: graph.disjunction(own) for n, own in holders.items()}
        planned = graph.substitution(made | dict.fromkeys(_ending_literals(network), FALSE))
        number = {literal: place for place, literal in enumerate(network.action_literals)}
        listed = [entry for own in slots.entries for entry in [Entry(FALSE, TRUE), *own]]
        self.choices = np.array([number.get(entry.choice, -1) for entry in listed], np.int64)
        """Per entry of the slots, its choice. Each slot begins with −1, for none."""
        self.guards = Tape(graph, network.state_literals, [entry.guard for entry in listed])
        self.is_controlled = _controlled(network)
        self.exogenous = np.flatnonzero(~self.is_controlled & _random(network))
        """The state literals that change at random, whatever is done."""
        self.first_entry = np.cumsum([0, *(len(own) + 1 for own in held)])

        drawn, groups = network.intermediates + network.variables, _merged(network)
        variables = [(own, False) for own in held] + _independent(network, groups)
        expectation = Expectation(graph, circuit, variables)
        state = expectation.inputs(network.state_literals)
        ended, going = [], ONE
        if network.terminal != FALSE:
            expectation, survival = _given_no_end(network, expectation)
            state.append(circuit.input())
            going = circuit.multiply_add(circuit.complement(state[-1]), survival)
            ended.append(circuit.complement(going))
        entries = [gate for own in held for gate in [circuit.input(), *expectation.inputs(own)]]
        given = expectation.inputs(network.parameters)
        following: dict[int, int] = {}
        for place, variable in enumerate(drawn):
            free = variable.probabilities[: len(variable.values) - 1]
            marginals = [expectation(planned(node)) for node in free]
            if not variable.first:  # or an error in their sum would grow with every step
                marginals.append(circuit.complement(reduce(circuit.add, marginals, ZERO)))
            if place < len(network.intermediates):
                expectation.gates.update(zip(variable.literals, marginals, strict=True))
            else:
                following.update(zip(variable.literals, marginals, strict=True))
        for group in groups:
            scaled = _held_to_one(circuit, [following[literal] for literal in group])
            following.update(zip(group, scaled, strict=True))
        reward = expectation(planned(network.reward))
        low, high = graph.bounds[network.reward]
        penalty = min(2 * network.horizon * (high - low) + 1, 1e9)
        costs = expectation(planned(graph.sum(slots.costs)))
        carried_out = graph.substitution(unguarded)
        for rule in slots.left_over:
            broken = _broken(expectation, rule, planned, carried_out)
            reward, costs = (circuit.add(own, broken, -penalty) for own in (reward, costs))
        reward, costs = (circuit.multiply_add(going, own) for own in (reward, costs))

        outputs = [*following.values(), *ended, reward]
        costates = [circuit.input() for _ in range(len(state) + 2)]
        seeds: dict[int, int] = {}
        for gate, costate in zip([*outputs, costs], costates, strict=True):
            seeds[gate] = circuit.add(seeds.get(gate, ZERO), costate)
        inputs = state + entries + costates + given
        self.forward = NativeProgram(circuit.program(inputs, outputs), len(inputs))
        slopes = circuit.gradient(seeds, state + entries)
        self.backward = NativeProgram(circuit.program(inputs, slopes), len(inputs))
        self.work = self.forward.work + 8 * len(state) + 100 * len(self.first_entry)
        """About how long a step of a plan takes, in compiled gates."""
        self.parameters = slice(len(inputs) - len(given), len(inputs))


def _broken(
    expectation: Expectation,
    rule: int,
    planned: Callable[[int], int],
    carried_out: Callable[[int], int],
) -> int:
    """The probability that a plan's step breaks a rule.

    Taking a rule's cases as independent would penalise legal plans whose guards are uncertain. If
    it comes to that, the rule is put to the plan with all its entries carried out.
    """
    graph, wasted = expectation.graph, expectation.wasted
    gate = expectation(graph.negation(planned(rule)))
    if expectation.wasted > wasted and graph.op[planned(rule)] is Op.OR:
        gate = expectation(graph.negation(carried_out(rule)))
    return expectation.circuit.function("max", gate, ZERO)


def _ending_literals(network: Network) -> list[int]:
    """Those of which each alone ends an episode."""
    graph, terminal = network.graph, network.terminal
    parts = graph.arguments[terminal] if graph.op[terminal] is Op.OR else [terminal]
    return [node for node in parts if graph.op[node] is Op.LITERAL]


def _given_no_end(network: Network, expectation: Expectation) -> tuple[Expectation, int]:
    """Expectations given that the state is not terminal, and the probability of that."""
    graph, circuit, variables = expectation.graph, expectation.circuit, expectation.variables
    survival = expectation(goes_on := graph.negation(network.terminal))
    scale = circuit.function("/", ONE, circuit.function("max", survival, circuit.constant(1e-3)))
    conditional = Expectation(graph, circuit, variables)
    conditional.gates.update({n: expectation(n) for n in network.state_literals})
    for literals, _ in variables:
        for literal in literals if graph.mask(literals) & graph.support[goes_on] else ():
            both = expectation(graph.conjunction([literal, goes_on]))
            conditional.gates[literal] = circuit.multiply_add(both, scale)
    return conditional, survival


def _merged(network: Network) -> list[list[int]]:
    """The literals of each mutex group."""
    return [[network.variables[n].literals[0] for n in own] for own in mutex_groups(network)]


def _independent(network: Network, groups: list[list[int]]) -> list[tuple[Sequence[int], bool]]:
    """What is taken as independent: sets of exclusive literals, and whether one always holds."""
    drawn, grouped = network.intermediates + network.variables, set[int]().union(*groups)
    alone = [(v.literals, not v.first) for v in drawn if v.literals[0] not in grouped]
    return [*((literals, False) for literals in groups), *alone]


def _held_to_one(circuit: Circuit, marginals: list[int]) -> list[int]:
    """Those of exclusive literals, scaled down if approximations have taken their sum past 1."""
    most = circuit.constant(1.001)  # at 1, the usual sum, the maximum would have no derivative
    total = circuit.function("max", reduce(circuit.add, marginals), most)
    return [circuit.multiply_add(own, circuit.function("/", most, total)) for own in marginals]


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
    graph, reached = network.graph, network.descendants(literals)
    return np.array([bool(graph.support[n] & reached) for n in network.state_literals])
