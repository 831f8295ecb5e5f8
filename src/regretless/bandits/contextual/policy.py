"""What every contextual policy offers for live use, on top of `LivePolicy`'s bookkeeping."""

import math
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from regretless import rng
from regretless.bandits.contextual.encoding import EMPTY, Encoder, Parsed, Row
from regretless.bandits.contextual.exploration import draw
from regretless.bandits.contextual.pending_features import (
    Memory,
    PendingFeatures,
    restored_rows,
    saved_rows,
    unpacked,
)
from regretless.bandits.runtime.arms import NO_ARM, Arm, Arms, arm_name
from regretless.bandits.runtime.live import PROPENSITY, LivePolicy
from regretless.bandits.runtime.pending import MOST_OPEN, Decision
from regretless.errors import InputError
from regretless.saved_state import SavedState, State

UNBOUNDED = -math.inf, math.inf
MOST_ARMS = 10_000
"""At one time. A removed arm leaves its place in the models to the next new one."""
SPARE_ROWS = 200
"""So many removed arms keep their places while they are owed rewards."""
MOST_BLIND = 0.05
"""While more than this share of the rewards find their features expired, none are used.

The late rewards may be the zeros, and the features would then be seen with clicks alone.
"""
_EXPIRED = (
    "so many decisions were waiting that the oldest have lost their features; report rewards "
    "sooner, or give the context again, as in update(decision, reward, context=...)"
)
SEARCHED = 1000
"""Of an arm's open decisions, when a reward comes with a context in place of its decision."""


