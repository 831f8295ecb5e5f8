"""The values that `int` fluents can take, proven by interval arithmetic.

Each state fluent's set starts from its first value and grows step by step. A step bounds its next
value over the sets of its parents, and halves one parent's set after another until the bounds hold
no new value. An action fluent's set is what the preconditions may allow. The sets may be too
large, but never too small.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from regretless.errors import InputError
from regretless.rddl.expressions import Graph, Op
from regretless.rddl.reading.declarations import MAX_VALUES
from regretless.rddl.reading.integers import MAX_RANGE
from regretless.rddl.tape import Tape, run_on_intervals

_FAR = 2**40
_HALVINGS, _MAX_HALVINGS = 2_000, 100_000
"""For one value of a fluent in one step, and in all. Past that, the bounds are taken whole."""
_MAX_EVALUATIONS, _LATER_EVALUATIONS = 300_000, 10_000
"""Within the horizon, and past it to see whether the sets stop growing."""


class IntFluent(NamedTuple):
    name: str
    place: str
    node: int
    """The real input that stands for it."""
    first: int
    """A state fluent's value at the start, or an action fluent's default."""
    following: Mapping[int, int] | None = None
    """A state fluent's next values, each with its probability."""


class Ranges(NamedTuple):
    values: dict[str, tuple[int, ...]]
    unbounded: tuple[str, ...]
    """The fluents that have only the values which they can reach within the horizon."""


def ranges(
    graph: Graph,
    fluents: Sequence[IntFluent],
    groups: Sequence[tuple[Sequence[int], bool]],
    conditions: Sequence[int],
    horizon: float,
) -> Ranges:
    """The sets, given the `conditions` that hold wherever a step is taken.

    `groups` has each other variable's literals, and whether one of them always holds.
    """
    analysis = _Analysis(graph, fluents, groups, conditions)
    within, step, grown = None, 0, list[str]()
    try:
        while grown := analysis.step():
            if (step := step + 1) == horizon:
                within = analysis.values()
                analysis.limit = analysis.evaluations + _LATER_EVALUATIONS
    except InputError:
        if within is None:
            raise
        later = analysis.values()
        return Ranges(within, tuple(n for n in later if n in grown or later[n] != within[n]))
    return Ranges(analysis.values(), ())


class _Bounds:
    """Bounds on some expressions and on their conditions, from bounds on the leaves."""

    def __init__(self, graph: Graph, outputs: list[int], condition: int) -> None:
        self.leaves = _leaves(graph, [*outputs, condition])
        self.register = {leaf: place for place, leaf in enumerate(self.leaves)}
        self.tape = tape = Tape(graph, self.leaves, [condition, *outputs])
        self.low, self.high = tape.initial.copy(), tape.initial.copy()
        self.high[: tape.inputs] = 1
        self.seen: object = None
        """What the leaves' sets were when it was last asked."""

    def __call__(self) -> tuple[list[float], list[float]]:
        run_on_intervals(self.tape.code, self.low, self.high)
        return self.low[self.tape.outputs].tolist(), self.high[self.tape.outputs].tolist()

    def limit(self, leaf: int, least: float, most: float) -> None:
        self.low[self.register[leaf]], self.high[self.register[leaf]] = least, most


