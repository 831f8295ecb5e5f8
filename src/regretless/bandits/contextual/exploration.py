"""From predictions to the probability of each arm, and the draw from those probabilities."""

from functools import lru_cache

import numpy as np

from regretless.bandits.best_arm import WORK_ROWS, integrate
from regretless.compiled import jit
from regretless.rng import uniform

POINTS = 2048
TEMPERATURE = 0.3
"""The noise in an arm's score, as a share of its bonus."""
PROBING = 0.001
"""A decision's expected loss to arms that look worse, in standard deviations of the noise."""
LEAST_SHARE = 0.0002
"""This share of the decisions is spread evenly, whatever the arms look like."""


@jit
def probability_of_best(means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """For independent normal variables, of any scale or none, the probability of being greatest.

    Where the numbers have overflowed, all are equally likely.
    """
    count, best, scale = len(means), means.max(), max(deviations.max(), 1e-300)
    centres, widths, probabilities = np.empty(count), np.empty(count), np.empty(count)
    for arm in range(count):
        centres[arm], widths[arm] = (means[arm] - best) / scale, max(deviations[arm] / scale, 1e-9)
    integrate(
        centres, widths, np.ones(count, np.bool_), True, np.empty((WORK_ROWS, count)), probabilities
    )
    if not probabilities.sum() > 0:
        probabilities[:] = 1 / count
    return probabilities


@jit
def perturbed_optimism(
    means: np.ndarray, bonuses: np.ndarray, hopes: np.ndarray, surprises: np.ndarray, noise: float
) -> np.ndarray:
    """The probability that mean + hope + bonus · (1 + TEMPERATURE · N(0, 1)) is an arm's greatest.

    A small share goes to the arms in inverse proportion to their gaps instead, as in SquareCB. It
    leaves no arm without a probability, and finds one that has become better. A dropped arm whose
    rewards are good `surprises` gets its next turns sooner, which costs little if they were luck.
    """
    count, best, probed = len(means), means.max(), 0.0
    scores, spreads, probes = np.empty(count), np.empty(count), np.empty(count)
    for arm in range(count):
        scores[arm] = means[arm] + hopes[arm] + bonuses[arm]
        spreads[arm] = TEMPERATURE * bonuses[arm]
        gap = (best - means[arm]) / noise
        share = PROBING / (gap + 0.02) if gap >= 0 else 0.0
        if surprises[arm] > 0.5:
            share = max(share, min(share * 300 * (surprises[arm] - 0.5) ** 2, 0.1))
        probes[arm] = (LEAST_SHARE + share) / count
        probed += probes[arm]
    probabilities = probability_of_best(scores, spreads)
    for arm in range(count):
        probabilities[arm] = min((1 - probed) * probabilities[arm] + probes[arm], 1.0)
    return probabilities


def by_response_rate(answered: np.ndarray, unanswered: np.ndarray) -> np.ndarray:
    """Thompson sampling on the share of each arm's decisions that have had a reward."""
    count = answered + unanswered + 2
    rates = (answered + 1) / count
    best = probability_of_best(rates, np.sqrt(rates * (1 - rates) / count))
    return 0.98 * best + 0.02 / len(best)


def thompson_probabilities(
    means: np.ndarray, variances: np.ndarray, loadings: np.ndarray, scale: float
) -> np.ndarray:
    """The probability that each entry of a normal vector is the greatest.

    Its covariance is scale² (diag(variances) + loadings loadingsᵀ). With loadings the integral is
    an average over fixed points, so that the same question always has the same answer.
    """
    count, shared = loadings.shape
    if not shared or not loadings.any():
        return probability_of_best(means, scale * np.sqrt(variances))
    if shared > count:
        loadings, shared = np.linalg.qr(loadings.T).R.T, count
    points = _normal_points(1 << (count + shared).bit_length())
    noise = loadings @ points[:shared] + np.sqrt(variances)[:, None] * points[shared:][:count]
    scores = np.fmax(means[:, None] + scale * noise, -np.inf)  # not NaN, even after overflow
    greatest = scores == scores.max(axis=0)
    return greatest @ (1 / greatest.sum(axis=0)) / POINTS


@lru_cache(maxsize=4)
def _normal_points(dimensions: int) -> np.ndarray:
    half = np.random.default_rng(0).standard_normal((dimensions, POINTS // 2))
    return np.hstack([half, -half])


@jit
def draw(rng: np.ndarray, probabilities: np.ndarray) -> int:
    """A place, with these probabilities."""
    left, chosen = uniform(rng), 0
    for place in range(len(probabilities)):
        if probabilities[place] > 0:
            chosen, left = place, left - probabilities[place]
            if left < 0:
                break
    return chosen
