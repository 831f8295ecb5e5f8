"""RDDL's expressions as functions of the objects in their free variables."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from itertools import product
from typing import Any

from regretless.errors import InputError, unknown
from regretless.rddl.expressions import FALSE, TRUE, Graph
from regretless.rddl.reading.distributions import Cases, Distributions, Uniform, Value
from regretless.rddl.reading.operators import operators
from regretless.rddl.reading.syntax import OTHERWISE

MAX_WORK = 50_000_000
"""Subexpressions, counted once for each binding of the variables that they read."""
_RELATIONS = {"==": operator.eq, "~=": operator.ne, "<": operator.lt, "<=": operator.le}
_RELATIONS |= {">": operator.gt, ">=": operator.ge}
_ROUNDINGS = {"floor": 0.0, "round": 0.5, "ceil": 1.0}
_CHAINS = {"^": ("forall", FALSE), "&": ("forall", FALSE), "|": ("exists", TRUE)}
_CHAINS |= {"*": ("prod", FALSE)}
"""The aggregation that a chain of an operator is, and the operand that decides it."""
_FLUENT, _DRAW = "fluent", "draw"

Bindings = dict[str, str]
Lifted = Callable[[Bindings], Value]
Scope = dict[str, str]
"""The type of each variable."""


class PlacedError(InputError):
    """An error that names its file and line."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Like `located`, but the innermost place alone is named."""
    try:
        yield
    except InputError as error:
        if place is None or isinstance(error, PlacedError):
            raise
        raise PlacedError(f"{place}: {error}") from None


