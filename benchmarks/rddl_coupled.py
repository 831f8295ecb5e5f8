"""The Lagrangian planner alone, on competition instances and on a fleet beside its proven bound.

    python benchmarks/rddl_coupled.py ippc.csv [--runs 20] [--rollouts 600] [--instances 3 5 9]

ippc.csv and the scores are those of rddl_quality.py, but the runs are played in our simulator.
The fleet is made up: machines that wear at different rates, under a budget for their repairs.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
from rddl_quality import score
from timing import Targets

from regretless import rddl
from regretless.estimates import Estimate
from regretless.models.factored import FactoredMDP, Variable
from regretless.planning.factored import lagrangian_bound
from regretless.rddl.coupled.lagrangian import LagrangianPlanner

DOMAINS = "GameOfLife", "SysAdmin", "Tamarisk", "Wildfire"


def play(model, runs, rollouts):
    """The mean return, the seconds to build the planner, and those of a decision."""
    start = time.process_time()
    planner, rng = LagrangianPlanner(model, seed=1), np.random.default_rng(1)
    built, goes_on = time.process_time(), (lambda done: done < rollouts) if rollouts else None
    states, returns = np.tile(model.start, (runs, 1)), np.zeros(runs)
    for left in range(model.horizon, 0, -1):
        actions = np.array([planner.decide(state, left, goes_on) for state in states])
        states, rewards, _ = planner.simulator.step(states, actions, rng)
        returns += rewards
    step = (time.process_time() - built) / runs / model.horizon
    return Estimate.of(returns), built - start, step


def fleet(count):
    """Machines in four states of wear. A repair takes 1 from the budget, and a new machine 3."""
    rng, same, machines = np.random.default_rng(count), np.eye(4), []
    for rate, output in zip(rng.uniform(0.05, 0.4, count), rng.uniform(0.5, 3, count), strict=True):
        left = (1 - rate) * same + rate * same[[1, 2, 3, 3]]
        moves = np.stack([left, 0.2 * same + 0.8 * same[[0, 0, 0, 2]], same[[0] * 4]], axis=1)
        reward = output * np.array([[1], [0.9], [0.5], [0]]) - [0, 0.2, 1]
        machines.append(Variable(4, 3, moves, reward, cost=[0, 1, 3], start=same[0]))
    return FactoredMDP.from_variables(machines, budget=count * 2 // 15)


def main():
    options = argparse.ArgumentParser()
    options.add_argument("results", type=Path)
    options.add_argument("--runs", type=int, default=20)
    options.add_argument("--rollouts", type=int, default=600)
    options.add_argument("--instances", nargs="*", default=["3", "5", "9"])
    given, targets, costs = options.parse_args(), Targets(), []
    play(rddl.read("SysAdmin", 1), 2, 1)  # loads the compiled code
    for row in csv.DictReader(given.results.read_text(encoding="utf-8").splitlines()):
        if row["domain"] in DOMAINS and row["instance"] in given.instances:
            model = rddl.read(f"{row['domain']}_MDP_ippc{row['year']}", row["instance"])
            found, built, step = play(model, given.runs, given.rollouts)
            mean, low, high = score(row, np.array([found.mean, found.low, found.high]))
            print(
                f"{row['domain']:<11}{row['instance']:>2}  return {found}  score {mean:.2f} "
                f"({low:.2f} to {high:.2f})  built {built:.2f} s  step {step:.3f} s",
                flush=True,
            )
            costs.append((built, step))
    for count in 30, 300:
        machines = fleet(count)
        found, built, step = play(rddl.from_factored(machines, 40), given.runs, 0)
        bound = lagrangian_bound(machines, 1, horizon=40).mean(machines.start)
        print(f"{count} machines  return {found}  bound {bound:.1f}  step {step:.3f} s")
        costs.append((built, step))
    targets.at_most("the longest build", max(built for built, _ in costs), 3, " s")
    targets.at_most("the longest mean step", max(step for _, step in costs), 0.1, " s")
    targets.finish()


if __name__ == "__main__":
    main()
