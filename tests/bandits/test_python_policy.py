import importlib

import numpy as np
import pytest

from regretless import InputError
from regretless.bandits import Bernoulli, Ensemble, Policy
from regretless.bandits.simulate import simulate
from regretless.runs import Schedule

SOURCE = """
import numpy as np

class Cycle:
    def __init__(self, arms=99, stride=1, fails_at=None):
        self.arms, self.stride, self.fails_at, self.rewards = arms, stride, fails_at, []

    def select(self):
        return len(self.rewards) * self.stride % self.arms

    def update(self, arm, reward):
        if len(self.rewards) == self.fails_at:
            raise ZeroDivisionError("mine")
        self.rewards.append(reward)

class Dice(Cycle):
    def __init__(self, arms, seed):
        super().__init__(arms)
        self.rng = np.random.RandomState(seed)

    def select(self, available):
        return self.rng.choice(available)

class Textbook(Cycle):
    def __init__(self, stride=6, k=10):
        super().__init__(k, stride)

class SettingFirst(Cycle):
    def __init__(self, stride, n_arms):
        super().__init__(n_arms, stride)

class ByKeyword(Cycle):
    def __init__(self, *, stride=3, num_actions):
        super().__init__(num_actions, stride)

class Swapped(Cycle):
    def update(self, reward, arm):
        pass

class Stray(Cycle):
    def select(self):
        return self.arms
"""
PROBLEM = Bernoulli(means=[0.25, 0.5, 0.75])


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "my_bandits.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("my_bandits")


def regrets(learner):
    return simulate(PROBLEM, learner, Schedule(300), 1, range(3)).regret[:, -1].tolist()


def test_it_runs_in_an_experiment_with_its_settings(mine):
    assert regrets({"kind": "my_bandits:Cycle"}) == [75] * 3
    assert regrets({"kind": "my_bandits:Cycle", "stride": 3}) == [150] * 3
    with pytest.raises(InputError, match="did you mean 'stride'"):
        regrets({"kind": "my_bandits:Cycle", "strid": 3})


def test_the_number_of_arms_goes_to_no_setting(mine):
    for name in "Textbook", "ByKeyword":
        assert regrets({"kind": f"my_bandits:{name}"}) == [150] * 3
    for name in "Textbook", "ByKeyword", "SettingFirst":
        assert regrets({"kind": f"my_bandits:{name}", "stride": 1}) == [75] * 3
    with pytest.raises(InputError, match="the arm first"):
        regrets({"kind": "my_bandits:Swapped"})


def test_each_repetition_gets_its_own_repeatable_seed(mine):
    first = regrets({"kind": "my_bandits:Dice"})
    assert first == regrets({"kind": "my_bandits:Dice"})
    assert len(set(first)) > 1


def test_as_a_child_it_gets_every_reward_as_paid(mine):
    child = mine.Cycle(2)
    policy = Ensemble(["a", "b"], [child, mine.Dice, "ucb"], reward_range=(10, 20), seed=1)
    for reward in np.linspace(10, 20, 11):
        policy.update(policy.select(), reward)
    assert child.rewards == list(range(10, 21))


def test_its_errors_come_out_of_the_compiled_loop(mine):
    failing = {"kind": "my_bandits:Cycle", "fails_at": 7}
    with pytest.raises(ZeroDivisionError, match="mine"):
        regrets({"kind": "aggregator", "children": ["ucb", failing]})
    with pytest.raises(InputError, match="Stray selected 3, not one of 0 to 2"):
        regrets({"kind": "my_bandits:Stray"})


def test_it_is_not_saved_since_loading_runs_no_code(mine, tmp_path):
    with pytest.raises(InputError, match="can be saved"):
        Ensemble(2, [mine.Cycle]).save(tmp_path / "policy.npz")


class Compiled(Policy):
    def __init__(self, arms, *, arm: int = 0, reward_range=(0, 1), seed=None):
        super().__init__(arms, reward_range, seed, arm=arm)

    @staticmethod
    def choose(state, available):
        return state.arm


@pytest.mark.parametrize("arm", [3, -1, 10**9])
def test_a_compiled_policy_that_selects_no_arm_gets_the_same_error(arm):
    spec = {"kind": f"{__name__}:Compiled", "arm": arm}
    for learner in spec, {"kind": "ensemble", "children": ["ucb", spec]}:
        with pytest.raises(InputError, match=f"Compiled selected {arm}, not one of 0 to 2"):
            regrets(learner)


def test_a_compiled_policy_may_not_select_an_unavailable_arm():
    for policy in Compiled(3), Ensemble(3, [Compiled]):
        with pytest.raises(InputError, match="Compiled selected the unavailable arm 0"):
            policy.select(available=[1, 2])
        assert policy.select() == 0
