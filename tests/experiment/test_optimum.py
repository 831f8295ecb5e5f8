"""The optimum, the model and the task are those of an environment as it is played, or absent."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv

import regretless
from regretless import MDP, InputError
from regretless.agents.task import Task
from regretless.bandits import Bernoulli
from regretless.envs.riverswim import RiverSwimEnv
from regretless.envs.sysadmin.env import SysAdminEnv
from regretless.envs.table import TableEnv
from regretless.experiment.running.jobs import optimum_per_episode
from regretless.runs import Schedule


def optimum(env, steps=10):
    return optimum_per_episode(env, Schedule(steps, 5)).value


class Chain(gymnasium.Env):
    """Action 0 stays and pays 1. Action 1 goes on, and pays 10 in the last of four states."""

    first_state = first_action = 0

    def __init__(self):
        states = range(self.first_state, self.first_state + 4)
        self.observation_space = spaces.Discrete(4, start=self.first_state)
        self.action_space = spaces.Discrete(2, start=self.first_action)
        self.initial_state_distrib = np.eye(4)[0]
        self.P = {
            state: {
                self.first_action: [(1.0, state, 1.0, False)],
                self.first_action + 1: self.going_on(state, states[-1]),
            }
            for state in states
        }

    def going_on(self, state, last):
        return [(1.0, min(state + 1, last), 10.0 * (state == last), False)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.time = self.start(), 0
        return self.state, self.info()

    def step(self, action):
        self.time += 1
        _, self.state, reward, ends = self.draw(self.P[self.state][action])
        return self.state, reward + self.bonus(), ends, self.is_late(), self.info()

    def start(self):
        return self.first_state

    def draw(self, outcomes):
        return outcomes[0]

    def bonus(self):
        return 0

    def is_late(self):
        return False

    def info(self):
        return {}


def chain(**changes):
    return type("Changed", (Chain,), changes)()


@pytest.mark.parametrize(
    ("changes", "best"),
    [
        ({}, 70),
        ({"first_state": 1}, 70),
        ({"first_state": -2, "first_action": -1}, 70),
        ({"first_action": 1}, 70),
        ({"info": lambda self: {"action_mask": np.array([1, self.state < 3], np.int8)}}, 10),
    ],
)
def test_a_users_table_gives_the_optimum_within_its_spaces_and_masks(changes, best):
    env = chain(**changes)
    assert optimum(env) == pytest.approx(best)
    env.reset()
    assert regretless.solve(env, horizon=10).start_value == pytest.approx(best)
    assert env.time == 0  # a copy was played


@pytest.mark.parametrize(
    "changes",
    [
        {"bonus": lambda self: self.time == 9 and self.state == 3},
        {"start": lambda self: self.np_random.integers(2)},
        {"info": lambda self: {"action_mask": np.array([1, self.time % 2], np.int8)}},
        {"going_on": lambda self, s, last: [(0.9, min(s + 1, last), 0, False), (0.1, 0, 0, True)]},
        {"step": lambda self, action: Chain.step(self, action)},
    ],
)
def test_a_table_that_play_contradicts_or_may_contradict_gives_none(changes):
    assert optimum(chain(**changes)) is None
    with pytest.raises(InputError, match="check=False"):
        MDP.from_gymnasium(chain(**changes))
    assert MDP.from_gymnasium(chain(**changes), check=False).states == 4


def test_every_time_limit_counts():
    assert optimum(wrappers.TimeLimit(wrappers.TimeLimit(Chain(), 5), 8)) == pytest.approx(20)
    assert optimum(chain(is_late=lambda self: self.time == 12)) == pytest.approx(70)
    assert optimum(chain(is_late=lambda self: self.time == 12), steps=13) is None


def test_a_true_stochastic_table_passes_its_trial():
    class Lake(FrozenLakeEnv):
        def __init__(self):
            super().__init__()
            self.P, self.initial_state_distrib = self.P, self.initial_state_distrib

        def step(self, action):
            return super().step(action)

    assert optimum(Lake(), 100) == optimum(FrozenLakeEnv(), 100) == pytest.approx(0.744, abs=1e-3)


def test_an_illegal_action_is_no_way_to_stay_in_the_game():
    rows = [{0: [(1, 1, 1, False)], 1: [(1, 1, 1, False)]}, {0: [(1, 0, 1, True)]}]
    env = TableEnv(rows, starts=[0])
    assert optimum(env) == 2
    assert regretless.solve(env, horizon=10).start_value == 2


class Doubled:
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward, *rest


def subclass(env):
    changed = object.__new__(type("Subclass", (Doubled, type(env)), {}))
    vars(changed).update(vars(env))
    return changed


def patched(env):
    env.step = lambda action: (*type(env).step(env, action)[:1], -1.0, False, False, {})
    return env


class AnyWrapper(Doubled, gymnasium.Wrapper):
    pass


CHANGES = [
    subclass,
    patched,
    AnyWrapper,
    wrappers.NormalizeReward,
    lambda env: wrappers.OrderEnforcing(wrappers.TransformReward(env, lambda r: -r)),
]
MAKERS = [FrozenLakeEnv, RiverSwimEnv, lambda: SysAdminEnv(machines=2)]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("change", CHANGES)
def test_changed_rewards_leave_no_optimum_range_or_model(make, change):
    assert optimum(change(make())) is None
    assert Task.of(change(make())).reward_range is None
    with pytest.raises(InputError, match=r"wrapper|overridden"):
        regretless.solve(change(make()), horizon=3)


@pytest.mark.parametrize("make", MAKERS)
def test_wrappers_that_only_watch_change_nothing(make):
    watched = wrappers.RecordEpisodeStatistics(wrappers.OrderEnforcing(make()))
    assert optimum(watched) == optimum(make()) > 0
    assert Task.of(watched).reward_range == Task.of(make()).reward_range


def test_a_wrapper_or_subclass_may_declare_its_own():
    class Declaring(Doubled, RiverSwimEnv):
        def __init__(self):
            super().__init__()
            self.reward_range = 0, 20_000

        def optimum(self, steps):
            return 2 * optimum(RiverSwimEnv(), steps)

    wrapped = AnyWrapper(RiverSwimEnv())
    wrapped.reward_range = 0, 20_000
    assert Task.of(wrapped).reward_range == Task.of(Declaring()).reward_range == (0, 20_000)
    assert optimum(Declaring()) == 2 * optimum(RiverSwimEnv())


def test_an_edited_table_has_its_own_optimum_and_range():
    env = RiverSwimEnv()
    env.P[0][0] = [(1.0, 0, 50_000, False)]
    assert optimum(env) == pytest.approx(8.5 * 50_000)
    assert Task.of(env).reward_range == (0, 50_000)


def test_fewer_actions_are_another_problem():
    class LeftOnly(RiverSwimEnv):
        def __init__(self):
            super().__init__()
            self.action_space = spaces.Discrete(1)

    assert optimum(LeftOnly(), 100) == pytest.approx(98.5 * 5)
    narrowed = gymnasium.Wrapper(SysAdminEnv(machines=2))
    narrowed.action_space = spaces.Discrete(1)
    assert optimum(narrowed) is None


def test_a_structure_lasts_while_states_and_actions_are_the_same():
    def network():
        return SysAdminEnv(machines=3)

    assert Task.of(AnyWrapper(network())).structure and Task.of(subclass(network())).structure
    for changed in (
        wrappers.TransformObservation(network(), lambda up: 1 - up, None),
        wrappers.TransformAction(network(), lambda action: 3 - action, None),
    ):
        assert Task.of(changed).structure is None
        assert Task.of(changed).reward_range == (0, 3)


def test_a_bandit_that_pays_otherwise_has_no_optimum():
    class Generous(Bernoulli):
        @staticmethod
        def pull(state, arm):
            return 1.0

    assert optimum(Bernoulli(means=[0.25, 0.5])) == 5
    assert optimum(Generous(means=[0.25, 0.5])) is None


@pytest.mark.skipif(not hasattr(TaxiEnv(), "fickle_passenger"), reason="an older Taxi")
def test_a_run_without_an_optimum_says_why_and_succeeds(cli, tmp_path):
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi-"))
    (tmp_path / "taxi.toml").write_text(
        f'steps = 5\nlearner = {{ kind = "uniform" }}\n'
        f'problem = {{ kind = "gymnasium", id = "{taxi}", fickle_passenger = true }}'
    )
    result = cli("run", "taxi.toml", "--workers", 1)
    assert result.returncode == 0
    assert "No optimum is shown: its table leaves out the fickle passenger" in result.stdout
    rainy = TaxiEnv(is_rainy=True)
    assert optimum(rainy, 30) == pytest.approx(regretless.solve(rainy, horizon=30).start_value)


class TimedLake(wrappers.TimeLimit):
    def __init__(self):
        super().__init__(FrozenLakeEnv(), 100)


def test_a_run_is_as_long_as_the_time_limit_lets_it_be():
    content = {"steps": [50, 150, 300], "repetitions": 2, "learner": {"kind": "uniform"}}
    problem = {"kind": TimedLake}
    results = regretless.run(content | {"problem": problem}, workers=1)
    assert [problem.record.steps for problem in results.problems] == [50, 100, 100]
