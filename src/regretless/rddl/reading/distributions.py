"""The values of ground RDDL expressions, and the draws among them.

A value is a node of the graph, an object, or `Cases`: several of those, each with the expression
of its probability. So draws are summed out where they stand, and only a random value that several
expressions read becomes a variable.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from regretless.errors import InputError
from regretless.rddl.expressions import FALSE, TRUE, Graph
from regretless.rddl.network import BOOLEAN, Variable
from regretless.rddl.reading.integers import MAX_RANGE, Integers

MAX_CASES = 10_000
_MAX_COMBINATIONS = 1_000
"""Of the outcomes of an operator's random arguments, past which those become variables."""
_TOLERANCE = 1e-5
_TAIL = 1e-12
"""The probability that is cut off an unbounded draw, at most."""


@dataclass
class Cases:
    """Nodes or objects, each with its probability. Unless it `is_random`, those are all 0 or 1."""

    weights: dict[int | str, int]
    is_random: bool


@dataclass
class Uniform:
    """A draw between two nodes, which can only be compared or rounded."""

    low: int
    high: int
    name: str | None = None
    """The fluent that holds it. Each comparison then narrows the range for the next."""
    compared: dict[int, "Value"] = field(default_factory=dict)


Value = int | str | Cases | Uniform


class Distributions:
    """Operations on values, and the variables that they make."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.integers = graph, Integers(graph)
        self.intermediates: list[Variable] = []

    def number(self, value: Value) -> int:
        if isinstance(value, Uniform):
            raise InputError("Uniform is continuous; it can only be compared or rounded")
        if not isinstance(value, int):
            raise InputError("an object stands where a number or a truth value should")
        return value

    def weights(self, value: Value) -> dict[int | str, int]:
        if isinstance(value, Cases):
            return value.weights
        return {value if isinstance(value, str) else self.number(value): TRUE}

    def is_boolean(self, value: Value) -> bool:
        return all(isinstance(c, int) and self.graph.is_boolean[c] for c in self.weights(value))

    def mixture(self, parts: Iterable[tuple[Value, int]], is_random: bool) -> Value:
        """The value that is each of `parts` with its probability."""
        graph = self.graph
        shares: dict[int | str, list[int]] = {}
        for value, weight in parts:
            is_random |= _is_random(value)
            for case, share in self.weights(value).items():
                shares.setdefault(case, []).append(graph.product([weight, share]))
        if len(shares) > MAX_CASES:
            raise InputError(f"a random expression has over {MAX_CASES:,} outcomes")
        total = graph.sum if is_random else graph.disjunction
        weights = {case: node for case, own in shares.items() if (node := total(own)) != FALSE}
        if len(weights) == 1:
            return next(iter(weights))
        if is_random or any(isinstance(case, str) for case in weights):
            return Cases(weights, is_random)
        if weights.keys() == {FALSE, TRUE}:
            return weights[TRUE]
        return self._selected([(self.number(case), own) for case, own in weights.items()])

    def _selected(self, cases: list[tuple[int, int]]) -> int:
        """The node whose condition holds. Halving keeps the expression shallow."""
        if len(cases) < 2:
            return cases[0][0] if cases else FALSE
        first, second = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        is_first = self.graph.disjunction(condition for _, condition in first)
        return self.graph.choice(is_first, self._selected(first), self._selected(second))

    def apply(self, function: Callable[..., Value], *values: Value) -> Value:
        """A function of nodes and objects, on arguments that are independent given the parents."""
        for place, value in enumerate(values):
            if isinstance(value, Cases):
                sizes = [len(self.weights(other)) for other in values if _is_random(other)]
                if len(sizes) > 1 and math.prod(sizes) > _MAX_COMBINATIONS:
                    return self.apply(function, *map(self.drawn, values))
                parts = [
                    (self.apply(function, *values[:place], case, *values[place + 1 :]), weight)
                    for case, weight in value.weights.items()
                ]
                return self.mixture(parts, value.is_random)
        return function(*values)

    def choose(self, condition: int, then: Value, otherwise: Value) -> Value:
        graph = self.graph
        if isinstance(then, int) and isinstance(otherwise, int):
            return graph.choice(condition, then, otherwise)
        is_random = _is_random(then) or _is_random(otherwise)
        if is_random and all(map(self.is_boolean, (then, otherwise))):
            yes, no = (self.probabilities(value, BOOLEAN)[0] for value in (then, otherwise))
            return self.bernoulli(graph.choice(condition, yes, no))
        first, second = self.weights(then), self.weights(otherwise)
        weights = {
            case: graph.choice(condition, first.get(case, FALSE), second.get(case, FALSE))
            for case in first | second
        }
        return Cases(weights, is_random) if len(weights) > 1 else next(iter(weights))

    def best(self, objects: Sequence[str], sign: float, *values: Value) -> Value:
        """The first of the objects whose value, times the sign, is the greatest."""
        graph = self.graph
        scores = [graph.linear([(self.number(self.drawn(value)), sign)]) for value in values]
        top = graph.extreme("max", scores)
        parts, is_open = [], TRUE
        for name, score in zip(objects, scores, strict=True):
            wins = TRUE if name == objects[-1] else graph.at_most_zero(graph.difference(top, score))
            parts.append((name, graph.conjunction([is_open, wins])))
            is_open = graph.conjunction([is_open, graph.negation(wins)])
        return self.mixture(parts, False)

    # Variables

    def leaves(self, values: tuple[Any, ...]) -> tuple[tuple[int, ...], Value]:
        """The literals of a new variable, and its value in terms of them."""
        if values is BOOLEAN:
            return (literal := self.graph.literal(),), literal
        literals = tuple(self.graph.literal() for _ in values)
        return literals, self.one_of(dict(zip(values, literals, strict=True)))

    def one_of(self, conditions: dict[Any, int]) -> Value:
        """The object or the number whose condition holds, as exactly one does."""
        if isinstance(next(iter(conditions)), str):
            return Cases(conditions, False)
        return self.integers.variable(conditions)

    def drawn(self, value: Value, name: str | None = None) -> Value:
        """The outcome of a random value, which a new intermediate variable holds."""
        if isinstance(value, Uniform):
            return value if value.name else Uniform(value.low, value.high, name)
        if not (isinstance(value, Cases) and value.is_random):
            return value
        name = name or f"draw {len(self.intermediates) + 1}"
        if self.is_boolean(value):
            literals, outcome = self.leaves(BOOLEAN)
            probability = self.probabilities(value, BOOLEAN)
            self.intermediates.append(Variable(name, BOOLEAN, literals, probability))
            return outcome
        cases, probabilities = zip(*value.weights.items(), strict=True)
        literals = tuple(self.graph.literal() for _ in cases)
        self.intermediates.append(Variable(name, cases, literals, probabilities))
        numbers = [None if isinstance(case, str) else self.graph.value(case) for case in cases]
        if None in numbers:
            return self.mixture(zip(cases, literals, strict=True), False)
        return self.one_of(dict(zip(numbers, literals, strict=True)))

    def probabilities(self, value: Value, values: tuple[Any, ...]) -> tuple[int, ...]:
        """For each literal of a variable with these values, the probability that `value` has it."""
        graph, weights = self.graph, self.weights(value)
        if values is BOOLEAN:
            truths = ((graph.truth(self.number(case)), weight) for case, weight in weights.items())
            return (graph.sum(map(graph.product, truths)),)
        if isinstance(values[0], str):
            if not weights.keys() <= set(values):
                raise InputError(f"should be one of {', '.join(values)}")
            return tuple(weights.get(case, FALSE) for case in values)
        shares: dict[int, list[int]] = {number: [] for number in values}
        for case, weight in weights.items():
            for number, condition in self.integers.among(self.number(case), values).items():
                shares[number].append(graph.product([weight, condition]))
        return tuple(map(graph.sum, shares.values()))

    # Draws

    def bernoulli(self, probability: Value) -> Value:
        node = self._checked(self.number(probability))
        if self.graph.is_boolean[node]:
            return node
        return Cases({TRUE: node, FALSE: self.graph.difference(TRUE, node)}, True)

    def discrete(self, cases: Sequence[str], normalise: bool, *given: Value) -> Value:
        """With one probability too few, the last case has the rest."""
        graph, weights = self.graph, [self.number(weight) for weight in given]
        weights += [graph.difference(TRUE, graph.sum(weights))] * (len(cases) - len(weights))
        total = graph.sum(weights)
        if normalise:
            weights = [graph.function("/", weight, total) for weight in weights]
        elif (value := graph.value(total)) is not None and not abs(value - 1) <= _TOLERANCE:
            raise InputError(f"the probabilities of a Discrete add up to {value:g}")
        return self.mixture(zip(cases, map(self._checked, weights), strict=True), True)

    def binomial(self, trials: Value, probability: Value) -> Value:
        graph, n, p = self.graph, self.number(trials), self._checked(self.number(probability))
        if self.integers.is_surveying and graph.value(n) is None:
            return graph.product([n, graph.input()])
        parts, q = [], graph.difference(TRUE, p)
        for count, condition in self.integers.counts(n, "the trials of a Binomial").items():
            for k in range(count + 1):
                powers = [self._power(p, k), self._power(q, count - k)]
                term = graph.product([condition, graph.constant(math.comb(count, k)), *powers])
                parts.append((graph.constant(k), term))
        return self.mixture(parts, True)

    def poisson(self, rate: Value) -> Value:
        """The outcomes end where Bernstein's inequality leaves less than `_TAIL` for the rest."""
        graph, mean, logarithm = self.graph, self.number(rate), -math.log(_TAIL)
        if self.integers.is_surveying and graph.value(mean) is None:
            most = graph.linear([(mean, 2.0)], 1.5 * logarithm)  # above the limit below
            return graph.product([most, graph.input()])
        greatest = graph.bounds[mean][1]
        if not 0 <= greatest <= MAX_RANGE / 2:
            raise InputError(f"the rate of a Poisson should stay within 0 and {MAX_RANGE // 2}")
        limit = greatest + math.sqrt(2 * greatest * logarithm) + 2 * logarithm / 3
        log, parts = graph.function("ln", mean), []
        for k in range(int(limit) + 1):
            exponent = graph.linear([(log, k)] * bool(k) + [(mean, -1.0)], -math.lgamma(k + 1))
            term = graph.function("exp", exponent)
            if k > greatest and (graph.value(term) or graph.bounds[term][1]) < _TAIL / limit:
                break
            parts.append((graph.constant(k), term))
        return self.mixture(parts, True)

    def uniform(self, low: Value, high: Value) -> Value:
        return Uniform(self.number(low), self.number(high))

    def below(self, draw: Uniform, threshold: int) -> Value:
        """Whether a uniform draw is below a threshold, given how it has been compared before."""
        graph = self.graph
        if threshold in draw.compared:
            return draw.compared[threshold]
        part, whole = graph.difference(threshold, draw.low), graph.difference(draw.high, draw.low)
        is_over = graph.at_most_zero(graph.difference(whole, part))
        share = graph.choice(graph.at_most_zero(part), FALSE, graph.function("/", part, whole))
        outcome = self.bernoulli(graph.choice(is_over, TRUE, share))
        if draw.name:
            outcome = self.drawn(outcome, f"{draw.name} {len(draw.compared) + 1}")
            is_below = draw.compared[threshold] = self.number(outcome)
            draw.high = graph.choice(
                is_below, graph.function("min", draw.high, threshold), draw.high
            )
            draw.low = graph.choice(is_below, draw.low, graph.function("max", draw.low, threshold))
        return outcome

    def rounded(self, draw: Uniform, shift: float) -> Value:
        """The floor of a uniform draw plus a shift."""
        graph = self.graph
        low, high = graph.value(draw.low), graph.value(draw.high)
        if draw.name or low is None or high is None or not 0 < high - low <= MAX_RANGE:
            raise InputError("Uniform can be rounded only where it is drawn, between constants")
        low, high, parts = low + shift, high + shift, []
        for k in range(math.floor(low), math.ceil(high)):
            share = (min(k + 1, high) - max(k, low)) / (high - low)
            parts.append((graph.constant(k), graph.constant(share)))
        return self.mixture(parts, True)

    def _power(self, base: int, exponent: int) -> int:
        if exponent < 2:
            return base if exponent else TRUE
        return self.graph.function("pow", base, self.graph.constant(exponent))

    def _checked(self, probability: int) -> int:
        value = self.graph.value(probability)
        if value is not None and not -_TOLERANCE <= value <= 1 + _TOLERANCE:
            raise InputError(f"{value:g} is no probability")
        return probability


def _is_random(value: Value) -> bool:
    return isinstance(value, Cases) and value.is_random
