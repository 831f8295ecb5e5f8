"""The RDDL planner on domains that have no published returns here, beside the baselines.

    python benchmarks/rddl_others.py [--runs 5] [--seconds 0.1]

These are instances 5 and 15 of 2018's domains, played in our simulator. Intervals are of 95%.
"""

import argparse
import time

import numpy as np

from regretless import rddl
from regretless.estimates import Estimate

rddl.Planner.clock = staticmethod(time.thread_time)


def episode(model, simulator, seconds, seed):
    planner, rng = rddl.Planner(model, seconds=seconds, seed=seed), np.random.default_rng(seed)
    state, total = model.start, 0.0
    for step in range(model.horizon):
        action = planner.decide(state, model.horizon - step)
        assert simulator.actions.are_legal(state, action[None])[0]
        (state,), (reward,), _ = simulator.step(state[None], action[None], rng)
        total += model.discount**step * reward
    return total


if __name__ == "__main__":
    options = argparse.ArgumentParser()
    options.add_argument("--runs", type=int, default=5)
    options.add_argument("--seconds", type=float, default=0.1)
    given = options.parse_args()
    for name in (name for name in rddl.competitions() if "2018" in name):
        for number in 5, 15:
            simulator = rddl.Simulator(model := rddl.read(name, number))
            baseline = max(simulator.rollouts(own, 50, seed=1).mean() for own in ("noop", "random"))
            returns = [episode(model, simulator, given.seconds, run) for run in range(given.runs)]
            optimum = rddl.Planner(model).optimum
            print(
                f"{name} {number}: {Estimate.of(np.array(returns))}, baseline {baseline:.1f}"
                + ("" if optimum is None else f", optimum {optimum:.1f}"),
                flush=True,
            )
