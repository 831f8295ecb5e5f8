"""A quick test that an instance has far too many states to list, by the birthday problem."""

import numpy as np

from regretless.rddl.network import Network
from regretless.rddl.simulator import Simulator

_STEPS = 10
_FEW, _MANY, _COINCIDENCES = 64, 6000, 3
"""Episodes for a first look and for the test, and how many of the latter may meet another. Among a
million states or fewer, 18 would on average, and so few with a probability under 10⁻⁴."""


def is_diffuse(network: Network) -> bool:
    """Whether doing nothing leads to millions of states that differ in what matters."""
    if is_diffuse not in network.derived:
        read = _relevant(network)
        has_room = np.log2(network.sizes[read]).sum() > 20
        simulator = Simulator(network) if has_room else None
        network.derived[is_diffuse] = simulator is not None and all(
            _stay_apart(simulator, read, *test) for test in ((_FEW, 0), (_MANY, _COINCIDENCES))
        )
    return network.derived[is_diffuse]


def _stay_apart(simulator: Simulator, read: np.ndarray, episodes: int, coincidences: int) -> bool:
    """Whether at some step, all but so many idle episodes are in states of their own."""
    network, generator = simulator.network, np.random.default_rng(0)
    states = np.tile(network.start, (episodes, 1))
    idle = np.zeros((episodes, len(network.choices)), bool)
    multipliers = generator.integers(2**63, size=len(read)) * read
    for _ in range(min(_STEPS, network.horizon)):
        if not simulator.actions.are_legal(states, idle).all():
            break
        states = simulator.step(states, idle, generator)[0]
        if len(np.unique(states @ multipliers)) >= episodes - coincidences:
            return True
    return False


def _relevant(network: Network) -> np.ndarray:
    """Per variable, whether the reward, the constraints or the episode's end can depend on it."""
    graph = network.graph
    read = network.ancestors([network.reward, network.terminal, *network.constraints])
    return np.array([bool(graph.mask(own.literals) & read) for own in network.variables])
