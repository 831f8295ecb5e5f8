"""Repetitions of one agent on one environment."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from regretless.agents.counting import PlanningAgent
from regretless.agents.registry import AGENTS
from regretless.agents.runtime.compiled_rollout import CompiledRollout, TabularSimulator, has_table
from regretless.agents.runtime.rollout import Rollout
from regretless.agents.saving import build_agent
from regretless.agents.task import Task
from regretless.declarations import declared
from regretless.registry import Spec
from regretless.runs import Runs, Schedule, learner_seed, problem_seed


def simulate(
    problem: gymnasium.Env, learner: Spec, schedule: Schedule, seed: int, repetitions: range
) -> Runs:
    """The curves of a fresh agent in each repetition. With none, it only checks the learner."""
    task = Task.of(problem, schedule.steps, schedule.episodes)
    task = replace(task, model=declared(problem, "rddl_network"))  # `build_agent` withholds it

    def build(repetition: int) -> Any:
        return build_agent(learner, task, learner_seed(seed, learner, repetition))

    agent = build(repetitions.start)
    children = tuple(getattr(agent, "child_specs", ()))
    reward = np.zeros((len(repetitions), len(schedule.checkpoints)))
    trust = np.zeros((*reward.shape, len(children))) if children else None
    start: Callable[..., Rollout] = partial(Rollout, problem)
    ours = isinstance(agent, PlanningAgent) and learner["kind"] in AGENTS
    if repetitions and ours and has_table(problem):
        start = partial(CompiledRollout, TabularSimulator(problem))
    for row, repetition in enumerate(repetitions):
        agent = build(repetition) if row else agent
        run = start(agent, schedule.steps, problem_seed(seed, repetition))
        for column, time in enumerate(schedule.checkpoints.tolist()):
            reward[row, column] = run.play_until(time)
            if trust is not None:
                trust[row, column] = agent.trust
    return Runs(reward, trust=trust, children=children)
