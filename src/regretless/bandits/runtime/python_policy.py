"""A user's plain-Python policy, called back from compiled code."""

import ctypes
import inspect
from numbers import Integral
from typing import Any

import numpy as np
from numba import types

from regretless.bandits.fields import Scratch
from regretless.bandits.picking import any_of
from regretless.bandits.policy import Policy
from regretless.bandits.runtime.arms import NO_ARM, Arms
from regretless.bandits.runtime.state import Address, Operation
from regretless.errors import InputError

_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
_call_back = Operation(types.int64, types.int64).call


class PythonPolicy(Policy):
    """Wraps any object with `select()` and `update(arm, reward)`, over arms numbered from 0.

    It gets rewards as they were paid. If its `select` takes `available`, that lists the arms
    it may choose. Once it has raised, it is left alone until `raise_failure` reports that.
    """

    needs_bounds = False

    def __init__(self, learner: Any, arms: Arms, reward_range: tuple[float, float]) -> None:
        self.learner = learner
        self.name = f"{type(learner).__module__}:{type(learner).__qualname__}"
        if not all(callable(getattr(learner, name, None)) for name in ("select", "update")):
            raise InputError(f"{self.name} should have select() and update(arm, reward)")
        if list(inspect.signature(learner.update).parameters)[:1] == ["reward"]:
            raise InputError(f"{self.name}: update should take the arm first, and then the reward")
        self._takes_available = "available" in inspect.signature(learner.select).parameters
        self._failure: BaseException | None = None
        self._callbacks = [_Callback(self._guarded(task)) for task in (self._select, self._update)]
        select, update = (
            Address(ctypes.cast(c, ctypes.c_void_p).value or 0) for c in self._callbacks
        )
        super().__init__(
            arms,
            reward_range,
            0,
            select=select,
            update=update,
            failed=0,
            offered=Scratch(True),
            repeats=0,
            answer=NO_ARM,
        )

    @staticmethod
    def choose(state: Any, available: np.ndarray) -> int:
        if state.answer != NO_ARM:
            return state.answer
        for arm in range(len(available)):
            state.offered[arm] = available[arm]
        arm = 0 if state.failed else _call_back(state.select, 0, (np.int64(0),))
        arm = any_of(available, state.rng) if state.failed else arm
        state.answer = arm if state.repeats else NO_ARM
        return arm

    def probability_of(self, position: int, available: np.ndarray) -> float:
        """Its random numbers are its own, so a parent's probability is that given its answer."""
        return float(position == self.state.proposed)

    @staticmethod
    def learn(state: Any, arm: int, reward: float) -> None:
        if not state.failed:
            _call_back(state.update, 0, (arm,))

    def is_users(self) -> bool:
        return True

    def check_growth(self) -> None:
        raise InputError(f"{self.name} is plain Python, and cannot take new arms")

    def take_failure(self) -> BaseException | None:
        failure, self._failure = self._failure, None
        if failure is not None:
            self.state.failed = 0
        return failure

    def _guarded(self, task: Any) -> Any:
        def call(_: int, arm: int) -> int:
            try:
                return task(arm)
            except BaseException as error:  # Ctrl-C too
                self._failure, self.state.failed = error, 1
                return 0

        return call

    def _select(self, _: int) -> int:
        offered = self.state.offered
        if self._takes_available:
            arm = self.learner.select(available=np.flatnonzero(offered).tolist())
        else:
            arm = self.learner.select()
        if not (isinstance(arm, Integral) and 0 <= int(arm) < len(offered) and offered[int(arm)]):
            raise self.bad_choice(type(self.learner), arm)
        return int(arm)

    def _update(self, arm: int) -> int:
        self.learner.update(arm, self.state.raw_reward)
        return 0
