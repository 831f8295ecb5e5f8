"""The Lagrangian bound of a restless bandit: variables that share nothing but each step's budget.

Charge λₜ ≥ 0 for each unit spent at step t, and pay back λₜ B. A policy that keeps the budget B
loses nothing by that, and the variables can now be solved one by one (Whittle 1988; Hawkins 2003):

    V*(s) ≤ Σₜ γᵗ λₜ B + Σᵢ V₀ⁱ(sᵢ),    Vₜⁱ(s) = max over a of r − λₜ cost + γ E Vₜ₊₁ⁱ

That holds for any multipliers. The best constant one is found first. Those of the first steps are
then set free, by quasi-Newton steps on a version of the bound with a soft maximum. With a horizon,
all of its steps are free, and nothing comes after them.
"""

import numpy as np
from scipy import optimize, sparse

from regretless.errors import InputError
from regretless.models.factored import FactoredMDP
from regretless.models.structure import spending_limit
from regretless.models.tabular import MDP
from regretless.planning.factored.value_function import ValueFunction
from regretless.planning.solution import ToleranceError
from regretless.planning.solve import solve

FREE_STEPS = 40
TEMPERATURES = (0.03, 0.003)
"""Of the soft maximum, as shares of the spread of the rewards."""
COLDER = (3e-4, 3e-5)
"""Further ones for a horizon, within which the states that set that spread may never be reached."""


def solve_relaxation(model: FactoredMDP, discount: float, horizon: int | None) -> ValueFunction:
    """The bound, as a function that holds in every state and is lowest at the model's start."""
    if any(model.contexts.parents):
        raise InputError(
            "model: the Lagrangian bound needs variables without parents; use upper_bound"
        )
    arms = _Arms(model, discount, horizon)
    constant = arms.best_constant()
    tail, multipliers = arms.tail(constant), np.full(horizon or FREE_STEPS, constant)
    candidates = [multipliers]
    temperatures = TEMPERATURES + COLDER if horizon else TEMPERATURES
    for temperature in temperatures if constant or arms.cost.any() else ():
        candidates.append(arms.descend(candidates[-1], tail, constant, temperature))
    bounds = [arms.bound(multipliers, tail, constant) for multipliers in candidates]
    return min(bounds, key=lambda bound: float(bound.mean(model.start)))


class _Arms:
    """The kinds of variable, with their values laid end to end as the states of one MDP."""

    def __init__(self, model: FactoredMDP, discount: float, horizon: int | None) -> None:
        structure, self.discount, self.horizon = model.structure, discount, horizon
        keys = np.column_stack([structure.group, model.contexts.first_row])
        _, examples, kind = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self._sizes, sizes = structure.sizes, structure.sizes[examples]
        self._first = (sizes.cumsum() - sizes)[kind.ravel()]
        exists = np.arange(model.start.shape[1]) < sizes[:, None]
        start = np.zeros(exists.shape)
        np.add.at(start, kind.ravel(), model.start)
        self.start, groups = start[exists], structure.group[examples]
        self.reward = np.where(structure.possible, model.reward, -np.inf)[groups][exists]
        self.cost, self.budget = structure.cost[groups][exists], spending_limit(structure.budget)
        if structure.single_action:
            self.cost, self.budget = 1.0 * (np.indices(self.cost.shape)[1] > 0), 1.0
        if self.budget == np.inf:
            self.cost, self.budget = 0 * self.cost, 0.0
        tables = (model.table(one).reshape(-1, structure.sizes[one]) for one in examples)
        self.matrix = sparse.csr_array(sparse.block_diag(list(map(sparse.coo_array, tables))))
        self._spread = float(np.ptp(self.reward[np.isfinite(self.reward)])) or 1.0

    def tail(self, multiplier: float) -> np.ndarray:
        """No less than the optimal values after the free steps, under a constant multiplier."""
        if self.horizon:
            return np.zeros(len(self.start))
        model = MDP.from_arrays(self.matrix, self.reward - multiplier * self.cost, "sas")
        try:
            found = solve(model, discount=self.discount, threads=1)
        except ToleranceError as refusal:
            found = refusal.solution
        return found.values + found.error_bound

    def best_constant(self) -> float:
        """The bound is convex in it, and rises once no action is worth its cost."""
        if not self.cost.any():
            return 0.0

        def bound(logarithm: float) -> float:
            multiplier = np.exp(logarithm)
            every = np.full(self.horizon or 0, multiplier)
            paid_back, values = self._backed_up(every, self.tail(multiplier), multiplier)
            return paid_back + self.start @ values

        steps = self.horizon or 1 / (1 - self.discount)
        most = self._spread * steps / self.cost[self.cost > 0].min()
        least = 1e-9 * self._spread / self.cost.max()
        return float(np.exp(optimize.fminbound(bound, np.log(least), np.log(most), xtol=1e-4)))

    def descend(
        self, multipliers: np.ndarray, tail: np.ndarray, constant: float, temperature: float
    ) -> np.ndarray:
        """Better multipliers. The slope in λₜ is γᵗ times the budget less the expected spending."""
        weights, softness = self.discount ** np.arange(len(multipliers)), temperature * self._spread
        unit = np.maximum(constant, softness / self.cost.max()) / np.sqrt(np.maximum(weights, 1e-6))
        size = self.start.sum() * self._spread

        def soft_bound(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values, policies, occupancy, spent = tail, [], self.start, []
            for multiplier in (scaled * unit)[::-1]:
                q_values = self._q_values(multiplier, values)
                best = q_values.max(axis=1)
                odds = np.exp((q_values - best[:, None]) / softness)
                values = best + softness * np.log(total := odds.sum(axis=1))
                policies.append(odds / total[:, None])
            for policy in reversed(policies):
                pairs = (occupancy[:, None] * policy).ravel()
                spent.append(pairs @ self.cost.ravel())
                occupancy = pairs @ self.matrix
            bound = self.start @ (values - tail) + self.budget * weights @ (scaled * unit)
            return bound / size, unit * weights * (self.budget - np.array(spent)) / size

        bounds, options = [(0, None)] * len(multipliers), {"maxfun": 60}
        found = optimize.minimize(
            soft_bound, multipliers / unit, jac=True, bounds=bounds, options=options
        )
        return np.maximum(found.x * unit, 0)

    def bound(self, multipliers: np.ndarray, tail: np.ndarray, constant: float) -> ValueFunction:
        """The formula above, with an allowance for rounding."""
        paid_back, values = self._backed_up(multipliers, tail, constant)
        size = paid_back + len(self._sizes) * (np.abs(values).max() + np.abs(tail).max())
        places = zip(self._first, self._sizes, strict=True)
        tables = [values[first : first + count] for first, count in places]
        return ValueFunction(paid_back + 1e-11 * size, [(v,) for v in range(len(tables))], tables)

    def _backed_up(
        self, multipliers: np.ndarray, tail: np.ndarray, constant: float
    ) -> tuple[float, np.ndarray]:
        """Σₜ γᵗ λₜ B, and V₀."""
        values = tail
        paid_back = 0.0 if self.horizon else constant * self.budget / (1 - self.discount)
        for multiplier in multipliers[::-1]:
            values = self._q_values(multiplier, values).max(axis=1)
            paid_back = multiplier * self.budget + self.discount * paid_back
        return paid_back, values

    def _q_values(self, multiplier: float, values: np.ndarray) -> np.ndarray:
        later = (self.matrix @ values).reshape(self.cost.shape)
        return self.reward - multiplier * self.cost + self.discount * later
