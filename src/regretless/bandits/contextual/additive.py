"""An additive reward model that finds out which features matter.

It is the regression of `regression.py` on the terms of `basis.py`. The weights of one feature have
one prior variance, set by marginal likelihood: automatic relevance determination (MacKay 1992).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from regretless.bandits.contextual import regression
from regretless.bandits.contextual.basis import (
    HAT,
    KIND,
    group_keys,
    is_block,
    plain_count,
    term_keys,
)
from regretless.bandits.contextual.history import rows_by_arm
from regretless.bandits.runtime.arms import NO_ARM
from regretless.saved_state import SavedState, State

MOST_CELLS = 2**21
"""In the covariances of all the arms. With more arms, each has fewer weights of its own."""
MOST_OWN = 320
MOST_MAIN_EFFECTS = 64
MOST_ARM_TERMS = 256
MOST_INTERACTIONS = 400
FLOOR = 0.1
EARLY = 100.0
"""After n rewards a variance is at least FLOOR / n + EARLY / n²."""
INTERACTION = 0.2
"""A feature that moves all the arms is expected to move them apart, by this share of variance."""
BLOCK = 4.0
"""A block's indicator has so many times any feature's variance, so it explains a shift first."""
ARM_FLOOR = 1.0
"""That of the arms' own means is at least this / √n, so that no arm is given up for its peers."""


class Layout(NamedTuple):
    """The weights: first each arm's own, and then the shared ones."""

    own: int
    pairs: np.ndarray
    """For each shared weight, a term of the visitor's and one of the arm's."""
    keys: np.ndarray
    groups: np.ndarray
    is_hat: np.ndarray
    is_block: np.ndarray
    features: int
    """How many groups the visitors' plain terms form, with those that got no weights."""


