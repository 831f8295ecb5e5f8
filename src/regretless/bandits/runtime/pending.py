"""Pending decisions: those that wait for their reward, each with what the policy remembered."""

from array import array
from bisect import bisect_left
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from regretless.bandits.runtime.arms import NO_ARM, Arm
from regretless.saved_state import SavedState, State

MOST_OPEN = 100_000
"""Pending decisions with their memory. Older ones expire: they keep only their step and arm."""
MOST_EXPIRED = 2_000_000
"""Beyond so many, the older half of the expired decisions can no longer be rewarded."""
MOST_STEPS = 2**46
IN_PLACE = object()
"""Stands for a memory that is still in the policy's own fields."""


class _ArmAndNumber(NamedTuple):
    arm: Arm
    number: int


class Decision(_ArmAndNumber):
    """An arm, and the number by which its reward finds this decision again.

    `probability` is that with which the arm was drawn. Log it, to evaluate other policies later.
    `update` does not need it, and a decision unpacks and compares as the pair without it.

    >>> decision = Decision("red", 7, probability=0.25)
    >>> arm, number = decision
    >>> decision == Decision(arm, number)
    True
    """

    probability: float | None = None

    def __new__(cls, arm: Arm, number: int, probability: float | None = None) -> Self:
        decision = tuple.__new__(cls, (arm, number))
        decision.probability = probability
        return decision

    def __repr__(self) -> str:
        return f"Decision(arm={self.arm!r}, number={self.number!r}, probability={self.probability})"


class MemoryFormat(Protocol):
    """Turns what a policy remembers of its decisions into named arrays, and back."""

    def saved_memories(self, memories: list[Any]) -> State: ...

    def restored_memories(self, saved: SavedState, count: int) -> list[Any]: ...


def saved_memories(memories: Sequence[Any], form: MemoryFormat) -> State:
    """The state of a memory for each decision. Those that have none hold `None`."""
    present = [memory for memory in memories if memory is not None]
    remembered = np.array([memory is not None for memory in memories], bool)
    return {"remembered": remembered, "memory": form.saved_memories(present)}


def restored_memories(saved: SavedState, count: int, form: MemoryFormat) -> list[Any]:
    remembered = saved.flags("remembered", count).tolist()
    present = iter(form.restored_memories(saved.part("memory"), sum(remembered)))
    return [next(present) if has_one else None for has_one in remembered]


