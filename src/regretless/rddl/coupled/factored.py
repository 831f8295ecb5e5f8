"""A weakly coupled network as a `FactoredMDP`, and any `FactoredMDP` as a network."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretless.errors import InputError
from regretless.models import factored
from regretless.models.factored import FactoredMDP
from regretless.models.factored.contexts import Contexts, check_table_size
from regretless.models.structure import Structure, spending_limit
from regretless.rddl.coupled.components import Component, Decomposition, combined, decompose
from regretless.rddl.expressions import FALSE, TRUE, Graph
from regretless.rddl.network import BOOLEAN, Choice, Network, Variable
from regretless.rddl.tape import Tape

MAX_PROBABILITIES = 2_000_000
"""In the tables of a `FactoredMDP` that becomes a network, counted for each variable."""


def to_factored(model: Network) -> FactoredMDP:
    """The same MDP with a variable for each component, which `decompose` lists.

    A `FactoredMDP` has no horizon and no discount: its planners and solvers are told them.
    """
    parts = decompose(model)
    if parts.obstacles:
        raise parts.refusal(parts.obstacles[0])
    for name in model.unbounded:
        raise InputError(f"{model.name} is no FactoredMDP: the values of {name} have no bound")
    components, graph = parts.components, parts.graph
    owner = {n: place for place, component in enumerate(components) for n in component.literals}
    reads = [graph.mask(n for own in c.factors for n in own) for c in components]
    parents = tuple(
        tuple(sorted({owner[n] for n in graph.literals_in(read)} - {place}))
        for place, read in enumerate(reads)
    )
    sizes = np.array([len(component.states) for component in components])
    try:
        contexts = Contexts(sizes, parents, range(len(sizes)))
        check_table_size(contexts, sizes.max(), max(len(c.actions) for c in components))
    except InputError as error:
        raise InputError(f"{model.name} is too large for a FactoredMDP: {error}") from None

    kinds, variables = dict[Any, factored.Variable](), list[factored.Variable]()
    for place, (own, start) in enumerate(zip(components, parts.values(model.start), strict=True)):
        table = _transitions(parts, own, [components[n] for n in parents[place]], reads[place])
        key = table.shape, start, *(t.tobytes() for t in (table, own.reward, own.cost, own.legal))
        rules = {"cost": own.cost, "legal": own.legal, "start": np.arange(sizes[place]) == start}
        new = factored.Variable(len(own.states), len(own.actions), table, own.reward, **rules)
        variables.append(kinds.setdefault(key, new))
    try:
        return FactoredMDP.from_variables(variables, parents, budget=parts.budget)
    except InputError as error:
        raise InputError(f"{model.name} as a FactoredMDP: {error}") from None


def _transitions(
    parts: Decomposition, own: Component, parents: list[Component], read: int
) -> np.ndarray:
    """[value, each parent's value…, action, next value], worked out on the literals it `read`s."""
    rows, literals, views = combined(own.states, own.actions), list(own.literals), []
    for parent in parents:
        columns = [k for k, n in enumerate(parent.literals) if parts.graph.support[n] & read]
        shown, view = np.unique(parent.states[:, columns], axis=0, return_inverse=True)
        rows = combined(rows, shown)
        literals += [parent.literals[column] for column in columns]
        views.append(view)
    table = np.ones((len(rows), 1))
    for nodes in own.factors:
        factor = Tape(parts.graph, literals, nodes)(rows)
        factor[(factor > -factored.SUM_TOLERANCE) & (factor < 0)] = 0  # rounding
        table = (table[:, :, None] * factor[:, None, :]).reshape(len(rows), -1)
    table = table.reshape(*own.legal.shape, *(view.max() + 1 for view in views), -1)
    for axis, view in enumerate(views, 2):
        table = table.take(view, axis=axis)
    return np.moveaxis(table, 1, -2)


def from_factored(
    model: FactoredMDP, horizon: int, discount: float = 1.0, *, start: ArrayLike | None = None
) -> Network:
    """The same MDP as a network, whose episodes begin in one state: `start`, or the model's own.

    Variable i is the state fluent `x{i}`, and its local action the action fluent `a{i}`. An action
    that all variables share is the fluent `a`. A fluent with two values is Boolean.
    """
    if not isinstance(model, FactoredMDP):
        raise InputError(f"model: should be a FactoredMDP, not a {type(model).__name__}")
    if not (isinstance(horizon, Integral) and horizon >= 1):
        raise InputError(f"horizon: should be a whole number from 1 up, not {horizon!r}")
    if not (isinstance(discount, Real) and 0 <= discount <= 1):
        raise InputError(f"discount: should be from 0 to 1, not {discount!r}")
    structure, graph = model.structure, Graph()
    if start is None and (model.start > 0).sum(axis=1).max() > 1:
        raise InputError("start: should be given, since the model starts at random")
    start = structure.checked(model.start.argmax(axis=1) if start is None else start)
    if start.ndim != 1:
        raise InputError(f"start: should be one state, not an array of shape {start.shape}")
    size = int(model.contexts.counts @ (structure.sizes * structure.action_counts))
    if size > MAX_PROBABILITIES:
        raise InputError(
            f"model: its variables' tables hold {size:,} probabilities, above the limit of "
            f"{MAX_PROBABILITIES:,} for a network"
        )

    literals = [[graph.literal() for _ in range(1 if n == 2 else n)] for n in structure.sizes]
    later = [own if n == 2 else own[1:] for own, n in zip(literals, structure.sizes, strict=True)]
    choices, taken, constraints = _actions(graph, structure)
    variables, rewards, costs = [], [], []
    for place, own in enumerate(literals):
        count, actions = structure.sizes[place], len(taken[place]) + 1
        tests = [taken[place], *(later[n] for n in model.contexts.scopes[place])]
        table = np.moveaxis(model.table(place)[..., :actions, :], (-1, -2), (0, 1))
        probabilities = tuple(_lookup(graph, tests, part) for part in table[-len(own) :])
        variables.append(Variable(f"x{place}", _values(count), tuple(own), probabilities))
        rows = structure.group[place], slice(count), slice(actions)
        rewards.append(_lookup(graph, tests[:2], model.reward[rows].T))
        for test, cost, legal in zip(
            taken[place], structure.cost[rows].T[1:], structure.possible[rows].T[1:], strict=True
        ):
            constraints.append(graph.choice(test, _lookup(graph, tests[1:2], legal), TRUE))
            same = np.where(legal, cost, cost[legal.argmax()])
            costs.append(graph.product([test, _lookup(graph, tests[1:2], same)]))
    most = 1 if structure.single_action else len(choices)
    if structure.budget < math.inf and not structure.single_action:
        spent, limit = graph.sum(costs), spending_limit(structure.budget)
        terms = dict(graph.terms(spent)[1])
        if terms.keys() == {c.literal for c in choices} and len(set(terms.values())) == 1:
            most = min(most, math.floor(limit / max(terms.values())))
        else:
            constraints.append(graph.at_most_zero(graph.linear([(spent, 1.0)], -limit)))
    rules = [rule for rule in constraints if rule != TRUE]
    parts = variables, list[Variable](), choices, graph.sum(rewards), rules, most, FALSE, start
    values: dict[str, Any] = {}
    for choice in choices:
        values[choice.name] = tuple(
            sorted({*values.get(choice.name, ()), choice.default, choice.value})
        )
    return Network("factored", graph, *parts, int(horizon), float(discount), action_values=values)


def _values(count: int) -> tuple[Any, ...]:
    return BOOLEAN if count == 2 else tuple(range(count))


def _actions(graph: Graph, structure: Structure) -> tuple[list[Choice], list[list[int]], list[int]]:
    """The choices, whether each variable takes each local action but 0, and their exclusions."""
    joint, counts = structure.joint_actions, structure.action_counts
    if joint is None:
        fluents = [
            [Choice(f"a{i}", value, _values(n)[0], graph.literal()) for value in _values(n)[1:]]
            for i, n in enumerate(counts)
        ]
        taken = [[choice.literal for choice in own] for own in fluents]
    else:
        idle, values = int(joint.any(axis=1).argmin()), _values(len(joint))
        rows = [row for row in range(len(joint)) if row != idle]
        fluents = [[Choice("a", values[row], values[idle], graph.literal()) for row in rows]]
        made = np.array([choice.literal for choice in fluents[0]], int)
        taken = [
            [graph.disjunction(made[own == k].tolist()) for k in range(1, joint.max() + 1)]
            for own in joint[rows].T
        ]
    sums = (graph.linear(((choice.literal, 1.0) for choice in own), -1.0) for own in fluents)
    return [choice for own in fluents for choice in own], taken, list(map(graph.at_most_zero, sums))


def _lookup(graph: Graph, tests: Sequence[Sequence[int]], table: np.ndarray) -> int:
    """A table's entry as a decision diagram. `tests` say whether each index is 1, 2 and so on."""
    numbers, nodes = np.unique(table, return_inverse=True)
    nodes = np.array([graph.constant(number) for number in numbers.tolist()])[nodes]
    for own in reversed(tests):
        rows, row = np.unique(nodes.reshape(-1, len(own) + 1), axis=0, return_inverse=True)
        nodes = np.array([_switch(graph, own, *cases) for cases in rows.tolist()])[row]
    return int(nodes.item())


def _switch(graph: Graph, tests: Sequence[int], default: int, *cases: int) -> int:
    """The case whose test holds. At most one does."""
    node = default
    for test, case in zip(tests, cases, strict=True):
        if case != default:
            node = graph.choice(test, case, node)
    return node
