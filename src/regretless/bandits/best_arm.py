"""Each arm's probability of being the best, under independent Beta or normal distributions.

    P(arm a is best) = ∫ f_a(x) ∏_{b ≠ a} F_b(x) dx

Simpson's rule runs down from the highest upper tail, and builds the distribution functions F as it
goes. Its step follows the narrowest density that has mass there. A Beta variable is integrated as
its log-odds, whose density is smooth and log-concave whatever the two parameters are.
"""

import math

import numpy as np

from regretless.compiled import jit

WORK_ROWS = 8
_CENTRE, _LOG_PEAK, _TOP, _FIRST_STEP, _ABOVE, _UPPER, _MIDDLE, _LOWER = range(WORK_ROWS)
TAIL = 14.0
"""A density is left out where its logarithm is this far below its peak."""
STEP = 0.8
"""In standard deviations, at a density's peak."""


def probability_best(
    first: np.ndarray, second: np.ndarray, among: np.ndarray, normal: bool = False
) -> np.ndarray:
    """For Beta(first, second), or if `normal` for those means and standard deviations.

    The arms that `among` does not mark get 0.

    >>> probability_best(np.array([2.0, 1.0]), np.ones(2), np.ones(2, bool)).round(3)
    array([0.667, 0.333])
    """
    out = np.empty(len(among))
    integrate(first, second, among, normal, np.empty((WORK_ROWS, len(among))), out)
    return out


@jit(forceinline=True)
def _log_sigmoids(x: float) -> tuple[float, float]:
    """ln p and ln(1 − p), for the log-odds x."""
    shared = math.log1p(math.exp(-abs(x)))
    return min(x, 0.0) - shared, min(-x, 0.0) - shared


@jit(forceinline=True)
def _shapes(first: float, second: float) -> tuple[float, float]:
    """Beta parameters in the range where the arithmetic is accurate."""
    scale = min(1.0, 1e11 / (first + second))
    return max(first * scale, 1e-4), max(second * scale, 1e-4)


@jit(forceinline=True)
def _step(first: float, second: float, normal: bool, x: float, p: float) -> float:
    """A step that resolves a density at x, from the slope and the curvature of its logarithm."""
    if normal:
        return STEP * second / math.sqrt(1 + ((x - first) / second) ** 2 / 6)
    a, b = _shapes(first, second)
    step = STEP / math.sqrt((a + b) * p * (1 - p) + (a - (a + b) * p) ** 2 / 6)
    return min(step, max(1.0, abs(x) / 3))


@jit
def _prepare(first: float, second: float, normal: bool, work: np.ndarray, arm: int) -> None:
    """Find a density's mode, its normalising constant and the end of its upper tail."""
    if normal:
        centre, top, p = first, first + second * math.sqrt(2 * TAIL), 0.0
        work[_LOG_PEAK, arm] = -math.log(second * math.sqrt(math.tau))
    else:
        a, b = _shapes(first, second)
        centre = math.log(a / b)
        log_p, log_q = _log_sigmoids(centre)
        peak = a * log_p + b * log_q
        work[_LOG_PEAK, arm] = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
        top, p = centre + math.sqrt(2 * TAIL * (1 / a + 1 / b)), 0.0
        for _ in range(100):  # Newton's method
            log_p, log_q = _log_sigmoids(top)
            p, excess = math.exp(log_p), a * log_p + b * log_q - peak + TAIL
            if -2 < excess < 1:
                break
            top -= excess / (a - (a + b) * p)
    work[_CENTRE, arm], work[_TOP, arm] = centre, top
    work[_FIRST_STEP, arm] = _step(first, second, normal, top, p)


@jit(forceinline=True)
def _log_density(
    first: float, second: float, normal: bool, x: float, logs: tuple[float, float]
) -> float:
    """Less the normalising constant's logarithm. `logs` is `_log_sigmoids(x)`."""
    if normal:
        return -0.5 * ((x - first) / second) ** 2
    a, b = _shapes(first, second)
    return a * logs[0] + b * logs[1]


@jit
def integrate(
    first: np.ndarray,
    second: np.ndarray,
    among: np.ndarray,
    normal: bool,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """`probability_best` for compiled callers, which bring `WORK_ROWS` rows of scratch space."""
    arms, x = len(among), -math.inf
    for arm in range(arms):
        out[arm] = work[_ABOVE, arm] = work[_LOWER, arm] = 0.0
        work[_TOP, arm] = -math.inf
        if among[arm]:
            _prepare(first[arm], second[arm], normal, work, arm)
            x = max(x, work[_TOP, arm])
    all_below, p = 1.0, 0.0  # ∏ F(x)
    for _ in range(2000):
        if not normal:
            p = 1 / (1 + math.exp(-x))
        lower = -math.inf
        for arm in range(arms):
            if work[_TOP, arm] >= x:
                lower = max(lower, x - _step(first[arm], second[arm], normal, x, p))
            elif among[arm]:  # a long step must end on a narrow density's top, not just below it
                lower = max(lower, min(work[_TOP, arm], x - work[_FIRST_STEP, arm]))
        step, middle, x = x - lower, (x + lower) / 2, lower
        at_middle = at_lower = (0.0, 0.0)
        if not normal:
            at_middle, at_lower = _log_sigmoids(middle), _log_sigmoids(x)
        before, halfway, all_below, finished = all_below, 1.0, 1.0, False
        for arm in range(arms):
            if work[_TOP, arm] > x:
                a, b, constant = first[arm], second[arm], work[_LOG_PEAK, arm]
                work[_UPPER, arm] = work[_LOWER, arm]
                work[_MIDDLE, arm] = math.exp(
                    constant + _log_density(a, b, normal, middle, at_middle)
                )
                work[_LOWER, arm] = math.exp(constant + _log_density(a, b, normal, x, at_lower))
                _, half, whole = _distribution(work, arm, step)
                halfway, all_below = halfway * half, all_below * whole
                own_step = max(step, work[_FIRST_STEP, arm])  # a narrower arm may have set `step`
                finished |= x < work[_CENTRE, arm] and work[_LOWER, arm] * own_step < 1e-6
        for arm in range(arms):
            if work[_TOP, arm] > x:
                start, half, whole = _distribution(work, arm, step)
                ends = work[_UPPER, arm] * before / start + work[_LOWER, arm] * all_below / whole
                out[arm] += step / 6 * (ends + 4 * work[_MIDDLE, arm] * halfway / half)
                work[_ABOVE, arm] = 1 - whole
        if finished or all_below < 1e-6:
            break
    total = 0.0
    for arm in range(arms):
        total += out[arm]
    for arm in range(arms):
        out[arm] /= total


@jit(forceinline=True)
def _distribution(work: np.ndarray, arm: int, step: float) -> tuple[float, float, float]:
    """F at the top, the middle and the bottom of a step, from the parabola through f there."""
    upper, middle, lower = work[_UPPER, arm], work[_MIDDLE, arm], work[_LOWER, arm]
    start = 1 - work[_ABOVE, arm]
    half = start - step / 24 * max(5 * upper + 8 * middle - lower, 0.0)
    whole = start - step / 6 * (upper + 4 * middle + lower)
    return max(start, 1e-9), max(half, 1e-9), max(whole, 1e-9)
