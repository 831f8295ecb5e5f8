"""The Bayesian linear regression of a reward that is a sum of terms, on the terms' features."""

import math

import numpy as np
import scipy.linalg

from regretless.saved_state import SavedState

MOST_FEATURES = 2000
_LEAST_RIDGE = 1e-10
"""As a share of the largest sum of squares. It settles what the data leave open."""


class RewardRegression:
    """Least squares of a step's reward on its features.

    The reward is the last row and column of `moments`, the sum over the steps of the outer product
    of (features, reward) with itself.
    """

    def __init__(self, features: int, terms: int, largest: float = 0.0) -> None:
        self._terms, self._largest = terms, largest
        self.moments = np.zeros((features + 1, features + 1))
        self.steps = 0

    def add(self, features: np.ndarray, reward: float) -> None:
        """Add one step."""
        sums = np.append(features, reward)
        used = sums.nonzero()[0]
        self.moments[used[:, None], used] += sums[used, None] * sums[used]
        self.steps += 1

    @property
    def scale(self) -> float:
        """A term's share of the largest reward, if that is declared, or of a usual one."""
        usual = math.sqrt(self.moments[-1, -1] / max(self.steps, 1))
        return max(usual, self._largest) / self._terms or 1.0

    def weights(self) -> np.ndarray:
        """Those that fit best."""
        return self._solve(0.0)[0]

    def noise(self) -> float:
        """The standard deviation of what the fit leaves unexplained."""
        weights = self.weights()
        unexplained = max(self.moments[-1, -1] - weights @ self.moments[-1, :-1], 0.0)
        return math.sqrt(unexplained / max(self.steps - len(weights), 1))

    def drawn_weights(self, random: np.random.Generator) -> np.ndarray:
        """A draw from the posterior, for weights that are normal with a deviation of `scale`."""
        weights, root, ridge = self._solve((self.noise() / self.scale) ** 2)
        spread = scipy.linalg.solve_triangular(root, random.standard_normal(len(weights)))
        return weights + self.scale * math.sqrt(ridge) * spread

    def restore_state(self, saved: SavedState) -> None:
        """Take up the arrays `reward_moments` and `steps`."""
        moments = saved.reals("reward_moments", *self.moments.shape)
        tolerance = 1e-12 * len(moments) * np.abs(moments).max()
        is_sum_of_squares = np.linalg.eigvalsh(moments, "U").min() >= -tolerance
        saved.require(is_sum_of_squares, "reward_moments", "be positive semidefinite")
        self.moments, self.steps = moments, saved.integer("steps", high=2**53)

    def _solve(self, ridge: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The weights, the Cholesky factor behind them, and the ridge that was used."""
        gram = self.moments[:-1, :-1]
        ridge = max(ridge, _LEAST_RIDGE * gram.max(initial=1.0))
        root = scipy.linalg.cholesky(gram + ridge * np.eye(len(gram)))
        return scipy.linalg.cho_solve((root, False), self.moments[-1, :-1]), root, ridge
