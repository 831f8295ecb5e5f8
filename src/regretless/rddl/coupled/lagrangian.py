"""The Lagrangian planner of a network that is a weakly coupled MDP, or nearly one.

At each step the relaxation is solved from the present state. Its values Vₜ, a sum over components,
give a policy: the knapsack on Qₜ(s, a) = reward + γ E Vₜ₊₁. Any time that is left goes to rollouts
of that policy from the best few actions (Bertsekas and Castañon 1999), which add what the mean
field misses. A rollout's return is summed as

    Q₀(s, a) + Σₜ γᵗ (Qₜ(sₜ, aₜ) − Vₜ(sₜ)),

which has the mean of its rewards and its last value, but none of the noise that V accounts for.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import numpy as np

from regretless.compiled import jit
from regretless.errors import InputError
from regretless.planning.lagrangian.policy import knapsacks
from regretless.planning.lagrangian.relaxation import Relaxation, occupancies, relaxations
from regretless.planning.lagrangian.weakly_coupled import Occupancy
from regretless.rddl.coupled.components import decompose
from regretless.rddl.coupled.weakly_coupled import CircuitMDP
from regretless.rddl.expressions import FALSE
from regretless.rddl.network import Network
from regretless.rddl.simulator import Simulator
from regretless.rddl.tape import Tape
from regretless.rng import stream

ITERATIONS, LEAST_STEPS, MOST_STEPS = 3, 8, 50
"""Of the relaxation that is solved at each step."""
_GATES, _GATES_PER_STEP = 1_000_000, 15_000
"""What one iteration may evaluate, and what a step costs besides its circuits."""
CANDIDATES, ROLLOUT_STEPS, BATCH = 5, 6, 32
_BATCH_GATES, _GATES_PER_COMPONENT = 2_400_000, 1_600
"""What a step of one action's batch may cost, and a component's part in a knapsack. Large fleets
get no rollouts, which they need least."""
_LEAST_BATCHES, _ERRORS = 5, 4
"""From so many batches on, an action so many standard errors behind the best gets no more."""
_TIE = 1e-9
"""The share of a Q-value by which an action must beat doing nothing."""


class LagrangianPlanner:
    """Chooses legal actions by the Lagrangian relaxation of a network's budget."""

    def __init__(self, network: Network, seed: int | None = None) -> None:
        self.network, self.parts = network, decompose(network)
        self._acting = [bool(c.variables) and len(c.actions) > 1 for c in self.parts.components]
        if sum(self._acting) < 2:
            raise self.parts.refusal("it has no two components with actions of their own")
        self.model, self.simulator = CircuitMDP(self.parts), Simulator(network)
        affordable = _GATES // (self.model.gates + _GATES_PER_STEP)
        self.steps = min(max(affordable, LEAST_STEPS), MOST_STEPS)
        each = self.model.gates + _GATES_PER_COMPONENT * len(self.parts.components)
        self._batch = min(BATCH, _BATCH_GATES // each)
        self.seed(seed)

    @property
    def is_suited(self) -> bool:
        """Whether the planner `may_suit` the network, and it is restless.

        That is, most of the components with actions move at random when left alone. Otherwise
        little is gained by reacting, and a search for a sequence of actions does better. Their
        moves must also depend more on their own states than on the others'.
        """
        if not may_suit(self.network):
            return False
        local = self.model.local_states
        sizes, generator = self.network.sizes, np.random.default_rng(0)
        own, other = self.local_states(generator.integers(sizes, size=(2, 64, len(sizes))))
        following, starts = self._left_alone(own), local.first[:-1]
        likeliest = np.maximum.reduceat(following, starts, 1)
        if np.mean(likeliest.min(axis=0)[self._acting] < 1 - _TIE) <= 0.5:
            return False
        # Each case keeps one component's state, and draws all the others anew.
        kept = generator.choice(np.flatnonzero(self._acting), (len(own), 1))
        mixed = other.copy()
        np.put_along_axis(mixed, kept, np.take_along_axis(own, kept, 1), 1)
        changes = abs(self._left_alone(mixed) - np.array([following, self._left_alone(other)]))
        by_others, by_itself = changes[:, local.variable == kept].sum(axis=1)
        return bool(by_others <= by_itself)

    def _left_alone(self, own: np.ndarray) -> np.ndarray:
        """[case, local state]: its probability after a step without actions from local states."""
        idle = np.eye(self.model.local_states.cost.shape[1]).take(0 * own, axis=0)
        return self.model.next_distribution(Occupancy(own, idle))

    def seed(self, seed: int | None) -> None:
        """Start the rollouts' random numbers anew."""
        self._generator = np.random.default_rng(stream(seed, "rollouts"))

    def set_parameters(self, values: np.ndarray) -> None:
        """Give values to the network's `parameters`."""
        self.model.set_parameters(values)
        self.simulator.set_parameters(values)

    def policy(self, state: np.ndarray, steps: int) -> "RelaxedPolicy":
        """The policy of the relaxation over so many steps from a state.

        The mean field has local optima, so the better is kept of a myopic and an exploring start.
        """
        start = np.zeros(len(self.model.local_states.variable))
        start[self.local_states(state)] = 1
        given = [self.model] * steps, start, self.network.discount
        iterates = (relaxations(*given, explore=explore) for explore in (False, True))
        found = (next(islice(own, ITERATIONS, None)) for own in iterates)
        return RelaxedPolicy(self, max(found, key=lambda own: self._return(start, own)).value)

    def _return(self, start: np.ndarray, relaxation: Relaxation) -> float:
        """What a relaxation's Q-values earn in the mean field."""
        reward = np.nan_to_num(self.model.local_states.reward, neginf=0)
        steps, total = [self.model] * len(relaxation.q_value), 0.0
        for step, occupancy in enumerate(occupancies(steps, start, relaxation.q_value)):
            earned = np.vdot(occupancy, reward)
            if self.parts.shared_reward != FALSE:
                earned += self.model.gradient_and_total(Occupancy.of(occupancy), 0 * start)[1][0]
            total += self.network.discount**step * earned
        return total

    def decide(
        self, state: np.ndarray, steps_left: int, goes_on: Callable[[int], bool] | None = None
    ) -> np.ndarray:
        """A legal joint action, as a flag for each choice.

        `goes_on` is told the rollouts so far before each batch of them. Without it there are none.
        """
        policy = self.policy(state, min(steps_left, self.steps))
        if goes_on is None or steps_left == 1 or self._batch < 2:
            return policy.decide(state[None])[0]
        actions = policy.candidates(state, CANDIDATES)
        q_values, done = policy.q_values(state, actions), 0
        returns = np.empty((0, len(actions)))
        while len(actions) > 1 and goes_on(done):
            gains = policy.gains(state, actions, self._batch, self._generator)
            returns, done = (
                np.vstack([returns, q_values + gains]),
                done + self._batch * len(actions),
            )
            if len(returns) >= _LEAST_BATCHES:
                kept = _contenders(returns)
                actions, q_values, returns = actions[kept], q_values[kept], returns[:, kept]
        return actions[returns.sum(axis=0).argmax()]

    def local_states(self, states: np.ndarray) -> np.ndarray:
        """Each component's local state. Leading axes are kept."""
        return self.parts.all_values(states) + self.model.local_states.first[:-1]

    def made_legal(
        self, states: np.ndarray, taken: np.ndarray, advantage: np.ndarray
    ) -> np.ndarray:
        """Local actions [case, component], mended in place where they break a shared rule.

        Those with the largest `advantage` [case, component, local action] are kept first.
        """
        parts, rules = self.parts, self.simulator.actions
        if not parts.obstacles:
            return taken
        wanted = parts.choices(taken)
        if (broken := ~rules.are_legal(states, wanted)).any():
            states, wanted = states[broken], wanted[broken]
            ranks = 1 + _entries(advantage, taken)[broken].argsort(axis=1).argsort(axis=1)
            actions = rules.greedy(states, wanted * ranks[:, parts.owner])
            for case in np.flatnonzero(~rules.are_legal(states, actions)):
                actions[case] = rules.nearest(states[case], wanted[case])
            taken[broken] = parts.local_actions(actions)
        return taken


class RelaxedPolicy:
    """The greedy policy for a relaxation's `value` [step, local state]. Steps count from 0."""

    def __init__(self, planner: LagrangianPlanner, value: np.ndarray) -> None:
        self._planner, self._value, self._local = planner, value, planner.model.local_states
        self._discount = planner.network.discount

    def decide(self, states: np.ndarray, step: int = 0) -> np.ndarray:
        """[case, choice]: legal actions for states [case, variable]."""
        return self._greedy(states, step)[0]

    def q_values(self, state: np.ndarray, actions: np.ndarray, step: int = 0) -> np.ndarray:
        """Of legal actions [case, choice] in one state, up to a constant."""
        taken = self._planner.parts.local_actions(actions)
        own = np.tile(self._planner.local_states(state), (len(actions), 1))
        later = self._expected(own, taken, step)[1]
        return self._local.reward[own, taken].sum(axis=1) + later

    def candidates(self, state: np.ndarray, count: int) -> np.ndarray:
        """[case, choice]: the greedy action, the next best that differ, and doing nothing.

        Each is the best one that has a given local action in it.
        """
        own = self._planner.local_states(state[None])
        advantage = self._advantages(own, 0)[0]
        places = np.argsort(-advantage[0, :, 1:], axis=None, kind="stable")
        made = np.count_nonzero(self._knapsacks(own, advantage))
        component, action = np.divmod(places[: count + made], advantage.shape[2] - 1)
        forced = np.tile(advantage, (len(action) + 1, 1, 1))
        bonus = 1 + 4 * np.abs(advantage[np.isfinite(advantage)]).sum()
        forced[np.arange(1, len(forced)), component, action + 1] += bonus
        taken = self._knapsacks(np.tile(own, (len(forced), 1)), forced)
        taken, forced = np.vstack([taken, 0 * taken[:1]]), np.vstack([forced, advantage])
        states = np.tile(state, (len(taken), 1))
        taken = self._planner.made_legal(states, taken, forced)
        taken = _distinct(np.vstack([_distinct(taken[:-1])[:count], taken[-1]]))
        return self._planner.parts.choices(taken)

    def gains(
        self, state: np.ndarray, actions: np.ndarray, count: int, generator: np.random.Generator
    ) -> np.ndarray:
        """For each first action, what `count` rollouts add to its Q-value, up to a constant.

        All actions meet the same random numbers, which are stratified.
        """
        simulator, cases = self._planner.simulator, len(actions)
        states, actions = np.tile(state, (cases * count, 1)), np.repeat(actions, count, axis=0)
        gains, shape = np.zeros(len(states)), (count, simulator.draws)
        for step in range(1, min(ROLLOUT_STEPS + 1, len(self._value) - 1)):
            ranks = generator.random(shape).argsort(axis=0)
            uniforms = np.tile((ranks + 1 - generator.random(shape)) / count, (cases, 1))
            states = simulator.outcomes(states, actions, uniforms)[0]
            actions, residuals = self._greedy(states, step)
            gains += self._discount**step * residuals
        return gains.reshape(cases, count).mean(axis=1)

    def _greedy(self, states: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The actions, and their Bellman residuals Q − V."""
        planner = self._planner
        own = planner.local_states(states)
        advantage, idle = self._advantages(own, step)
        taken = self._knapsacks(own, advantage)
        taken = planner.made_legal(states, taken, advantage)
        q_value = idle + _entries(advantage, taken).sum(axis=1)
        return planner.parts.choices(taken), q_value - self._value[step].take(own).sum(axis=1)

    def _advantages(self, own: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """What each local action adds to the Q-value of doing nothing, and that Q-value."""
        later, idle = self._expected(own, 0 * own, step)
        _add_rewards(self._local.reward, own, later, idle)
        return later, idle

    def _expected(
        self, own: np.ndarray, taken: np.ndarray, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        occupancy = Occupancy(own, np.eye(self._local.cost.shape[1]).take(taken, axis=0))
        value = self._discount * self._value[step + 1]
        return self._planner.model.gradient_and_total(occupancy, value)

    def _knapsacks(self, own: np.ndarray, advantage: np.ndarray) -> np.ndarray:
        return knapsacks(self._local, own, np.ones(own.shape[1]), advantage)


def may_suit(network: Network) -> bool:
    """Whether a network's components are paid only where they act, and their shared rules limits.

    Limits allow the no-op, and many choices on their own, as greedy mending needs.
    """
    try:
        parts = decompose(network)
    except InputError:
        return False
    if any(np.ptp(c.reward) for c in parts.components if len(c.actions) == 1):
        return False
    literals = network.action_literals + network.state_literals
    rules = Tape(parts.graph, literals, [parts.graph.conjunction(parts.shared_rules)])
    actions = np.eye(len(network.choices) + 1, len(network.choices), -1, dtype=bool)
    allowed = rules(actions, network.indicators(network.start))[:, 0] > 0
    return bool(allowed[0] and allowed[1:].sum() > len(network.choices) / 4)


def lagrangian_planner(network: Network) -> LagrangianPlanner | None:
    """The planner, unless the network has no such components or their circuit is too large."""
    with suppress(InputError):
        return LagrangianPlanner(network)
    return None


def _contenders(returns: np.ndarray) -> np.ndarray:
    """The columns of `returns` [batch, action] that may still have the best mean."""
    best = returns.mean(axis=0).argmax()
    lags = returns[:, best, None] - returns
    kept = lags.mean(axis=0) < _ERRORS * lags.std(axis=0, ddof=1) / len(lags) ** 0.5
    kept[best] = True
    return kept


def _entries(table: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Those of a table [case, component, local action] for local actions [case, component]."""
    return table.take(np.arange(taken.size).reshape(taken.shape) * table.shape[2] + taken)


def _distinct(rows: np.ndarray) -> np.ndarray:
    return np.array(list({row.tobytes(): row for row in rows}.values()))


@jit
def _add_rewards(reward: np.ndarray, own: np.ndarray, later: np.ndarray, idle: np.ndarray) -> None:
    """Turn expected next values into advantages over doing nothing, and into its Q-value."""
    for case in range(len(own)):
        for entry, state in enumerate(own[case]):
            nothing = reward[state, 0] + later[case, entry, 0]
            for action in range(1, reward.shape[1]):
                later[case, entry, action] += reward[state, action] - nothing - _TIE * abs(nothing)
            later[case, entry, 0] = 0
            idle[case] += reward[state, 0]
