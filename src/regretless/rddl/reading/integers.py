"""Numbers that take few values, such as `int` fluents, as one condition for each value."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from operator import add, mul
from typing import Any

import numpy as np

from regretless.errors import InputError
from regretless.rddl.expressions import FALSE, FUNCTIONS, TRUE, Graph, Op

MAX_RANGE = 1_000
"""The values of one `int` fluent."""
_MAX_PAIRS = 2_000
"""The pairs of values that one operation is spelt out for. Past that it stays arithmetic."""

Outcomes = dict[float, int]
"""Each value with its condition, of which exactly one holds."""


class Integers:
    """Spelling out the values lets the planners treat a number like any enumerated variable."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.is_surveying = False
        """Whether the `int` fluents are still real inputs, because their ranges are unknown."""
        self._known: dict[int, Outcomes | None] = {}
        self._literals = 0

    def variable(self, outcomes: Outcomes) -> int:
        """The node of a number that is given by its outcomes."""
        graph, least, most = self.graph, min(outcomes), max(outcomes)
        if least == most:
            return graph.constant(least)
        total = graph.linear((condition, value) for value, condition in outcomes.items())
        # The minimum changes no value. It keeps the sum whole, and carries the true bounds.
        node = graph.function("min", total, graph.constant(most))
        graph.bounds[node], self._known[node] = (least, most), outcomes
        self._literals |= graph.support[node]
        return node

    def relation(self, holds: Callable[[float, float], bool], a: int, b: int) -> int | None:
        """A comparison that reads such a number, as a disjunction, if it has few outcomes."""
        graph = self.graph
        if not graph.mask([a, b]) & self._literals:
            return None
        found = self._paired(holds, self._outcomes(a), self._outcomes(b))
        return None if found is None else found.get(True, FALSE)

    def among(self, node: int, values: Sequence[int]) -> dict[int, int]:
        """The condition for each of some ascending values. Any other counts as a neighbour."""
        graph = self.graph
        if (outcomes := self._outcomes(node)) is not None:
            places = (min(bisect_left(values, value - 0.5), len(values) - 1) for value in outcomes)
            return self._gathered(zip((values[n] for n in places), outcomes.values(), strict=True))
        whole = graph.function("round", node)
        within = [graph.at_most_zero(graph.linear([(whole, 1.0)], -v)) for v in values[:-1]]
        pairs = zip([*within, TRUE], map(graph.negation, [FALSE, *within]), strict=True)
        return dict(zip(values, map(graph.conjunction, pairs), strict=True))

    def counts(self, node: int, what: str) -> dict[int, int]:
        """The condition for each value of a number that is whole and not negative."""
        least, most = self.graph.bounds[node]
        if not 0 <= most <= MAX_RANGE / 4:
            raise InputError(f"{what} should stay within 0 and {MAX_RANGE // 4}")
        return self.among(node, range(math.ceil(max(least, 0)), math.ceil(most) + 1))

    def _outcomes(self, node: int) -> Outcomes | None:
        if node not in self._known:
            self._known[node] = self._spelt_out(node)
        return self._known[node]

    def _spelt_out(self, node: int) -> Outcomes | None:
        graph, op, detail = self.graph, self.graph.op[node], self.graph.detail[node]
        if op is Op.CONSTANT:
            return {detail: TRUE}
        if graph.is_boolean[node]:
            return {0.0: graph.negation(node), 1.0: node}
        parts = [self._outcomes(argument) for argument in graph.arguments[node]]
        known = [part for part in parts if part is not None]
        if op is Op.INPUT or len(known) < len(parts):
            return None
        if op is Op.IF:
            condition = graph.arguments[node][0]
            _, then, otherwise = known
            return {
                value: graph.choice(condition, then.get(value, FALSE), otherwise.get(value, FALSE))
                for value in then | otherwise
            }
        if op is Op.FUNCTION:
            function = FUNCTIONS[detail]
            with np.errstate(all="ignore"):
                if len(known) == 2:
                    return self._paired(function, *known)
                return self._gathered((function(x), own) for x, own in known[0].items())
        total: Outcomes | None = {0.0 if op is Op.SUM else 1.0: TRUE}
        if op is Op.SUM:
            weighted = zip(known, detail[1], strict=True)
            known = [{weight * x: own for x, own in part.items()} for part, weight in weighted]
            known.append({detail[0]: TRUE})
        for part in known:
            total = self._paired(add if op is Op.SUM else mul, total, part)
        return total

    def _paired(
        self, function: Callable[..., float], first: Outcomes | None, second: Outcomes | None
    ) -> Outcomes | None:
        if first is None or second is None or len(first) * len(second) > _MAX_PAIRS:
            return None
        pairs, both = product(first.items(), second.items()), self.graph.conjunction
        return self._gathered((function(x, y), both([a, b])) for (x, a), (y, b) in pairs)

    def _gathered(self, pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
        groups: dict[Any, list[int]] = {}
        for value, condition in pairs:
            if condition != FALSE:
                groups.setdefault(value, []).append(condition)
        if len(groups) == 1:
            return dict.fromkeys(groups, TRUE)
        return {value: self.graph.disjunction(own) for value, own in groups.items()}
