"""What one decision of a search may take."""

import math
from collections.abc import Callable

from regretless.rddl.circuits.circuit import WIDTH

DEFAULT_SECONDS = 0.1
_GATES_PER_SECOND = 3e9
"""A typical speed, by which work is portioned. The clock says when to stop."""


class Budget:
    """Seconds or simulations of a plan, counted from now. A round simulates one in each lane."""

    def __init__(
        self, seconds: float | None, simulations: int | None, clock: Callable[[], float]
    ) -> None:
        self.seconds = seconds or (math.inf if simulations else DEFAULT_SECONDS)
        self.simulations = simulations or math.inf
        self.rounds, self.spent = self.simulations / WIDTH, 0.0
        self.gates = self.seconds * _GATES_PER_SECOND
        self._clock, self._start = clock, clock()

    @property
    def share(self) -> float:
        """The share that is used."""
        return max((self._clock() - self._start) / self.seconds, self.spent / self.rounds)

    def affords(self, gates: float) -> float:
        """About how many rounds of so many gates the whole budget holds."""
        return min(self.gates / gates, self.rounds)
