"""The look that all plots share."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from regretless.estimates import Estimate, rounded

# The first seven hues are those that readers with colour blindness can best tell apart. Later
# series differ from those in their dashes too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b")
_COLOURS += ("#b2182b", "#666666", "#8c6d1f", "#7a9a01", "#003f5c")  # type: ignore[assignment]
_DASHES = ("-", "--", "-.", ":")
_LABEL_POINTS, _LONGEST_LABEL, _MOST_LABELS = 9, 34, 30
REFERENCE: dict[str, Any] = {"color": "black", "linestyle": (0, (1, 1.5)), "linewidth": 1.6}
"""The style of an optimum or a bound."""


def style(number: int) -> dict[str, Any]:
    """The line style of a plot's series `number`."""
    colour = _COLOURS[number % len(_COLOURS)]
    return {"color": colour, "linestyle": _DASHES[number // 7 % len(_DASHES)]}


def plain(text: str, width: int = 60) -> str:
    """A user's text as a label: wrapped, and never read as mathematics or as hidden."""
    wrapped = textwrap.fill(text, width, max_lines=3, placeholder=" …").replace("$", r"\$")
    return f" {wrapped}" if wrapped.startswith("_") else wrapped


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with any_script():
            self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_plot(x_label: str, y_label: str, height: float = 3.6) -> tuple[Figure, Axes]:
    """A figure with one pair of axes, at a width that stays legible on a phone."""
    figure = Plot(figsize=(6.2, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    return figure, axes


def curve(
    axes: Axes, x: np.ndarray, estimate: Estimate, label: str, number: int, shade: float = 0.18
) -> None:
    """Draw a mean inside its 95% interval. The lines alone set the axes, so a band may be cut."""
    look = style(number)
    axes.plot(x, estimate.mean, label=plain(label), marker="o" if len(x) == 1 else "", **look)
    lines = axes.dataLim.frozen()
    axes.fill_between(x, estimate.low, estimate.high, color=look["color"], alpha=shade, linewidth=0)
    axes.dataLim.set(lines)


def legend(figure: Figure) -> None:
    """Put the legend under the axes, and grow the figure to make room for it."""
    labels = [label for axes in figure.axes for label in axes.get_legend_handles_labels()[1]]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = min(3, max(1, 76 // (longest + 8)))
    box = figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=9.5)
    with any_script():
        figure.set_figheight(figure.get_figheight() + box.get_window_extent().height / figure.dpi)


def label_lines(figure: Figure, axes: Axes) -> None:
    """Name each line at its right end, once the axes' limits are set.

    Too many lines, or names that are too long, get a legend.
    """
    lines = [line for line in axes.get_lines() if not str(line.get_label()).startswith("_")]
    longest = max(len(str(line.get_label())) for line in lines)
    if len(lines) > _MOST_LABELS or longest > _LONGEST_LABEL:
        legend(figure)
        return
    axes.get_ylim()  # settles the limits
    inches = _LABEL_POINTS / 72 * 1.3
    figure.set_figheight(max(figure.get_figheight(), 1.25 * inches * len(lines) + 1.2))
    figure.set_figwidth(max(figure.get_figwidth(), 5 + 0.065 * longest))
    to_axes = axes.transData + axes.transAxes.inverted()
    ends = np.array(
        [
            (line.get_transform() + axes.transAxes.inverted()).transform(
                np.asarray(line.get_xydata())[-1]
            )
            for line in lines
        ]
    )
    ends = np.clip(np.nan_to_num(ends), 0, 1)
    heights = _spread(ends[:, 1], gap=inches / (figure.get_figheight() - 0.9))
    for line, end, height in zip(lines, ends, heights, strict=True):
        colour = line.get_color()
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.6, "relpos": (0, 0.5)}
        axes.annotate(
            str(line.get_label()),
            tuple(to_axes.inverted().transform(end)),
            (1.04, height),
            textcoords="axes fraction",
            arrowprops=leader | {"shrinkA": 1, "patchA": None},
            annotation_clip=False,
            color=colour,
            size=_LABEL_POINTS,
            va="center",
        )


def _spread(heights: np.ndarray, gap: float) -> np.ndarray:
    """The nearest heights from 0 to 1 that keep their order and are `gap` apart.

    >>> _spread(np.array([0.5, 0.5, 0.9]), gap=0.2).round(2)
    array([0.4, 0.6, 0.9])
    """
    from scipy.optimize import isotonic_regression

    order, steps = np.argsort(heights, kind="stable"), gap * np.arange(len(heights))
    lowest = isotonic_regression(heights[order] - steps).x
    return (np.clip(lowest, 0, 1 - steps[-1]) + steps)[np.argsort(order)]


@contextmanager
def any_script() -> Iterator[None]:
    """Lay out text that the plot's font lacks without a warning: in an SVG a browser draws it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def logarithmic(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers: 1, 3, 10, 30, or only the powers of ten."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 3) if high < 3000 * low else (1,)))
    axis.set_major_formatter(lambda value, _: rounded(value))
    axis.set_minor_formatter(NullFormatter())
