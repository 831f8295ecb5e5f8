"""A network as a weakly coupled MDP: components with their own actions, under one budget.

Fluents belong to one component if they are tied: by a random draw, by an action and its effect, by
a term of the reward or by a constraint. A component's next value may read the others' values.
Ties that would make a component too large stay shared, and the network is then only nearly such an
MDP: a Lagrangian policy takes them in the mean field, but a `FactoredMDP` cannot hold them.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import DisjointSet

from regretless.errors import InputError
from regretless.rddl.expressions import FALSE, TRUE, Graph, Op
from regretless.rddl.network import Network
from regretless.rddl.tape import Tape

MAX_VALUES, MAX_PAIRS = 256, 8192
"""The values of a component of several variables, and any one's values times sets of choices."""
MAX_WORK = 600_000
"""The arguments that substitutions may go through, which takes about two seconds."""
_STRICTLY = 1e-7
"""What is taken off a budget that must not be reached."""


class Component(NamedTuple):
    """Some state variables, taken as one, and the choices that act on them."""

    variables: list[int]
    choices: list[int]
    literals: list[int]
    """Those of its variables, and then those of its choices."""
    states: np.ndarray
    """[value, state literal]: whether it holds. Values count the variables' values in C order."""
    actions: np.ndarray
    """[local action, choice]: whether it is made. The first makes none."""
    factors: list[list[int]]
    """For each run of its variables that is drawn apart, the probability of each next value."""
    reward: np.ndarray
    """[value, local action], as `cost` and `legal` are."""
    cost: np.ndarray
    legal: np.ndarray


class _Budget(NamedTuple):
    """The constraint that the sum of some terms is at most a limit."""

    terms: list[int]
    limit: float


