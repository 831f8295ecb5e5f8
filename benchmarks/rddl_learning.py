"""Learning curves on RDDL instances, beside the planner that is given the model.

    python benchmarks/rddl_learning.py FOLDER [DOMAIN ...] [--instance 1] [--runs 5] [--plot FILE]

Each run of 200 episodes is kept in FOLDER, so the study can be stopped, resumed and extended.
`--runs 0` only reports what is there. A score is (return − baseline) / (planner − baseline). The
baseline is the better of doing nothing and acting at random. The planner is the exact optimum where
there is one, and else `rddl-planner` with its defaults. Intervals are Student's 95% over runs. Runs
with the same number share the environment's seed, and differences are paired by it.
"""

import argparse
import json
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from scipy import stats
from timing import Targets

from regretless import rddl
from regretless.agents.runtime.simulate import simulate
from regretless.archive import write_text
from regretless.runs import Schedule

TARGETS = ["SysAdmin", "Tamarisk", "GameOfLife", "Wildfire"]
EPISODES, LAST, WINDOW, SEED, SIMULATIONS = 200, 50, 10, 1, 500
THESIS = {"kind": "mbie", "replan": "thesis", "discount": 0.9}
LEARNERS = {
    "psrl": {"kind": "rddl-psrl", "simulations": SIMULATIONS},
    "dbn-e3": {"kind": "rddl-dbn-e3", "simulations": SIMULATIONS},
    "dbn-e3-rows": {"kind": "rddl-dbn-e3", "known": "rows", "simulations": SIMULATIONS},
    "factored-realistic": {"kind": "rddl-mbie", "variant": "realistic", "simulations": SIMULATIONS},
    "factored-proper": {"kind": "rddl-mbie", "variant": "proper", "simulations": SIMULATIONS},
    "flat-realistic": THESIS | {"variant": "realistic"},
    "flat-proper": THESIS | {"variant": "proper"},
    "auto": {"kind": "auto"},
}
ORDERINGS = {
    "as in the thesis": ("dbn-e3", "flat-realistic", "flat-proper"),
    "with factored MBIE": ("dbn-e3", "factored-realistic", "factored-proper"),
}
LABELS = {
    "psrl": "posterior sampling",
    "dbn-e3": "DBN-E³",
    "dbn-e3-rows": "DBN-E³, by rows",
    "factored-realistic": "factored MBIE, realistic",
    "factored-proper": "factored MBIE, proper",
    "flat-realistic": "the thesis's MBIE, realistic",
    "flat-proper": "the thesis's MBIE, proper",
    "auto": "auto",
}


@cache
def environment(domain, instance):
    return rddl.RDDLEnv(domain=domain, instance=instance)


def returns(env, learner, episodes, run):
    """The mean return of an episode between each point of the curve and the next."""
    schedule = Schedule(env.horizon, episodes)
    collected = simulate(env, learner, schedule, SEED, range(run, run + 1)).reward[0]
    lengths = np.diff(schedule.curve_time, prepend=0)
    return (np.diff(collected, prepend=0) / lengths).repeat(lengths).tolist()


def scale(env, episodes):
    """The baseline, and the planner's returns or the optimum."""
    simulator = rddl.Simulator(env.rddl_network)
    baseline = max(simulator.rollouts(way, 10_000, seed=1).mean() for way in ("noop", "random"))
    if (optimum := env.optimum(env.horizon)) is not None:
        return {"baseline": baseline, "planner": [optimum]}
    return {"baseline": baseline, "planner": returns(env, {"kind": "rddl-planner"}, episodes, 0)}


def keep(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, json.dumps(content))


def interval(values, digits=2):
    """The mean, with half the width of its interval."""
    mean = f"{np.mean(values):.{digits}f}"
    return mean if len(values) < 2 else f"{mean} ± {half_width(values):.{digits}f}"


def over_runs(scores):
    """Two runs are shown as they are, since their interval says little."""
    means = scores.mean(axis=1)
    return interval(means) if len(means) > 2 else ", ".join(f"{mean:.2f}" for mean in means)


def half_width(values):
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


