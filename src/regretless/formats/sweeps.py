"""The sweeps of a spectrum recording: which rows make one, and where their bins lie."""

import gzip
import os
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from regretless.compiled import jit
from regretless.errors import InputError, located
from regretless.formats.sweep_rows import FIRST_LEVEL, LAYOUT, Rows, read_rows
from regretless.spectrum.band import Band, Hops, hertz
from regretless.spectrum.sweeps import LARGEST_DB, Sweeps

CHUNK_BYTES = 1 << 22
MOST_BINS = 4 * 10**6
Progress = Callable[[float, float], None]
_ANOTHER_RECORDING = (
    "if another recording starts here, split the file, and if it was sorted, sort it by time"
)


def read_sweeps(
    path: str | os.PathLike[str], width: float | None = None, progress: Progress | None = None
) -> Sweeps:
    """Read a recording, which may be gzipped, in channels of `width` Hz.

    Memory is two bytes for each channel in each sweep. `progress` is told the bytes read so far
    and the size of the file.
    """
    band, blocks = stream_sweeps(str(path), _chunks(Path(path), progress), width)
    sweeps = Sweeps(band)
    for bins in blocks:
        with located(path):
            sweeps.add(bins)
    return sweeps


def stream_sweeps(
    name: str, chunks: Iterable[bytes], width: float | None = None
) -> tuple[Band, Iterator[np.ndarray]]:
    """The band, once two sweeps have shown it, and the sweeps as soon as each is complete.

    They come a few at a time, as [sweep, bin] in dB with NaN for a missing reading.
    """
    blocks = read_rows(name, chunks)
    opening = _opening(name, blocks)
    with located(name):
        hops = _hops(opening)
        band = Band(hops, width)
    return band, _assemble(name, chain(opening, blocks), hops)


def _chunks(path: Path, progress: Progress | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        read = gzip.GzipFile(fileobj=file).read1 if path.suffix.lower() == ".gz" else file.read
        held = bytearray()
        try:
            while chunk := read(CHUNK_BYTES):
                held += chunk
                if len(held) >= CHUNK_BYTES:
                    yield bytes(held)
                    held.clear()
                    if progress and file.seekable():
                        progress(file.tell(), path.stat().st_size)
        except EOFError:  # as when Ctrl-C stops `rtl_power | gzip`
            warnings.warn(f"{path} is cut short, and was read up to the cut", stacklevel=1)
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path}: not a sound gzip file ({error})") from None
        yield bytes(held)


def _opening(name: str, blocks: Iterator[Rows]) -> list[Rows]:
    """Enough rows to have seen every hop, even if the first sweep lacks one."""
    opening: list[Rows] = []
    seen: dict[float, int] = {}
    numbers = 0
    for rows in blocks:
        _check_headers(name, rows)
        opening.append(rows)
        numbers += len(rows.numbers)
        for low in rows.headers()[:, 0].tolist():
            seen[low] = seen.get(low, 0) + 1
        if min(seen.values()) > 1 or max(seen.values()) > 2 or numbers > 3 * MOST_BINS:
            break
    if not opening:
        raise InputError(f"{name}: holds no readings")
    _check_one_recording(name, opening)
    return opening


def _check_one_recording(name: str, opening: list[Rows]) -> None:
    """Refuse a hop that begins only after another has ended: no sweep would have them both."""
    lows = np.concatenate([rows.headers()[:, 0] for rows in opening])
    _, firsts, counts = np.unique(lows, return_index=True, return_counts=True)
    lasts = len(lows) - 1 - np.unique(lows[::-1], return_index=True)[1]
    if len(late := firsts[firsts > lasts[counts > 2].min(initial=len(lows))]):
        line = np.concatenate([rows.lines for rows in opening])[late.min()]
        raise InputError(
            f"{name}, line {line}: the first sweeps have no hop from {hertz(lows[late.min()])}; "
            f"{_ANOTHER_RECORDING}"
        )


