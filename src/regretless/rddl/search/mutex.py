"""Mutex groups: Boolean variables of which at most one is true, such as the places of a robot.

The mean field takes each group as one variable, which is both nearer the truth and less work. As in
classical planning (Helmert 2009), a candidate is a fluent with some of its objects fixed. It is
kept if, in random episodes, its one true member changes but is never joined by a second. That is no
proof, so only approximate methods may rely on it.
"""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from regretless.rddl.network import Network
from regretless.rddl.simulator import Simulator

_EPISODES, _STEPS = 16, 20


def mutex_groups(network: Network) -> list[list[int]]:
    """Disjoint groups of state variables, by their numbers."""
    if network.parameters or not (candidates := _candidates(network)):
        return []
    simulator, generator = Simulator(network), np.random.default_rng(0)
    states = [np.tile(network.start, (_EPISODES, 1))]
    for _ in range(min(_STEPS, network.horizon - 1)):
        actions = simulator.actions.drawn(states[-1], generator)
        states.append(simulator.step(states[-1], actions, generator)[0])
    seen, groups, taken = np.concatenate(states), [], set[int]()
    for family in candidates:
        if all(seen[:, group].sum(axis=1).max() <= 1 for group in family):
            for group in family:
                if taken.isdisjoint(group) and seen[:, group].any(axis=0).sum() > 1:
                    groups.append(group)
                    taken.update(group)
    return groups


def _candidates(network: Network) -> list[list[list[int]]]:
    """For a fluent and the places of its fixed objects, a group for each choice of those.

    Every group must start with one true member. The families of the largest groups come first.
    """
    families: dict[Any, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, variable in enumerate(network.variables):
        fluent, _, arguments = variable.name.partition("___")
        objects = arguments.split("__")
        for count in range(min(len(objects), 4) if variable.first and arguments else 0):
            for places in combinations(range(len(objects)), count):
                families[fluent, places][tuple(objects[n] for n in places)].append(number)
    listed = (list(family.values()) for family in families.values())
    kept = (own for own in listed if all(network.start[group].sum() == 1 for group in own))
    return sorted(kept, key=lambda family: -len(family[0]))
