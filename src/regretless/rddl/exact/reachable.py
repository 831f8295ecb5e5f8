"""The states that can be reached and the transitions between them, listed as they are asked for."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from regretless.compiled import jit
from regretless.errors import InputError
from regretless.rddl.actions import all_actions
from regretless.rddl.exact.relevance import forget
from regretless.rddl.expressions import TRUE
from regretless.rddl.network import Network
from regretless.rddl.simulator import invalid_step, valid_probabilities
from regretless.rddl.tape import LANES, Tape, run

_MERGING_WORK = 6 * 10**7
"""The instructions that finding the irrelevant variables may take, over all states."""
_DONE, _INVALID, _TOO_LARGE = range(3)


class Cases(NamedTuple):
    """What is tried in every state: each joint action with each outcome of the intermediates."""

    actions: np.ndarray
    """[action, choice]: whether the action makes the choice."""
    outcomes: int
    tape: Tape
    offsets: np.ndarray
    literals: np.ndarray
    """Those that hold in each case, which `offsets` point into."""
    distinct: bool
    """Whether a state lacks any action that does just what its first legal one does."""

    @property
    def work(self) -> int:
        """About the instructions that one state takes."""
        return (len(self.offsets) - 1) * (len(self.tape.code) + 4 * len(self.tape.outputs))


def cases_of(network: Network, most: int, *, distinct: bool) -> Cases | None:
    """The cases, unless there are more than `most`."""
    actions = all_actions(network)
    outcomes = math.prod(len(variable.values) for variable in network.intermediates)
    if actions is None or outcomes * len(actions) > most:
        return None
    if distinct:  # a choice that nothing reads changes nothing
        read = network.graph.mask([*network.effects, *network.constraints])
        idle = [not network.graph.support[node] & read for node in network.action_literals]
        actions = actions[~actions[:, idle].any(axis=1)]
    if not len(actions):
        raise InputError(f"{network.name} has no legal action")
    cases, literals = np.nonzero(rows := _settings(network, actions))
    offsets = np.searchsorted(cases, np.arange(len(rows) + 1))
    return Cases(actions, outcomes, _step(network), offsets, literals.copy(), distinct)


class Listing(NamedTuple):
    """Pairs of a state and an action, with their transitions as compressed rows."""

    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    ends: np.ndarray
    targets: np.ndarray
    probability: np.ndarray


class StateGraph:
    """Some states, and the legal actions and outcomes of those that have been expanded.

    With `merged`, states are one if they differ only in variables that are no longer relevant.
    """

    def __init__(
        self, network: Network, cases: Cases, max_states: int, max_transitions: int, merged: bool
    ) -> None:
        self.network, self.cases, self._merging = network, cases, _MERGING_WORK * merged
        self.states, self.pairs = States(network, max_states, cases.tape, merged), 0
        most = min(max_states * len(cases.actions), max_transitions)
        self.listing = Listing(
            np.empty(most, np.int32),
            np.empty(most, np.int32),
            np.empty(most),
            np.zeros(most + 1, np.int32),
            np.empty(max_transitions, np.int32),
            np.empty(max_transitions),
        )
        self._registers = cases.tape.registers()
        self._scratch = np.empty(self.states.keys.shape, np.int64), np.empty(max_states)

    def clear(self) -> None:
        self.states.places[:] = self.states.found = self.pairs = 0

    def expand(
        self,
        numbers: np.ndarray,
        max_outcomes: int | None = None,
        max_states: int | None = None,
    ) -> bool:
        """List these states' pairs, and add the states that they lead to.

        Past any limit, such as `max_outcomes` of one action, it lists none and gives false.
        """
        cases, states, keys = self.cases, self.states, self.states.keys[:max_states]
        outputs = cases.tape.outputs
        scratch = (array[:max_outcomes] for array in self._scratch)
        status, states.found, pairs, self._merging = _expand(
            (cases.tape.code, self._registers, outputs, np.empty((LANES + 1, len(outputs)))),
            (cases.offsets, cases.literals, cases.outcomes, cases.distinct),
            (states.layout, keys, states.places, states.relevance, self._merging, *scratch),
            tuple(self.listing),
            numbers,
            states.found,
            self.pairs,
        )
        if status == _DONE:
            self.pairs = pairs
            return True
        self._registers = cases.tape.registers()
        if status == _INVALID:
            raise invalid_step(self.network)
        return False


def _step(network: Network) -> Tape:
    """A step in which the intermediate variables are given, as the action is.

    Its outputs are the probabilities of the next literals, the probability of the intermediate
    values, the reward, whether the action is legal and whether the probabilities are valid.
    """
    graph, likelihoods = network.graph.copy(), []
    for variable in network.intermediates:
        likelihood = graph.difference(TRUE, variable.probabilities[0])
        for literal, probability in zip(variable.literals, variable.probabilities, strict=True):
            likelihood = graph.choice(literal, probability, likelihood)
        if not variable.first:  # the files' rounded probabilities may not quite add up to 1
            likelihood = graph.function("/", likelihood, graph.sum(variable.probabilities))
        likelihoods.append(likelihood)
    drawn = network.intermediates + network.variables
    outputs = [node for variable in network.variables for node in variable.probabilities]
    outputs += [graph.product(likelihoods), network.reward, graph.conjunction(network.constraints)]
    outputs.append(graph.conjunction(valid_probabilities(graph, variable) for variable in drawn))
    given = [node for variable in network.intermediates for node in variable.literals]
    return Tape(graph, network.state_literals + network.action_literals + given, outputs)


def _settings(network: Network, actions: np.ndarray) -> np.ndarray:
    """The literals of each action with each outcome of the intermediate variables."""
    own = (np.eye(len(v.values), dtype=bool)[:, v.first :] for v in network.intermediates)
    outcomes = np.array([np.concatenate([[], *rows]) for rows in product(*own)], bool)
    return np.hstack([actions.repeat(len(outcomes), 0), np.tile(outcomes, (len(actions), 1))])


class States(Sequence[str]):
    """States packed into words, in a hash table. As a sequence, it holds their names."""

    def __init__(self, network: Network, capacity: int, step: Tape, merged: bool) -> None:
        self._network, self._merged = network, merged
        low, high = step.initial.copy(), step.initial.copy()
        high[: step.inputs] = 1
        self.relevance = step.code, low, high, step.outputs, network.literal_meanings[0]
        layout, word, shift, literal = [], 0, 0, 0
        for variable in network.variables:
            width = ((size := len(variable.values)) - 1).bit_length()
            word, shift = (word + 1, 0) if shift + width > 63 else (word, shift)
            layout.append((word, shift, (1 << width) - 1, literal, variable.first, size))
            shift, literal = shift + width, literal + len(variable.literals)
        self.layout = np.array(layout, np.int64)
        """Per variable: its word, shift and mask, its first literal, that one's value, its size."""
        self.keys = np.empty((capacity, word + 1), np.int64)
        self.places = np.zeros(1 << (2 * capacity).bit_length(), np.int32)
        """One more than a state's number, or 0 where the place is free."""
        self.found = 0

    def __len__(self) -> int:
        return self.found

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        fluents = self._network.decode_state(self.values(range(self.found)[number])).items()
        names = (name if x is True else f"{name}={x}" for name, x in fluents if x is not False)
        return " ".join(names) or "none"

    def values(self, numbers: Any) -> np.ndarray:
        """For each of these states, the numbers of its variables' values."""
        word, shift, mask = self.layout.T[:3]
        return self.keys[numbers][..., word] >> shift & mask

    def add(self, state: np.ndarray) -> int:
        """A state's number, which is new if need be. There must be room."""
        key = self._key(state)
        if not self.places[place := _place(key, self.keys, self.places)]:
            self.keys[self.found] = key
            self.places[place] = self.found = self.found + 1
        return int(self.places[place]) - 1

    def number(self, state: np.ndarray) -> int | None:
        """A state's number, if it has been found."""
        entry = int(self.places[_place(self._key(state), self.keys, self.places)])
        return entry - 1 if entry else None

    def _key(self, state: np.ndarray) -> np.ndarray:
        key = np.zeros(self.keys.shape[1], np.int64)
        np.add.at(key, self.layout[:, 0], state << self.layout[:, 1])
        if self._merged:
            forget(self.relevance, self.layout, key)
        return key