def _bins_stated(headers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fewest and the most bins that fit each range, whose step has only two decimals."""
    low, high, step, _ = headers.T
    step = np.where(step > 0.005, step, np.nan)
    return np.rint((high - low) / (step + 0.005)), np.rint((high - low) / (step - 0.005))


def _check_headers(name: str, rows: Rows) -> None:
    """Refuse a row whose frequencies make no sense, or do not fit its count of levels."""
    headers = rows.headers()
    fewest, most = _bins_stated(headers)
    senseless = ~((most >= 1) & (fewest <= MOST_BINS) & (headers[:, 0] >= 0))
    if senseless.any():
        line = rows.lines[senseless.argmax()]
        raise InputError(f"{name}, line {line}: the frequencies do not fit '{LAYOUT}'")
    surplus = rows.levels() > most + 3  # rtl_power repeats a bin, and adds up to two if it crops
    if surplus.any():
        row = surplus.argmax()
        raise InputError(
            f"{name}, line {rows.lines[row]}: {rows.levels()[row]} levels, "
            f"but its frequencies make {most[row]:.0f} bins"
        )


def _hops(opening: list[Rows]) -> Hops:
    """The hops of these rows, with their bins where the recorder puts them.

    All three recorders state a range around the frequency that they tuned to, and the n bins of an
    FFT lie at (j − n/2) steps from it. That is low + j steps, unless rtl_power crops, when it
    writes one or two more bins than its range holds. hackrf_sweep writes a quarter of an FFT,
    whose bins lie half a step higher. So does the one bin of a hop that was measured whole.
    """
    headers = np.concatenate([rows.headers() for rows in opening])
    levels = np.concatenate([rows.levels() for rows in opening])
    fewest = _bins_stated(headers)[0]
    repeated = np.concatenate([_ends_in_repeat(rows) for rows in opening]) & (levels > fewest)
    is_rtl_power = 2 * repeated.sum() > (levels >= fewest).sum()

    # A row may be cut short, so hops of the same span and step share the usual count of levels.
    spans = headers[:, 1] - headers[:, 0]
    kinds = np.unique(np.c_[fewest, headers[:, 2].round(2)], axis=0, return_inverse=True)[1].ravel()
    counts = np.rint(spans / headers[:, 2]).astype(np.int64)
    for kind in range(kinds.max() + 1):
        whole = levels[(kinds == kind) & (levels - is_rtl_power >= fewest)]
        if len(whole):
            counts[kinds == kind] = np.sort(whole)[len(whole) // 2] - is_rtl_power

    firsts = np.unique(headers[:, 0], return_index=True)[1]
    (low, high, step, samples), span, bins = headers[firsts].T, spans[firsts], counts[firsts]
    if bins.sum() > MOST_BINS:
        raise InputError(f"a sweep has over {MOST_BINS:,} bins")
    exact = step
    for cropped in 2, 1, 0:  # the span gives the step's further digits
        fitted = span / np.maximum(bins - cropped, 1)
        exact = np.where(abs(fitted - step) <= 0.011 + 2 / bins, fitted, exact)
    quarters = ((span == 5e6) & (samples == 4 * bins)).all()
    is_hackrf = not is_rtl_power and (opening[0].microseconds or quarters)
    first = (low + high) / 2 - (bins - (is_hackrf | (bins == 1))) / 2 * exact
    return Hops(low, high, first, exact, bins, keeps_dc=not (is_rtl_power or is_hackrf))


def _ends_in_repeat(rows: Rows) -> np.ndarray:
    last, before = rows.numbers[rows.starts[1:] - 1], rows.numbers[rows.starts[1:] - 2]
    return (last == before) | (np.isnan(last) & np.isnan(before))


def _assemble(name: str, blocks: Iterable[Rows], hops: Hops) -> Iterator[np.ndarray]:
    """Whole sweeps, and then an unfinished one. Those before a faulty row come before its error."""
    bins, first_bin = int(hops.bins.sum()), hops.first_bin
    at_once = max(1, CHUNK_BYTES // bins)
    sweep, seen = np.full(bins, np.nan, np.float32), np.zeros(len(hops.bins), bool)
    for rows in blocks:
        numbers, fault = _hop_numbers(rows, hops)
        row = 0
        while row < len(numbers):
            done = np.empty((min(at_once, len(numbers) - row), bins), np.float32)
            row, count = _fill(
                rows.numbers, rows.starts, numbers, row, first_bin, hops.bins, sweep, seen, done
            )
            if count:
                yield done[:count]
        if fault:
            raise InputError(f"{name}, line {rows.lines[len(numbers)]}: {fault}")
    if seen.any():
        yield sweep[None]


def _hop_numbers(rows: Rows, hops: Hops) -> tuple[np.ndarray, str]:
    """The hop of each row up to the first that fits none, and what is wrong with that one."""
    low, high, step, _ = rows.headers().T
    numbers = np.searchsorted(hops.low_hz, low).clip(max=len(hops.low_hz) - 1)
    known = (hops.low_hz[numbers] == low) & (hops.high_hz[numbers] == high)
    known &= np.isclose(hops.step_hz[numbers], step, rtol=0.001, atol=0.02)
    fits = known & (rows.levels() <= hops.bins[numbers] + 1)
    if fits.all():
        return numbers, ""
    row = fits.argmin()
    if known[row]:
        fault = f"{rows.levels()[row]} levels, but its hop has {hops.bins[numbers[row]]} bins"
    else:
        fault = (
            f"the first sweeps have no hop from {hertz(low[row])} to {hertz(high[row])} in steps "
            f"of {hertz(step[row])}; {_ANOTHER_RECORDING}"
        )
    return numbers[:row], fault


@jit
def _fill(
    numbers: np.ndarray,
    starts: np.ndarray,
    hop_of_row: np.ndarray,
    row: int,
    first_bin: np.ndarray,
    bins: np.ndarray,
    sweep: np.ndarray,
    seen: np.ndarray,
    done: np.ndarray,
) -> tuple[int, int]:
    """Copy rows into the open `sweep`, and ended sweeps into `done`. Gives how far both got.

    A sweep ends when it has every hop, or when one recurs: time stamps and order vary by tool.
    """
    count = hops_seen = 0
    for flag in seen:
        hops_seen += flag
    while row < len(hop_of_row) and count < len(done):
        hop = hop_of_row[row]
        recurs = seen[hop]
        if not recurs:
            first = starts[row] + FIRST_LEVEL
            for place in range(min(bins[hop], starts[row + 1] - first)):
                if abs(numbers[first + place]) < LARGEST_DB:
                    sweep[first_bin[hop] + place] = numbers[first + place]
            seen[hop], hops_seen, row = True, hops_seen + 1, row + 1
        if recurs or hops_seen == len(seen):
            for place in range(len(sweep)):
                done[count, place], sweep[place] = sweep[place], np.nan
            for hop in range(len(seen)):
                seen[hop] = False
            count, hops_seen = count + 1, 0
    return row, count
