"""The legal joint actions of a state, found by backtracking on interval bounds."""

from typing import Any

import numpy as np

from regretless.compiled import jit
from regretless.errors import InputError
from regretless.rddl.network import Network
from regretless.rddl.tape import LANES, Tape, interval, run
from regretless.rng import below, stream

MAX_LISTED = 20_000
MAX_LISTING, MAX_SEARCH = 3 * 10**7, 2 * 10**9
"""The instructions that a listing, and the search for one action, may carry out."""
_MIN_EFFORT, _MIN_DRAW = 10**5, 10**6
"""Those that a first try at the nearest action, and each at a random one, may always carry out."""
_CAUTION = 1, 1, 2, 4, 8, 16
"""What the probability of making a choice is divided by, in each try at a random action."""
_BLOCK = 32
"""Instructions that are passed over together when none is out of date."""


class JointActions:
    """A joint action is a row of flags, one for each of the network's choices."""

    def __init__(self, network: Network) -> None:
        self._network = network
        graph = network.graph
        inputs = network.action_literals + network.state_literals
        self._tape = Tape(graph, inputs, [graph.conjunction(network.constraints)])
        arguments = self._tape.code[:, 2:].ravel()
        entries = np.argsort(arguments, kind="stable")
        offsets = np.searchsorted(arguments[entries], np.arange(len(self._tape.initial) + 1))
        self._readers = offsets, entries // 3
        """For each register, the instructions that read it."""
        names = [choice.name for choice in network.choices]
        _, self._fluent, counts = np.unique(names, return_inverse=True, return_counts=True)
        self._fluent_choices = counts[self._fluent]
        """For each choice, how many its fluent has. An action makes at most one of them."""
        self._passes = 4 * len(names) * len(self._tape.code)
        """The instructions of a search that seldom has to go back."""

    def are_legal(self, state: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For each of some actions, whether the state allows it, or its own row of states does."""
        network = self._network
        legal = actions.sum(axis=1) <= network.max_choices
        if not network.constraints:
            return legal
        literals = network.indicators(state)
        given = (actions, literals) if state.ndim == 1 else (np.hstack([actions, literals]),)
        return legal & (self._tape(*given)[:, 0] > 0)

    def listed(self, state: np.ndarray | None = None, limit: int = MAX_LISTED) -> np.ndarray | None:
        """A state's legal actions, or `None` if there are more than `limit`.

        With no state, a list that holds the legal actions of every state.
        """
        size = len(self._network.choices)
        found = self._search(state, np.zeros(size, bool), np.arange(size), limit + 1, MAX_LISTING)
        return None if found is None or len(found) > limit else found

    def nearest(self, state: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """A legal action that makes the wanted choices as far as it can, and others if it must.

        That search can take exponential time, so after a few passes `greedy` takes its place.
        """
        given = state, wanted, np.argsort(~wanted, kind="stable"), 1
        found = self._search(*given, min(_MIN_EFFORT + self._passes, MAX_SEARCH))
        if found is None:
            if self.are_legal(state, part := self.greedy(state[None], wanted[None]))[0]:
                return part[0]
            found = self._search(*given, MAX_SEARCH)
        if found is not None and len(found):
            return found[0]
        place = f"the state {self._network.decode_state(state)!r:.200}"
        if found is None:
            raise InputError(
                f"the search for a legal action took too long in {place}: there may be one, "
                "but the constraints are too hard to solve"
            )
        raise InputError(f"found no legal action in {place}")

    def greedy(self, states: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """From the no-op, make the choices with a `priority` above 0 that fit, the highest first.

        An action can come out illegal only where the no-op is.
        """
        actions, cases = np.zeros(priority.shape, bool), np.arange(len(states))
        order = np.argsort(-1.0 * priority, axis=1, kind="stable")
        is_legal = self.are_legal(states, actions)
        for choices in order.T[: (priority > 0).sum(axis=1).max()]:
            actions[cases, choices] = priority[cases, choices] > 0
            fits = self.are_legal(states, actions)
            actions[cases, choices] &= fits | ~is_legal
            is_legal |= fits
        return actions

    def idle(self, states: np.ndarray) -> np.ndarray:
        """For each state the no-op, or where that is not legal, the nearest action that is."""
        actions = np.zeros((len(states), len(self._network.choices)), bool)
        for case in np.flatnonzero(~self.are_legal(states, actions)):
            actions[case] = self.nearest(states[case], actions[case])
        return actions

    def drawn(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random legal action for each state, each as likely if the actions can be listed.

        If not, it takes the fluents in a random order and draws each one that is still free.
        """
        network, tape, listed = self._network, self._tape, all_actions(self._network)
        size, rows = len(network.choices), np.full(len(states), -1)
        if listed is None or not len(listed):
            actions = np.zeros((len(states), size), bool)
        else:
            program, seed = (tape.code, tape.registers(), tape.outputs[0]), rng.integers(2**63)
            _draw_legal(*program, listed, network.indicators(states), stream(int(seed)), rows)
            actions = listed[rows]
        for case in np.flatnonzero(rows < 0):
            actions[case] = self._searched_at_random(states[case], rng)
        return actions

    def _searched_at_random(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A search that gets stuck starts again, nearer to the no-op, which is the last resort."""
        fluent, size = self._fluent, len(self._fluent)
        effort = min(_MIN_DRAW + self._passes, MAX_SEARCH)
        for caution in _CAUTION:
            uniforms, order = rng.random(size), rng.permutation(size)
            turns = np.unique(fluent[order], return_index=True)[1][fluent[order]]
            order, turns = order[np.argsort(turns, kind="stable")], np.sort(turns)
            # With k choices of a fluent left, each of them and the default is as likely.
            left = np.empty(size)
            left[order] = turns.searchsorted(turns, "right") - np.arange(size)
            found = self._search(state, uniforms < 1 / (caution * (left + 1)), order, 1, effort)
            if found is not None and len(found):
                return found[0]
        return self.idle(state[None])[0]

    def _search(
        self,
        state: np.ndarray | None,
        first: np.ndarray,
        order: np.ndarray,
        limit: int,
        effort: int,
    ) -> np.ndarray | None:
        """Up to `limit` legal actions, or `None` if that takes over `effort` instructions."""
        network, tape = self._network, self._tape
        low, high = tape.initial.copy(), tape.initial.copy()
        high[: tape.inputs] = 1
        if state is not None:
            own = slice(len(order), tape.inputs)
            low[own] = high[own] = network.indicators(state)
        found, tried = np.zeros((limit, len(order)), bool), np.zeros(len(order) + 1, np.int64)
        stale = np.ones(len(tape.code), bool), np.ones(-(-len(tape.code) // _BLOCK), bool)
        program = tape.code, low, high, *self._readers, *stale
        fluents = self._fluent, self._fluent_choices, np.zeros(len(order), bool)
        limits = network.max_choices, effort
        count = _backtrack(program, fluents, tape.outputs[0], *limits, order, first, tried, found)
        return None if count < 0 else found[:count].copy()


def all_actions(network: Network) -> np.ndarray | None:
    """A list that holds the legal actions of every state, unless it would be too long."""
    if all_actions not in network.derived:
        network.derived[all_actions] = JointActions(network).listed()
    return network.derived[all_actions]


@jit
def _backtrack(
    program: Any,
    fluents: Any,
    verdict: int,
    most: int,
    effort: int,
    order: np.ndarray,
    first: np.ndarray,
    tried: np.ndarray,
    found: np.ndarray,
) -> int:
    """Fill `found` with legal actions and count them; −1 if the search takes too long.

    A choice is open, with bounds 0 and 1, until its turn in `order`. Then it is tried as `first`
    has it, and afterwards the other way. Making a choice closes the others of its fluent, without
    which the bounds would still count on those values.
    """
    code, low, high, offsets, readers, stale, stale_blocks = program
    fluent, fluent_choices, is_set = fluents
    size, count, depth, made, work, opened = len(order), 0, 0, 0, 0, 0
    while depth >= 0 and count < len(found):
        if tried[depth] == 0:
            complete = depth == size or made == most
            for later in range(depth, size if complete else max(depth, opened)):
                is_closed = complete or is_set[fluent[order[later]]]
                if high[order[later]] == is_closed:
                    high[order[later]] = not is_closed
                    _mark(order[later], offsets, readers, stale, stale_blocks)
            work += 1 + len(stale_blocks) // 8 + (size - depth) * complete
            opened = size if complete else depth
            for block in range(len(stale_blocks)):  # only what has changed is worked out again
                if stale_blocks[block]:
                    for row in range(block * _BLOCK, min(block * _BLOCK + _BLOCK, len(code))):
                        if stale[row]:
                            bounds, target = interval(code, row, low, high), code[row, 1]
                            stale[row], work = False, work + 2
                            if bounds[0] != low[target] or bounds[1] != high[target]:
                                low[target], high[target] = bounds
                                _mark(target, offsets, readers, stale, stale_blocks)
                    stale_blocks[block] = False
            if work > effort:
                return -1
            if high[verdict] > 0 and complete:
                for choice in range(size):
                    found[count, choice] = low[choice] > 0
                count += 1
            if high[verdict] <= 0 or complete:
                depth -= 1
                continue
        choice = order[depth]
        was_made = low[choice] > 0
        is_closed = is_set[fluent[choice]] and not was_made
        if tried[depth] == 2:
            low[choice], high[choice], tried[depth] = 0, not is_closed, 0
            depth -= 1
        elif is_closed:
            tried[depth] = 2
            depth += 1
        else:
            low[choice] = high[choice] = first[choice] == (tried[depth] == 0)
            tried[depth] += 1
            depth += 1
        if (low[choice] > 0) != was_made:
            made, is_set[fluent[choice]] = made + 1 - 2 * was_made, not was_made
            if fluent_choices[choice] > 1:
                opened, work = size, work + size // 2
        _mark(choice, offsets, readers, stale, stale_blocks)
    return count


@jit(forceinline=True, no_cpython_wrapper=True)
def _mark(
    register: int, offsets: np.ndarray, readers: np.ndarray, stale: np.ndarray, blocks: np.ndarray
) -> None:
    """Note that the instructions which read a register are out of date."""
    for entry in range(offsets[register], offsets[register + 1]):
        stale[readers[entry]] = blocks[readers[entry] // _BLOCK] = True


@jit
def _draw_legal(
    code: np.ndarray,
    registers: np.ndarray,
    verdict: int,
    listed: np.ndarray,
    states: np.ndarray,
    rng: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Rejection sampling from `listed`, one try in each lane. A state may be left with no row."""
    size, tries = listed.shape[1], np.zeros(LANES, np.int64)
    for case in range(len(states)):
        for literal in range(states.shape[1]):
            for lane in range(LANES):
                registers[size + literal, lane] = states[case, literal]
        for _ in range(1 + len(listed) // 2):
            for lane in range(LANES):
                tries[lane] = below(rng, len(listed))
            for choice in range(size):
                for lane in range(LANES):
                    registers[choice, lane] = listed[tries[lane], choice]
            run(code, registers)
            for lane in range(LANES):
                rows[case] = tries[lane] if registers[verdict, lane] else rows[case]
            if rows[case] >= 0:
                break
