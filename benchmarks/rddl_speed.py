"""RDDL: rollouts beside pyRDDLGym's steps, and the time and memory of a first decision.

    python benchmarks/rddl_speed.py [reading] [rollouts] [baselines] [first] [cold]

`first` starts a new process for each instance. `cold` does so with Numba's cache empty too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from timing import Targets, best_seconds

from regretless import rddl
from regretless.cores import available_cores
from regretless.rddl.reading.files import competition_files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rddl_models import Peer

FIRST = [("SysAdmin", 5), ("Traffic", 9), ("CooperativeRecon", 9), ("PushYourLuck", 6)]
FIRST += [("CooperativeRecon_ippc2018", 20), ("WildlifePreserve", 20)]
FIRST += [("Tamarisk", 1), ("RedFinnedBlueEye", 2)]
EVERYTHING = ["reading", "rollouts", "baselines", "first", "cold"]
FIRST_DECISION = """
import json, resource, sys, time
from regretless import rddl
model = rddl.read(*sys.argv[1:])
rddl.Planner(model).act(model.decode_state(model.start))
print(json.dumps([time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3]))
"""


def reading(targets):
    """Every instance of the competitions, once the parser is loaded."""
    rddl.read("SysAdmin", 1)
    seconds = {}
    for name in rddl.competitions():
        for number in range(1, 21 if "2018" in name else 11):
            start = time.process_time()
            rddl.read(name, number)
            seconds[f"{name} {number}"] = time.process_time() - start
    print(f"{len(seconds)} instances are read in a median of {median(seconds.values()):.2f} s")
    slowest = max(seconds, key=seconds.get)
    targets.at_most(f"the slowest, {slowest}", seconds[slowest], 2)


def baselines():
    """Steps a second within the preconditions of 2018, on one thread."""
    for name in (name for name in rddl.competitions() if "2018" in name):
        for number, episodes in (5, 256), (20, 8):
            simulator, rates = rddl.Simulator(model := rddl.read(name, number)), []
            for policy in "random", "noop":
                simulator.rollouts(policy, 1, threads=1)
                start = time.process_time()
                simulator.rollouts(policy, episodes, seed=1, threads=1)
                rate = episodes * model.horizon / (time.process_time() - start)
                rates.append(f"{policy} {rate:,.0f}")
            print(f"{name} {number}: {' and '.join(rates)} steps a second")


def rollouts(targets):
    """Both take actions from among twenty random ones that are legal at the start."""
    for name in rddl.competitions():
        if name.replace("2011", "2014") in set(rddl.competitions()) - {name}:
            continue
        paths = competition_files(name, 5)
        model, peer, rng = rddl.read(*paths), Peer(paths), np.random.default_rng(0)
        simulator = rddl.Simulator(model)
        wanted = rng.random((20, len(model.choices))) < 1 / len(model.choices)
        actions = np.array([simulator.actions.nearest(model.start, row) for row in wanted])
        listed = [model.decode_action(action) for action in actions]

        def theirs(peer=peer, listed=listed):
            peer.reset()
            for action in listed:
                peer.step(action)

        def ours(simulator=simulator, actions=actions):
            simulator.rollouts(actions, 1024, seed=1, threads=1)

        slow, fast = len(listed) / best_seconds(theirs), 1024 * model.horizon / best_seconds(ours)
        targets.at_least(f"{name} 5: {fast:,.0f} against {slow:,.0f} a second", fast / slow, 200)
    simulator, seconds = rddl.Simulator(rddl.read("SysAdmin", 5)), []
    for threads in 1, available_cores():
        start = np.array([time.perf_counter(), time.process_time()])
        simulator.rollouts("random", 200_000, threads=threads)
        seconds.append([time.perf_counter(), time.process_time()] - start)
    clock, processor = seconds[0] / seconds[1]
    print(
        f"{available_cores()} threads are {clock:.2f} times as fast as one, "
        f"and take {1 / processor:.2f} times the processor time"
    )


def first_decisions(targets, instances, **environment):
    for name, number in instances:
        command = [sys.executable, "-c", FIRST_DECISION, name, str(number)]
        output = subprocess.check_output(command, env=os.environ | environment)
        seconds, megabytes = json.loads(output)
        label = f"{name} {number}{', empty cache' * bool(environment)}"
        targets.at_most(f"{label}: first decision", seconds, 20)
        targets.at_most(f"{label}: peak memory", megabytes, 2000, " MB")


if __name__ == "__main__":
    chosen, targets = sys.argv[1:] or EVERYTHING, Targets()
    if "reading" in chosen:
        reading(targets)
    if "baselines" in chosen:
        baselines()
    if "rollouts" in chosen:
        rollouts(targets)
    if "first" in chosen:
        first_decisions(targets, FIRST)
    for instance in FIRST if "cold" in chosen else ():
        with tempfile.TemporaryDirectory() as folder:
            first_decisions(targets, [instance], NUMBA_CACHE_DIR=folder)
    targets.finish()
