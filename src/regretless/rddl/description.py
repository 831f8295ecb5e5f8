"""A network as JSON values, for the file of a saved agent."""

from typing import Any

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter

from regretless.errors import InputError
from regretless.rddl.expressions import FUNCTIONS, Graph, Op
from regretless.rddl.network import Choice, Network, Variable
from regretless.settings import Count, Probability

_Value = bool | int | str
_Nodes = tuple[NonNegativeInt, ...]
_EXPRESSIONS = TypeAdapter(list[tuple[str, _Nodes, Any]])
_VARIABLES = TypeAdapter(list[tuple[str, tuple[_Value, ...], _Nodes, _Nodes]])
_CHOICES = TypeAdapter(list[tuple[str, _Value, _Value, NonNegativeInt]])
_LIMITS: TypeAdapter[Any] = TypeAdapter(tuple[str, NonNegativeInt, Count, Probability])


def described(network: Network) -> dict[str, Any]:
    """All that planning needs of a network. An expression is a place in `expressions`."""
    graph, drawn = network.graph, network.variables + network.intermediates
    leaves = [literal for v in drawn for literal in v.literals] + network.action_literals
    rules = [*network.constraints, network.terminal, network.invariant]
    nodes = graph.below([*leaves, *network.effects, *rules])
    place = {node: number for number, node in enumerate(nodes)}

    def places(some: Any) -> list[int]:
        return [place[node] for node in some]

    def listed(variables: list[Variable]) -> list[Any]:
        return [[v.name, v.values, places(v.literals), places(v.probabilities)] for v in variables]

    details = (None if graph.op[node] is Op.LITERAL else graph.detail[node] for node in nodes)
    return {
        "name": network.name,
        "expressions": [
            [graph.op[node].name, places(graph.arguments[node]), detail]
            for node, detail in zip(nodes, details, strict=True)
        ],
        "variables": listed(network.variables),
        "intermediates": listed(network.intermediates),
        "choices": [[c.name, c.value, c.default, place[c.literal]] for c in network.choices],
        "reward": place[network.reward],
        "constraints": places(network.constraints),
        "max_choices": network.max_choices,
        "terminal": place[network.terminal],
        "invariant": place[network.invariant],
        "start": network.start.tolist(),
        "horizon": network.horizon,
        "discount": network.discount,
    }


def network_of(given: dict[str, Any]) -> Network:
    """The network that `described` gave, with every expression built and checked again."""
    graph, nodes = _graph_of(given["expressions"])

    def variables(key: str) -> list[Variable]:
        return [
            Variable(name, values, *(tuple(nodes[n] for n in part) for part in parts))
            for name, values, *parts in _VARIABLES.validate_python(given[key])
        ]

    limits = [given[key] for key in ("name", "max_choices", "horizon", "discount")]
    name, max_choices, horizon, discount = _LIMITS.validate_python(limits)
    network = Network(
        name=name,
        graph=graph,
        variables=variables("variables"),
        intermediates=variables("intermediates"),
        choices=[Choice(*c[:3], nodes[c[3]]) for c in _CHOICES.validate_python(given["choices"])],
        reward=nodes[given["reward"]],
        constraints=[nodes[number] for number in given["constraints"]],
        max_choices=max_choices,
        terminal=nodes[given["terminal"]],
        invariant=nodes[given["invariant"]],
        start=np.empty(0, np.int64),
        horizon=horizon,
        discount=discount,
    )
    drawn = network.variables + network.intermediates
    owned = [literal for v in drawn for literal in v.literals] + network.action_literals
    if sorted(owned) != graph.literals or any(
        v.first not in (0, 1) or not 0 < len(v.literals) == len(v.probabilities) for v in drawn
    ):
        raise InputError("variables: each value and each choice should have a literal of its own")
    network.start = network.checked_state(given["start"])
    return network


def _graph_of(expressions: Any) -> tuple[Graph, list[int]]:
    """A graph, and its node for each of the listed expressions."""
    source, graph, leaves = Graph(), Graph(), {}
    source.op, source.arguments, source.detail = [], [], []
    for number, (name, arguments, detail) in enumerate(_EXPRESSIONS.validate_python(expressions)):
        op = Op[name]
        is_known = op is not Op.INPUT and (op is not Op.FUNCTION or detail in FUNCTIONS)
        if not is_known or max(arguments, default=-1) >= number:
            raise InputError(f"expressions[{number}]: should be an operation on earlier ones")
        if op is Op.LITERAL:
            leaves[number] = graph.literal()
        source.op.append(op)
        source.arguments.append(arguments)
        source.detail.append(detail)
    return graph, graph.adopted(source, list(range(len(source.op))), leaves)