class ContextualPolicy(LivePolicy):
    """Chooses an arm for a context, and learns from its reward. Threads can share it.

    A subclass writes `_predict`, `_observe` and `_reset_rows`. Its models know an arm by its row.
    """

    recycles_columns = False

    def __init__(self, arms: Arms, reward_range: tuple[float, float], seed: int | None) -> None:
        super().__init__(arms, reward_range, seed)
        if len(self.arm_set) > MOST_ARMS:
            raise InputError(f"arms: a contextual policy takes at most {MOST_ARMS:,}")
        self.visitors = Encoder(self.recycles_columns)
        self.arm_features = Encoder(self.recycles_columns)
        self.rows = np.arange(len(self.arm_set))
        """The row of each position in the arm set, or `NO_ARM` once another arm has taken it."""
        self.row_count = len(self.rows)
        self.blind_share = 0.0
        self._rng = rng.stream(seed, "policy")

    def decide(
        self,
        available: Iterable[Arm] | None = None,
        *,
        context: Any = None,
        arm_features: Any = None,
    ) -> Decision:
        """Draw an arm for a visitor, among those `available` if any are given.

        `context` is a dictionary or a vector of the visitor's features. `arm_features` maps each
        arm on offer to features of its own, which may differ from one decision to the next.
        """
        with self._lock:
            positions, parsed, offers = self._parse(available, context, arm_features)
            self._catch_up()
            visitor, features = self._admit(parsed, offers)
            _, probabilities = self._predict(self.rows[positions], visitor, features)
            place = draw(self._rng, probabilities)
            memory = visitor, features[place] if features else EMPTY
            return self._open(positions.item(place), probabilities.item(place), memory)

    def select(
        self,
        available: Iterable[Arm] | None = None,
        *,
        context: Any = None,
        arm_features: Any = None,
    ) -> Arm:
        """The arm of a new decision."""
        return self.decide(available, context=context, arm_features=arm_features).arm

    def probabilities(
        self,
        available: Iterable[Arm] | None = None,
        *,
        context: Any = None,
        arm_features: Any = None,
    ) -> dict[Arm, float]:
        """The probability with which `decide` would now draw each arm. Nothing changes."""
        return self._by_arm(1, available, context, arm_features)

    def predict(
        self,
        available: Iterable[Arm] | None = None,
        *,
        context: Any = None,
        arm_features: Any = None,
    ) -> dict[Arm, float]:
        """The reward that the model expects of each arm. Nothing changes."""
        return self._by_arm(0, available, context, arm_features)

    def update(
        self,
        arm: Arm | Decision,
        reward: float,
        propensity: float | None = None,
        *,
        context: Any = None,
        arm_features: Any = None,
    ) -> None:
        """Learn the reward of a decision, which remembers its features.

        For an arm that something else played, as in a log, give the `context`, and `arm_features`
        as `decide` takes them. The `propensity` is not needed, but says that no decision of this
        policy earned the reward. With a decision, features are used only if its own have expired.
        """
        if isinstance(arm, Decision) and context is None and arm_features is None:
            return super().update(arm, reward, propensity)
        with self._lock:
            if isinstance(arm, Decision):
                position, step = self._find(arm)
                if not self.pending.is_open(step) and self.arm_set.present[position]:
                    reward = self._reward(reward)
                    memory = self._memory(arm.arm, context, arm_features)
                    return self._receive(step, position, reward, 0.0, memory)
                return super().update(arm, reward, propensity)
            position = self.arm_set.position(arm)
            if context is None and arm_features is None:
                if propensity is None:
                    self._require_one_open(position)
                return super().update(arm, reward, propensity)
            reward = self._reward(reward)
            if propensity is not None:
                PROPENSITY.check(propensity)
            memory = self._memory(arm, context, arm_features)
            earner = self._step_with(position, memory) if propensity is None else None
            if earner is not None:
                return self._receive(earner, position, reward, 0.0)
            self.tally.add(position, reward)
            return self._learn(position, reward, 0.0, memory, False)

    def update_many(self, arms: Iterable[Arm | Decision], rewards: Iterable[float]) -> None:
        """`update` for each pair, whose order means nothing. If any is refused, none is learnt."""
        with self._lock:
            if isinstance(arms, Iterable) and not isinstance(arms, str | Decision):
                for arm in (arms := list(arms)):
                    if not isinstance(arm, Decision):
                        self._require_one_open(self.arm_set.position(arm))
            super().update_many(arms, rewards)

    # What a subclass writes.

    def _predict(
        self, rows: np.ndarray, visitor: Row, features: list[Row] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The expected reward of each of these arms, and the probability of playing it."""
        raise NotImplementedError

    def _observe(self, row: int, visitor: Row, features: Row, reward: float) -> None:
        raise NotImplementedError

    def _reset_rows(self, rows: np.ndarray) -> None:
        """Give these rows, old or new, to arms that have had no reward."""
        raise NotImplementedError

    def _admit(self, visitor: Parsed, offers: list[Parsed] | None) -> tuple[Row, list[Row] | None]:
        features = [self.arm_features.admit(offer) for offer in offers] if offers else None
        return self.visitors.admit(visitor), features

    # The bookkeeping.

    @cached_property
    def pending(self) -> PendingFeatures:
        return PendingFeatures()

    def _memory(self, arm: Arm, context: Any, arm_features: Any) -> Memory:
        _, parsed, offers = self._parse([arm], context, arm_features)
        visitor, features = self._admit(parsed, offers)
        return visitor, features[0] if features else EMPTY

    def _parse(
        self, available: Iterable[Arm] | None, context: Any, arm_features: Any
    ) -> tuple[np.ndarray, Parsed, list[Parsed] | None]:
        """The positions on offer, with their features and the visitor's. Nothing changes."""
        if available is not None and isinstance(available, Mapping):
            raise InputError("available: should be a list of arms; give features as context=...")
        positions = self._mask(available).nonzero()[0]
        try:
            visitor = self.visitors.parse(context)
        except InputError as error:
            raise InputError(f"context: {error}") from None
        if arm_features is None:
            return positions, visitor, None
        if hasattr(arm_features, "iloc") and arm_features.ndim == 2:  # a data frame
            arm_features = dict(
                zip(arm_features.index, arm_features.to_dict("records"), strict=True)
            )
        is_rows = isinstance(arm_features, list | np.ndarray) and np.iterable(arm_features)
        if is_rows and len(arm_features) == len(self.arms):
            arm_features = dict(zip(self.arms, arm_features, strict=True))
        if not isinstance(arm_features, Mapping):
            raise InputError(
                "arm_features: should map each arm to its features, or have a row for each of the"
                f" {len(self.arms):,} arms, not {arm_features!r:.80}"
            )
        given = {arm_name(arm): features for arm, features in arm_features.items()}
        offers = []
        for arm in map(self.arm_set.names.__getitem__, positions.tolist()):
            if arm not in given:
                raise InputError(f"arm_features: has none for {arm!r}; give None if it has none")
            try:
                offers.append(self.arm_features.parse(given[arm]))
            except InputError as error:
                raise InputError(f"arm_features[{arm!r}]: {error}") from None
        if len({length for *_, length in offers} - {0}) > 1:
            raise InputError("arm_features: the vectors should all have one length")
        return positions, visitor, offers

    def _by_arm(
        self, which: int, available: Iterable[Arm] | None, context: Any, arm_features: Any
    ) -> dict[Arm, float]:
        with self._lock:
            positions, visitor, offers = self._parse(available, context, arm_features)
            self._catch_up()
            values = self._preview(self.rows[positions], visitor, offers)[which]
            names = map(self.arm_set.names.__getitem__, positions.tolist())
            return dict(zip(names, values.tolist(), strict=True))

    def _preview(
        self, rows: np.ndarray, visitor: Parsed, offers: list[Parsed] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `_predict` would give once these were admitted."""
        return self._predict(rows, visitor[0], [offer[0] for offer in offers] if offers else None)

    def _has_features(self) -> bool:
        return bool(self.visitors.keys or self.arm_features.keys)

    def _require_one_open(self, position: int) -> None:
        if self._has_features() and (count := self.pending.count_open(position)) > 1:
            raise InputError(
                f"{count:,} decisions for {self.arm_set.names[position]!r} wait for a reward, each"
                " with its own features; give the decision that `decide` returned, or the context"
            )

    def _step_with(self, position: int, memory: Memory) -> int | None:
        """The latest open decision for an arm that had these features."""
        self.pending.shelve()
        wanted = [_as_dictionary(row) for row in memory]
        for step in islice(self.pending.latest_first(position), SEARCHED):
            _, remembered = self.pending.shelved.get(step, (NO_ARM, None))
            if remembered and [_as_dictionary(row) for row in remembered] == wanted:
                return step
        return None

    def _learn(
        self, position: int, reward: float, propensity: float, memory: Any, straggles: bool
    ) -> None:
        if self.blind_share or memory is None:
            blind = memory is None and len(self.pending.shelved) >= MOST_OPEN // 2
            self.blind_share += 0.01 * (blind - self.blind_share)
            if blind and self._has_features():
                warnings.warn(_EXPIRED, RuntimeWarning, stacklevel=1)
        if memory is None or self.blind_share > MOST_BLIND:
            memory = EMPTY, EMPTY
        if (row := self.rows.item(position)) != NO_ARM:
            self._observe(row, unpacked(memory[0]), unpacked(memory[1]), float(reward))

    def check_growth(self) -> None:
        if len(self.arm_set.positions) >= MOST_ARMS:
            raise InputError(f"a contextual policy takes at most {MOST_ARMS:,} arms at one time")

    def grow(self, count: int) -> None:
        present, known = self.arm_set.present, len(self.rows)
        new = known + np.flatnonzero(present[known:])[:MOST_ARMS]
        retired = np.flatnonzero(~present[:known] & (self.rows != NO_ARM))
        if len(retired) < SPARE_ROWS and self.row_count + len(new) <= MOST_ARMS:
            # The rewards that a removed arm is still owed teach the weights that the arms share.
            retired = retired[~np.array([*map(self._is_owed, retired.tolist())], bool)]
        retired = retired[: len(new)]
        fresh = np.append(self.rows[retired], self.row_count + np.arange(len(new) - len(retired)))
        self.rows = np.append(self.rows, np.full(count, NO_ARM))
        self.rows[retired], self.rows[new] = NO_ARM, fresh
        self.row_count += len(new) - len(retired)
        if len(fresh):
            self._reset_rows(fresh)

    def _is_owed(self, position: int) -> bool:
        held = self.reorder_buffer.held_by_arm if self.reorder_buffer else {}
        return bool(self.pending.count_open(position)) or position in held

    def reseed(self) -> None:
        self._rng = rng.stream(None)

    def saved_state(self) -> State:
        return super().saved_state() | {
            "rng": self._rng.copy(),
            "rows": self.rows.copy(),
            "blind_share": self.blind_share,
            "visitors": self.visitors.saved_state(),
            "arm_features": self.arm_features.saved_state(),
        }

    def restore_state(self, saved: SavedState) -> None:
        self.visitors.restore_state(saved.part("visitors"))
        self.arm_features.restore_state(saved.part("arm_features"))
        super().restore_state(saved)
        self._rng, self.blind_share = saved.stream("rng"), saved.real("blind_share", 0, 1)
        self.rows = saved.integers("rows", len(self.arm_set), low=NO_ARM, high=MOST_ARMS - 1)
        used = np.sort(self.rows[self.rows != NO_ARM])
        self.row_count = len(used)
        saved.require(used == np.arange(len(used)), "rows", "give each row to one arm")
        saved.require(self.rows[self.arm_set.present] != NO_ARM, "rows", "give each arm a row")

    def saved_memories(self, memories: list[Memory]) -> State:
        return {
            "visitors": saved_rows([visitor for visitor, _ in memories]),
            "arms": saved_rows([features for _, features in memories]),
        }

    def restored_memories(self, saved: SavedState, count: int) -> list[Memory]:
        visitors = restored_rows(saved.part("visitors"), count, len(self.visitors))
        arms = restored_rows(saved.part("arms"), count, len(self.arm_features))
        return list(zip(visitors, arms, strict=True))


def _as_dictionary(row: Row | bytes) -> dict[int, float]:
    columns, values = unpacked(row)
    return dict(zip(columns.tolist(), values.tolist(), strict=True))