class PendingDecisions:
    """The decisions without a reward, by step. A step is a decision's count, from 1.

    A decision's memory is any object, such as its features. A policy that remembers in its own
    fields gives `copy_out`, which is called on the newest memory only when those are about to be
    overwritten. A reward that comes at once then costs no copy.

    >>> pending = PendingDecisions()
    >>> pending.add(0, "first"), pending.add(1, "second")
    (1, 2)
    >>> pending.close(1), pending.is_pending(1), pending.position_of(2)
    ('first', False, 1)
    """

    def __init__(self, copy_out: Callable[[Any], Any] | None = None) -> None:
        self.steps = 0
        self.newest = NO_ARM
        """The arm's position in the last decision, until that is shelved or closed."""
        self.shelved: OrderedDict[int, tuple[int, Any]] = OrderedDict()
        self._newest_memory: Any = None
        self._copy_out = copy_out
        self._by_arm: defaultdict[int, dict[int, None]] = defaultdict(OrderedDict)
        self._expired = _Expired()

    def add(self, position: int, memory: Any) -> int:
        """Open a decision for the arm at a position, and give its step."""
        if self.newest != NO_ARM:
            self.shelve()
        self.steps += 1
        self.newest, self._newest_memory = position, memory
        return self.steps

    def shelve(self) -> None:
        """File the newest decision with the others, if it is still open."""
        if self.newest != NO_ARM:
            self._file(self.steps, self.newest, self._copy())
            self.newest = NO_ARM

    def close(self, step: int, in_place: bool = False) -> Any:
        """End a decision's wait, and give its memory: `None` if it has expired.

        With `in_place`, a memory that has not been copied out is left where it is.
        """
        if step == self.steps and self.newest != NO_ARM:
            self.newest = NO_ARM
            return IN_PLACE if in_place and self._copy_out else self._copy()
        if step in self.shelved:
            return self._unfile(step)[1]
        self._expired.close(step)
        return None

    def latest_first(self, position: int) -> Iterator[int]:
        """The steps of an arm's pending decisions: the open ones backwards, then the expired."""
        if position == self.newest:
            yield self.steps
        yield from reversed(self._by_arm.get(position, ()))
        yield from self._expired.of(position)

    def oldest_first(self, position: int) -> Iterator[int]:
        """The steps of an arm's pending decisions."""
        yield from self._expired.of(position)
        yield from self._by_arm.get(position, ())
        if position == self.newest:
            yield self.steps

    def count_open(self, position: int) -> int:
        return len(self._by_arm.get(position, ())) + (position == self.newest)

    def open_counts(self) -> Iterator[tuple[int, int]]:
        """Positions with the count of their shelved decisions."""
        return ((position, len(steps)) for position, steps in self._by_arm.items())

    def is_open(self, step: int | None) -> bool:
        """Whether a decision is pending and has not expired."""
        return step in self.shelved or (step == self.steps and self.newest != NO_ARM)

    def position_of(self, step: int) -> int:
        """The arm of a pending decision, or `NO_ARM` if the decision is not pending."""
        if step == self.steps and self.newest != NO_ARM:
            return self.newest
        return self.shelved[step][0] if step in self.shelved else self._expired.position_of(step)

    def is_pending(self, step: int) -> bool:
        return self.position_of(step) != NO_ARM

    def is_forgotten(self, step: int) -> bool:
        """Whether a decision is too old to tell if it has had its reward."""
        return step <= self._expired.forgotten

    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The steps of all pending decisions, rising, and their arms' positions."""
        steps = np.append(self._expired.steps, [*self.shelved, self.steps])
        shelved = [position for position, _ in self.shelved.values()]
        positions = np.append(self._expired.positions, [*shelved, self.newest])
        return steps[positions != NO_ARM], positions[positions != NO_ARM]

    def saved_state(self, form: MemoryFormat) -> State:
        self.shelve()
        steps, positions = self.listed()
        return {
            "made": self.steps,
            "forgotten": self._expired.forgotten,
            "steps": steps,
            "arms": positions,
            "expired": len(steps) - len(self.shelved),
            **saved_memories([memory for _, memory in self.shelved.values()], form),
        }

    def restore_state(self, saved: SavedState, arms: int, form: MemoryFormat) -> None:
        self.steps = saved.integer("made", high=MOST_STEPS)
        self._expired.forgotten = saved.integer("forgotten", high=self.steps)
        steps = saved.integers("steps", None, low=1, high=self.steps).tolist()
        saved.require(np.diff(steps) > 0, "steps", "rise")
        positions = saved.integers("arms", len(steps), high=arms - 1).tolist()
        expired = saved.integer("expired", high=len(steps))
        self._expired.steps.extend(steps[:expired])
        self._expired.positions.extend(positions[:expired])
        memories = restored_memories(saved, len(steps) - expired, form)
        for row in zip(steps[expired:], positions[expired:], memories, strict=True):
            self._file(*row)

    def _copy(self) -> Any:
        return self._copy_out(self._newest_memory) if self._copy_out else self._newest_memory

    def _file(self, step: int, position: int, memory: Any) -> None:
        self.shelved[step] = position, memory
        self._by_arm[position][step] = None
        while self._is_full():
            oldest = next(iter(self.shelved))
            self._expired.add(oldest, self._unfile(oldest)[0])

    def _unfile(self, step: int) -> tuple[int, Any]:
        position, memory = self.shelved.pop(step)
        del self._by_arm[position][step]
        return position, memory

    def _is_full(self) -> bool:
        return len(self.shelved) > MOST_OPEN


class _Expired:
    """The steps of expired decisions, rising, and their arms' positions: `NO_ARM` once rewarded."""

    def __init__(self) -> None:
        self.steps, self.positions = array("q"), array("i")
        self.forgotten = 0
        self._searched: dict[int, int] = {}
        """For each arm, a place before which it does not occur."""

    def add(self, step: int, position: int) -> None:
        self.steps.append(step)
        self.positions.append(position)
        if len(self.steps) > MOST_EXPIRED:
            half = MOST_EXPIRED // 2
            self.forgotten = self.steps[half - 1]
            del self.steps[:half], self.positions[:half]
            self._searched.clear()

    def position_of(self, step: int) -> int:
        place = bisect_left(self.steps, step)
        found = place < len(self.steps) and self.steps[place] == step
        return self.positions[place] if found else NO_ARM

    def of(self, position: int) -> Iterator[int]:
        """The steps of an arm, rising."""
        place, first = self._searched.get(position, 0), True
        while place < len(self.positions):
            try:
                place = self.positions.index(position, place)
            except ValueError:
                place = len(self.positions)
            if first:
                self._searched[position], first = place, False
            if place < len(self.positions):
                yield self.steps[place]
            place += 1

    def close(self, step: int) -> None:
        self.positions[bisect_left(self.steps, step)] = NO_ARM
