"""What the learners on RDDL instances share: they count by row, and plan anew in each episode."""

from abc import abstractmethod
from typing import Any

import numpy as np

from regretless.agents.ensemble import ReturnBounds
from regretless.agents.runtime.actions import checked_reward
from regretless.agents.task import Task
from regretless.errors import InputError
from regretless.rddl.agents import RDDLAgent
from regretless.rddl.learning.experience import Experience, Model
from regretless.rddl.learning.planning import LearntNetwork, Plan
from regretless.saved_state import SavedState, State, generator_words
from regretless.seeds import derive

SIMULATIONS = 2000
COMPILING_GROWTH, MISSED_SHARE = 1.5, 0.1
"""New rows enter the planner's network once the steps have grown by that factor, or once their
visits are that share of the steps."""
VALUE_RUNS = 10
SEARCH, RELAXATION = 0, 1


class Learner(RDDLAgent):
    """Follows a plan for a model of its choice. The search has `simulations` for a decision.

    Where the tables are small and the model is weakly coupled, the Lagrangian relaxation may plan
    better. An episode then goes to whichever planner has the higher bound on its recent returns.
    """

    def __init__(self, task: Task, simulations: int, seed: int | None) -> None:
        super().__init__(task, task.skeleton and task.skeleton.rules)
        self.simulations, self.experience = simulations, Experience(task.skeleton)
        self._generator = np.random.default_rng(derive(seed, "agent"))
        self._plan: Plan | None = None
        self._is_outdated = True
        self._tables = {
            "transitions": self.experience.transitions,
            "rewards": self.experience.rewards,
        }
        self._filled, self._compiled_at = self._filled_now(), 0
        """How far the tables were filled, and the steps, when new rows last entered a network."""
        self._networks: dict[str, LearntNetwork] = {}
        self._returns, self._planner = ReturnBounds(2), SEARCH
        self._episode_return: float | None = None
        self._estimate: tuple[int, LearntNetwork] | None = None

    @abstractmethod
    def planning_model(self) -> Model:
        """The model to plan on next."""

    def begin_episode(self) -> None:
        has_acted = self._steps_left < self._episode_steps  # in an ensemble, another may have
        super().begin_episode()
        self._is_outdated, experience = True, self.experience
        are_small = experience.transitions.are_small and experience.rewards.are_small
        if self._episode_return is not None and has_acted and are_small:
            self._returns.record(self._planner, self._episode_return)
            self._planner = self._returns.next_child()
        self._episode_return = None

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        next_mask: Any = None,
    ) -> None:
        state, after = map(self._rules.checked_state, (observation, next_observation))
        self.experience.record(state, self._flags(action), checked_reward(reward), after)
        self._episode_return = (self._episode_return or 0.0) + float(reward)

    def best_action(self, observation: Any, mask: Any = None) -> Any:
        state = self._rules.checked_state(observation)
        return self._action(self._estimated_plan().decide(state, self._steps_left))

    def value(self, observation: Any) -> float:
        """The mean return of the best actions, in ten simulated episodes of the estimated model."""
        start = self._rules.checked_state(observation)
        total, random = 0.0, np.random.default_rng(0)
        for _ in range(VALUE_RUNS):
            states, plan = start[None], self._estimated_plan()
            for step in range(self._episode_steps):
                action = plan.decide(states[0], self._episode_steps - step)
                states, rewards, _ = plan.network.simulator.step(states, action[None], random)
                total += self._rules.discount**step * float(rewards[0])
        return total / VALUE_RUNS

    def saved_task(self) -> dict[str, Any]:
        return {"skeleton": self.task.skeleton.described()}

    def saved_state(self) -> State:
        return super().saved_state() | {
            "experience": self.experience.saved_state(),
            "generator": generator_words(self._generator),
            "compiled": {"steps": self._compiled_at, **self._filled},
            "plan": self._plan and self._plan.saved_state(),
            "is_outdated": self._is_outdated,
            "returns": self._returns.saved_state(),
            "planner": self._planner,
            "episode_return": self._episode_return,
        }

    def restore_state(self, saved: SavedState) -> None:
        super().restore_state(saved)
        compiled = saved.part("compiled")
        self.experience.restore_state(saved.part("experience"))
        self._generator, self._compiled_at = saved.generator("generator"), compiled.integer("steps")
        for name, tables in self._tables.items():
            self._filled[name] = tables.checked_filled(compiled, name, tables.filled)
        self._is_outdated = saved.flag("is_outdated")
        self._returns.restore_state(saved.part("returns"))
        self._planner = saved.integer("planner", high=RELAXATION)
        self._episode_return = saved.real("episode_return") if "episode_return" in saved else None
        if "plan.seed" in saved:
            self._plan = Plan.restored(self._network(), self.simulations, saved.part("plan"))

    def _decide(self, state: np.ndarray) -> np.ndarray:
        plan = self._plan
        if plan is None or self._is_outdated or len(plan.states) == self._episode_steps:
            plan = self._replan()
        return plan.decide(state, self._steps_left)

    def _replan(self) -> Plan:
        model = self.planning_model()
        if self._misses_rows():
            self._filled, self._compiled_at = self._filled_now(), self.experience.steps
            self._networks.clear()
        seed = int(self._generator.integers(2**62))
        self._plan = Plan(self._network(), model, self.simulations, seed, self._relaxes())
        self._is_outdated = False
        return self._plan

    def _relaxes(self) -> bool:
        return self._planner == RELAXATION

    def _row_visits(self) -> dict[str, np.ndarray]:
        return {"transitions": self.experience.visits, "rewards": self.experience.reward_visits}

    def _misses_rows(self) -> bool:
        steps, missed = self.experience.steps, 0.0
        for name, visits in self._row_visits().items():
            missed += np.delete(visits, self._tables[name].in_use(self._filled[name])).sum()
        is_due = steps >= COMPILING_GROWTH * self._compiled_at or missed >= MISSED_SHARE * steps
        return bool(missed and is_due)

    def _network(self) -> LearntNetwork:
        """The network that `planning_model` has the numbers of."""
        return self._network_paying("rewards")

    def _network_paying(self, name: str) -> LearntNetwork:
        """The network whose reward is the sum of the tables with this name."""
        if name not in self._networks:
            filled = self._filled["transitions"], self._filled[name]
            self._networks[name] = LearntNetwork(self.experience, self._tables[name], filled)
        return self._networks[name]

    def _filled_now(self) -> dict[str, np.ndarray]:
        return {name: tables.filled.copy() for name, tables in self._tables.items()}

    def _estimated_plan(self) -> Plan:
        """A plan on the estimate, with a network of its own so that learning is not disturbed."""
        experience = self.experience
        filled = experience.transitions.filled, experience.rewards.filled
        if not experience.steps:
            raise InputError("the agent has not yet acted")
        rows = int(np.concatenate(filled).sum())
        if self._estimate is None or self._estimate[0] != rows:
            self._estimate = rows, LearntNetwork(experience, experience.rewards, filled)
        relaxes = self._returns.best_child() == RELAXATION
        return Plan(self._estimate[1], experience.estimate(), self.simulations, 0, relaxes)
