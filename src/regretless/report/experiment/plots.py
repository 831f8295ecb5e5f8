"""The plots of an experiment."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretless.estimates import Estimate, rounded
from regretless.experiment.analysis.statistics import LearnerResult, ProblemResult, Results
from regretless.experiment.sweeps import Sweep, find_sweeps
from regretless.report.figures import (
    REFERENCE,
    curve,
    label_lines,
    logarithmic,
    new_plot,
    plain,
    style,
)

_WIDE_RANGE = 25
"""Regrets that differ by more than this factor go on a logarithmic axis."""
_MOST_SERIES = 12
"""A sweep's plot has room for other learners beside it up to this many lines in all."""
_MEASURES = {"regret": "final regret", "return": "return per episode"}
_SETTING = re.compile(r"\w+=(?:\[[^]]*]|\([^)]*\)|[^,()[])+")
Series = dict[str, dict[Any, Estimate]]
"""By a line's name, its estimate at each value of a swept setting."""


class PlotPlan(NamedTuple):
    """A plot that can be drawn."""

    name: str
    subject: str
    """`regret`, `return`, `spread`, `trust`, or the swept setting."""
    problems: list[str]
    caption: str
    draw: Callable[[], Figure]


def all_plots(results: Results) -> list[PlotPlan]:
    own = [plot for problem in results.problems for plot in plots_of(problem)]
    return [*plots_across_problems(results), *own]


def plots_of(problem: ProblemResult) -> list[PlotPlan]:
    """The plots of one problem."""
    if not problem.finished:
        return []
    record, plots = problem.record, []

    def add(subject: str, caption: str, draw: Any, *arguments: Any, name: str = "") -> None:
        name = f"{record.name}: {name or subject}"
        plots.append(PlotPlan(name, subject, [record.name], caption, partial(draw, *arguments)))

    has_regret = all("regret" in learner.curves for learner in problem.finished)
    if record.episodes > 1 or not has_regret:
        add("return", "What each learner earns as it learns.", return_plot, problem)
    if has_regret:
        caption = f"Reward lost to {record.oracle}."
        if record.lower_bound:
            caption += " The bound is asymptotic, so a good learner can lie below it for long."
        add("regret", caption, regret_plot, problem)
    if problem.finished[0].repetitions > 1:
        caption = "Single runs: the line spans 5% to 95% of them, the box 25% to 75%. "
        caption += "The bar is the median and the diamond the mean."
        add("spread", caption, spread_plot, problem, problem.measure)
    for setting, (series, others) in _learner_sweeps(problem).items():
        name = f"{problem.measure} against {setting}"
        caption = f"The learners' {name}, with 95% intervals."
        add(setting, caption, sweep_plot, setting, problem.measure, series, others, name=name)
    for learner in problem.finished:
        if "trust" in learner.curves:
            name = f"trust of {learner.record.name}"
            add("trust", "Mean trust in each child.", trust_plot, problem, learner, name=name)
    return plots


def plots_across_problems(results: Results) -> list[PlotPlan]:
    """A plot for each group of problems that differ in one setting."""
    problems, plots = [problem for problem in results.problems if problem.finished], []
    records = [problem.record for problem in problems]
    specs = [one.spec | {"steps": one.steps, "episodes": one.episodes} for one in records]
    for sweep in find_sweeps(specs):
        members = [problems[member] for member in sweep.members]
        measure = "regret" if all(one.measure == "regret" for one in members) else "return"
        series: Series = defaultdict(dict)
        for value, problem in zip(sweep.values, members, strict=True):
            for learner in problem.finished:
                series[learner.record.name][value] = Estimate.of(learner.finals[measure])
        names = [problem.record.name for problem in members]
        name = f"{_shared_name(names, specs[sweep.members[0]])}: {measure} against {sweep.setting}"
        draw = partial(sweep_plot, sweep.setting, measure, series, {})
        plots.append(PlotPlan(name, sweep.setting, names, f"{name}, with 95% intervals.", draw))
    return plots


def _learner_sweeps(problem: ProblemResult) -> dict[str, tuple[Series, dict[str, Estimate]]]:
    """By each swept setting, its lines, and the learners that are on none of them."""
    learners, by_setting = problem.finished, defaultdict[str, list[Sweep]](list)
    names = [learner.record.name for learner in learners]
    finals = [Estimate.of(learner.finals[problem.measure]) for learner in learners]
    for sweep in find_sweeps([learner.record.spec for learner in learners]):
        by_setting[sweep.setting].append(sweep)
    found = {}
    for setting, sweeps in by_setting.items():
        series: Series = {}
        others = dict(zip(names, finals, strict=True))
        for _, members, values in sweeps:
            name = _shared_name([names[one] for one in members], learners[members[0]].record.spec)
            name = names[members[0]] if name in series else name
            series[name] = dict(zip(values, (finals[one] for one in members), strict=True))
            for member in members:
                del others[names[member]]
        found[setting] = series, others if len(series) + len(others) <= _MOST_SERIES else {}
    return found


def _shared_name(names: Sequence[str], spec: Mapping[str, Any]) -> str:
    """What some names have in common.

    >>> _shared_name(["ucb (alpha=1, c=(a=2, b=[3, 4]))", "ucb (alpha=4, c=(a=2, b=[3, 4]))"], {})
    'ucb (c=(a=2, b=[3, 4]))'
    """
    stems = {name.partition(" (")[0] for name in names}
    settings = [_SETTING.findall(name.partition(" (")[2]) for name in names]
    shared = [one for one in settings[0] if all(one in others for others in settings)]
    stem = stems.pop() if len(stems) == 1 else str(spec.get("kind"))
    return f"{stem} ({', '.join(shared)})" if shared else stem


