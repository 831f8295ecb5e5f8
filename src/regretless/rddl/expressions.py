"""Ground expressions, with constants folded and equal subexpressions shared.

An expression is a number: its place in a `Graph`. Every value is a real, with 0 and 1 for false
and true. The leaves are constants, literals ("this variable has that value") and real inputs.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from enum import IntEnum
from typing import Any

import numpy as np

from regretless.errors import InputError

MAX_NODES = 2_000_000
FALSE, TRUE = 0, 1
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "pow": np.power,
    "floor": np.floor,
    "round": np.rint,
    "exp": np.exp,
    "ln": np.log,
    "sin": np.sin,
    "atan": np.arctan,
}
"""The functions that all of RDDL's others are written with."""


class Op(IntEnum):
    CONSTANT = 0
    LITERAL = 1
    INPUT = 2
    SUM = 3
    PRODUCT = 4
    AND = 5
    OR = 6
    NOT = 7
    IF = 8
    AT_MOST_ZERO = 9
    IS_ZERO = 10
    FUNCTION = 11


class Graph:
    """A directed acyclic graph of expressions, in which arguments come before their users."""

    def __init__(self) -> None:
        self.op: list[Op] = []
        self.arguments: list[tuple[int, ...]] = []
        self.detail: list[Any] = []
        """A constant's value, a leaf's number, a function's name or a sum's offset and weights."""
        self.support: list[int] = []
        """The literals that it reads, as the bits of a number."""
        self.bounds: list[tuple[float, float]] = []
        self.is_boolean: list[bool] = []
        self.literals: list[int] = []
        self.rebuilt = 0
        """The arguments that substitutions have gone through, as a measure of their work."""
        self._known: dict[tuple[Any, ...], int] = {}
        self.constant(0), self.constant(1)

    def copy(self) -> "Graph":
        """A graph with the same expressions, which can grow apart from this one."""
        twin = Graph()
        vars(twin).update({name: copy(part) for name, part in vars(self).items()})
        return twin

    def value(self, node: int) -> float | None:
        """The value of a constant, and `None` for anything else."""
        return self.detail[node] if self.op[node] is Op.CONSTANT else None

    def constant(self, value: float) -> int:
        return self._node(Op.CONSTANT, (), float(value), (value, value), value in (0, 1))

    def literal(self) -> int:
        """A new Boolean leaf."""
        node = self._node(Op.LITERAL, (), len(self.literals))
        self.support[node] = 1 << len(self.literals)
        self.literals.append(node)
        return node

    def input(self, low: float = 0.0, high: float = 1.0) -> int:
        """A new real leaf."""
        return self._node(Op.INPUT, (), len(self.op), (low, high), False)

    def linear(self, terms: Iterable[tuple[int, float]], offset: float = 0.0) -> int:
        """The offset plus the sum of each node times its weight."""
        weights: dict[int, float] = {}
        for node, weight in terms:
            if self.op[node] is Op.CONSTANT:
                offset += weight * self.detail[node]
            elif self.op[node] is Op.SUM:
                offset += weight * self.detail[node][0]
                for inner, factor in zip(self.arguments[node], self.detail[node][1], strict=True):
                    weights[inner] = weights.get(inner, 0.0) + weight * factor
            else:
                weights[node] = weights.get(node, 0.0) + weight
        nodes = tuple(sorted(node for node, weight in weights.items() if weight))
        factors = tuple(weights[node] for node in nodes)
        if not nodes:
            return self.constant(offset)
        if (offset, factors) == (0, (1,)):
            return nodes[0]
        if (offset, factors) == (1, (-1,)) and self.is_boolean[nodes[0]]:
            return self.negation(nodes[0])
        low = high = offset
        for node, factor in zip(nodes, factors, strict=True):
            least, most = self.bounds[node][:: 1 if factor > 0 else -1]
            low, high = low + factor * least, high + factor * most
        return self._node(Op.SUM, nodes, (offset, factors), (low, high), False)

    def sum(self, nodes: Iterable[int]) -> int:
        return self.linear((node, 1.0) for node in nodes)

    def difference(self, left: int, right: int) -> int:
        return self.linear([(left, 1.0), (right, -1.0)])

    def terms(self, node: int) -> tuple[float, list[tuple[int, float]]]:
        """Any expression as the offset and the terms of a sum."""
        if self.op[node] is Op.SUM:
            offset, weights = self.detail[node]
            return offset, list(zip(self.arguments[node], weights, strict=True))
        return (self.detail[node], []) if self.op[node] is Op.CONSTANT else (0.0, [(node, 1.0)])

    def product(self, nodes: Iterable[int]) -> int:
        scale, conditions, factors = 1.0, list[int](), list[int]()
        for node in nodes:
            offset, terms = self.terms(node)
            if not terms:
                scale *= offset
                continue
            if offset == 0 and len(terms) == 1:
                node, scale = terms[0][0], scale * terms[0][1]
            for factor in self.arguments[node] if self.op[node] is Op.PRODUCT else [node]:
                (conditions if self.is_boolean[factor] else factors).append(factor)
        if scale == 0 or (condition := self.conjunction(conditions)) == FALSE:
            return FALSE
        factors = sorted(factors + [condition] * (condition != TRUE or not factors))
        if len(factors) == 1:
            return self.linear([(factors[0], scale)])
        low = high = 1.0
        for factor in factors:
            corners = [a * b if a and b else 0.0 for a in (low, high) for b in self.bounds[factor]]
            low, high = min(corners), max(corners)
        whole = self._node(Op.PRODUCT, tuple(factors), None, (low, high), False)
        return self.linear([(whole, scale)])

    def conjunction(self, nodes: Iterable[int]) -> int:
        return self._connective(Op.AND, nodes, FALSE)

    def disjunction(self, nodes: Iterable[int]) -> int:
        return self._connective(Op.OR, nodes, TRUE)

    def negation(self, node: int) -> int:
        if node <= TRUE:
            return TRUE - node
        return self.arguments[node][0] if self.op[node] is Op.NOT else self._node(Op.NOT, (node,))

    def choice(self, condition: int, then: int, otherwise: int) -> int:
        if condition <= TRUE or then == otherwise:
            return then if condition else otherwise
        if self.op[condition] is Op.NOT:
            condition, then, otherwise = self.arguments[condition][0], otherwise, then
        boolean = self.is_boolean[then] and self.is_boolean[otherwise]
        if boolean and otherwise <= TRUE:
            condition, then, otherwise = self.negation(condition), otherwise, then
        if boolean and then == TRUE:
            return self.disjunction([condition, otherwise])
        if boolean and then == FALSE:
            return self.conjunction([self.negation(condition), otherwise])
        (a, b), (c, d) = self.bounds[then], self.bounds[otherwise]
        bounds = min(a, c), max(b, d)
        return self._node(Op.IF, (condition, then, otherwise), None, bounds, boolean)

    def at_most_zero(self, node: int) -> int:
        low, high = self.bounds[node]
        if high <= 0 or low > 0:
            return TRUE if high <= 0 else FALSE
        return self._comparison(Op.AT_MOST_ZERO, node, lambda value: value <= 0)

    def is_zero(self, node: int) -> int:
        low, high = self.bounds[node]
        if low > 0 or high < 0 or low == high:
            return TRUE if low == high == 0 else FALSE
        return self._comparison(Op.IS_ZERO, node, lambda value: value == 0)

    def truth(self, node: int) -> int:
        return node if self.is_boolean[node] else self.negation(self.is_zero(node))

    def function(self, name: str, *nodes: int) -> int:
        values = [self.value(node) for node in nodes]
        if None not in values:
            with np.errstate(all="ignore"):
                return self.constant(float(FUNCTIONS[name](*values)))
        ranges, bounds = [self.bounds[node] for node in nodes], (-math.inf, math.inf)
        if name in ("min", "max", "floor", "round", "exp", "atan") or (
            name == "/" and (ranges[1][0] > 0 or ranges[1][1] < 0)
        ):  # it is monotone in each argument
            with np.errstate(all="ignore"):
                corners = FUNCTIONS[name](*np.meshgrid(*ranges))
            bounds = bounds if np.isnan(corners).any() else (corners.min(), corners.max())
        return self._node(Op.FUNCTION, nodes, name, (float(bounds[0]), float(bounds[1])), False)

    def extreme(self, name: str, nodes: Sequence[int]) -> int:
        """The "min" or the "max" of some nodes, by halves so that it stays shallow."""
        if (half := len(nodes) // 2) == 0:
            return nodes[0]
        return self.function(
            name, self.extreme(name, nodes[:half]), self.extreme(name, nodes[half:])
        )

    def substitution(self, leaves: Mapping[int, int]) -> Callable[[int], int]:
        """The function that puts other expressions in the place of some literals."""
        touched, done = self.mask(leaves), dict(leaves)

        def substitute(node: int) -> int:
            if not self.support[node] & touched:
                return node
            if node not in done:
                done[node] = self._rebuilt(self, node, substitute)
            return done[node]

        return substitute

    def adopted(self, source: "Graph", roots: list[int], leaves: Mapping[int, int]) -> list[int]:
        """Copies of another graph's expressions, given what stands here for its leaves."""
        done = dict(leaves)
        for node in source.below(roots):
            if (value := source.value(node)) is not None:
                done[node] = self.constant(value)
            elif node not in done:
                done[node] = self._rebuilt(source, node, done.__getitem__)
        return [done[node] for node in roots]

    def mask(self, nodes: Iterable[int]) -> int:
        """The union of supports."""
        union = 0
        for node in nodes:
            union |= self.support[node]
        return union

    def literals_in(self, mask: int) -> Iterator[int]:
        while mask:
            yield self.literals[(mask & -mask).bit_length() - 1]
            mask &= mask - 1

    def below(self, roots: Iterable[int]) -> list[int]:
        """All that some expressions are made of, with themselves, in order."""
        waiting = list(roots)
        seen = set(waiting)
        while waiting:
            fresh = set(self.arguments[waiting.pop()]) - seen
            seen |= fresh
            waiting += fresh
        return sorted(seen)

    def _rebuilt(self, source: "Graph", node: int, substitute: Callable[[int], int]) -> int:
        op, arguments, detail = source.op[node], source.arguments[node], source.detail[node]
        self.rebuilt += len(arguments)
        if op is Op.IF and (condition := substitute(arguments[0])) <= TRUE:
            return substitute(arguments[1 if condition else 2])
        new = map(substitute, arguments)
        match op:
            case Op.AND | Op.OR:
                return self._connective(op, new, TRUE if op is Op.OR else FALSE)
            case Op.SUM:
                return self.linear(zip(new, detail[1], strict=True), detail[0])
            case Op.NOT:
                return self.negation(*new)
            case Op.IF:
                return self.choice(*new)
            case Op.PRODUCT:
                return self.product(new)
            case Op.AT_MOST_ZERO:
                return self.at_most_zero(*new)
            case Op.IS_ZERO:
                return self.is_zero(*new)
        return self.function(detail, *new)

    def _comparison(self, op: Op, node: int, holds: Callable[[float], bool]) -> int:
        offset, terms = self.terms(node)
        if not terms:
            return TRUE if holds(offset) else FALSE
        if len(terms) == 1 and self.is_boolean[terms[0][0]]:
            return self.choice(terms[0][0], int(holds(offset + terms[0][1])), int(holds(offset)))
        return self._node(op, (node,))

    def _connective(self, op: Op, nodes: Iterable[int], deciding: int) -> int:
        parts: set[int] = set()
        for node in nodes:
            if node == deciding:
                return deciding
            if self.op[node] is op:
                parts.update(self.arguments[node])
            elif node > TRUE:
                parts.add(node)
        if len(parts) < 2:
            return parts.pop() if parts else TRUE - deciding
        if any(self.op[part] is Op.NOT and self.arguments[part][0] in parts for part in parts):
            return deciding
        return self._node(op, tuple(sorted(parts)))

    def _node(
        self,
        op: Op,
        arguments: tuple[int, ...],
        detail: Any = None,
        bounds: tuple[float, float] = (0.0, 1.0),
        is_boolean: bool = True,
    ) -> int:
        node = self._known.setdefault((op, arguments, detail), len(self.op))
        if node == len(self.op):
            if node > MAX_NODES:
                raise InputError(f"the grounding is too large: over {MAX_NODES:,} expressions")
            self.op.append(op)
            self.arguments.append(arguments)
            self.detail.append(detail)
            self.support.append(self.mask(arguments))
            self.bounds.append(bounds)
            self.is_boolean.append(is_boolean)
        return node
