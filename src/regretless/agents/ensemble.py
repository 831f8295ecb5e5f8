"""Aggregation of MDP agents: one of them acts at a time, and all learn from every step."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from regretless.agents.adaptive.ucbvi import AdaptiveUCBVI
from regretless.agents.base import Agent
from regretless.agents.runtime.actions import Actions, checked_termination
from regretless.agents.runtime.spaces import Digits, coding_of
from regretless.agents.saving import build_agent, spec_of
from regretless.agents.task import Task
from regretless.errors import InputError, located
from regretless.models.counts import NONE
from regretless.planning.beliefs import Belief
from regretless.planning.optimistic.planner import Planner
from regretless.planning.optimistic.sweeping import Sweeping
from regretless.saved_state import SavedState, State
from regretless.seeds import derive

POOL = ({"kind": "adaptive-ucrl2"}, {"kind": "adaptive-psrl"}, {"kind": "adaptive-ucbvi"})
FACTORED_POOL = ({"kind": "adaptive-factored-psrl"},)
RDDL_POOL = ({"kind": "rddl-mbie", "variant": "realistic"}, {"kind": "adaptive-psrl"})
"""The tabular learner wins where few states can be reached, and needs the actions listed."""
LONGEST_EPISODE = 250
"""A longer one is not given to a single child."""
TURN = 100
"""The steps of a long episode that count as one turn."""
USUAL_RUN = 10**5
"""The steps that a run is taken to have, where the task does not say."""
RETRY_GROWTH = 3
"""A child has another turn when the run has grown by this factor since its last."""


class Ensemble(Agent):
    """Gives each episode to one of its children, and every transition to all of them.

    At each step every child proposes an action, and a critic estimates its regret against the
    other proposals. The child with the least recent regret gets the next episode. In episodes of
    over 250 steps, each step goes to the best proposal.

    Where the problem is factored, or has more untried actions than the run has room for, episodes
    (or 100 steps of a long one) go by the reward that each child has collected instead.
    """

    def __init__(
        self,
        task: Task,
        *,
        children: Annotated[list[Any], Field(min_length=1, max_length=1000)] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(task)
        self.children = []
        for number, given in enumerate(children or POOL):
            with located(f"children[{number}]"):
                self.children.append(_child(given, task, derive(seed, "child", number)))
        self.child_specs = [
            dict(given) if isinstance(given, Mapping) else spec_of(child)
            for given, child in zip(children or POOL, self.children, strict=True)
        ]
        if "children" in self.settings:
            self.settings["children"] = self.child_specs

        count = len(self.children)
        self._long = (task.steps or 0) > LONGEST_EPISODE
        self._turn = TURN if self._long else task.steps or LONGEST_EPISODE
        is_flat = task.structure is None and not self.saved_task()
        self.critic = Critic(task) if is_flat and count > 1 else None
        self.returns = ReturnBounds(count)
        self.regrets = np.zeros(count)
        """Per child, the estimated regret of its recent proposals."""
        self.leader = 0
        """The child whose turn it is."""
        self._recent_steps = np.ones(count)
        self._turn_steps, self._turn_reward = 0, 0.0
        self._observations, self._actions = coding_of(task.observation_space), Actions(task)

    @property
    def trust(self) -> np.ndarray:
        """Each child's share of the recent steps."""
        return self._recent_steps / self._recent_steps.sum()

    def begin_episode(self) -> None:
        self._end_turn()
        for child in self.children:
            if hasattr(child, "begin_episode"):
                child.begin_episode()

    def act(self, observation: Any, mask: Any = None) -> Any:
        if self.critic is None:
            if self._turn_steps == 0:
                self.leader = self.returns.next_child()
            return self.children[self.leader].act(observation, mask)
        proposals = [child.act(observation, mask) for child in self.children]
        gaps = self.critic.gaps(observation, mask, proposals)
        self.regrets *= 1 - 1 / self._turn
        self.regrets += gaps
        if self._long:
            self.leader = int(np.lexsort((self.regrets, np.array(gaps)))[0])
        elif self._turn_steps == 0:
            self.leader = int(self.regrets.argmin())
        return proposals[self.leader]

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        next_mask: Any = None,
    ) -> None:
        reward, _ = self._actions.checked(reward, action)
        if not checked_termination(terminated):
            self._actions.allowed(next_mask)
        self._observations.read(observation)
        self._observations.read(next_observation)
        for learner in self.children if self.critic is None else (*self.children, self.critic):
            learner.observe(observation, action, reward, next_observation, terminated, next_mask)
        self._turn_reward += reward
        self._recent_steps[self.leader] += 1
        self._turn_steps += 1
        if self._turn_steps >= self._turn:
            self._end_turn()

    def best_action(self, observation: Any, mask: Any = None) -> Any:
        return self._estimator().best_action(observation, mask)

    def value(self, observation: Any) -> float:
        return self._estimator().value(observation)

    def saved_task(self) -> dict[str, Any]:
        ours = (child for child in self.children if isinstance(child, Agent))
        return {name: part for child in ours for name, part in child.saved_task().items()}

    def saved_state(self) -> State:
        limits = self.task.reward_range, self.task.steps, self.task.episodes
        for child in self.children:
            if (child.task.reward_range, child.task.steps, child.task.episodes) != limits:
                raise InputError("an ensemble can be saved only if its children have its own task")
        return {
            "children": {str(n): child.saved_state() for n, child in enumerate(self.children)},
            "critic": self.critic and self.critic.saved_state(),
            "returns": self.returns.saved_state(),
            "regrets": self.regrets,
            "leader": self.leader,
            "recent_steps": self._recent_steps,
            "turn_steps": self._turn_steps,
            "turn_reward": self._turn_reward,
        }

    def restore_state(self, saved: SavedState) -> None:
        count = len(self.children)
        for number, child in enumerate(self.children):
            child.restore_state(saved.part(f"children.{number}"))
        if self.critic is not None and "critic.states" in saved:
            self.critic.restore_state(saved.part("critic"))
        else:
            self.critic = None
        self.returns.restore_state(saved.part("returns"))
        self.regrets = saved.reals("regrets", count, low=0)
        self.leader = saved.integer("leader", high=count - 1)
        self._recent_steps = saved.reals("recent_steps", count, low=0)
        self._turn_steps, self._turn_reward = saved.integer("turn_steps"), saved.real("turn_reward")

    def _estimator(self) -> Any:
        """The critic, or else the most trusted child that learns values."""
        if self.critic is not None:
            return self.critic
        for number in np.argsort(-self.trust, kind="stable"):
            child = self.children[number]
            if getattr(type(child), "value", Agent.value) is not Agent.value:
                return child
        raise InputError("none of the ensemble's children learns values")

    def _end_turn(self) -> None:
        if self._turn_steps == 0:
            return
        self._turn_steps = 0
        self._recent_steps *= 0.9
        if self.critic is None:
            self.returns.record(self.leader, self._turn_reward)
        elif self._has_too_many_actions(self.critic):
            self.critic = None
        self._turn_reward = 0.0

    def _has_too_many_actions(self, critic: "Critic") -> bool:
        """Whether trying each action of the states seen would take half the run."""
        steps, episodes = self.task.steps, self.task.episodes
        untried = critic.counts.states["untried"].sum(dtype=float)
        return bool(2 * untried > (steps * episodes if steps and episodes else USUAL_RUN))


