"""The RDDL planner's search, with the exact solver switched off, beside the exact optimum.

    python benchmarks/rddl_optimum.py [--runs 20] [--seconds 0.1]

The figure is (return − baseline) / (optimum − baseline) on each domain's first instance, where the
baseline is the better of doing nothing and acting at random. A run's shortfall is taken as the sum
of V*(s) − Q*(s, a) over its steps, which has the mean of the true shortfall and far less variance.
"""

import argparse
import time

import numpy as np
from scipy import sparse
from timing import Targets

from regretless import rddl
from regretless.rddl.exact.table import tabulate

SOLVABLE = ["AcademicAdvising", "CooperativeRecon", "CrossingTraffic", "Elevators", "GameOfLife"]
SOLVABLE += ["Navigation", "SkillTeaching", "SysAdmin", "TriangleTireworld", "Wildfire"]
SOLVABLE += ["Manufacturer", "PushYourLuck", "RedFinnedBlueEye", "WildlifePreserve"]
rddl.Planner.clock = staticmethod(time.thread_time)


def shares(model, runs, seconds):
    table, simulator = tabulate(model), rddl.Simulator(model)
    rows, states = table.mdp.csr, table.mdp.states
    first = rows.first_pair[: states + 1]
    ends = rows.first_entry[: first[-1] + 1]
    parts = rows.probability[: ends[-1]], rows.successor[: ends[-1]], ends
    matrix, reward = sparse.csr_array(parts, shape=(first[-1], states)), rows.reward[: first[-1]]
    values = [np.zeros(states)]
    for _ in range(model.horizon):
        values.append(np.maximum.reduceat(reward + matrix @ values[-1], first[:-1]))
    actions = table.actions
    baseline = max(simulator.rollouts(own, 5000, seed=1).mean() for own in ("noop", "random"))
    shortfalls = np.zeros(runs)
    for run in range(runs):
        planner = rddl.Planner(model, seconds=seconds, exact=False, seed=run)
        state, rng = model.start, np.random.default_rng(run)
        for left in range(model.horizon, 0, -1):
            action, here = planner.decide(state, left), table.states.number(state)
            own = actions[table.mdp.pair_action[first[here] : first[here + 1]]]
            pair = first[here] + (own == action).all(axis=1).argmax()
            q = reward[pair] + (matrix[[pair]] @ values[left - 1])[0]
            shortfalls[run] += values[left][here] - q
            state = simulator.step(state[None], action[None], rng)[0][0]
    return 1 - shortfalls / (values[-1][0] - baseline)


if __name__ == "__main__":
    options = argparse.ArgumentParser()
    options.add_argument("--runs", type=int, default=20)
    options.add_argument("--seconds", type=float, default=0.1)
    given, targets = options.parse_args(), Targets()
    for name in SOLVABLE:
        found = shares(rddl.read(name, 1), given.runs, given.seconds)
        error = found.std(ddof=1) / len(found) ** 0.5
        targets.at_least(f"{name} 1 (standard error {error:.3f})", found.mean(), 0.98, "")
    targets.finish()
