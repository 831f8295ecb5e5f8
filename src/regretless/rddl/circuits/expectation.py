"""Expected values of expressions over independent variables, as gates of an arithmetic circuit.

Sums are linear, independent parts multiply, and the rest is expanded on one variable after
another, as in a decision diagram.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from operator import or_

from regretless.rddl.circuits.circuit import ONE, ZERO, Circuit
from regretless.rddl.expressions import FALSE, TRUE, Graph, Op

MAX_EXPANSION = 20_000
"""The work that one expression's expansion may take before it is approximated instead."""
_HALVING = 40_000
"""The work of expansions that were given up, with which that limit halves."""
MAX_TOTAL = 3_000_000
"""The work for a whole network, after which only small expansions are made."""
_SMALL = 100


class _TooLongError(Exception):
    pass


class Expectation:
    """The gate of an expression's expected value, when the variables are independent."""

    def __init__(
        self, graph: Graph, circuit: Circuit, variables: Sequence[tuple[Sequence[int], bool]]
    ) -> None:
        self.graph, self.circuit = graph, circuit
        self.variables = variables
        """Each one's exclusive literals, and whether one of those always holds."""
        self.gates: dict[int, int] = {}
        self._scopes = {n: 1 << place for place, (own, _) in enumerate(variables) for n in own}
        self._conditions: dict[tuple[int, int | None], Callable[[int], int]] = {}
        self._work, self._deadline = 0, math.inf
        self.wasted = 0
        """The work of the expansions that were given up for an approximation."""

    def inputs(self, leaves: Sequence[int]) -> list[int]:
        self.gates.update({leaf: self.circuit.input() for leaf in leaves})
        return [self.gates[leaf] for leaf in leaves]

    def __call__(self, node: int) -> int:
        if node not in self.gates:
            parts = self._independent_parts(node)
            self.gates[node] = self._expanded(node) if parts is None else self._joined(node, parts)
        return self.gates[node]

    def _scope(self, node: int) -> int:
        """The variables that an expression reads, as the bits of a number."""
        if node not in self._scopes:
            self._scopes[node] = reduce(or_, map(self._scope, self.graph.arguments[node]), 0)
        return self._scopes[node]

    def _independent_parts(self, node: int) -> Sequence[int] | None:
        """The arguments, regrouped so that the expectation follows from theirs, if it can."""
        graph, op, arguments = self.graph, self.graph.op[node], self.graph.arguments[node]
        if op in (Op.CONSTANT, Op.SUM, Op.NOT) or not self._scope(node):
            return arguments
        if op is Op.IF:
            condition, then, otherwise = map(self._scope, arguments)
            return None if condition & (then | otherwise) else arguments
        if op not in (Op.AND, Op.OR, Op.PRODUCT):
            return None
        groups: list[tuple[int, list[int]]] = []
        seen = 0
        for argument in arguments:
            scope, members = self._scope(argument), [argument]
            if scope & seen:
                for group in [group for group in groups if group[0] & scope]:
                    groups.remove(group)
                    scope, members = scope | group[0], members + group[1]
            groups.append((scope, members))
            seen |= scope
        join = graph.disjunction if op is Op.OR else graph.product
        return [join(members) for _, members in groups] if len(groups) > 1 else None

    def _joined(self, node: int, parts: Sequence[int]) -> int:
        """An operation on the expectations of its arguments."""
        circuit, op, detail = self.circuit, self.graph.op[node], self.graph.detail[node]
        gates = [self(part) for part in parts]
        match op:
            case Op.CONSTANT:  # independent variables take values together that no state has
                return circuit.constant(detail if math.isfinite(detail) else 0.0)
            case Op.SUM:
                total = circuit.constant(detail[0] if math.isfinite(detail[0]) else 0.0)
                for gate, weight in zip(gates, detail[1], strict=True):
                    total = circuit.add(total, gate, weight if math.isfinite(weight) else 0.0)
                return total
            case Op.NOT:
                return circuit.complement(gates[0])
            case Op.AND | Op.PRODUCT:
                return reduce(circuit.multiply_add, gates)
            case Op.OR:  # in this form, tiny probabilities keep their digits
                return reduce(lambda p, q: circuit.multiply_add(circuit.complement(q), p, q), gates)
            case Op.IF:
                otherwise = circuit.multiply_add(circuit.complement(gates[0]), gates[2])
                return circuit.multiply_add(gates[0], gates[1], otherwise)
            case Op.FUNCTION:
                return circuit.function(detail, *gates)
        unit = min(abs(weight) for _, weight in self.graph.terms(parts[0])[1])
        excess = circuit.add(ZERO, gates[0], 1 / unit)  # a comparison falls from 1 to 0 over a unit
        floor = circuit.add(ZERO, excess, -1) if op is Op.IS_ZERO else ZERO
        return circuit.complement(
            circuit.function("min", circuit.function("max", excess, floor), ONE)
        )

    def _expanded(self, node: int) -> int:
        """Shannon's expansion, or if that takes too long, the arguments taken as independent."""
        if self._deadline < math.inf:
            return self._expansion(node)
        start, limit = self._work, MAX_EXPANSION * 0.5 ** (self.wasted / _HALVING)
        self._deadline = start + max(limit * (start < MAX_TOTAL), min(_SMALL, MAX_EXPANSION))
        try:
            with suppress(_TooLongError, RecursionError):
                return self._expansion(node)
        finally:
            self._deadline = math.inf
        self.wasted += self._work - start
        return self._joined(node, self.graph.arguments[node])

    def _expansion(self, node: int) -> int:
        graph, circuit = self.graph, self.circuit
        place = self._pivot(node)
        literals, is_exhaustive = self.variables[place]
        read = [literal for literal in literals if graph.support[literal] & graph.support[node]]
        branches: dict[int, int] = {}
        for literal in read:
            branch = self._given(place, literal, node)
            branches[branch] = circuit.add(branches.get(branch, ZERO), self(literal))
        if not (is_exhaustive and len(read) == len(literals)):
            rest = circuit.complement(reduce(circuit.add, branches.values()))
            branch = self._given(place, None, node)
            branches[branch] = circuit.add(branches.get(branch, ZERO), rest)
        if len(branches) == 1:
            return self(next(iter(branches)))
        total = ZERO
        for branch, probability in branches.items():
            total = circuit.multiply_add(probability, self(branch), total)
        return total

    def _pivot(self, node: int) -> int:
        """The first of the variables that the most arguments read."""
        scopes = [self._scope(argument) for argument in self.graph.arguments[node]]
        if self.graph.op[node] is Op.IF:
            scopes = [scopes[0] & (scopes[1] | scopes[2])]
        counts: Counter[int] = Counter()
        for scope in scopes:
            while scope:
                counts[(scope & -scope).bit_length() - 1] += 1
                scope &= scope - 1
        return min(counts, key=lambda place: (-counts[place], place))

    def _given(self, place: int, literal: int | None, node: int) -> int:
        """An expression, given that only this literal of a variable holds."""
        if (place, literal) not in self._conditions:
            values = {n: TRUE if n == literal else FALSE for n in self.variables[place][0]}
            self._conditions[place, literal] = self.graph.substitution(values)
        before = self.graph.rebuilt
        result = self._conditions[place, literal](node)
        self._work += 1 + (self.graph.rebuilt - before) // 4
        if self._work > self._deadline:
            raise _TooLongError
        return result
