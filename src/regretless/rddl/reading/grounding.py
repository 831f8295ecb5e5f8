"""From a lifted RDDL model to a ground network."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from regretless.errors import InputError
from regretless.rddl.expressions import FALSE, TRUE, Op
from regretless.rddl.network import BOOLEAN, Choice, Network, Variable
from regretless.rddl.reading import files
from regretless.rddl.reading.declarations import check_kinds
from regretless.rddl.reading.distributions import Value
from regretless.rddl.reading.lifting import Lifter, PlacedError, at
from regretless.rddl.reading.ranges import IntFluent, Ranges, ranges


def read(
    domain: Any,
    instance: str | os.PathLike[str] | int | None = None,
    *more: str | os.PathLike[str],
    horizon: int | None = None,
) -> Network:
    """The network of an RDDL instance.

    Give its files or their folder, in any order, and then the instance's name if they hold several.
    Or give a domain of rddlrepository and a number, such as "SysAdmin" and 1. Or give a pyRDDLGym
    environment or its model. `horizon` takes the place of the instance's.
    """
    given = getattr(domain, "unwrapped", domain)
    lifted = getattr(given, "model", given)
    if not hasattr(lifted, "ast") or instance is not None:
        sources = domain if isinstance(domain, list | tuple) else [domain]
        given = lifted = files.parse(*sources, *[instance] * (instance is not None), *more)
    if horizon is None and math.isinf(given.horizon):
        place = lifted.ast.instance.place
        raise InputError(f"{place}: the instance has no last step; give it a `horizon`")
    return ground(lifted, given.horizon if horizon is None else horizon)


def ground(lifted: Any, horizon: int) -> Network:
    """The network of one of pyRDDLGym's lifted models."""
    if not isinstance(horizon, Integral) or horizon < 1:
        raise InputError(f"horizon: should be a whole number of steps, at least 1, not {horizon!r}")
    check_kinds(lifted.ast.domain.pvariables)
    file, found = getattr(lifted.ast.domain, "place", lifted.domain_name), Ranges({}, ())
    try:
        with at(file):
            if "int" in (*lifted.state_ranges.values(), *lifted.action_ranges.values()):
                found = _Grounder(lifted, None).survey(horizon)
            return _Grounder(lifted, found).network(int(horizon))
    except PlacedError as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError(f"{file}: its expressions are nested too deeply") from None


class _Fluent(NamedTuple):
    """A ground state or action fluent."""

    lifted_name: str
    key: tuple[str, ...]
    name: str
    first: Any
    """Its value at the start, or its default."""
    values: tuple[Any, ...]
    literals: tuple[int, ...]