class Decomposition:
    """The components of a network, with the ways between their values and actions and its own.

    Here a fluent is a number: the state variables come first, and then the choices.
    """

    def __init__(self, network: Network) -> None:
        self.network, self.graph = network, network.graph.copy()
        self.obstacles: list[str] = []
        """Why the network is not exactly a weakly coupled MDP, if it is not."""
        if network.terminal != FALSE:
            raise self.refusal("its episodes can end before the horizon")
        if network.parameters:
            self.obstacles.append("some of its numbers are unknown")
        self._count = len(network.variables)
        self._most_work = self.graph.rebuilt + MAX_WORK
        self._fluent = {n: place for place, v in enumerate(network.variables) for n in v.literals}
        self._fluent |= {n: place for place, n in enumerate(network.action_literals, self._count)}
        self._groups = DisjointSet(range(self._count + len(network.choices)))
        self._drawn = {n: k for k, v in enumerate(network.intermediates) for n in v.literals}
        self._outcomes = [
            [self.graph.substitution(known) for known in _outcomes(v.literals, v.first)]
            for v in network.intermediates
        ]
        graph, choices = self.graph, self.graph.mask(network.action_literals)

        self._join(self._draws(), "a random draw")
        runs = [sorted(run) for run in self._groups.subsets() if min(run) < self._count]
        factors = {run[0]: (run, self._joint_probabilities(run)) for run in runs}
        reads = {first: self.fluents(nodes) for first, (_, nodes) in factors.items()}
        acting = ({first} | {n for n in read if n >= self._count} for first, read in reads.items())
        self._join(acting, "the effect of an action")
        offset, terms = graph.terms(network.reward)
        reward = graph.linear([(self._expected(n), weight) for n, weight in terms], offset)
        offset, terms = graph.terms(reward)
        rewards = [graph.linear([term]) for term in terms]
        self._join((self.fluents([term]) for term in rewards), "a term of the reward")
        self._join_followers(reads, [first for first, (_, p) in factors.items() if _sure(graph, p)])
        budget, rules = self._budget([n for n in network.constraints if graph.support[n] & choices])
        self._join((self.fluents([n]) for n in [*rules, *budget.terms]), "a constraint")

        self.budget = budget.limit
        groups = sorted(map(sorted, self._groups.subsets()))
        own_rules, self.shared_rules = self._by_group(rules)
        ruled = graph.mask(self.shared_rules) & choices
        apart = {n for n in rewards if network.parameters or graph.support[n] & ruled}
        own_rewards, shared = self._by_group([n for n in rewards if n not in apart])
        self.shared_reward = graph.sum([*shared, *sorted(apart)])
        """What no component's table can hold: it reads several, or a parameter, or a choice that
        others' values may forbid."""
        own_costs = self._by_group(budget.terms)[0]
        own_rewards[self._groups[0]].append(graph.constant(offset))
        self.components = []
        for group in groups:
            key = self._groups[group[0]]
            tables = graph.sum(own_rewards[key]), graph.sum(own_costs[key])
            own = [factors[n] for n in group if n in factors]
            rule = graph.conjunction(own_rules[key])
            self.components.append(self._component(group, own, [*tables, rule]))
        self._lay_out()
        self._outcomes.clear()  # closures, which could not be pickled

    @property
    def names(self) -> list[tuple[str, ...]]:
        """Per component, its state fluents and then its action choices."""
        fluents = ([*c.variables, *(self._count + n for n in c.choices)] for c in self.components)
        return [tuple(map(self._name, own)) for own in fluents]

    def values(self, state: Any) -> np.ndarray:
        """Each component's value in a state: pyRDDLGym's dictionary, or the values' numbers."""
        read = (
            self.network.encode_state if isinstance(state, Mapping) else self.network.checked_state
        )
        return self.all_values(read(state))

    def all_values(self, states: np.ndarray) -> np.ndarray:
        """The same for valid states along leading axes."""
        return np.einsum("...cv,cv->...c", states.take(self._members, axis=-1), self._strides)

    def choices(self, local: np.ndarray) -> np.ndarray:
        """A flag for each choice, from each component's local action. Leading axes are kept."""
        return self._made.take(local.take(self.owner, axis=-1) + self._first_made)

    def action(self, local: ArrayLike) -> dict[str, Any]:
        """pyRDDLGym's dictionary for one local action per component."""
        given, counts = np.asarray(local), [len(c.actions) for c in self.components]
        fits = given.dtype.kind in "iu" and given.shape == (len(counts),)
        if not (fits and (given >= 0).all() and (given < counts).all()):
            raise InputError(f"action: should hold {len(counts)} local actions, not {local!r:.80}")
        return self.network.decode_action(self.choices(given))

    def local_actions(self, made: np.ndarray) -> np.ndarray:
        """Each component's local action in a legal joint action. Leading axes are kept."""
        same = (made[..., None, c.choices] == c.actions for c in self.components)
        return np.stack([own.all(axis=-1).argmax(axis=-1) for own in same], axis=-1)

    def fluents(self, nodes: Iterable[int]) -> set[int]:
        """Those that some expressions read."""
        return {self._fluent[n] for n in self.graph.literals_in(self.graph.mask(nodes))}

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.network.name} is not a weakly coupled MDP: {reason}")

    def _lay_out(self) -> None:
        """The tables that turn the network's states and actions into the components' and back."""
        width = max(len(component.variables) for component in self.components)
        self._members, self._strides = np.zeros((2, len(self.components), width), np.int64)
        self.owner = np.zeros(len(self.network.choices), np.int64)
        """Per choice, its component."""
        most = max(len(component.actions) for component in self.components)
        self._made = np.zeros((len(self.owner), most), bool)
        self._first_made = np.arange(len(self.owner)) * most
        for place, component in enumerate(self.components):
            sizes = self.network.sizes[component.variables]
            self._members[place, : len(sizes)] = component.variables
            self._strides[place, : len(sizes)] = sizes.prod() // sizes.cumprod()
            self.owner[component.choices] = place
            self._made[component.choices, : len(component.actions)] = component.actions.T

    def _name(self, fluent: int) -> str:
        variables, choices = self.network.variables, self.network.choices
        return (
            variables[fluent].name if fluent < self._count else str(choices[fluent - self._count])
        )

    def _listing(self, fluents: Iterable[int]) -> str:
        first, *others = sorted(fluents)
        more = f" and {len(others) - 2} more" if len(others) > 2 else ""
        return ", ".join(map(self._name, [first, *others[:2]])) + more

    def _fits(self, fluents: set[int]) -> bool:
        values = math.prod(int(self.network.sizes[n]) for n in fluents if n < self._count)
        count = sum(n >= self._count for n in fluents)
        most = min(count, self.network.max_choices, MAX_PAIRS.bit_length())
        sets = sum(math.comb(count, size) for size in range(most + 1))
        is_small = values <= MAX_VALUES or len(fluents) - count == 1
        return len(fluents) == 1 or (is_small and values * sets <= MAX_PAIRS)

    def _join(self, ties: Iterable[set[int]], cause: str | None) -> None:
        """Join what is tied, by the narrowest ties first.

        Ties of one width that hang together are all made or none, so like fluents fare alike.
        """
        by_width = defaultdict(list)
        for tie in ties:
            by_width[len(tie)].append(tie)
        for width in sorted(by_width.keys() - {0}):
            chains = DisjointSet()
            for tie in by_width[width]:
                for key in (keys := [self._groups[n] for n in tie]):
                    chains.add(key)
                    chains.merge(keys[0], key)
            for chain in chains.subsets():
                fluents = set().union(*map(self._groups.subset, chain))
                if self._fits(fluents):
                    for key in chain:
                        self._groups.merge(min(chain), key)
                elif cause:
                    tied = f"{cause} ties {self._listing(fluents)}"
                    self.obstacles.append(f"{tied}, which is too much for one component")

    def _join_followers(self, reads: dict[int, set[int]], certain: list[int]) -> None:
        """Join to a group the variables that are linked to it alone, and only follow its lead.

        They have no choices of their own, or else they move without any randomness.
        """
        groups, links = self._groups, defaultdict(set)
        for first, read in reads.items():
            for other in {groups[n] for n in read} - {groups[first]}:
                links[groups[first]].add(other)
                links[other].add(groups[first])
        passive = DisjointSet(key for key in links if max(groups.subset(key)) < self._count)
        for key in passive:
            for other in links[key]:
                if other in passive:
                    passive.merge(key, other)
        random = {groups[first] for first in reads.keys() - set(certain)}
        followers = passive.subsets() + [{key} for key in links.keys() - random]
        ties = ((own, set().union(*(links[key] for key in own)) - own) for own in followers)
        self._join([own | leaders for own, leaders in ties if len(leaders) == 1], None)

    def _draws(self) -> Iterable[set[int]]:
        """For each intermediate variable, the state variables that depend on it."""
        graph, network = self.graph, self.network
        readers: dict[int, set[int]] = defaultdict(set)
        for place, variable in enumerate(network.variables if network.intermediates else ()):
            for literal in graph.literals_in(graph.mask(variable.probabilities)):
                readers[literal].add(place)
        for variable in reversed(network.intermediates):
            own = set().union(*(readers[literal] for literal in variable.literals))
            for literal in graph.literals_in(graph.mask(variable.probabilities)):
                readers[literal] |= own
            yield own

    def _joint_probabilities(self, run: list[int]) -> list[int]:
        """The probability of each combination of some variables' next values, in C order."""
        joint = [TRUE]
        for variable in (self.network.variables[n] for n in run):
            own = _distribution(self.graph, variable.probabilities, variable.first)
            joint = [self.graph.product([before, p]) for before in joint for p in own]
        return [self._expected(node) for node in joint]

    def _expected(self, node: int) -> int:
        """An expression's mean over the intermediate variables."""
        graph = self.graph
        while (last := max(self._draws_in(node), default=None)) is not None:
            variable = self.network.intermediates[last]
            weights = _distribution(graph, variable.probabilities, variable.first)
            pairs = zip(weights, self._outcomes[last], strict=True)
            node = graph.sum(graph.product([p, given(node)]) for p, given in pairs)
            if graph.rebuilt > self._most_work:
                raise self.refusal("too many random draws hang together")
        return node

    def _draws_in(self, node: int) -> Iterable[int]:
        literals = self.graph.literals_in(self.graph.support[node] if self._drawn else 0)
        return (self._drawn[n] for n in literals if n in self._drawn)

    def _budget(self, rules: list[int]) -> tuple[_Budget, list[int]]:
        """The budget, and the other rules. It is the linear rule that spans the most groups."""
        graph, network = self.graph, self.network
        choices = graph.mask(network.action_literals)
        budgets = {rule: budget for rule in rules if (budget := _as_budget(graph, rule, choices))}
        spans = {rule: len({self._groups[n] for n in self.fluents([rule])}) for rule in budgets}
        count = _Budget(network.action_literals, float(network.max_choices))
        binds = network.max_choices < len({choice.name for choice in network.choices})
        widest = max(spans, key=spans.__getitem__, default=None)
        if widest is None or spans[widest] == 1:
            return count if binds else _Budget([], math.inf), rules
        if binds and not _implies(graph, budgets[widest], count):
            if _implies(graph, count, budgets[widest]):
                return count, [rule for rule in rules if rule != widest]
            if len(budgets[widest].terms) < len(count.terms):
                return count, rules
            self.obstacles.append("it has two budgets, max-nondef-actions and a constraint")
        return budgets[widest], [rule for rule in rules if rule != widest]

    def _by_group(self, nodes: list[int]) -> tuple[dict[int, list[int]], list[int]]:
        """The expressions that read one group, by that group, and those that read several."""
        own, shared = defaultdict[int, list[int]](list), list[int]()
        for node in nodes:
            keys = {self._groups[n] for n in self.fluents([node])}
            (own[keys.pop()] if len(keys) == 1 else shared).append(node)
        return own, shared

    def _component(
        self, group: list[int], runs: list[tuple[list[int], list[int]]], tables: list[int]
    ) -> Component:
        """A group of fluents, with the `tables` of its reward, its cost and what is legal."""
        network = self.network
        variables = [n for run, _ in runs for n in run]
        choices = [n - self._count for n in group if n >= self._count]
        states = np.ones((1, 0), bool)
        for variable in (network.variables[n] for n in variables):
            states = combined(states, np.eye(len(variable.values), dtype=bool)[:, variable.first :])
        sizes = range(min(len(choices), network.max_choices) + 1)
        sets = [own for size in sizes for own in combinations(choices, size)]
        actions = np.array([[n in own for n in choices] for own in sets], bool)
        literals = [n for place in variables for n in network.variables[place].literals]
        literals += [network.action_literals[n] for n in choices]
        results = Tape(self.graph, literals, tables)(combined(states, actions))
        reward, cost, allowed = results.T.reshape(3, len(states), len(actions))
        legal = allowed > 0
        if not np.isfinite(reward[legal]).all():
            raise self.refusal(f"the reward is not always finite for {self._listing(group)}")
        if not legal[:, 0].all():
            raise self.refusal(f"doing nothing is not always legal for {self._listing(group)}")
        kept, factors = legal.any(axis=0), [nodes for _, nodes in runs]
        rules = (np.where(legal, table, 0)[:, kept] for table in (reward, cost, legal))
        reward, cost, legal = rules
        return Component(
            variables, choices, literals, states, actions[kept], factors, reward, cost, legal > 0
        )


