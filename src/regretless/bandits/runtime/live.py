"""What every policy offers for live use: checked input, late rewards, changing arms, saving."""

import math
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from regretless.archive import write_archive
from regretless.bandits import saving
from regretless.bandits.fields import LARGEST_REWARD
from regretless.bandits.runtime import forks
from regretless.bandits.runtime.arms import NO_ARM, Arm, Arms, ArmSet, arm_name
from regretless.bandits.runtime.matching import Matcher
from regretless.bandits.runtime.numbering import Numbering
from regretless.bandits.runtime.pending import Decision, PendingDecisions
from regretless.bandits.runtime.reordering import ReorderBuffer
from regretless.bandits.summary import Summary, Tally, summarise
from regretless.errors import InputError
from regretless.saved_state import SavedState, State
from regretless.settings import REQUIRED, Configurable, OpenProbability, Setting, declared

PROPENSITY = Setting("propensity", Annotated[float, Field(gt=0, le=1)], REQUIRED)
_NUMBER = Setting("a decision's number", int, REQUIRED)
_CONFIDENCE = Setting("confidence", OpenProbability, REQUIRED)
_PLAIN_NUMBERS = frozenset([float, int, bool])


class LivePolicy(Configurable):
    """The bookkeeping of a policy, however it chooses and learns. Threads can share it.

    A subclass writes `decide`, which holds `_lock` and calls `_mask`, `_catch_up` and `_open`; and
    `_learn`. It extends `grow`, `reseed`, `saved_state` and `restore_state` to what it keeps, and
    `saved_memories` and `restored_memories` if its decisions have a memory. Arms go by their
    positions in `arm_set`.
    """

    needs_propensity = False
    """Whether a reward is of no use without the probability that its arm had of being played."""
    needs_order = True
    """Whether the order in which rewards are learnt matters. It does not if they are summed."""
    children: tuple[Any, ...] = ()
    """A parent sets them before it calls this constructor."""
    is_child = False
    runs_user_code = False
    """Whether failures that could not be raised must be looked for with `raise_failure`."""

    def __init__(self, arms: Arms, reward_range: tuple[float, float], seed: int | None) -> None:
        self.arm_set = arms if isinstance(arms, ArmSet) else ArmSet(arms)
        self.reward_range = reward_range
        low, high = map(float, reward_range)
        self.accepted_rewards = max(low, -LARGEST_REWARD), min(high, LARGEST_REWARD)
        self.seeded = seed is not None
        self._lock = threading.RLock()
        forks.watch(self)

    @property
    def arms(self) -> list[Arm]:
        """The present arms."""
        return list(self.arm_set.positions)

    def update(self, arm: Arm | Decision, reward: float, propensity: float | None = None) -> None:
        """Learn the reward of a decision, or of one of an arm's decisions that has had none.

        For an arm that something else played, `propensity` is the probability that it had.
        """
        low, high = self.accepted_rewards
        if type(reward) not in _PLAIN_NUMBERS or not low <= reward <= high:
            reward = self._reward(reward)
        if propensity is not None:
            propensity = PROPENSITY.check(propensity)
        with self._lock:
            if isinstance(arm, Decision):
                position, step = self._find(arm)
            else:
                position, step = self.arm_set.position(arm), None
                if self._tracks_selections and propensity is None:
                    step = self.matcher.match(position, reward)
            if self.needs_propensity and not (propensity or self.pending.is_open(step)):
                raise self._no_propensity(position)
            self._receive(step, position, reward, propensity or 0.0)
            if self.runs_user_code:
                self.raise_failure()

    def update_many(self, arms: Iterable[Arm | Decision], rewards: Iterable[float]) -> None:
        """`update` for each pair, whose order means nothing. If any is refused, none is learnt."""
        arms, rewards = _listed("arms", arms), _listed("rewards", rewards)
        if len(arms) != len(rewards):
            raise InputError(f"there are {len(arms)} arms but {len(rewards)} rewards")
        with self._lock:
            decided, bare = self._check_batch(arms, rewards)
            if bare and self._tracks_selections:
                random = np.random.default_rng(self._batch_seed())
                matched, bare = self.matcher.spread(bare, decided.keys(), random)
                decided |= matched
            for position, reward in bare:
                self._receive(None, position, reward, 0.0)
            for step in sorted(decided):
                self._receive(step, *decided[step], 0.0)
            self._catch_up()
            self.raise_failure()

    def summary(self, confidence: float = 0.95, *, ignore_pending: bool = False) -> Summary:
        """Each arm's count, mean, interval and probability of being best, and any settled winner.

        With that `confidence`, all the intervals hold at all times, however often you look. They
        allow for whatever the pending decisions may pay. Set `ignore_pending` only if a reward's
        being late or missing has nothing to do with its value.
        """
        error = 1 - _CONFIDENCE.check(confidence)
        with self._lock:
            if self.is_child:
                raise InputError("a child shares its parent's rewards; ask the parent")
            return summarise(
                self.tally, self.arm_set, self.pending, self.reward_range, error, ignore_pending
            )

    def add_arm(self, arm: Arm | None = None) -> Arm:
        """Add an untried arm: the next number, unless a name is given."""
        with self._lock:
            if self.is_child:
                raise InputError("a child shares its parent's arms; add the arm to the parent")
            for policy in self.family():
                policy.check_growth()
            self.arm_set.add(len(self.arm_set) if arm is None else arm)
            self.grow(1)
            return self.arm_set.names[-1]

    def remove_arm(self, arm: Arm) -> None:
        """Never select an arm again. A `Decision` for it can still be rewarded."""
        with self._lock:
            self.arm_set.remove(arm)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that `regretless.load` needs to go on exactly from here, or nothing."""
        write_archive(path, *self.__reduce__()[1])

    def __reduce__(self) -> Any:
        with self._lock:
            return saving.copy_of, saving.snapshot(self)

    def __repr__(self) -> str:
        """The call that builds a policy like this one, without the settings left at default."""
        maker: Any = type(self)
        arms, defaults = self.arms, declared(maker)
        parts = [str(len(arms)) if arms == list(range(len(arms))) else _abridged(arms)]
        for name, value in self.settings.items():
            if name == "children":
                parts.append(f"children={_abridged([type(c).__name__ for c in self.children])}")
            elif name not in defaults or repr(value) != repr(defaults[name].default):
                parts.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(parts)})"

    # What a subclass writes or extends.

    def _learn(
        self, position: int, reward: float, propensity: float, memory: Any, straggles: bool
    ) -> None:
        """Take in a reward, in its own units.

        `memory` is `None` where no open decision earned the reward, and `propensity` 0 unless the
        caller gave one. A reward `straggles` if those of much later decisions have been learnt.
        """
        raise NotImplementedError

    def family(self) -> Iterator[Any]:
        """This policy and all its descendants, parents first."""
        yield self
        for child in self.children:
            yield from child.family()

    def learns_in_order(self) -> bool:
        """Whether rewards whose delay depends on their value are put in their decisions' order."""
        return any(policy.needs_order for policy in self.family())

    def check_growth(self) -> None:
        """Refuse a new arm, if this policy cannot take one."""

    def grow(self, count: int) -> None:
        """Make room in the whole family for arms that have joined the arm set."""

    def reseed(self) -> None:
        """Give the whole family new, unpredictable random streams."""

    def raise_failure(self) -> None:
        """Raise what went wrong in a user's code, since no exception can cross compiled code."""

    def saved_state(self) -> State:
        """Copies of all that has changed since it was built. The names are the file format."""
        pending, buffer = self.pending.saved_state(self), self.reorder_buffer
        return {
            "pending": pending,
            "numbering": self.numbering.array(self.pending.steps, pending["steps"]),
            "matching": self.matcher.saved_state(),
            "reordering": buffer and buffer.saved_state(len(self.arm_set), self),
            "tally": self.tally.saved_state(len(self.arm_set)),
        }

    def restore_state(self, saved: SavedState) -> None:
        """Take up what `saved_state` gave, in a policy that has just been built."""
        arms, pending = len(self.arm_set), self.pending
        pending.restore_state(saved.part("pending"), arms, self)
        series = saved.integers("numbering", None, 3, low=-(2**53), high=2**53)
        self.numbering.restore(series, pending.steps)
        self.matcher.restore_state(saved.part("matching"))
        if self.reorder_buffer:
            part = saved.part("reordering")
            self.reorder_buffer.restore_state(part, arms, self.accepted_rewards, pending, self)
        self.tally.restore_state(saved.part("tally"), arms, self.accepted_rewards)

    def saved_memories(self, memories: list[Any]) -> State:
        """The memories of so many decisions, as named arrays."""
        return {}

    def restored_memories(self, saved: SavedState, count: int) -> list[Any]:
        """The memories that `saved_memories` gave."""
        return [None] * count

    # The bookkeeping. Its parts are made when first needed, which most simulations never do.

    def diverge(self) -> None:
        """Make a copy independent of its original: its own numbers, and unless seeded, draws."""
        self.numbering.branch(self.pending.steps)
        if not self.seeded:
            self.reseed()

    @cached_property
    def pending(self) -> PendingDecisions:
        return PendingDecisions()

    @cached_property
    def numbering(self) -> Numbering:
        return Numbering()

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.pending)

    @cached_property
    def reorder_buffer(self) -> ReorderBuffer | None:
        return ReorderBuffer() if self.learns_in_order() else None

    @cached_property
    def tally(self) -> Tally:
        return Tally()

    @cached_property
    def _tracks_selections(self) -> bool:
        """Whether a bare arm's reward has to find its decision."""
        return True

    def _batch_seed(self) -> list[int]:
        """For the order in which a batch of bare arms is learnt."""
        return [self.pending.steps]

    def _mask(self, available: Iterable[Arm] | None) -> np.ndarray:
        """Which positions a decision may choose. Do not write to it."""
        return self.arm_set.present if available is None else self.arm_set.mask(available)

    def _catch_up(self) -> None:
        """Learn the rewards that were held only in case more of their batch would follow."""
        if self.reorder_buffer and self.reorder_buffer.held:
            self._learn_all(self.reorder_buffer.due(deciding=True))

    def _open(self, position: int, probability: float | None, memory: Any) -> Decision:
        """A new pending decision, whose `memory` comes back in `_learn`."""
        step = self.matcher.numbered = self.pending.add(position, memory)
        return Decision(self.arm_set.names[position], step + self.numbering.offset, probability)

    def _receive(
        self, step: int | None, position: int, reward: float, propensity: float, memory: Any = None
    ) -> None:
        """End the wait of a decision, if one earned the reward, and learn what is then due.

        `memory` stands in for the decision's own, if that has expired.
        """
        self.tally.add(position, reward)
        if step is None:
            self._learn(position, reward, propensity, None, False)
            return
        pending, buffer = self.pending, self.reorder_buffer
        self.tally.date(step, position, reward, bool(pending.shelved))
        if buffer is None or buffer.passes(step, position, reward):
            self._learn(position, reward, propensity, pending.close(step, True) or memory, False)
            return
        held = step, position, reward, propensity, pending.close(step) or memory
        self._learn_all(buffer.release(held))

    def _learn_all(self, released: Iterable[tuple[Any, bool]]) -> None:
        for (_, position, reward, propensity, memory), straggles in released:
            self._learn(position, reward, propensity, memory, straggles)

    def _reward(self, reward: Any) -> float:
        """A reward as a float, if it is a number in the range."""
        low, high = self.accepted_rewards
        try:
            if not isinstance(reward, str | bytes | np.complexfloating):
                # The nearest 32-bit float to a limit may lie just outside it.
                slack = 1e-7 * abs(float(reward)) if isinstance(reward, np.float32) else 0.0
                if math.isfinite(reward) and low - slack <= float(reward) <= high + slack:
                    return min(max(float(reward), low), high)
        except (TypeError, ValueError, ArithmeticError):
            pass
        raise InputError(
            f"reward: should be a number in the reward_range [{low:g}, {high:g}],"
            f" not {reward!r:.80}"
        )

    def _find(self, decision: Decision) -> tuple[int, int]:
        """The arm's position and the step of a decision that is pending."""
        (arm, number), pending = decision, self.pending
        if type(number) is not int:
            number = _NUMBER.check(number)
        step = self.numbering.step_of(number, pending.steps)
        if step is None:
            raise InputError(
                f"decision {number} was never made by this policy; it may be another policy's,"
                " or from after this one was saved"
            )
        position = pending.position_of(step)
        if position == NO_ARM:
            fault = "is too old" if pending.is_forgotten(step) else "has had its reward"
            raise InputError(f"decision {number} {fault}")
        chosen = self.arm_set.names[position]
        if chosen is not arm and chosen != arm_name(arm):
            raise InputError(f"decision {number} was {chosen!r}, not {arm!r}")
        return position, step

    def _check_batch(
        self, arms: list[Arm | Decision], rewards: list[float]
    ) -> tuple[dict[int, tuple[int, float]], list[tuple[int, float]]]:
        """Each item's position and reward: those of the decisions by step, and of the bare arms."""
        decided, bare, (low, high) = {}, [], self.accepted_rewards
        for arm, reward in zip(arms, rewards, strict=True):
            if type(reward) not in _PLAIN_NUMBERS or not low <= reward <= high:
                reward = self._reward(reward)
            if not isinstance(arm, Decision):
                bare.append((self.arm_set.position(arm), reward))
                continue
            position, step = self._find(arm)
            if step in decided:
                times = sum(isinstance(a, Decision) and self._find(a)[1] == step for a in arms)
                raise InputError(f"decision {arm.number} is in the batch {times} times")
            if self.needs_propensity and not self.pending.is_open(step):
                raise self._no_propensity(position)
            decided[step] = position, reward
        if self.needs_propensity:
            for position, count in Counter(p for p, _ in [*decided.values(), *bare]).items():
                if count > self.pending.count_open(position):
                    raise self._no_propensity(position)
        return decided, bare

    def _no_propensity(self, position: int) -> InputError:
        return InputError(
            f"{type(self).__name__} has no open decision for arm {self.arm_set.names[position]!r},"
            " so it needs the propensity: the probability that the arm had of being played"
        )


def _listed(name: str, items: Any) -> list[Any]:
    if isinstance(items, np.ndarray) and items.dtype != np.float32:
        items = items.tolist()
    if isinstance(items, str | Decision) or not isinstance(items, Iterable):
        raise InputError(f"{name}: should be a list, not {items!r:.80}")
    return list(items)


def _abridged(items: list[Any]) -> str:
    return repr(items) if len(items) <= 8 else f"{items[:6]!r}"[:-1] + f", … {len(items)} in all]"