class _Grounder:
    """With no `ranges`, each `int` fluent is a real input, and all that it can do is find them."""

    def __init__(self, lifted: Any, ranges: Ranges | None) -> None:
        self.lifted, self.ranges, self.lifter = lifted, ranges, Lifter(lifted)
        self.graph, self.draws, self.values = (
            self.lifter.graph,
            self.lifter.draws,
            self.lifter.values,
        )
        self.draws.integers.is_surveying = ranges is None
        for name, given in lifted.non_fluents.items():
            nodes = {
                x: x if isinstance(x, str) else self.graph.constant(x) for x in set(_all(given))
            }
            self.values[name].update((key, nodes[x]) for key, x in self.listed(name, given))
        self.actions = list(self.declared(lifted.action_fluents, has_default=True))
        self.states = list(self.declared(lifted.state_fluents, has_default=False))
        if not self.states:
            raise InputError("has no state-fluent")

    def listed(self, name: str, given: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
        types = self.lifted.variable_params[name]
        return zip(
            product(*(self.lifter.objects[kind] for kind in types)), _all(given), strict=True
        )

    def declared(self, fluents: dict[str, Any], has_default: bool) -> Iterator[_Fluent]:
        """Makes their literals: for an action, one for each value but its default."""
        graph = self.graph
        for name, given in fluents.items():
            kind = self.lifted.variable_ranges[name]
            values: tuple[Any, ...] = tuple(self.lifter.objects.get(kind, ())) or BOOLEAN
            for key, first in self.listed(name, given):
                ground, literals = self.lifted.ground_var(name, key), tuple[int, ...]()
                if kind == "int":
                    values = self.ranges.values[ground] if self.ranges else (int(first),)
                if first not in values:
                    raise InputError(f"{name}: cannot have the value {first!r}")
                if kind == "int" and not self.ranges:
                    value: Value = graph.input(-math.inf, math.inf)
                elif has_default:
                    others = {x: graph.literal() for x in values if x != first}
                    literals = tuple(others.values())
                    own = others | {first: graph.negation(graph.disjunction(literals))}
                    value = own[True] if values is BOOLEAN else self.draws.one_of(own)
                else:
                    literals, value = self.draws.leaves(values)
                self.values[name][key] = value
                yield _Fluent(name, key, ground, values[values.index(first)], values, literals)

    def survey(self, horizon: int) -> Ranges:
        graph, draws, fluents = self.graph, self.draws, []
        declarations = {fluent.name: fluent for fluent in self.lifted.ast.domain.pvariables}
        for fluent in self.actions + self.states:
            name, following = fluent.lifted_name, None
            if self.lifted.variable_ranges[name] != "int":
                continue
            if name in self.lifted.state_fluents:
                value = self.lifter.defined(f"{name}'", fluent.key)
                with at(self.place_of(fluent)):
                    following = {draws.number(x): p for x, p in draws.weights(value).items()}
            node = draws.number(self.values[name][fluent.key])
            place = getattr(declarations[name], "place", self.lifted.domain_name)
            fluents.append(IntFluent(fluent.name, place, node, fluent.first, following))
        held = [*self.preconditions(), *self.conditions("state-invariants", self.lifted.invariants)]
        held += map(graph.negation, self.conditions("termination", self.lifted.terminations))
        groups = [(fluent.literals, False) for fluent in self.actions]
        groups += [(v.literals, v.values is not BOOLEAN) for v in draws.intermediates + self.states]
        try:
            return ranges(graph, fluents, groups, self.conjuncts(held), horizon)
        except InputError as error:
            raise PlacedError(str(error)) from None

    def network(self, horizon: int) -> Network:
        lifted, graph, draws = self.lifted, self.graph, self.draws
        with at(self.lifter.place(lifted.reward, "reward")):
            value = self.lifter.lift("reward", lifted.reward, {})({})
            reward = draws.number(draws.drawn(value, "reward"))
        constraints = self.conjuncts(self.preconditions())
        endings = self.conditions("termination", lifted.terminations)
        limits, invariants = self.invariants()
        following = [self.lifter.defined(f"{s.lifted_name}'", s.key) for s in self.states]
        variables = []
        for state, value in zip(self.states, following, strict=True):
            with at(
                self.place_of(state)
            ):  # it may have been drawn since, for another that reads it
                value = self.values[f"{state.lifted_name}'"].get(state.key, value)
                probabilities = draws.probabilities(value, state.values)
            variables.append(Variable(state.name, state.values, state.literals, probabilities))
        choices = [
            Choice(action.name, x, action.first, literal)
            for action in self.actions
            for x, literal in zip(
                (x for x in action.values if x != action.first), action.literals, strict=True
            )
        ]
        excesses = (graph.difference(graph.sum(action.literals), TRUE) for action in self.actions)
        exclusions = [rule for rule in map(graph.at_most_zero, excesses) if rule != TRUE]
        network = Network(
            name=lifted.instance_name,
            graph=graph,
            variables=variables,
            intermediates=draws.intermediates,
            choices=choices,
            reward=reward,
            constraints=constraints,
            max_choices=min(int(lifted.max_allowed_actions), len(choices)),
            terminal=FALSE,
            start=np.array([state.values.index(state.first) for state in self.states]),
            horizon=horizon,
            discount=float(lifted.discount),
            invariant=graph.conjunction(invariants),
            unbounded=self.ranges.unbounded if self.ranges else (),
            action_values={action.name: action.values for action in self.actions},
        ).ended_by(graph.disjunction([*endings, *map(graph.negation, limits)]))
        network.constraints += exclusions
        return network

    def place_of(self, state: _Fluent) -> str:
        name = f"{state.lifted_name}'"
        return self.lifter.place(self.lifted.cpfs[name][1], name)

    def preconditions(self) -> list[int]:
        own = self.conditions("state-action-constraints", self.lifted.ast.domain.constraints)
        return self.conditions("action-preconditions", self.lifted.preconditions) + own

    def invariants(self) -> tuple[list[int], list[int]]:
        """Those that limit one `int` fluent, which may be what ends an episode, and the others."""
        graph, rules = self.graph, self.conditions("state-invariants", self.lifted.invariants)
        start: dict[int, int] = {}
        for state in self.states:
            flags = [int(x == state.first) for x in state.values[-len(state.literals) :]]
            start |= dict(zip(state.literals, flags, strict=True))
        at_start = graph.substitution(start)
        for rule, expression in zip(rules, self.lifted.invariants, strict=True):
            if at_start(rule) == FALSE:
                place = self.lifter.place(expression, "state-invariants")
                raise PlacedError(f"{place}: the start of {self.lifted.instance_name} breaks it")
        known = self.ranges.values if self.ranges else {}
        masks = [graph.mask(state.literals) for state in self.states if state.name in known]
        parts = self.conjuncts(rules)
        limits = [n for n in parts if any(not graph.support[n] & ~mask for mask in masks)]
        return limits, [part for part in parts if part not in limits]

    def conditions(self, section: str, expressions: Iterable[Any]) -> list[int]:
        graph, nodes = self.graph, []
        actions = graph.mask(literal for action in self.actions for literal in action.literals)
        for expression in expressions:
            with at(self.lifter.place(expression, section)):
                value = self.lifter.lift(section, expression, {})({})
                drawn = graph.mask(n for v in self.draws.intermediates for n in v.literals)
                if not isinstance(value, int) or graph.support[value] & drawn:
                    raise InputError("should be true or false, and not random")
                nodes.append(graph.truth(value))
                if (
                    section in ("termination", "state-invariants")
                    and graph.support[value] & actions
                ):
                    raise InputError("should depend on the state alone")
                if section != "termination" and nodes[-1] == FALSE:
                    raise InputError(f"it never holds in {self.lifted.instance_name}")
        return nodes

    def conjuncts(self, rules: list[int]) -> list[int]:
        graph, whole = self.graph, self.graph.conjunction(rules)
        parts = graph.arguments[whole] if graph.op[whole] is Op.AND else [whole]
        return [part for part in parts if part != TRUE]


def _all(given: Any) -> list[Any]:
    """A lifted model holds a list of values for a fluent with parameters, and else one value."""
    return given if isinstance(given, list) else [given]