def decompose(model: Network) -> Decomposition:
    """The components of a network, as far as it is a weakly coupled MDP."""
    if not isinstance(model, Network):
        raise InputError(f"model: should be what rddl.read gives, not {model!r:.80}")
    if Decomposition not in model.derived:
        model.derived[Decomposition] = Decomposition(model)
    return model.derived[Decomposition]


def combined(slow: np.ndarray, fast: np.ndarray) -> np.ndarray:
    """Each row of one table beside each row of another, in C order."""
    return np.hstack([np.repeat(slow, len(fast), axis=0), np.tile(fast, (len(slow), 1))])


def _outcomes(literals: Sequence[int], first: int) -> list[dict[int, int]]:
    """For each value of a variable, what its literals then are."""
    return [{n: int(n == true) for n in literals} for true in [None] * first + [*literals]]


def _distribution(graph: Graph, probabilities: Sequence[int], first: int) -> list[int]:
    """The probability of each value of a variable, which for a Boolean one begins with false."""
    return [graph.difference(TRUE, probabilities[0])] * first + [*probabilities]


def _sure(graph: Graph, probabilities: list[int]) -> bool:
    return all(graph.is_boolean[node] for node in probabilities)


def _as_budget(graph: Graph, rule: int, choices: int) -> _Budget | None:
    """A rule as a limit on a sum of costs that are not negative, and 0 for doing nothing."""
    is_strict = graph.op[rule] is Op.NOT
    comparison = graph.negation(rule) if is_strict else rule
    if graph.op[comparison] is not Op.AT_MOST_ZERO:
        return None
    offset, terms = graph.terms(graph.linear([(graph.arguments[comparison][0], 1 - 2 * is_strict)]))
    costs, read = [graph.linear([term]) for term in terms], graph.support[rule] & choices
    idle = graph.substitution(dict.fromkeys(graph.literals_in(read), FALSE))
    limit = -offset - _STRICTLY * is_strict
    fits = limit >= 0 and all(graph.bounds[n][0] >= 0 and idle(n) == FALSE for n in costs)
    return _Budget(costs, limit) if fits else None


def _implies(graph: Graph, budget: _Budget, other: _Budget) -> bool:
    """Whether one budget keeps another, as far as can be told from their costs per choice."""
    own, others = (dict(graph.terms(graph.sum(given.terms))[1]) for given in (budget, other))
    if not others.keys() <= own.keys() or not all(graph.is_boolean[n] for n in others):
        return False
    most = math.floor(budget.limit / min(own[n] for n in others) + 1e-9)
    return sum(sorted(others.values(), reverse=True)[:most]) <= other.limit
