"""RDDL's operators, functions and aggregations, written with those of a graph."""

import math
from collections.abc import Callable
from functools import partial

from regretless.rddl.expressions import FALSE, TRUE, Graph


def operators(graph: Graph) -> dict[tuple[str, int], Callable[..., int]]:
    """By name and number of arguments, where 0 stands for an aggregation of any number."""
    minus, no, truth, constant = graph.difference, graph.negation, graph.truth, graph.constant
    over, least, most, power, floor, exp, ln, sin, atan = (
        partial(graph.function, name)
        for name in ("/", "min", "max", "pow", "floor", "exp", "ln", "sin", "atan")
    )
    negative, half, right_angle = partial(minus, FALSE), constant(0.5), constant(math.pi / 2)

    def plus(*nodes: int) -> int:
        return graph.sum(nodes)

    def times(*nodes: int) -> int:
        return graph.product(nodes)

    def every(*nodes: int) -> int:
        return graph.conjunction(map(truth, nodes))

    def some(*nodes: int) -> int:
        return graph.disjunction(map(truth, nodes))

    def at_most(a: int, b: int) -> int:
        return graph.at_most_zero(minus(a, b))

    def equal(a: int, b: int) -> int:
        return graph.is_zero(minus(a, b))

    def remainder(a: int, b: int) -> int:
        rest = minus(a, times(b, floor(over(a, b))))
        return least(most(rest, FALSE), b) if graph.bounds[b][0] > 0 else rest  # for its bounds

    def cos(a: int) -> int:
        return sin(plus(a, right_angle))

    def asin(a: int) -> int:
        return atan(over(a, power(minus(TRUE, times(a, a)), half)))

    aggregations: dict[str, Callable[..., int]] = {
        "sum": plus,
        "avg": plus,
        "prod": times,
        "forall": every,
        "exists": some,
        "minimum": lambda *nodes: graph.extreme("min", nodes),
        "maximum": lambda *nodes: graph.extreme("max", nodes),
    }
    unary: dict[str, Callable[..., int]] = {
        "+": plus,
        "-": negative,
        "~": lambda a: no(truth(a)),
        "abs": lambda a: most(a, negative(a)),
        "sgn": lambda a: minus(at_most(FALSE, a), at_most(a, FALSE)),
        "round": partial(graph.function, "round"),
        "floor": floor,
        "ceil": lambda a: negative(floor(negative(a))),
        "exp": exp,
        "ln": ln,
        "sqrt": lambda a: power(a, half),
        "sin": sin,
        "cos": cos,
        "tan": lambda a: over(sin(a), cos(a)),
        "asin": asin,
        "acos": lambda a: minus(right_angle, asin(a)),
        "atan": atan,
        "sinh": lambda a: times(half, minus(exp(a), exp(negative(a)))),
        "cosh": lambda a: times(half, plus(exp(a), exp(negative(a)))),
        "tanh": lambda a: minus(TRUE, over(constant(2), plus(exp(plus(a, a)), TRUE))),
    }
    binary: dict[str, Callable[..., int]] = {
        "+": plus,
        "-": minus,
        "*": times,
        "/": over,
        "^": every,
        "&": every,
        "|": some,
        "=>": lambda a, b: some(no(truth(a)), b),
        "<=>": lambda a, b: graph.choice(truth(a), truth(b), no(truth(b))),
        "==": equal,
        "~=": lambda a, b: no(equal(a, b)),
        "<=": at_most,
        ">=": lambda a, b: at_most(b, a),
        "<": lambda a, b: no(at_most(b, a)),
        ">": lambda a, b: no(at_most(a, b)),
        "min": least,
        "max": most,
        "pow": power,
        "div": lambda a, b: floor(over(a, b)),
        "mod": remainder,
        "fmod": remainder,
        "log": lambda a, b: over(ln(a), ln(b)),
        "hypot": lambda a, b: power(plus(times(a, a), times(b, b)), half),
    }
    tables = enumerate([aggregations, unary, binary])
    return {(name, count): function for count, table in tables for name, function in table.items()}