def sweep_plot(
    setting: str, measure: str, series: Series, others: Mapping[str, Estimate]
) -> Figure:
    """A final measure against a setting, beside the level of the `others`, which lack it."""
    figure, axes = new_plot(plain(setting), _MEASURES[measure])
    values = list(dict.fromkeys(value for points in series.values() for value in points))
    is_named = any(isinstance(value, str) for value in values)
    for number, (name, points) in enumerate(series.items()):
        x = [values.index(value) for value in points] if is_named else list(points)
        means, margins = np.array([(one.mean, one.margin()) for one in points.values()]).T
        axes.plot(x, means, label=plain(name), marker="o", markersize=4, **style(number))
        axes.vlines(x, means - margins, means + margins, color=style(number)["color"], linewidth=1)
    for number, (name, estimate) in enumerate(others.items(), len(series)):
        colour = style(number)["color"]
        axes.axhline(estimate.mean, label=plain(name), color=colour, linestyle="--", linewidth=1)
        if estimate.count > 1:
            axes.axhspan(estimate.low, estimate.high, color=colour, alpha=0.12, linewidth=0)
    if is_named:
        axes.set_xticks(range(len(values)), [plain(str(value), 14) for value in values], size=9)
    elif max(values) >= 20 * min(values) > 0 and np.median(values) < np.ptp(values) / 4:
        axes.set_xscale("log")
        logarithmic(axes.xaxis)
    elif len(values) <= 8 and np.diff(sorted(values)).min() > np.ptp(values) / 12:
        axes.set_xticks(values, [rounded(value, 3) for value in values])
    levels = [one.mean for points in (*series.values(), others) for one in points.values()]
    if measure == "regret" and max(levels) > _WIDE_RANGE * min(levels) > 0:
        axes.set_yscale("log")
        axes.set_ylim(bottom=min(levels) / 2)
        logarithmic(axes.yaxis)
    label_lines(figure, axes)
    return figure


def regret_plot(problem: ProblemResult) -> Figure:
    """Each learner's regret so far, beside the Lai–Robbins bound where there is one."""
    schedule = problem.record.schedule
    figure, axes = new_plot(schedule.curve_unit, "regret so far")
    _learner_curves(axes, problem, "regret")
    if constant := problem.record.lower_bound:
        bound = constant * np.log(schedule.checkpoints)
        axes.plot(schedule.curve_time, bound, label="Lai–Robbins bound", **REFERENCE)
    if _is_wide(problem):
        axes.set_yscale("log")
        axes.set_ylim(bottom=min(_mean_regrets(problem)) / 5)
        logarithmic(axes.yaxis)
    label_lines(figure, axes)
    return figure


def return_plot(problem: ProblemResult) -> Figure:
    """Each learner's return per episode, or reward per step, beside the optimum."""
    record, unit = problem.record, problem.record.schedule.curve_unit
    figure, axes = new_plot(unit, "return per episode" if unit == "episode" else "reward per step")
    _learner_curves(axes, problem, "rate")
    if record.optimum is not None:
        level = record.optimum if unit == "episode" else record.optimum / record.steps
        axes.axhline(level, label="optimum", **REFERENCE)
    label_lines(figure, axes)
    return figure


def spread_plot(problem: ProblemResult, measure: str) -> Figure:
    """A box for each learner's final `measure` over the repetitions."""
    learners = problem.finished
    figure, axes = new_plot(_MEASURES[measure], "", height=0.9 + 0.42 * len(learners))
    for row, learner in enumerate(learners):
        low, lower, median, upper, high = np.quantile(
            learner.finals[measure], [0.05, 0.25, 0.5, 0.75, 0.95]
        )
        colour = style(problem.learners.index(learner))["color"]
        axes.hlines(row, low, high, color=colour)
        axes.barh(row, upper - lower, 0.55, lower, color=colour, alpha=0.4)
        axes.vlines(median, row - 0.275, row + 0.275, color=colour)
        axes.plot(learner.finals[measure].mean(), row, "D", color="black", markersize=4)
    axes.set_yticks(range(len(learners)), [plain(one.record.name, 30) for one in learners], size=9)
    axes.invert_yaxis()
    axes.use_sticky_edges = False
    if measure == "regret" and _is_wide(problem):
        axes.set_xscale("log")
        logarithmic(axes.xaxis)
    return figure


def trust_plot(problem: ProblemResult, learner: LearnerResult) -> Figure:
    """An aggregator's trust in each of its children."""
    schedule, trust = problem.record.schedule, learner.curves["trust"]
    figure, axes = new_plot(schedule.curve_unit, "trust", height=3.0)
    axes.set_title(plain(learner.record.name), size=10)
    for child, name in enumerate(learner.record.children):
        parts = {name: getattr(trust, name)[:, child] for name in ("mean", "stderr", "skewness")}
        share = replace(trust, **parts)
        curve(axes, schedule.curve_time, share, name, child)
    axes.set_ylim(0, min(1.02, axes.get_ylim()[1] * 1.1))
    label_lines(figure, axes)
    return figure


def _learner_curves(axes: Axes, problem: ProblemResult, name: str) -> None:
    time = problem.record.schedule.curve_time
    shade = min(0.18, 0.8 / len(problem.finished))  # many bands must not hide the lines
    if problem.finished[0].repetitions <= 3:  # nor must bands so wide that they fill the plot
        shade /= 3
    for number, learner in enumerate(problem.learners):
        if name in learner.curves:
            curve(axes, time, learner.curves[name], learner.record.name, number, shade)


def _mean_regrets(problem: ProblemResult) -> list[float]:
    return [learner.finals["regret"].mean() for learner in problem.finished]


def _is_wide(problem: ProblemResult) -> bool:
    regrets = _mean_regrets(problem)
    return max(regrets) > _WIDE_RANGE * min(regrets) > 0
