"""The simulator of a network, which steps many episodes at once."""

from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, Literal

import numpy as np

from regretless.compiled import jit
from regretless.cores import available_cores
from regretless.errors import InputError, unknown
from regretless.rddl.actions import JointActions, all_actions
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
        self._tape = Tape(graph, inputs, following + outputs, compact=True)
        self.draws = len(uniforms)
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
        actions: np.ndarray | Literal["random", "noop"],
        episodes: int,
        *,
        seed: int | None = None,
        threads: int | None = None,
    ) -> np.ndarray:
        """The returns of episodes under a baseline policy, with the instance's discount.

        "random" draws each action from the legal ones, and "noop" does as little as is legal. Given
        rows of flags, it draws from those, legal or not. The returns do not depend on `threads`,
        which is by default one per core.
        """
        if not isinstance(episodes, Integral) or episodes < 1:
            raise InputError(f"episodes: should be a whole number from 1 up, not {episodes!r}")
        rows, returns = self._rows(actions), np.zeros(-(-episodes // LANES) * LANES)

        def play(batch: int) -> None:
            rng, first = stream(seed, "rollouts", batch), batch * _BATCH
            if rows is None:
                own = returns[first : min(first + _BATCH, episodes)]
                self._play_legally(actions == "random", np.random.default_rng(rng), own)
            else:
                self._play_rows(rows, rng, returns[first : first + _BATCH])

        with ThreadPoolExecutor(threads or available_cores()) as pool:
            list(pool.map(play, range(-(-episodes // _BATCH))))
        if not np.isfinite(returns).all():
            raise invalid_step(self.network)
        return returns[:episodes]

    def _rows(self, actions: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """Offsets into a list of choices, if the actions to draw are the same in every state."""
        network, size = self.network, len(self.network.choices)
        if isinstance(actions, str):
            if actions not in ("random", "noop"):
                raise unknown("policy", actions, ["random", "noop"])
            idle, graph = actions == "noop", network.graph.copy()
            given = graph.substitution(dict.fromkeys(network.action_literals * idle, FALSE))
            actions = np.zeros((1, size), bool) if idle else all_actions(network)
            if actions is None or graph.mask(map(given, network.constraints)) & graph.mask(
                network.state_literals
            ):
                return None
            if not len(actions := actions[self.actions.are_legal(network.start, actions)]):
                return None
        if np.ndim(actions) != 2 or np.shape(actions)[1] != size or not len(actions):
            raise InputError(f'actions: should be "random", "noop" or rows of {size} flags')
        rows, chosen = np.nonzero(actions)
        return np.searchsorted(rows, np.arange(len(actions) + 1)), chosen

    def _play_rows(self, rows: Any, rng: np.ndarray, returns: np.ndarray) -> None:
        network, tape, (offsets, chosen) = self.network, self._tape, rows
        start = network.indicators(network.start)
        weights = network.discount ** np.arange(network.horizon)
        # Small arrays lie side by side, and threads that write to one cache line slow each other.
        rng = np.pad(rng, 16)[16:-16]
        program, policy = (
            (tape.code, tape.registers(), tape.outputs),
            (offsets, chosen + len(start) + self.draws),
        )
        _rollouts(*program, start, self.draws, *policy, weights, rng, returns.reshape(-1, LANES))

    def _play_legally(self, at_random: bool, rng: np.random.Generator, returns: np.ndarray) -> None:
        network = self.network
        states, playing = np.tile(network.start, (len(returns), 1)), np.arange(len(returns))
        for step in range(network.horizon):
            actions = self.actions.drawn(states, rng) if at_random else self.actions.idle(states)
            states, rewards, ended = self.step(states, actions, rng)
            returns[playing] += network.discount**step * rewards
            states, playing = states[~ended], playing[~ended]
            if not len(playing):
                break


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
