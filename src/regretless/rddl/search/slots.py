"""Joint actions as independent slots, each of which holds one entry or none.

A plan fills the slots. An entry is a choice with a guard, and is carried out only in states where
the guard holds. That lets a plan, which is fixed in advance, skip what would be illegal, would cost
something and change nothing, or in a second entry for the same choice, would cost anything.

Constraints that tie several choices, and that the slots do not keep by themselves, are left over.
"""

import math
from typing import NamedTuple

from regretless.rddl.expressions import FALSE, TRUE, Graph, Op
from regretless.rddl.network import Network

_MAX_GUARDS = 100
"""The choices of one fluent, times the state literals that their guards read. With more, the mean
field's expansions would be too long to stay exact."""


class Entry(NamedTuple):
    choice: int
    """Its literal."""
    guard: int


class Slots(NamedTuple):
    entries: list[list[Entry]]
    """Per slot, those that it can hold."""
    left_over: list[int]
    costs: list[int]
    """The terms of the reward that depend on the action and are never positive."""


class _Budget(NamedTuple):
    """A constraint Σ weight·choice ≤ bound."""

    members: set[int]
    most: int
    """How many of them can be made at once."""
    is_plain: bool
    """Whether the constraint says no more than that."""


def slots_of(network: Network, graph: Graph) -> Slots:
    """A slot for each set of exclusive choices, or else one for each choice allowed at once."""
    actions = graph.mask(network.action_literals)
    preconditions, shared = dict.fromkeys(network.action_literals, TRUE), []
    fluent = {choice.literal: choice.name for choice in network.choices}
    certain = {graph.disjunction(v.literals): TRUE for v in network.variables if not v.first}
    for rule in network.constraints:
        own = list(graph.literals_in(graph.support[rule] & actions))
        if len({fluent[n] for n in own}) == 1 and (needs := _needs(graph, rule, own)):
            by_default, *needs = (certain.get(needed, needed) for needed in needs)
            for choice, needed in zip(own, needs, strict=True):
                preconditions[choice] = graph.conjunction([preconditions[choice], needed])
            if by_default != TRUE:
                shared.append(graph.disjunction([by_default, *own]))
        elif own:
            shared.append(rule)
    read = graph.mask([*network.effects, *shared])
    useful = [n for n, needed in preconditions.items() if needed and graph.support[n] & read]
    groups, left_over = _groups(graph, useful, shared, network.max_choices)

    terms = [graph.linear([term]) for term in graph.terms(network.reward)[1]]
    costs = [n for n in terms if graph.support[n] & actions and graph.bounds[n][1] <= 0]
    costed = graph.mask(costs) & ~graph.mask(left_over)
    entries = {}
    for choice in useful:
        own = [term for term in terms if graph.support[term] & graph.support[choice]]
        guards = [TRUE]
        if graph.support[choice] & costed:
            guards = _thrifty_guards(network, graph, choice, own)
        guarded = (graph.conjunction([preconditions[choice], guard]) for guard in guards)
        entries[choice] = [Entry(choice, guard) for guard in dict.fromkeys(guarded) if guard]
    return Slots([[e for n in group for e in entries[n]] for group in groups], left_over, costs)


def _needs(graph: Graph, rule: int, choices: list[int]) -> list[int]:
    """What a rule on one fluent asks of the state: for the default, and then for each choice.

    It is empty if the rule is too large, only keeps the choices apart, or forbids the default.
    """
    states = graph.support[rule].bit_count() - len(choices)
    if len(choices) > 1 and len(choices) * states > _MAX_GUARDS:
        return []
    nothing = dict.fromkeys(choices, FALSE)
    cases = [nothing, *(nothing | {choice: TRUE} for choice in choices)]
    needs = [graph.substitution(case)(rule) for case in cases]
    return [] if needs[0] == FALSE or (set(needs) == {TRUE} and len(choices) > 1) else needs


