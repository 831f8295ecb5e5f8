"""The RDDL planner's score on the planning competitions, played in pyRDDLGym.

    python benchmarks/rddl_quality.py ippc.csv [--runs 20] [--seconds 0.1] [--instances 3 5 9]

ippc.csv has the columns domain, year, instance, baseline, prost and best: mean returns over 40
steps. A score is (return − baseline) / (best − baseline), clipped to [0, 1.2]. The planner's
seconds are processor time, so other load on the machine does not weaken it.
"""

import argparse
import csv
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from timing import Targets

from regretless import rddl
from regretless.rddl.reading.files import competition_files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rddl_models import Peer

rddl.Planner.clock = staticmethod(time.thread_time)


def play(row, runs, seconds):
    """The returns, the seconds to build a planner, those of a decision, and the optimum if any."""
    paths = competition_files(f"{row['domain']}_MDP_ippc{row['year']}", row["instance"])
    model, start = rddl.read(*paths), time.thread_time()
    optimum = rddl.Planner(model).optimum
    built, thinking, returns = time.thread_time() - start, 0.0, []
    for run in range(runs):
        planner, peer = rddl.Planner(model, seconds=seconds, seed=run), Peer(paths, seed=run)
        state, total = peer.reset(), 0.0
        for steps_left in range(model.horizon, 0, -1):
            start = time.thread_time()
            action = planner.act(state, steps_left)
            thinking += time.thread_time() - start
            assert peer.allows(action)
            state, reward, _ = peer.step(action)
            total += reward
        returns.append(total)
    return np.array(returns), built, thinking / len(returns) / model.horizon, optimum


def score(row, value):
    baseline = float(row["baseline"])
    return np.clip((value - baseline) / (float(row["best"]) - baseline), 0, 1.2)


def main():
    options = argparse.ArgumentParser()
    options.add_argument("results", type=Path)
    options.add_argument("--runs", type=int, default=20)
    options.add_argument("--processes", type=int)
    options.add_argument("--seconds", type=float, default=0.1)
    options.add_argument("--instances", nargs="+", default=["3", "5", "9"])
    given = options.parse_args()
    rng, domains = np.random.default_rng(0), defaultdict(list)
    table = csv.DictReader(given.results.read_text(encoding="utf-8").splitlines())
    rows = [row for row in table if row["instance"] in given.instances]
    pool = ProcessPoolExecutor(given.processes)
    played = pool.map(partial(play, runs=given.runs, seconds=given.seconds), rows)
    for row, (returns, built, step, optimum) in zip(rows, played, strict=True):
        resampled = score(row, rng.choice(returns, (4000, len(returns))).mean(axis=1))
        ours, lead = score(row, returns.mean()), returns.mean() - float(row["baseline"])
        domains[row["domain"]].append((ours, score(row, float(row["prost"])), lead, *resampled))
        error = returns.std(ddof=1) / len(returns) ** 0.5
        print(
            f"{row['domain']:<18}{row['instance']:>2} {returns.mean():9.1f} ± {error:<7.1f}"
            f"{len(returns):3} runs  score {ours:.2f}  best {row['best']:>8}  built {built:4.1f} s"
            f"  step {step:.3f} s" + ("" if optimum is None else f"  optimum {optimum:.1f}"),
            flush=True,
        )
    means = {domain: np.mean(own, axis=0) for domain, own in domains.items()}
    whole = np.mean(list(means.values()), axis=0)
    print("\nMean scores, with 95% bootstrap intervals over the runs:")
    for domain, (ours, prost, _, *resampled) in (means | {"All": whole}).items():
        low, high = np.quantile(resampled, [0.025, 0.975])
        print(f"{domain:<18} {ours:.3f} ({low:.2f} to {high:.2f})  PROST {prost:.2f}")
    targets = Targets()
    targets.at_least("mean score", whole[0], 0.9, "")
    ahead = sum(mean[2] > 0 for mean in means.values())
    targets.at_least("domains whose mean return beats the baseline", ahead, len(means), "")
    targets.finish()


if __name__ == "__main__":
    main()
