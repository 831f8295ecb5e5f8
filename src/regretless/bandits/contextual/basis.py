"""The terms of an additive model: what is computed from each column, whatever its scale."""

import hashlib
import math

import numpy as np

from regretless.bandits.contextual.encoding import Encoder, checksum
from regretless.compiled import jit
from regretless.saved_state import SavedState

CONSTANT, PRESENT, SCALED, HAT = range(4)
"""The kinds of term. With the parameters a to d, a value v gives

- PRESENT: 1 − a, and −a where v is missing; for categories, and numbers that may be missing.
  With b = 1 it is a block's indicator: the block is missing if v and all later columns are
- SCALED: asinh((v − a) / b) · c − d, standardised; a is the median, b the median deviation
- HAT: a linear B-spline that rises from a to b and falls to c; flat beyond the outermost knots
"""
COLUMN, KIND, A, B, C, D, LOW, HIGH, OWNER, FEATURE = range(10)
"""A term's row. The values lay from LOW to HIGH, and the last two are checksums of the key."""
MOST_HATS = 128
MOST_KNOTS = 12
LARGEST_TERM = 6.0
"""In standard deviations."""
STALE = 0.2
"""A column is scaled anew once this share of its values lies outside the range that it had."""
FEWEST_ROWS = 20
"""Features came later than others if so many rows lack them, and so many then follow."""


def constant_basis() -> np.ndarray:
    return np.zeros((1, FEATURE + 1))