def _thrifty_guards(network: Network, graph: Graph, choice: int, terms: list[int]) -> list[int]:
    """That a choice may do some good, and that it is free. `terms` are those of its reward."""
    actions, own = graph.mask(network.action_literals), graph.support[choice]
    made, omitted = graph.substitution({choice: TRUE}), graph.substitution({choice: FALSE})
    nothing = dict.fromkeys(graph.literals_in(graph.mask(terms) & actions), FALSE)
    idle, alone = graph.substitution(nothing), graph.substitution(nothing | {choice: TRUE})
    losses = [graph.difference(idle(term), alone(term)) for term in terms]
    free = graph.conjunction(map(graph.at_most_zero, losses))
    only_costs = all(graph.bounds[loss][0] >= 0 for loss in losses)
    changes = [FALSE if only_costs else TRUE]
    for variable in network.variables + network.intermediates:
        if only_costs and graph.mask(variable.probabilities) & own:
            literal, probability = variable.literals[0], variable.probabilities[0]
            given = (graph.substitution({literal: value}) for value in (TRUE, FALSE))
            differs = [int(each(made(probability)) != each(omitted(probability))) for each in given]
            is_plain = variable.first and variable in network.variables
            changes.append(graph.choice(literal, *differs) if is_plain else TRUE)
    helps = graph.disjunction(changes)
    return [helps, graph.conjunction([helps, free])]


def _groups(
    graph: Graph, choices: list[int], rules: list[int], most: int
) -> tuple[list[list[int]], list[int]]:
    """The choices of each slot, and the rules that are left over."""
    groups, grouped = [], set[int]()
    budgets = {rule: budget for rule in rules if (budget := _budget(graph, rule, set(choices)))}
    for budget in sorted(budgets.values(), key=lambda budget: -len(budget.members)):
        if len(budget.members) == len(choices):
            most = min(most, budget.most)
        if budget.most == 1 and not grouped & budget.members:
            groups.append(sorted(budget.members))
            grouped |= budget.members
    groups += [[literal] for literal in choices if literal not in grouped]
    if most < len(groups) <= 2 * most and grouped.issuperset(choices):
        # These few slots keep many rules, so the limit on all choices is the one left over.
        rules = [*rules, graph.at_most_zero(graph.linear(((n, 1.0) for n in choices), -most))]
    elif most < len(groups):
        groups = [choices] * most
    kept = {
        rule
        for rule, (members, count, is_plain) in budgets.items()
        if is_plain and sum(not members.isdisjoint(group) for group in groups) <= count
    }
    return groups, [rule for rule in dict.fromkeys(rules) if rule not in kept]


def _budget(graph: Graph, rule: int, choices: set[int]) -> _Budget | None:
    rule = _not_strict(graph, rule)
    if graph.op[rule] not in (Op.AT_MOST_ZERO, Op.IS_ZERO):
        return None
    offset, terms = graph.terms(graph.arguments[rule][0])
    weights = {node: weight for node, weight in terms if node in choices}
    if not weights or any(weight <= 0 or graph.bounds[node][0] < 0 for node, weight in terms):
        return None
    most = math.floor(-offset / min(weights.values()) + 1e-9)
    is_plain = graph.op[rule] is Op.AT_MOST_ZERO and len(set(weights.values())) == 1
    return _Budget(set(weights), most, is_plain and len(weights) == len(terms))


def _not_strict(graph: Graph, rule: int) -> int:
    """x > 0 as 1 − x ≤ 0, where x is a whole number. Any other rule stays as it is."""
    if graph.op[rule] is Op.NOT and graph.op[inner := graph.arguments[rule][0]] is Op.AT_MOST_ZERO:
        offset, terms = graph.terms(graph.arguments[inner][0])
        if offset % 1 == 0 and all(graph.is_boolean[n] and weight % 1 == 0 for n, weight in terms):
            return graph.at_most_zero(graph.linear([(graph.arguments[inner][0], -1.0)], 1))
    return rule