@jit(forceinline=True)
def _place(key: np.ndarray, keys: np.ndarray, places: np.ndarray) -> np.int64:
    """Where a key is in the hash table, or else the free place for it."""
    mixed = np.uint64(0)
    for word in range(len(key)):
        mixed = (mixed ^ np.uint64(key[word])) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    place = np.int64(mixed >> np.uint64(33)) & (len(places) - 1)
    while places[place]:
        difference = 0
        for word in range(len(key)):
            difference |= keys[places[place] - 1, word] ^ key[word]
        if not difference:
            break
        place = (place + 1) & (len(places) - 1)
    return place


@jit
def _expand(
    program: Any, cases: Any, states: Any, listing: Any, chosen: np.ndarray, found: int, pairs: int
) -> tuple[int, int, int, int]:
    """List the pairs of the chosen states.

    It gives how that went, the numbers of states and pairs, and the work left for merging. Each
    lane takes one case of one state.
    """
    code, registers, outputs, results = program
    reference = results[LANES]
    offsets, inputs, outcomes, distinct = cases
    layout, keys, places, relevance, merging, successors, shares = states
    pair_state, pair_action, rewards, ends, targets, weights = listing
    size, per_state = len(outputs) - 4, len(offsets) - 1
    entries, done = np.int64(ends[pairs]), 0
    while done < len(chosen) * per_state:
        used = min(LANES, len(chosen) * per_state - done)
        for number in range(done // per_state, (done + used - 1) // per_state + 1):
            first = number * per_state - done
            lanes = range(np.uint32(max(first, 0)), np.uint32(min(first + per_state, used)))
            for v in range(len(layout)):
                value = keys[chosen[number], layout[v, 0]] >> layout[v, 1] & layout[v, 2]
                for other in range(layout[v, 4], layout[v, 5]):
                    literal = np.uint32(layout[v, 3] + other - layout[v, 4])
                    for lane in lanes:
                        registers[literal, lane] = value == other
        for lane in range(used):
            case = (done + lane) % per_state
            for entry in range(offsets[case], offsets[case + 1]):
                registers[size + inputs[entry], lane] = 1
        run(code, registers)
        for output in range(len(outputs)):
            register = np.uint32(outputs[output])
            for lane in range(LANES):
                results[lane, output] = registers[register, lane]
        for lane in range(used):
            number, case = divmod(done + lane, per_state)
            state, result = chosen[number], results[lane]
            for entry in range(offsets[case], offsets[case + 1]):
                registers[size + inputs[entry], lane] = 0
            likelihood, reward, legal = result[size], result[size + 1], result[size + 2]
            if not legal or likelihood <= 0:
                continue
            is_first = pairs == 0 or pair_state[pairs - 1] != state
            is_new = is_first or outcomes > 1 or not distinct
            for output in range(len(outputs)):
                is_new |= result[output] != reference[output]
            if not is_new:
                continue
            if not (result[size + 3] and np.isfinite(reward)):
                return _INVALID, found, pairs, merging
            if is_first:
                for output in range(len(outputs)):
                    reference[output] = result[output]
            if is_first or pair_action[pairs - 1] != case // outcomes:
                if pairs == len(pair_state):
                    return _TOO_LARGE, found, pairs, merging
                pair_state[pairs], pair_action[pairs], rewards[pairs] = state, case // outcomes, 0
                pairs += 1
            rewards[pairs - 1] += likelihood * reward
            count = _successors(layout, result, successors, shares)
            if count < 0 or entries + count > len(targets):
                return _TOO_LARGE, found, pairs, merging
            for successor in range(count):
                place = _place(successors[successor], keys, places)
                if merging and not places[place]:
                    merging -= forget(relevance, layout, successors[successor])
                    if merging <= 0:
                        return _TOO_LARGE, found, pairs, merging
                    place = _place(successors[successor], keys, places)
                if not places[place]:
                    if found == len(keys):
                        return _TOO_LARGE, found, pairs, merging
                    for word in range(keys.shape[1]):
                        keys[found, word] = successors[successor, word]
                    places[place] = found = found + 1
                targets[entries] = places[place] - 1
                weights[entries] = likelihood * shares[successor]
                entries += 1
            ends[pairs] = entries
        done += used
    return _DONE, found, pairs, merging


@jit(no_cpython_wrapper=True)
def _successors(
    layout: np.ndarray, probabilities: np.ndarray, keys: np.ndarray, shares: np.ndarray
) -> int:
    """List the product of the variables' distributions; −1 if there is no room for it."""
    for word in range(keys.shape[1]):
        keys[0, word] = 0
    count, shares[0] = 1, 1.0
    for v in range(len(layout)):
        word, shift, literal, first = layout[v, 0], layout[v, 1], layout[v, 3], layout[v, 4]
        if first and probabilities[literal] <= 0:
            continue
        if first and probabilities[literal] >= 1:
            for old in range(count):
                keys[old, word] |= 1 << shift
            continue
        total, possible = 0.0, 0
        for value in range(layout[v, 5]):
            own = probabilities[literal + max(value - first, 0)]
            own = 1 - own if value < first else own
            total, possible = total + max(own, 0.0), possible + (own > 0)
        if count * possible > len(keys):
            return -1
        block = possible
        for value in range(layout[v, 5] - 1, -1, -1):  # the first block is overwritten last
            own = probabilities[literal + max(value - first, 0)]
            own = 1 - own if value < first else own
            if own > 0:
                block -= 1
                for old in range(count):
                    for other in range(keys.shape[1]):
                        keys[block * count + old, other] = keys[old, other]
                    keys[block * count + old, word] |= value << shift
                    shares[block * count + old] = shares[old] * (own / total)
        count *= possible
    return count
