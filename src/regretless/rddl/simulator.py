"""The simulator of a network, which steps many episodes at once."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from regretless.compiled import jit
from regretless.cores import available_cores
from regretless.errors import InputError
from regretless.rddl.actions import JointActions
from regretless.rddl.expressions import FALSE, TRUE, Graph
from regretless.rddl.network import Network, Variable
from regretless.rddl.tape import LANES, Tape, run
from regretless.rng import bits, stream

_ROUNDING = 1e-5
_BATCH = 16 * LANES


def valid_probabilities(graph: Graph, variable: Variable) -> int:
    """The expression of whether a variable's probabilities are those of a distribution."""
    total = graph.sum(variable.probabilities)
    excesses = [graph.linear([(p, -1.0)], -_ROUNDING) for p in variable.probabilities]
    excesses.append(graph.linear([(total, 1.0)], -1 - _ROUNDING))
    if not variable.first:
        excesses.append(graph.linear([(total, -1.0)], 1 - _ROUNDING))
    return graph.conjunction(map(graph.at_most_zero, excesses))


def invalid_step(network: Network) -> InputError:
    return InputError(
        f"{network.name}: in a state that it reaches, the probabilities of a draw are outside "
        "[0, 1] or do not add up to 1, or the reward is not finite"
    )


class Simulator:
    """A step as a function of the state, the action and a uniform number for each draw.

    States are rows of the numbers of the variables' values, and actions rows of flags.
    """

    def __init__(self, network: Network) -> None:
        self.network, self.actions = network, JointActions(network)
        network = network.guarded
        graph, uniforms = network.graph.copy(), list[int]()
        drawn: dict[int, int] = {}
        checks: list[int] = []

        def outcome(variable: Variable) -> list[int]:
            """The variable's literals, by inverting its distribution function."""
            weights = [known(node) for node in variable.probabilities]
            checks.append(known(valid_probabilities(graph, variable)))
            if all(graph.is_boolean[weight] for weight in weights):
                return weights
            uniforms.append(uniform := graph.input())
            total = TRUE if variable.first else graph.sum(weights)
            point = graph.product([uniform, total])  # in (0, total]
            sums = (graph.sum(weights[: end + 1]) for end in range(len(weights)))
            within = [graph.at_most_zero(graph.difference(point, reached)) for reached in sums]
            within = within if variable.first else [*within[:-1], TRUE]
            pairs = zip(within, map(graph.negation, [FALSE, *within]), strict=False)
            return list(map(graph.conjunction, pairs))

        known = graph.substitution(drawn)
        for variable in network.intermediates:
            drawn.update(zip(variable.literals, outcome(variable), strict=True))
            known = graph.substitution(drawn)
        following = [node for variable in network.variables for node in outcome(variable)]
        ended = graph.substitution(dict(zip(network.state_literals, following, strict=True)))
        outputs = [known(network.reward), graph.conjunction(checks), ended(network.terminal)]
        inputs = network.state_literals + uniforms + network.action_literals + network.parameters
        self._tape, self.draws = Tape(graph, inputs, following + outputs), len(uniforms)
        self._parameters = slice(len(inputs) - len(network.parameters), len(inputs))

    def set_parameters(self, values: np.ndarray) -> None:
        """Give values to the network's `parameters`."""
        self._tape.assign(self._parameters, values)

    def step(
        self, states: np.ndarray, actions: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each state with its action: a next state, the reward and whether the episode ends."""
        return self.outcomes(states, actions, 1 - rng.random((len(states), self.draws)))

    def outcomes(
        self, states: np.ndarray, actions: np.ndarray, uniforms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same from given uniform numbers in (0, 1], `draws` of them for each state."""
        network = self.network
        results = self._tape(np.hstack([network.indicators(states), uniforms, actions]))
        rewards, valid, ended = results[:, -3:].T
        if not (valid.all() and np.isfinite(rewards).all()):
            raise invalid_step(network)
        variable, value = network.literal_meanings
        firsts = np.searchsorted(variable, np.arange(len(network.variables)))
        following = np.add.reduceat(results[:, :-3].astype(np.int64) * value, firsts, axis=1)
        return following, rewards, ended > 0

    def rollouts(
        self,
        actions: np.ndarray,
        episodes: int,
        *,
        seed: int | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """The returns of episodes that draw each action from the rows of `actions`, legal or not.

        They do not depend on `threads`, which is by default one per core.
        """
        network, tape = self.network, self._tape
        start = network.indicators(network.start)
        rows, chosen = np.nonzero(actions)
        offsets = np.searchsorted(rows, np.arange(len(actions) + 1))
        chosen = chosen + len(start) + self.draws
        weights = network.discount ** np.arange(network.horizon)
        returns = np.zeros((-(-episodes // _BATCH), _BATCH // LANES, LANES))

        def play(batch: int) -> None:
            rng, program = stream(seed, "rollouts", batch), (tape.code, tape.registers())
            policy = offsets, chosen, weights
            _rollouts(*program, tape.outputs, start, self.draws, *policy, rng, returns[batch])

        with ThreadPoolExecutor(threads or available_cores()) as pool:
            list(pool.map(play, range(len(returns))))
        if not np.isfinite(returns).all():
            raise invalid_step(network)
        return returns.ravel()[:episodes]


@jit
def _rollouts(
    code: np.ndarray,
    registers: np.ndarray,
    outputs: np.ndarray,
    start: np.ndarray,
    draws: int,
    offsets: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    rng: np.ndarray,
    returns: np.ndarray,
) -> None:
    size, lanes = len(start), registers.shape[1]
    state, taken = np.empty((size, lanes)), np.zeros(lanes, np.int64)
    for row in range(len(returns)):
        for step in range(len(weights)):
            for literal in range(size):
                for lane in range(lanes):
                    registers[literal, lane] = state[literal, lane] if step else start[literal]
            for draw in range(size, size + draws):
                for lane in range(0, lanes, 2):
                    word = bits(rng)
                    registers[draw, lane] = (np.uint32(word) + 0.5) * 2.0**-32
                    registers[draw, lane + 1] = (np.uint32(word >> np.uint64(32)) + 0.5) * 2.0**-32
            for lane in range(lanes):
                for entry in range(offsets[taken[lane]], offsets[taken[lane] + 1]):
                    registers[chosen[entry], lane] = 0
                taken[lane] = np.int64(np.uint32(bits(rng))) * (len(offsets) - 1) >> 32
                for entry in range(offsets[taken[lane]], offsets[taken[lane] + 1]):
                    registers[chosen[entry], lane] = 1
            run(code, registers)
            for literal in range(size):
                for lane in range(lanes):
                    state[literal, lane] = registers[outputs[literal], lane]
            for lane in range(lanes):
                reward, valid = registers[outputs[size], lane], registers[outputs[size + 1], lane]
                returns[row, lane] += weights[step] * reward if valid else np.nan
