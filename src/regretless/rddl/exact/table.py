"""The table of a network's reachable states, for the exact solvers."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from regretless.errors import InputError
from regretless.models.tabular import MDP
from regretless.models.tabular.layouts import Pairs
from regretless.planning.solution import Solution
from regretless.planning.solve import solve
from regretless.rddl.actions import MAX_LISTED
from regretless.rddl.exact.reachable import StateGraph, States, cases_of
from regretless.rddl.exact.spread import is_diffuse
from regretless.rddl.network import Network

MAX_STATES = 2_000_000
MAX_TRANSITIONS = 40_000_000
_BATCH, _TYPICAL = 256, 4096
"""The states that are expanded at once, and those from which the others are judged in full."""
_WORK_PER_TRANSITION = 400
"""The instructions of the tape that cost about as much as listing a transition, twice over."""
_SOLVED_TRANSITIONS, _SOLVING_WORK = 30_000_000, 1_200_000_000
"""The most transitions that are solved unasked, and the most of them times the steps."""


class TooLargeError(InputError):
    """An instance has too many reachable states or transitions to list."""


@dataclass
class Table:
    """The states that can be reached from the start, which is state 0, as an `MDP`."""

    mdp: MDP
    actions: np.ndarray
    """[action, choice]: whether the action makes the choice."""
    states: States


def tabulate(
    network: Network,
    max_transitions: int = MAX_TRANSITIONS,
    *,
    distinct: bool = False,
    merged: bool = False,
    hasty: bool = False,
) -> Table:
    """The table, by breadth-first search.

    With `distinct`, a state lacks any action that does just what its first legal one does. With
    `merged`, states are one if they differ only in variables that are no longer relevant. With
    `hasty`, it gives up as soon as the states found so far look like too many.
    """
    max_states = min(MAX_STATES, max_transitions // (30 if hasty else 8) + 1)
    too_large = TooLargeError(
        f"{network.name} is too large to solve exactly: the limits are {max_states:,} reachable "
        f"states, {max_transitions:,} transitions and {MAX_LISTED:,} joint actions"
    )
    if (cases := cases_of(network, max_transitions // 100, distinct=distinct)) is None:
        raise too_large
    max_states = min(max_states, _WORK_PER_TRANSITION * max_transitions // cases.work + 1)
    graph = StateGraph(network, cases, max_states, max_transitions, merged)
    graph.states.add(network.start)
    done = widest = 0
    while done < len(graph.states):
        numbers = np.arange(done, min(len(graph.states), done + _BATCH))
        if not graph.expand(numbers):
            raise too_large
        done += len(numbers)
        expected = int(graph.listing.ends[graph.pairs]) / done * len(graph.states)
        if hasty and expected > 1.5 * max_transitions * max(_TYPICAL / done, 1):
            raise too_large
        if hasty and (frontier := len(graph.states) - done) > widest:
            widest = frontier  # while it widens, about as many states are to come as are done
            if len(graph.states) + done > max_states:
                raise too_large
    states, pairs, actions, found = graph.states, graph.pairs, cases.actions, len(graph.states)
    pair_state, pair_action, rewards, ends, targets, weights = graph.listing
    states.keys, entries = states.keys[:found].copy(), ends[pairs]
    for state in np.flatnonzero(np.bincount(pair_state[:pairs], minlength=found) == 0):
        raise InputError(f"{network.name} has no legal action in the state {states[state]}")
    parts = weights[:entries], targets[:entries], ends[: pairs + 1]
    matrix = sparse.csr_array(parts, shape=(pairs, found))
    matrix.sum_duplicates()
    names = [" ".join(str(network.choices[n]) for n in np.flatnonzero(row)) for row in actions]
    mdp = MDP(
        Pairs(pair_state[:pairs], pair_action[:pairs], matrix, {None: rewards[:pairs]}),
        found,
        start=np.eye(1, found)[0],
        state_labels=states,
        action_labels=[name or "noop" for name in names],
    )
    return Table(mdp, actions, states)


@dataclass
class OptimalPolicy:
    """The optimal policy of an instance, for each number of steps left."""

    table: Table
    solution: Solution

    @property
    def value(self) -> float | None:
        return self.solution.start_value

    def action(self, state: np.ndarray, steps_left: int) -> np.ndarray | None:
        """A flag for each choice, or `None` for a state or a time that was not solved for."""
        number, step = self.table.states.number(state), (self.solution.horizon or 0) - steps_left
        if number is None or step < 0:
            return None
        return self.table.actions[self.solution.policy_at(step)[number]]


def optimal_policy(
    network: Network, steps: int | None = None, discount: float | None = None
) -> OptimalPolicy | None:
    """The policy, by default for the instance's horizon and discount, if it takes only seconds."""
    if is_diffuse(network):
        return None
    steps, known = steps or network.horizon, network.derived
    discount = network.discount if discount is None else discount
    if (key := (OptimalPolicy, steps, discount)) not in known:
        table, most = None, min(_SOLVED_TRANSITIONS, _SOLVING_WORK // steps)
        with suppress(InputError):  # a merged state need not be one that the instance can reach
            table = tabulate(network, most // 30, distinct=True, merged=True)
        with suppress(TooLargeError):
            table = table or tabulate(network, most, distinct=True, hasty=True)
        known[key] = table and OptimalPolicy(
            table, solve(table.mdp, horizon=steps, discount=discount)
        )
    return known[key]