def fit_basis(encoder: Encoder, sample: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The terms for rows in order of time, with the constant first and the hats last.

    A column keeps the terms that it has in `kept`, unless they no longer suit it.
    """
    ordered = np.sort(sample.T)  # NaN goes last
    counts = len(sample) - np.isnan(sample).sum(axis=0)
    knots = min(MOST_HATS // max(sum(text is None for _, text in encoder.keys), 1), MOST_KNOTS)
    earlier: dict[float, list[list[float]]] = {}
    for term in kept[1:].tolist():
        earlier.setdefault(term[OWNER], []).append(term)
    blocks = _block_terms(encoder, sample, kept)
    terms = constant_basis().tolist() + blocks
    possible = np.full(len(counts), len(sample))  # the rows that have a column's block
    for start in sorted(int(term[COLUMN]) for term in blocks):
        possible[start:] = (~np.isnan(sample[:, start:])).any(axis=1).sum()
    for column in np.argsort(-counts, kind="stable").tolist():
        name, text = encoder.keys[column]
        names = checksum(f"{column} {name} {text}"), checksum(name)
        values, old = ordered[column, : counts[column]], earlier.get(names[0], [])
        terms += (present := [term for term in old if term[KIND] == PRESENT])
        if not present and 0 < len(values) < possible[column]:
            terms.append([column, PRESENT, 0 if text else 1, 0, 0, 0, 0, 0, *names])
        if text is None:
            old = [term for term in old if term[KIND] != PRESENT]
            if old and _suits(old[0], values):
                terms += old
            elif len(values) and values[0] < values[-1]:
                ends = values[0], values[-1]
                terms += [[column, *term, *ends, *names] for term in _terms_of(values, knots)]
    return np.array(sorted(terms, key=lambda term: term[KIND] == HAT), float)


def _block_terms(encoder: Encoder, sample: np.ndarray, kept: np.ndarray) -> list[list[float]]:
    """Indicators of features that are missing together: the whole context, or those added later.

    Whatever else is different about such rows would otherwise be put down to each single feature
    being missing. An indicator is 0 in the earliest rows, as the archive takes a new term to be.
    """
    terms = {int(term[COLUMN]): term for term in kept[is_block(kept)].tolist()}
    present = ~np.isnan(sample)
    firsts = np.where(present.any(axis=0), present.argmax(axis=0), len(sample))
    arrivals = np.minimum.accumulate(firsts[::-1])[::-1]  # of a column or any later one
    starts = [0] if 0 < present.any(axis=1).sum() < len(sample) else []
    names = np.array([name for name, _ in encoder.keys])
    for row in np.unique(arrivals[(arrivals >= FEWEST_ROWS) & (arrivals > arrivals[:1])]).tolist():
        column = int(np.argmax(arrivals == row))
        new = np.setdiff1d(names[arrivals == row], names[:column])
        since = present[row:, np.isin(names, new)].any(axis=1)
        if len(since) >= FEWEST_ROWS and since.mean() > 0.5:
            starts.append(column)
    for column in starts:
        was_present = 2 * present[:FEWEST_ROWS, column:].any(axis=1).mean() > 1
        name = checksum(f"from {column}")
        terms.setdefault(column, [column, PRESENT, was_present, 1, 0, 0, 0, 0, name, name])
    return list(terms.values())


def is_block(basis: np.ndarray) -> np.ndarray:
    """Which terms are indicators of a block."""
    return (basis[:, KIND] == PRESENT) & (basis[:, B] == 1)


def _suits(term: list[float], values: np.ndarray) -> bool:
    return bool(np.sum((values < term[LOW]) | (values > term[HIGH])) <= STALE * len(values))


def _terms_of(values: np.ndarray, knots: int) -> list[list[float]]:
    """The kind and the parameters of each term of a number, from its sorted values."""
    median = values[len(values) // 2]
    deviations = np.abs(values - median)
    deviations = np.sort(deviations[deviations > 0])
    width = max(deviations[len(deviations) // 2], 1e-100)
    scaled = np.arcsinh((values - median) / width)
    mean = scaled.sum() / len(values)
    gain = max(scaled @ scaled / len(values) - mean**2, 1e-6) ** -0.5
    terms = [[SCALED, median, width, gain, gain * mean]]
    places = values[np.append(True, values[1:] > values[:-1])].tolist()
    if len(places) > knots > 0:
        places = sorted({values[int((k + 0.5) / knots * len(values))] for k in range(knots)})
    if knots >= len(places) > 2:
        places = [places[0], *places, places[-1]]
        terms += [[HAT, *places[k : k + 3], 0] for k in range(len(places) - 2)]
    return terms


def plain_count(basis: np.ndarray) -> int:
    """How many terms come before the hats."""
    return int(np.sum(basis[:, KIND] != HAT))


def restored_basis(saved: SavedState, name: str, width: int) -> np.ndarray:
    basis = saved.reals(name, None, FEATURE + 1)
    saved.require(0 < len(basis) <= 16 * width + 1 and not basis[0].any(), name, "start with 1")
    highest = {COLUMN: width - 1, KIND: HAT, FEATURE: 2**32}
    for field, high in highest.items():
        saved.require((basis[1:, field] >= 0) & (basis[1:, field] <= high), name, "be of terms")
    return basis


def term_keys(basis: np.ndarray) -> np.ndarray:
    """A number for each term, which is the same in any basis that has that term."""
    digests = (hashlib.blake2b(term.tobytes(), digest_size=8).digest() for term in basis)
    return np.frombuffer(b"".join(digests), "<u8")


def group_keys(basis: np.ndarray) -> np.ndarray:
    """A number for each term, shared by the terms of one kind and one feature."""
    return (4 * basis[:, FEATURE] + basis[:, KIND]).astype(np.uint64)


@jit
def expand(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The value of each term in each row. NaN marks what is missing."""
    terms = np.zeros((len(rows), len(basis)))
    for row in range(len(rows)):
        terms[row, 0] = 1.0
        for t in range(1, len(basis)):
            value, kind = rows[row, int(basis[t, COLUMN])], basis[t, KIND]
            a, b, c = basis[t, A], basis[t, B], basis[t, C]
            if kind == PRESENT:
                column = int(basis[t, COLUMN])
                while b and math.isnan(value) and column + 1 < rows.shape[1]:
                    column += 1
                    value = rows[row, column]
                terms[row, t] = (0.0 if math.isnan(value) else 1.0) - a
            elif math.isnan(value):
                continue
            elif kind == SCALED:
                size = abs(value - a) / b
                asinh = math.copysign(math.log(size + math.sqrt(size * size + 1)), value - a)
                terms[row, t] = min(max(asinh * c - basis[t, D], -LARGEST_TERM), LARGEST_TERM)
            elif value < b:
                terms[row, t] = 1.0 if a == b else max((value - a) / (b - a), 0.0)
            else:
                terms[row, t] = 1.0 if b == c else max((c - value) / (c - b), 0.0)
    return terms