class Lifter:
    """The values of an instance's fluents, and of any expression over them."""

    def __init__(self, lifted: Any) -> None:
        self.lifted, self.graph = lifted, Graph()
        self.objects: dict[str, list[str]] = lifted.type_to_objects
        self.draws = Distributions(self.graph)
        self.operators = {key: lru_cache(4096)(own) for key, own in operators(self.graph).items()}
        self.values: dict[str, dict[tuple[str, ...], Value]] = {
            n: {} for n in lifted.variable_params
        }
        """By fluent and objects, once known."""
        self._defining: set[tuple[str, tuple[str, ...]]] = set()
        self._reads: set[str] = set()
        """The free variables of what is being lifted, and whether it has a fluent or a draw."""
        self._work, self._subject = 0, ""
        self._definitions = {
            name: self.lift(name, expression, dict(parameters))
            for name, (parameters, expression) in lifted.cpfs.items()
        }

    def lift(self, subject: str, expression: Any, scope: Scope) -> Lifted:
        """A whole definition or condition, which errors call `subject`."""
        self._subject = subject
        return self._lift(expression, scope)

    def place(self, expression: Any, subject: str) -> str:
        file = getattr(self.lifted.ast.domain, "place", self.lifted.domain_name)
        return f"{getattr(expression, 'place', file)}: {subject}"

    def defined(self, name: str, key: tuple[str, ...]) -> Value:
        """What the conditional probability function of a fluent gives for some objects."""
        if key in self.values[name]:
            return self.values[name][key]
        if (name, key) in self._defining:
            raise InputError(f"{name} depends on itself within a step")
        self._defining.add((name, key))
        parameters, expression = self.lifted.cpfs[name]
        with at(self.place(expression, f"{name}({', '.join(key)})" if key else name)):
            value = self._definitions[name](dict(zip(dict(parameters), key, strict=True)))
        self._defining.remove((name, key))
        return value

    def _fluent(self, name: str, *key: Any) -> Value:
        known = self.values[name]
        if key not in known:
            types = self.lifted.variable_params[name]
            if [self.lifted.object_to_type.get(part) for part in key] != list(types):
                raise InputError(f"{name} takes objects of the types {', '.join(types)}")
            ground = self.lifted.ground_var(name, key)
            known[key] = self.draws.drawn(self.defined(name, key), ground)
        return known[key]

    def _lift(self, expression: Any, scope: Scope) -> Lifted:
        return self._lift_with_reads(expression, scope)[0]

    def _lift_with_reads(self, expression: Any, scope: Scope) -> tuple[Lifted, set[str]]:
        outer, self._reads = self._reads, set()
        has_place = hasattr(expression, "place") or not hasattr(self.lifted.ast.domain, "place")
        with at(self.place(expression, self._subject) if has_place else None):
            function, reads = self._lift_by_kind(expression, scope), self._reads
            self._count(scope)
        self._reads = outer | reads
        free = [variable for variable in scope if variable in reads]
        is_leaf = isinstance(expression, str) or expression.etype[0] in ("constant", "pvar")
        if not is_leaf and _DRAW not in reads and len(free) < len(scope):
            function = _remembered(function, free)
        return function, reads

    def _count(self, scope: Scope, times: int = 1) -> None:
        read = (kind for name, kind in scope.items() if {name, _DRAW} & self._reads)
        self._work += times * math.prod(len(self.objects[kind]) for kind in read)
        if self._work > MAX_WORK:
            raise InputError(f"the grounding is too large: over {MAX_WORK:,} subexpressions")

    def _lift_by_kind(self, expression: Any, scope: Scope) -> Lifted:
        if isinstance(expression, str):
            return self._lift_name(expression, [], scope)
        (family, name), arguments = expression.etype, expression.args
        if family == "constant":
            node = self.graph.constant(arguments)
            return lambda _: node
        if family == "pvar":
            return self._lift_name(name, arguments[1] or [], scope)
        if family == "aggregation":
            return self._lift_aggregation(name, arguments, scope)
        if family == "randomvar":
            return self._lift_draw(name, arguments, scope)
        if name == "switch":
            return self._lift_switch(arguments, scope)
        if name == "if":
            return self._branching(*(self._lift(argument, scope) for argument in arguments))
        if name in _CHAINS:
            return self._lift_chain(expression, scope)
        if name in ("+", "-") and len(arguments) == 2:
            return self._lift_sum(expression, scope)
        if (name, len(arguments)) not in self.operators:
            raise self._unsupported(expression)
        parts = [self._lift(argument, scope) for argument in arguments]
        function, apply = self._operator(name, len(parts)), self.draws.apply
        if len(parts) != 2:
            return lambda bound: apply(function, *(part(bound) for part in parts))
        left, right = parts

        def binary(bound: Bindings) -> Value:
            first = left(bound)
            if name == "=>" and first == FALSE:
                return TRUE
            second = right(bound)
            if name == "==" and isinstance(first, Cases) and isinstance(second, str):
                function(next(iter(first.weights)), second)  # it checks the types
                weight = first.weights.get(second, FALSE)
                return self.draws.bernoulli(weight) if first.is_random else weight
            return apply(function, first, second)

        return binary

    def _unsupported(self, expression: Any) -> InputError:
        family, name = expression.etype
        functions = {known: count for known, count in self.operators if known.isalpha() and count}
        if family == "UNKOWN":
            names = ["sum", "prod", "avg", "min", "max", "argmin", "argmax", "forall", "exists"]
            return unknown("aggregation", expression[0], names)
        if name in functions:
            return InputError(
                f"{name} takes {functions[name]} arguments, not {len(expression.args)}"
            )
        if family == "func" and name not in ("gamma", "lngamma"):
            return unknown("function", name, functions)
        return InputError(f"{name} is not supported here")

    def _operator(self, name: str, count: int) -> Callable[..., Value]:
        function, draws, types = self.operators[name, count], self.draws, self.lifted.object_to_type

        def on_numbers(*values: Any) -> Value:
            if name in _ROUNDINGS and isinstance(values[0], Uniform):
                return draws.rounded(values[0], _ROUNDINGS[name])
            return function(*map(draws.number, values))

        def relation(a: Any, b: Any) -> Value:
            if name in ("==", "~="):
                if isinstance(a, str) and isinstance(b, str):
                    if types[a] != types[b]:
                        raise InputError(f"compares the types {types[a]} and {types[b]}")
                    return int(_RELATIONS[name](a, b))
            elif isinstance(a, Uniform) or isinstance(b, Uniform):
                draw, other = (a, b) if isinstance(a, Uniform) else (b, a)
                is_below = draws.below(draw, draws.number(other))
                if (draw is a) == name.startswith("<"):
                    return is_below
                return draws.apply(self.graph.negation, is_below)
            a, b = draws.number(a), draws.number(b)
            node = draws.integers.relation(_RELATIONS[name], a, b)
            return function(a, b) if node is None else node

        return relation if name in _RELATIONS else on_numbers

    def _combined(self, aggregation: str, values: list[Value]) -> Value:
        if len(values) == 1 and isinstance(values[0], int) and self.graph.is_boolean[values[0]]:
            return values[0]
        function = self._operator(aggregation, 0)
        certain = [value for value in values if not isinstance(value, Cases)]
        parts: list[Value] = [value for value in values if isinstance(value, Cases)]
        if certain or not parts:
            parts.append(function(*certain))
        return reduce(partial(self.draws.apply, function), parts)

    def _lift_chain(self, expression: Any, scope: Scope) -> Lifted:
        """`a ^ b ^ c` and the like. Constants go first, since they often decide it."""
        kind, operands, waiting = expression.etype, [], [expression]
        while waiting:
            if (part := waiting.pop()).etype == kind:
                waiting += reversed(part.args)
            else:
                operands.append(self._lift_with_reads(part, scope))
        operands.sort(key=lambda operand: bool(operand[1] & {_FLUENT, _DRAW}))
        parts, (aggregation, deciding) = [part for part, _ in operands], _CHAINS[kind[1]]
        combined = partial(self._combined, aggregation)

        def chain(bound: Bindings) -> Value:
            values = []
            for part in parts:
                if (value := part(bound)) == deciding:
                    return deciding
                if value != TRUE - deciding:
                    values.append(value)
            return combined(values) if values else TRUE - deciding

        return chain

    def _lift_sum(self, expression: Any, scope: Scope) -> Lifted:
        """`a + b - c` and the like, in a loop, since a generated file may have very many terms."""
        terms = []
        while expression.etype[1] in ("+", "-") and len(expression.args) == 2:
            sign, (expression, last) = expression.etype[1], expression.args
            terms.append((self._operator(sign, 2), last))
        first, apply = self._lift(expression, scope), self.draws.apply
        rest = [(function, self._lift(term, scope)) for function, term in reversed(terms)]

        def total(bound: Bindings) -> Value:
            value = first(bound)
            for function, term in rest:
                value = apply(function, value, term(bound))
            return value

        return total

    def _branching(self, condition: Lifted, then: Lifted, otherwise: Lifted) -> Lifted:
        draws = self.draws

        def branch(bound: Bindings, truth: Value) -> Value:
            node = self.graph.truth(draws.number(truth))
            if node <= TRUE:
                return then(bound) if node else otherwise(bound)
            return draws.choose(node, then(bound), otherwise(bound))

        return lambda bound: draws.apply(partial(branch, bound), condition(bound))

    def _lift_name(self, name: str, arguments: list[Any], scope: Scope) -> Lifted:
        lifted = self.lifted
        if name.startswith("?"):
            if name not in scope:
                raise InputError(f"the variable {name} is not bound")
            self._reads.add(name)
            return operator.itemgetter(name)
        types = lifted.variable_params.get(name)
        if types is None:
            if arguments or (bare := name.removeprefix("@")) not in lifted.object_to_type:
                literals = (f"@{known}" for known in lifted.object_to_type)
                raise unknown("name", name, literals if name[0] == "@" else lifted.variable_params)
            return lambda _: bare
        if len(types) != len(arguments):
            raise InputError(f"{name} takes {len(types)} arguments, not {len(arguments)}")
        if name not in lifted.non_fluents:
            self._reads.add(_FLUENT)
        parts = [self._lift(argument, scope) for argument in arguments]
        variables = [argument for argument in arguments if isinstance(argument, str)]
        for argument, kind in zip(arguments, types, strict=True):
            if isinstance(argument, str) and scope.get(argument, kind) != kind:
                raise InputError(
                    f"{name} takes the type {kind}, but {argument} has {scope[argument]}"
                )
        fluent = partial(self._fluent, name)
        if len(variables) < len(arguments) or not scope.keys() >= set(variables):
            return lambda bound: self.draws.apply(fluent, *[part(bound) for part in parts])
        known, key_of = self.values[name], _getter(variables)

        def look_up(bound: Bindings) -> Value:
            value = known.get(key := key_of(bound))
            return fluent(*key) if value is None else value

        return look_up

    def _over(self, arguments: Any, body: Any, scope: Scope) -> Callable[[Bindings], list[Value]]:
        """The function that gives a body's value for each binding of some typed variables."""
        types = dict(typed for _, typed in arguments)
        for kind in (kind for kind in types.values() if kind not in self.objects):
            raise unknown("type", kind, self.objects)
        inner, objects = self._lift(body, scope | types), [self.objects[k] for k in types.values()]
        self._reads -= types.keys()
        self._count(scope, math.prod(map(len, objects)))
        *outer, last = types

        def each(bound: Bindings) -> list[Value]:
            bound, values = dict(bound), []
            for key in product(*objects[:-1]):
                bound.update(zip(outer, key, strict=True))
                for bound[last] in objects[-1]:
                    values.append(inner(bound))
            return values

        return each

    def _lift_aggregation(self, name: str, arguments: Any, scope: Scope) -> Lifted:
        each = self._over(arguments[:-1], arguments[-1], scope)
        if name in ("argmax", "argmin"):
            if len(arguments) != 2:
                raise InputError(f"{name} takes one variable")
            objects, sign = self.objects[arguments[0][1][1]], 1 if name == "argmax" else -1
            return lambda bound: self.draws.best(objects, sign, *each(bound))
        neutral = {"sum": FALSE, "avg": FALSE, "exists": FALSE, "prod": TRUE, "forall": TRUE}.get(
            name
        )

        def aggregate(bound: Bindings) -> Value:
            values = each(bound)
            total = self._combined(name, [value for value in values if value != neutral])
            if name == "avg":
                count = self.graph.constant(len(values))
                return self.draws.apply(self._operator("/", 2), total, count)
            return total

        return aggregate

    def _lift_switch(self, arguments: Any, scope: Scope) -> Lifted:
        subject, branches = self._lift(arguments[0], scope), {}
        for kind, case in arguments[1:]:
            label = self._lift(case[0], {})({}) if kind == "case" else None
            branches[label] = self._lift(case[1] if kind == "case" else case, scope)

        def branch(bound: Bindings, value: Value) -> Value:
            if not isinstance(value, str):
                raise InputError("a switch takes an enumerated value or an object")
            if value not in branches and None not in branches:
                raise InputError(f"a switch has no case for {value!r}")
            return branches[value if value in branches else None](bound)

        return lambda bound: self.draws.apply(partial(branch, bound), subject(bound))

    def _lift_draw(self, name: str, arguments: Any, scope: Scope) -> Lifted:
        draws = self.draws
        if name in ("KronDelta", "DiracDelta"):
            return self._lift(arguments[0], scope)
        self._reads.add(_DRAW)
        plain = {"Bernoulli": draws.bernoulli, "Binomial": draws.binomial}
        draw: Any = (plain | {"Poisson": draws.poisson, "Uniform": draws.uniform}).get(name)
        if name in ("Discrete(p)", "UnnormDiscrete(p)") and len(arguments) == 2:
            each = self._over(arguments[:1], arguments[1][0], scope)
            draw = partial(draws.discrete, self.objects[arguments[0][1][1]], name != "Discrete(p)")
            return lambda bound: draws.apply(draw, *each(bound))
        if name in ("Discrete", "UnnormDiscrete"):
            kind, cases = arguments[0][1], [c.removeprefix("@") for _, (c, _) in arguments[1:]]
            if kind not in self.objects:
                raise unknown("type", kind, self.objects)
            for case in (case for case in cases if case not in self.objects[kind]):
                raise unknown(kind, case, self.objects[kind])
            arguments = [weight for _, (_, weight) in arguments[1:]]
            arguments = arguments[: -1 if arguments[-1].etype == ("pvar", OTHERWISE) else None]
            draw = partial(draws.discrete, cases, name != "Discrete")
        if draw is None:
            raise InputError(
                f"{name} is continuous or unbounded; draws are Bernoulli, Discrete, Binomial, "
                "Poisson, or a Uniform that is compared or rounded"
            )
        parts = [self._lift(argument, scope) for argument in arguments]
        return lambda bound: draws.apply(draw, *(part(bound) for part in parts))


def _getter(variables: list[str]) -> Callable[[Bindings], tuple[str, ...]]:
    """The function that gives some variables' objects."""
    if len(variables) > 1:
        return operator.itemgetter(*variables)
    return (lambda bound: (bound[variables[0]],)) if variables else lambda _: ()


def _remembered(function: Lifted, variables: list[str]) -> Lifted:
    known, key_of = dict[tuple[str, ...], Value](), _getter(variables)

    def remembered(bound: Bindings) -> Value:
        if (value := known.get(key := key_of(bound))) is None:
            value = known[key] = function(bound)
        return value

    return remembered