def scores_in(folder):
    """Per learner, its scores as [run, episode]."""
    ends = json.loads((folder / "scale.json").read_text())
    baseline, planner = ends["baseline"], ends["planner"]
    which = "optimum" if len(planner) == 1 else f"planner in {len(planner)} episodes"
    print(f"{folder.name}: baseline {baseline:.1f}, {which} {interval(planner, 1)}")
    found = {}
    for name in LEARNERS:
        paths = (
            folder / f"{name}-{run}.json" for run in range(len(list(folder.glob(f"{name}-[0-9]*"))))
        )
        if runs := [json.loads(path.read_text()) for path in paths]:
            found[name] = (np.array(runs) - baseline) / (np.mean(planner) - baseline)
    return found


def report(scores):
    """Each learner's scores, and whether each is ahead of the next over all the episodes."""
    for name, own in scores.items():
        whole, last = over_runs(own), over_runs(own[:, -LAST:])
        print(f"  {name:<19} {len(own)} runs: all episodes {whole:<13} last {LAST} {last}")
    for title, order in ORDERINGS.items():
        for ahead, behind in pairwise(order):
            if (count := min(len(scores.get(name, ())) for name in (ahead, behind))) > 1:
                gaps = (scores[ahead][:count] - scores[behind][:count]).mean(axis=1)
                is_clear = abs(gaps.mean()) > half_width(gaps)
                verdict = ("holds" if gaps.mean() > 0 else "reversed") if is_clear else "not shown"
                print(f"  {title}: {ahead} − {behind} = {interval(gaps)}, {verdict}")


def plot(curves, path):
    from matplotlib.figure import Figure

    rows = -(-len(curves) // 4)
    figure = Figure((10, 0.5 + 2.3 * rows), layout="constrained")
    panels = figure.subplots(rows, 4, sharex=True, sharey=True, squeeze=False)
    episodes = np.arange(WINDOW, EPISODES + 1, WINDOW)
    for axes, (title, scores) in zip(panels.flat, curves.items(), strict=False):
        axes.axhline(
            1, color="black", linewidth=0.8, linestyle="--", label="planner with the model"
        )
        for name, own in scores.items():
            means = own.reshape(len(own), -1, WINDOW).mean(axis=(0, 2))
            colour, style = f"C{list(LEARNERS).index(name)}", ":" if "flat" in name else "-"
            axes.plot(episodes, means, style, color=colour, linewidth=1.4, label=LABELS[name])
        axes.set(title=title, ylim=(-0.4, 1.25))
    for axes in panels[-1]:
        axes.set_xlabel("episode")
    for axes in panels[:, 0]:
        axes.set_ylabel("score")
    legend = panels[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    options = argparse.ArgumentParser()
    options.add_argument("folder", type=Path)
    options.add_argument("domains", nargs="*", default=TARGETS)
    options.add_argument("--instance", type=int, default=1)
    options.add_argument("--runs", type=int, default=5)
    options.add_argument("--learners", nargs="*", default=list(LEARNERS), choices=LEARNERS)
    options.add_argument("--planner-episodes", type=int, default=100)
    options.add_argument("--plot")
    given, targets, curves = options.parse_args(), Targets(), {}
    folders = {domain: given.folder / f"{domain} {given.instance}" for domain in given.domains}
    for run, domain, name in product(range(given.runs), folders, given.learners):
        if not (path := folders[domain] / f"{name}-{run}.json").exists():
            keep(path, returns(environment(domain, given.instance), LEARNERS[name], EPISODES, run))
    for domain, folder in folders.items():
        if not (path := folder / "scale.json").exists():
            keep(path, scale(environment(domain, given.instance), given.planner_episodes))
        curves[folder.name] = scores = scores_in(folder)
        report(scores)
        if domain in TARGETS:
            best = max((own[:, -LAST:].mean() for own in scores.values()), default=0)
            targets.at_least(f"{folder.name}: the best learner's score", best, 0.8, "")
    if given.plot:
        plot(curves, given.plot)
    targets.finish()


if __name__ == "__main__":
    main()
