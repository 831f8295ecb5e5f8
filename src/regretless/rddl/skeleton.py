"""What a learner is told of a network: its variables, their parents and which are alike.

Parents are alike if exchanging them changes nothing, so that only the number of them that hold
matters. Variables, or terms of the reward, are alike if they depend on their parents in the same
way. They then share a table. A random intermediate fluent is never observed, so its own parents
stand in for it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import NonNegativeInt, TypeAdapter

from regretless.errors import InputError
from regretless.rddl.description import described, network_of
from regretless.rddl.expressions import FALSE, TRUE, Op
from regretless.rddl.network import Network

MAX_COMPARING, MAX_TOTAL = 20_000, 2_000_000
"""The work that exchanging parents may take in one factor, and in all. The rest count as unlike."""


class Factor(NamedTuple):
    """A variable's distribution or a term of the reward, without its numbers."""

    table: NonNegativeInt
    parents: tuple[tuple[NonNegativeInt, ...], ...]
    """Sets of alike parents, as places among the state variables and then the choices."""


_FACTORS = TypeAdapter(list[Factor])


@dataclass(frozen=True, eq=False)
class Skeleton:
    """An instance's rules and the shapes of its tables. It holds no probability and no reward."""

    rules: Network
    """The variables, legal actions, start and end, in a network where nothing moves or pays."""
    transitions: list[Factor]
    """One for each state variable."""
    rewards: list[Factor]

    @classmethod
    def of(cls, network: Network) -> "Skeleton":
        if cls not in network.derived:
            network.derived[cls] = cls(_rules(network), *_Factoring(network.guarded).factors())
        return network.derived[cls]

    def described(self) -> dict[str, Any]:
        """As JSON values."""
        factors = {"transitions": self.transitions, "rewards": self.rewards}
        return {"rules": described(self.rules), **factors}


def skeleton_of(given: dict[str, Any]) -> Skeleton:
    """The skeleton that `Skeleton.described` gave."""
    rules = network_of(given["rules"])
    transitions, rewards = (_FACTORS.validate_python(given[k]) for k in ("transitions", "rewards"))
    if len(transitions) != len(rules.variables):
        raise InputError("transitions: should have a factor for each variable")
    return Skeleton(rules, transitions, rewards)


def _rules(network: Network) -> Network:
    """A copy in a graph of its own, which has none of the other expressions."""
    still = [variable._replace(probabilities=variable.literals) for variable in network.variables]
    rules = replace(network.guarded, variables=still, intermediates=[], reward=FALSE)
    return network_of(described(replace(rules, constraints=network.constraints)))


class _Factoring:
    """Finds the parents and the likenesses by rewriting expressions, in a copy of the graph."""

    def __init__(self, network: Network) -> None:
        self._network, self._graph = network, network.graph.copy()
        self._literals = [v.literals for v in network.variables]
        self._literals += [(literal,) for literal in network.action_literals]
        self._place = {n: place for place, own in enumerate(self._literals) for n in own}
        names = [v.name for v in network.variables] + [choice.name for choice in network.choices]
        self._kinds = [name.partition("___")[0] for name in names]
        self._enumerated = {place for place, v in enumerate(network.variables) if not v.first}
        self._stand_ins: list[int] = []
        self._deadline = self._graph.rebuilt + MAX_TOTAL

    def factors(self) -> tuple[list[Factor], list[Factor]]:
        """Those of the state variables, and those of the reward."""
        network, graph = self._network, self._graph
        end = network.terminal
        is_negated = graph.op[end] is Op.NOT
        ongoing = graph.substitution({graph.negation(end): TRUE} if is_negated else {end: FALSE})
        tables: dict[Any, int] = {}
        transitions = [
            self._factor(list(map(ongoing, variable.probabilities)), place, tables)
            for place, variable in enumerate(network.variables)
        ]
        by_scope = defaultdict[tuple[int, ...], list[Any]](list, {(): []})
        for node, weight in graph.terms(ongoing(network.reward))[1]:
            by_scope[self._parents(self._with_ancestors([node]))].append((node, weight))
        tables = {}
        terms = (graph.linear(by_scope[scope]) for scope in sorted(by_scope))
        return transitions, [self._factor([term], None, tables) for term in terms]

    def _factor(self, nodes: list[int], own: int | None, tables: dict[Any, int]) -> Factor:
        """The factor of some expressions, with a new table unless `tables` has one like it."""
        graph, nodes = self._graph, self._with_ancestors(nodes)

        def role(alike: Sequence[int]) -> tuple[bool, bool, str, int]:
            is_state = alike[0] < len(self._network.variables)
            return alike[0] != own, is_state, self._kinds[alike[0]], len(alike)

        sets = sorted(self._alike_parents(nodes, own), key=role)
        literals = [n for alike in sets for place in alike for n in self._literals[place]]
        self._stand_ins += [graph.literal() for _ in literals[len(self._stand_ins) :]]
        renamed = graph.substitution(dict(zip(literals, self._stand_ins, strict=False)))
        kind = None if own is None else self._kinds[own]
        key = kind, tuple(map(role, sets)), tuple(map(renamed, nodes))
        return Factor(tables.setdefault(key, len(tables)), tuple(map(tuple, sets)))

    def _with_ancestors(self, nodes: list[int]) -> list[int]:
        """Some expressions, and the probabilities of the intermediate fluents behind them."""
        graph = self._graph
        for variable in reversed(self._network.intermediates):
            if graph.mask(nodes) & graph.mask(variable.literals):
                nodes = [*nodes, *variable.probabilities]
        return nodes

    def _parents(self, nodes: list[int]) -> tuple[int, ...]:
        read = self._graph.literals_in(self._graph.mask(nodes))
        return tuple(sorted({self._place[literal] for literal in read if literal in self._place}))

    def _alike_parents(self, nodes: list[int], own: int | None) -> list[list[int]]:
        """The variable itself and each enumerated parent stand alone. No action is like a state."""
        sets: list[list[int]] = []
        deadline = min(self._graph.rebuilt + MAX_COMPARING, self._deadline)
        for place in self._parents(nodes):
            for alike in sets if self._graph.rebuilt < deadline else ():
                if own not in (place, alike[0]) and self._can_swap(nodes, place, alike[0]):
                    alike.append(place)
                    break
            else:
                sets.append([place])
        return sets

    def _can_swap(self, nodes: list[int], one: int, other: int) -> bool:
        graph = self._graph
        literals = self._literals[one] + self._literals[other]
        is_mixed = other < len(self._network.variables) <= one
        if is_mixed or one in self._enumerated or other in self._enumerated:
            return False
        swapped = graph.substitution(dict(zip(literals, literals[::-1], strict=True)))
        return all(swapped(node) == node for node in nodes)