class Auto(Ensemble):
    """No choice to make: the best factored learner on a factored problem, else an ensemble.

    On an RDDL instance, the ensemble has a factored learner and a tabular one.
    """

    def __init__(self, task: Task, *, seed: int | None = None) -> None:
        pool: Sequence[Any] = POOL if task.structure is None else FACTORED_POOL
        if task.skeleton:
            pool = RDDL_POOL if isinstance(task.action_space, Discrete) else RDDL_POOL[:1]
        super().__init__(task, children=list(pool), seed=seed)


class Critic(AdaptiveUCBVI):
    """The ensemble's own optimistic Q-values, discounted so that they are cheap to update."""

    run_growth = 1.25

    def __init__(self, task: Task) -> None:
        super().__init__(task, seed=0)

    def belief(self, pairs: np.ndarray) -> Belief:
        return super().belief(pairs)._replace(discount=self.discount)

    def gaps(self, observation: Any, mask: Any, actions: list[Any]) -> list[float]:
        """How far the Q-value of each action lies below that of the best of them."""
        allowed = self._actions.allowed(mask)
        state = self._state(self._observations.read(observation), observation, allowed)
        proposed = [self._actions.coding.read(action, "action") for action in actions]
        distinct = set(proposed)
        if len(distinct) == 1:
            return [0.0] * len(actions)
        values = {digits: self._action_value(state, digits) for digits in distinct}
        best = max(values.values())
        return [best - values[digits] for digits in proposed]

    def _action_value(self, state: int, digits: Digits) -> float:
        pair = self.counts.pair_of(state, self.action_numbers.get(digits, NONE))
        return self.defaults.untried_value if pair == NONE else self._q_value(pair)

    def _new_planner(self) -> Planner:
        return Sweeping(self.counts)

    def _propagates(self, seen: np.ndarray) -> bool:
        return True


class ReturnBounds:
    """Upper confidence bounds on each child's recent returns. Turn number t has the weight t²."""

    def __init__(self, children: int) -> None:
        self.turns = 0
        self._last = np.zeros((2, children))
        """Per child, the number and the return of its last turn."""
        self._sums = np.zeros((3, children))
        """Per child, the sums of the weights, of their squares, and of the weighted returns."""
        self._variance_sums = np.zeros(2)
        """The sums of weights, and of weighted variances from a child's turn to its next."""

    def record(self, child: int, reward: float) -> None:
        """Note what a child collected in its turn."""
        self.turns += 1
        weight = float(self.turns) ** 2
        last_turn, last_reward = self._last[:, child]
        if last_turn:
            self._variance_sums += last_turn**2, last_turn**2 * (reward - last_reward) ** 2 / 2
        self._sums[:, child] += weight, weight**2, weight * reward
        self._last[:, child] = self.turns, reward

    def best_child(self) -> int:
        """The one with the best recent returns, among those that have had a turn."""
        weights, _, rewards = self._sums
        return int(np.where(weights > 0, rewards / np.maximum(weights, 1), -np.inf).argmax())

    def next_child(self) -> int:
        overdue = int(self._last[0].argmin())
        if RETRY_GROWTH * self._last[0, overdue] <= self.turns:
            return overdue
        weights, squares, rewards = self._sums
        variance = self._variance_sums[1] / max(self._variance_sums[0], 1)
        return int(((rewards + np.sqrt(variance * squares)) / weights).argmax())

    def saved_state(self) -> State:
        return {
            "turns": self.turns,
            "last": self._last,
            "sums": self._sums,
            "variance_sums": self._variance_sums,
        }

    def restore_state(self, saved: SavedState) -> None:
        self.turns = saved.integer("turns")
        self._last = saved.reals("last", *self._last.shape)
        self._sums = saved.reals("sums", *self._sums.shape)
        self._variance_sums = saved.reals("variance_sums", 2, low=0)


def _child(given: Any, task: Task, seed: int) -> Any:
    """From a spec, a kind or an agent."""
    if hasattr(given, "act") and not isinstance(given, type):
        return given
    return build_agent({"kind": given} if isinstance(given, str) else given, task, seed)