def layout(arms: int, visitor: np.ndarray, arm: np.ndarray, own: int = 0) -> Layout:
    """The weights for two bases. The terms that come first in a basis are served first."""
    plain, arm_plain = plain_count(visitor), plain_count(arm)
    crossed = np.indices((plain - 1, arm_plain - 1)).reshape(2, -1).T + 1
    crossed = crossed[np.argsort(crossed.max(axis=1), kind="stable")[:MOST_INTERACTIONS]]
    pairs = [(i, 0) for i in range(min(plain, MOST_MAIN_EFFECTS))]
    pairs += [(0, j) for j in range(1, min(len(arm), MOST_ARM_TERMS))]
    pairs += [(i, j) for i, j in crossed.tolist()]
    cells = MOST_CELLS // arms
    own = own or max(min(len(visitor), MOST_OWN, int(cells**0.5), cells // len(pairs)), 1)
    i, j = np.array(pairs).T
    is_shared_block = np.where(j == 0, is_block(visitor)[i], is_block(arm)[j] & (i == 0))

    def combined(of_visitor: np.ndarray, of_arm: np.ndarray) -> np.ndarray:
        shared = of_visitor[i] + (of_arm[j] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        return np.concatenate([of_visitor[:own], shared])

    return Layout(
        own,
        np.array(pairs),
        combined(term_keys(visitor), term_keys(arm)),
        combined(group_keys(visitor), group_keys(arm)),
        np.concatenate([visitor[:own, KIND] == HAT, arm[j, KIND] == HAT]),
        np.concatenate([is_block(visitor)[:own], is_shared_block]),
        len(np.unique(group_keys(visitor[:plain]))),
    )


class Sums(NamedTuple):
    """Sufficient statistics: Σ x [x, z, reward]ᵀ for each arm, and Σ [z, reward] [z, reward]ᵀ."""

    own: np.ndarray
    shared: np.ndarray


class AdditiveModel:
    """Learns each reward at once, and is fitted afresh to all of them from time to time."""

    def __init__(self, arms: int, visitor: np.ndarray, arm: np.ndarray) -> None:
        self.layout = layout(arms, visitor, arm)
        self.archive = _no_sums(arms, self.layout)
        """Of the rewards that have left the history."""
        self.variances = np.ones(len(self.layout.keys))
        """Of the prior, in units of the noise's."""
        self.signal = 0.0
        """The variance that the visitors' features are expected to explain, likewise."""
        self.posterior = regression.prior(arms, *np.split(self.variances, [self.layout.own]))

    def predict(
        self, arms: np.ndarray, x: np.ndarray, f: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return regression.predict(*self.posterior, self.layout.pairs, arms, x, f)

    def learn(self, arm: int, x: np.ndarray, f: np.ndarray, reward: float) -> tuple[float, float]:
        return regression.learn(*self.posterior, self.layout.pairs, arm, x, f, reward)

    def add_to(
        self, sums: Sums, arms: np.ndarray, x: np.ndarray, f: np.ndarray, rewards: np.ndarray
    ) -> Sums:
        """Add rewards, with their arms and terms, to the sums."""
        own, (i, j) = self.layout.own, self.layout.pairs.T
        for arm, rows in rows_by_arm(arms).items():
            visitors = x[rows]
            shared = visitors[:, i] * f[rows][:, j]
            part = np.column_stack([visitors[:, :own], shared, rewards[rows]])
            products = part.T @ part
            if arm != NO_ARM:  # a retired arm still teaches the shared weights
                sums.own[arm] += products[:own]
            sums.shared[:] += products[own:, own:]
        return sums

    def reset_arms(self, fresh: np.ndarray) -> None:
        own = self.variances[: self.layout.own]
        self.posterior = regression.with_fresh_arms(self.posterior, fresh, own)
        self.archive = self.archive._replace(own=regression.with_rows(self.archive.own, fresh, 0))

    def saved_state(self) -> State:
        return {
            "own": self.layout.own,
            "variances": self.variances.copy(),
            "signal": self.signal,
            "own_sums": self.archive.own.copy(),
            "shared_sums": self.archive.shared.copy(),
            **regression.saved_posterior(self.posterior),
        }

    def restore_state(
        self, saved: SavedState, arms: int, visitor: np.ndarray, arm: np.ndarray
    ) -> None:
        own = saved.integer("own", low=1, high=len(visitor))
        self.layout = layout(arms, visitor, arm, own)
        shared = len(self.layout.pairs)
        self.variances = saved.reals("variances", own + shared, low=1e-30, high=1e30)
        self.signal = saved.real("signal", low=0)
        self.archive = Sums(
            saved.reals("own_sums", arms, own, own + shared + 1),
            saved.reals("shared_sums", shared + 1, shared + 1),
        )
        self.posterior = regression.restored_posterior(
            saved, regression.Posterior, arms, own, shared
        )

    def screen(
        self, basis: np.ndarray, arms: np.ndarray, x: np.ndarray, rewards: np.ndarray
    ) -> np.ndarray | None:
        """If not every term can have its weights, an order with the most promising first.

        A term's promise is its χ² against each arm's rewards (Fan and Lv 2008), plus the χ² that
        its present prior variance stands for.
        """
        plain = plain_count(basis)
        if plain <= min(MOST_MAIN_EFFECTS, math.isqrt(MOST_CELLS // len(self.archive.own))):
            return None
        promise, noise = np.zeros(plain), rewards.var() or 1.0
        for rows in rows_by_arm(arms).values():
            terms = x[rows, :plain] - x[rows, :plain].mean(axis=0)
            promise += (rewards[rows] @ terms) ** 2 / (noise * (np.square(terms).sum(axis=0) + 1))
        known = dict(zip(self.layout.groups.tolist(), self.variances.tolist(), strict=True))
        variances = [known.get(group, 0.0) for group in group_keys(basis[:plain]).tolist()]
        promise += np.square(x[:, :plain]).sum(axis=0) * variances
        order = np.arange(len(basis))
        order[1:plain] = 1 + np.argsort(-promise[1:], kind="stable")
        return order

    def rearrange(self, arms: int, visitor: np.ndarray, arm: np.ndarray) -> None:
        """Change the bases. In the archive, a new term counts as having been 0."""
        old, new = self.layout, layout(arms, visitor, arm)
        archive = _no_sums(arms, new)
        if self.archive.shared.any():
            _, source, target = np.intersect1d(old.keys, new.keys, return_indices=True)
            source, target = np.append(source, len(old.keys)), np.append(target, len(new.keys))
            own, had = target < new.own, np.arange(len(self.archive.own))
            archive.own[np.ix_(had, target[own], target)] = self.archive.own[
                np.ix_(had, source[own], source)
            ]
            source, target = source[~own] - old.own, target[~own] - new.own
            archive.shared[np.ix_(target, target)] = self.archive.shared[np.ix_(source, source)]
        known = dict(zip(old.groups.tolist(), self.variances.tolist(), strict=True))
        first = 1 / len(np.unique(new.groups))
        self.variances = np.array([known.get(group, first) for group in new.groups.tolist()])
        self.layout, self.archive = new, archive

    def fit(self, arms: np.ndarray, x: np.ndarray, f: np.ndarray, rewards: np.ndarray) -> None:
        """Fit the prior and the posterior to the archive and these rewards."""
        sums = self.add_to(Sums(*map(np.copy, self.archive)), arms, x, f, rewards)
        count = max(sums.shared[0, 0], 1)
        mean = sums.shared[0, -1] / count
        sums.own[:, :, -1] -= mean * sums.own[:, :, 0]
        sums.shared[:, -1] -= mean * sums.shared[:, 0]
        sums.shared[-1] -= mean * sums.shared[0]
        self.posterior, squares = solve(sums, self.variances)
        if squares > 0:
            self._estimate_variances(squares / count, count)
            self.posterior, squares = solve(sums, self.variances)
        own = self.layout.own
        varying = np.where(self.layout.is_block, 0, self.variances)[1:own]
        self.signal = abs(np.einsum("aii,i->", sums.own[:, 1:, 1:own], varying)) / count
        self.posterior.shared_mean[0] += mean  # the constant's; u − G β has to stay as it is
        self.posterior.own_mean[:] += mean * self.posterior.coupling[:, :, 0]

    def _estimate_variances(self, noise: float, count: float) -> None:
        """A step of Fisher scoring on the marginal likelihood, for each group of weights.

        With Γ = I − posterior covariance / prior variance τ², the step is
        τ² ← τ² (1 + (Σ weight² / τ² − tr Γ) / tr Γ²). It is then reduced by a standard error, or
        more among many features, so that noise gets 0. But it stays above the median feature's, in
        case all matter a little.
        """
        u, root, coupling, beta, shared_root = self.posterior
        own, deviations = self.layout.own, np.sqrt(self.variances)[:, None]
        roots = np.concatenate([root, coupling @ shared_root], axis=2) / deviations[:own]
        traces, square_traces = np.hstack(
            [_determined(roots), _determined(shared_root[None] / deviations[own:])]
        )
        squares = np.concatenate([np.square(u - coupling @ beta).sum(axis=0), beta**2]) / noise
        _, first, groups = np.unique(self.layout.groups, return_index=True, return_inverse=True)
        old = self.variances[first]
        trace, square_trace, squares = (
            np.bincount(groups, part) + 1e-12 for part in (traces, square_traces, squares)
        )
        estimates = old * (1 + (squares / old - trace) / square_trace)
        determined = np.clip(square_trace / trace, 0, 1)
        errors = old * np.sqrt(2 / square_trace) * (1 - determined)
        threshold = max(math.log(self.layout.features) - 3, 1)
        variances = np.maximum(estimates - threshold * errors, old * determined / 4)
        kinds = (self.layout.is_hat + 2 * (np.arange(len(groups)) >= own))[first]
        kinds[groups[[0, own]]] = -1
        for kind in range(4):
            if np.sum(alike := kinds == kind) >= 3:
                left_out = self.layout.features - 1 - alike.sum() if kind % 2 == 0 else 0
                usual = np.median(np.append(estimates[alike], np.zeros(max(left_out, 0))))
                variances[alike] = np.maximum(variances[alike], usual)
        variances = np.minimum(variances, 10 * old + 3 * errors.clip(max=0.1))
        self.variances = np.clip(variances, FLOOR / count + EARLY / count**2, 1e3)[groups]
        i, j = self.layout.pairs.T
        mains = np.flatnonzero((i > 0) & (i < own) & (j == 0))
        np.maximum.at(self.variances, i[mains], INTERACTION * self.variances[own + mains])
        for part in slice(1, own), slice(own + 1, None):
            variances, blocks = self.variances[part], self.layout.is_block[part]
            least = min(BLOCK * variances[~blocks].max(initial=0), 1e3)
            variances[blocks] = np.maximum(variances[blocks], least)
        self.variances[0] = max(self.variances[0], ARM_FLOOR / count**0.5)
        self.variances[own] = 1.0


def _determined(roots: np.ndarray) -> np.ndarray:
    """The diagonals of Γ = I − S Sᵀ and of Γ², summed over a stack of roots S."""
    gamma = np.eye(roots.shape[1]) - roots @ roots.transpose(0, 2, 1)
    return np.array([np.einsum("aii->i", gamma).clip(0), np.einsum("aij,aij->i", gamma, gamma)])


def _no_sums(arms: int, weights: Layout) -> Sums:
    shared = len(weights.pairs) + 1
    return Sums(np.zeros((arms, weights.own, weights.own + shared)), np.zeros((shared, shared)))


def solve(sums: Sums, variances: np.ndarray) -> tuple[regression.Posterior, float]:
    """The posterior for a prior of these variances, and the penalised sum of squared errors."""
    own = sums.own.shape[1]
    roots = np.array([_root(products[:, :own], variances[:own]) for products in sums.own])
    whitened = roots.transpose(0, 2, 1) @ sums.own[:, :, own:]
    flat = whitened.reshape(-1, whitened.shape[2])
    rest = sums.shared - flat.T @ flat  # the Schur complement
    shared_root = _root(rest[:-1, :-1], variances[own:])
    explained = shared_root.T @ rest[:-1, -1]
    solved = roots @ whitened
    parts = solved[:, :, -1], roots, solved[:, :, :-1], shared_root @ explained, shared_root
    squares = rest[-1, -1] - explained @ explained
    return regression.Posterior(*map(np.ascontiguousarray, parts)), squares


def _root(products: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """An S with S Sᵀ = (products + diag(1 / variances))⁻¹."""
    precision = products + np.diag(1 / variances + 1e-10 * np.abs(products.diagonal()))
    factor, failed = lapack.dpotrf(precision.T, lower=1, overwrite_a=1)
    if failed:  # only if the sums are not those of any data
        return np.diag(np.sqrt(variances))
    return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].T