class _Analysis:
    def __init__(
        self,
        graph: Graph,
        fluents: Sequence[IntFluent],
        groups: Sequence[tuple[Sequence[int], bool]],
        conditions: Sequence[int],
    ) -> None:
        self.fluents, self.evaluations, self.limit = fluents, 0, _MAX_EVALUATIONS
        self.actions = [fluent for fluent in fluents if fluent.following is None]
        self.states = [fluent for fluent in fluents if fluent.following is not None]
        self.sets = {fluent.node: [fluent.first] for fluent in fluents}
        self.expanded: dict[int, set[int]] = {fluent.node: set() for fluent in self.states}
        self.bounds: dict[int, _Bounds] = {}
        self.parents: dict[int, list[int | tuple[list[int], np.ndarray]]] = {}
        """To halve in turn: an int fluent's node, or registers with a row for each value."""
        readers: dict[int, list[int]] = {}
        for condition in conditions:
            for leaf in _leaves(graph, [condition]):
                readers.setdefault(leaf, []).append(condition)
        for fluent in fluents:
            outputs = [node for pair in (fluent.following or {}).items() for node in pair]
            read = {fluent.node, *_leaves(graph, outputs)}
            near = graph.conjunction(rule for leaf in read for rule in readers.get(leaf, ()))
            self.bounds[fluent.node] = bounds = _Bounds(graph, [*outputs, fluent.node], near)
            parents = self.parents[fluent.node] = []
            parents += [action.node for action in self.actions if action.node in read]
            for literals, is_exhaustive in groups:
                if own := [bounds.register[leaf] for leaf in literals if leaf in read]:
                    is_whole = is_exhaustive and len(own) == len(literals)
                    parents.append((own, np.eye(len(own) + (not is_whole), len(own))))
            parents += [s.node for s in self.states if s.node in read and s is not fluent]

    def values(self) -> dict[str, tuple[int, ...]]:
        return {fluent.name: tuple(self.sets[fluent.node]) for fluent in self.fluents}

    def step(self) -> list[str]:
        """Add the values of one more step, and name the state fluents that have new ones."""
        self.allow_actions()
        following = {fluent.node: self.successors(fluent) for fluent in self.states}
        grown = [f.name for f in self.states if following[f.node] != self.sets[f.node]]
        self.sets |= following
        if (total := sum(map(len, self.sets.values()))) > MAX_VALUES:
            raise self.refusal(
                max(self.fluents, key=lambda fluent: len(self.sets[fluent.node])),
                f"and the other int fluents have {total:,} values; the limit is {MAX_VALUES:,}",
            )
        return grown

    def refusal(self, fluent: IntFluent, cause: str) -> InputError:
        return InputError(f"{fluent.place}: the int fluent {fluent.name!r} {cause}")

    def evaluated(self, fluent: IntFluent) -> tuple[list[float], list[float]]:
        self.evaluations += 1 + len(self.bounds[fluent.node].tape.code) // 1000
        if self.evaluations > self.limit:
            raise self.refusal(fluent, "takes too long to bound; give it limits in its cpf")
        return self.bounds[fluent.node]()

    # Actions

    def allow_actions(self) -> None:
        """Narrow each one's limits given the others', until none moves."""
        sizes = [
            [len(self.sets.get(n, ())) for n in self.bounds[a.node].leaves] for a in self.actions
        ]
        if sizes == [self.bounds[action.node].seen for action in self.actions]:
            return
        limits = {node: (own[0], own[-1]) for node, own in self.sets.items()}
        limits |= {action.node: (-_FAR, _FAR) for action in self.actions}
        for _ in range(4):
            before = dict(limits)
            for action in self.actions:
                bounds = self.bounds[action.node]
                for leaf in limits.keys() & bounds.register.keys():
                    bounds.limit(leaf, *limits[leaf])
                least, most = (self.extreme(action, *limits[action.node], s) for s in (1, -1))
                limits[action.node] = (action.first,) * 2 if least is None else (least, most)
            if limits == before:
                break
        for action in self.actions:
            least, most = limits[action.node]
            if most - least >= MAX_RANGE:
                raise self.refusal(
                    action,
                    f"needs action-preconditions that leave it at most {MAX_RANGE:,} values",
                )
            self.sets[action.node] = sorted({*self.sets[action.node], *range(least, most + 1)})
        for action in self.actions:
            bounds = self.bounds[action.node]
            bounds.seen = [len(self.sets.get(leaf, ())) for leaf in bounds.leaves]

    def extreme(self, action: IntFluent, least: int, most: int, side: int) -> Any:
        """The least or the greatest value that may be allowed, or `None` if none is."""
        self.bounds[action.node].limit(action.node, least, most)
        if self.evaluated(action)[1][0] <= 0:
            return None
        if least == most:
            return least
        middle = (least + most) // 2
        halves = [(least, middle), (middle + 1, most)][::side]
        found = (self.extreme(action, *half, side) for half in halves)
        return next((value for value in found if value is not None), None)

    # States

    def successors(self, fluent: IntFluent) -> list[int]:
        """A state fluent's set, with all that may follow it."""
        bounds, found = self.bounds[fluent.node], list(self.sets[fluent.node])
        others = [leaf for leaf in bounds.leaves if leaf in self.sets and leaf != fluent.node]
        for leaf in others:
            bounds.limit(leaf, self.sets[leaf][0], self.sets[leaf][-1])
        if (sizes := [len(self.sets[leaf]) for leaf in others]) != bounds.seen:
            bounds.seen, self.expanded[fluent.node] = sizes, set()
        fresh = [x for x in found if x not in self.expanded[fluent.node]]
        self.expanded[fluent.node].update(fresh)
        parents = [([bounds.register[fluent.node]], np.array(fresh, float)[:, None])]
        for parent in self.parents[fluent.node]:
            if isinstance(parent, int):
                parent = [bounds.register[parent]], np.array(self.sets[parent], float)[:, None]
            parents.append(parent)
        deadline = 0

        def search(depth: int, rows: np.ndarray) -> None:
            nonlocal deadline
            registers = parents[depth][0]
            bounds.low[registers], bounds.high[registers] = rows.min(axis=0), rows.max(axis=0)
            if depth == 0:
                deadline = min(self.evaluations + _HALVINGS, _MAX_HALVINGS)
            if not (new := self.new_values(fluent, found)):
                return
            while len(rows) == 1 and depth + 1 < len(parents) and self.evaluations < deadline:
                depth += 1
                registers, rows = parents[depth]
            if len(rows) > 1 and (depth == 0 or self.evaluations < deadline):
                search(depth, rows[: len(rows) // 2])
                search(depth, rows[len(rows) // 2 :])
                bounds.low[registers], bounds.high[registers] = rows.min(axis=0), rows.max(axis=0)
                return
            for least, most in new:
                if most - least < MAX_RANGE:
                    found[bisect_left(found, least) : bisect_right(found, most)] = range(
                        least, most + 1
                    )
                if most - least >= MAX_RANGE or len(found) > MAX_RANGE:
                    raise self.refusal(
                        fluent,
                        f"may take over {MAX_RANGE:,} values, which is the limit; keep it within "
                        "fewer by min and max in its cpf, or by state-invariants",
                    )

        if fresh:
            search(0, parents[0][1])
        return found

    def new_values(self, fluent: IntFluent, found: list[int]) -> list[tuple[int, int]]:
        """The bounds on those of its next values that may be outside `found`."""
        (_, *low), (allowed, *high) = self.evaluated(fluent)
        new = []
        for least, most, weight in zip(low[:-1:2], high[:-1:2], high[1::2], strict=True):
            if allowed <= 0 or weight <= 0:
                continue
            if least == most and abs(least) < _FAR and abs(least - round(least)) > 1e-9:
                raise self.refusal(fluent, f"may become {least:g}, which is no whole number")
            least = math.ceil(least - 1e-9) if abs(least) < _FAR else -_FAR
            most = math.floor(most + 1e-9) if abs(most) < _FAR else _FAR
            if bisect_right(found, most) - bisect_left(found, least) <= most - least:
                new.append((least, most))
        return new


def _leaves(graph: Graph, roots: Sequence[int]) -> list[int]:
    return [node for node in graph.below(roots) if graph.op[node] in (Op.LITERAL, Op.INPUT)]
