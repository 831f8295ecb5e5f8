"""A decision's probability is that with which its arm was drawn."""

import copy
import json
import pickle
import random

import numpy as np
import pytest
from scipy import integrate, stats

from regretless.bandits import UCB, Aggregator, Auto, Decision, Ensemble, Thompson
from regretless.bandits.best_arm import probability_best
from regretless.bandits.registry import POLICIES, POLICY_PATHS


def trained(spec, steps):
    policy, luck = POLICIES.build(spec, 4, seed=1, horizon=500), random.Random(1)
    for _ in range(steps):
        arm = policy.select()
        policy.update(arm, luck.random() < 0.4 + arm / 20)
    return policy


def repeated_draws(policy, count, available, **options):
    """Decisions from one and the same state, apart from the random streams."""
    fields = [
        (field, field.copy())
        for one in policy.family()
        for name, field in one.state.views().items()
        if name != "rng"
    ]
    for _ in range(count):
        yield policy.decide(available, **options)
        for field, value in fields:
            field[...] = value


@pytest.mark.parametrize(("steps", "available"), [(2, None), (40, [0, 1, 3])])
@pytest.mark.parametrize("kind", list(POLICY_PATHS))
def test_probabilities_match_the_frequencies_of_repeated_draws(kind, steps, available):
    policy = trained({"kind": kind}, steps)
    draws = repeated_draws(policy, 1500, available, probability=False)
    frequencies = np.bincount([decision.arm for decision in draws], minlength=4) / 1500
    decisions = list(repeated_draws(policy, 30, available))
    for arm in {decision.arm for decision in decisions}:
        logged = np.mean([decision.probability for decision in decisions if decision.arm == arm])
        assert logged == pytest.approx(frequencies[arm], abs=0.05)


@pytest.mark.parametrize("kind", ["thompson", "ensemble", "learnexp", "mctopm"])
def test_asking_for_the_probability_changes_no_choice(kind):
    deciding, selecting = (trained({"kind": kind}, 10) for _ in range(2))
    for step in range(50):
        decision, arm = deciding.decide(), selecting.select()
        assert decision.arm == arm
        deciding.update(decision, step % 2)
        selecting.update(arm, step % 2)


def test_an_index_policy_is_sure_except_among_ties():
    policy = UCB(4, seed=1)
    for untried in (4, 3, 2, 1):
        decision = policy.decide()
        assert decision.probability == 1 / untried
        policy.update(decision, untried / 4)
    assert policy.decide().probability == 1


def test_a_subclass_with_its_own_choice_does_not_inherit_the_formula():
    class Last(UCB):
        @staticmethod
        def choose(state, available):
            return len(available) - 1

    assert Last(4).decide().probability == 1


@pytest.mark.parametrize("parent", [Aggregator, Ensemble])
def test_a_plain_python_child_is_asked_once_for_each_decision(parent):
    class Counter:
        asked = 0

        def select(self):
            self.asked += 1
            return self.asked % 3

        def update(self, arm, reward):
            pass

    policy = parent(3, [child := Counter(), "thompson"], seed=1)
    for step in range(1, 6):
        assert 0 < policy.decide().probability <= 1
        assert (child.asked, policy.state.votes[0]) == (step, step % 3)
    policy.select()
    assert child.asked == 6


def test_a_decision_keeps_its_probability_and_is_still_a_pair():
    decision = Thompson(["a", "b"]).decide()
    assert decision.probability == pytest.approx(0.5)
    for twin in (copy.deepcopy(decision), pickle.loads(pickle.dumps(decision))):
        assert (twin, twin.probability) == (decision, decision.probability)
    assert Decision(*json.loads(json.dumps(decision))) == decision


def by_quadpack(laws):
    def best(law):
        others = [other for other in laws if other is not law]
        return integrate.quad(
            lambda u: np.prod([other.cdf(law.ppf(u)) for other in others]), 0, 1, epsabs=1e-5
        )[0]

    return [best(law) for law in laws]


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize(
    ("first", "second", "normal"),
    [
        ([1, 1, 3], [1, 9, 2], False),
        ([3e6, 4, 1], [97e6, 150, 40], False),
        ([0.3, 0.05, 40], [0.3, 2, 0.5], False),
        ([300, 330], [9700, 9670], False),
        ([0, 1, 0.99], [5, 1e-4, 0.02], True),
    ],
)
def test_the_probability_of_being_best_agrees_with_scipy(first, second, normal):
    laws = list(map(stats.norm if normal else stats.beta, first, second))
    ours = probability_best(*np.array([first, second], float), np.ones(len(laws), bool), normal)
    assert ours == pytest.approx(by_quadpack(laws), abs=1e-3)


@pytest.mark.parametrize("deviation", [1e-3, 1e-5, 1e-7, 1e-9])
def test_an_arm_that_is_all_but_known_is_best_as_often_as_the_other_falls_short(deviation):
    for mean in np.linspace(-2, 2, 21):
        ours = probability_best(
            np.array([mean, 0]), np.array([deviation, 1]), np.ones(2, bool), True
        )
        assert ours[0] == pytest.approx(stats.norm.cdf(mean), abs=1e-3)
    shapes = np.array([[0.3e11, 1], [0.7e11, 1]])
    assert probability_best(*shapes, np.ones(2, bool))[0] == pytest.approx(0.3, abs=1e-3)


def test_the_probability_of_being_best_among_many_arms_has_its_closed_form():
    powers = np.geomspace(0.1, 1000, 300)  # the largest of Beta(a, 1) draws is a's w.p. a / Σ a
    ours = probability_best(powers, np.ones(300), np.ones(300, bool))
    assert ours == pytest.approx(powers / powers.sum(), rel=0.02, abs=1e-6)


def test_auto_spreads_a_batch_over_the_plausible_arms_and_gives_the_rest_a_little():
    policy, clicks = Auto(["a", "b", "poor"], seed=1), np.random.default_rng(1).random((2, 9000))
    for first, second in (clicks < 0.05).T.tolist():
        for arm, click in (("a", first), ("b", second), ("poor", 0)):
            policy.update(arm, click)
    batch = [policy.decide() for _ in range(5000)]
    for arm in "ab":
        logged = [decision.probability for decision in batch if decision.arm == arm]
        assert logged == pytest.approx([len(logged) / 5000] * len(logged), abs=0.02)
        assert len(logged) > 250
    assert 0 < sum(decision.arm == "poor" for decision in batch) < 30


def test_autos_log_weights_each_arm_up_to_the_whole_run():
    weights, luck = np.zeros(3), random.Random(1)
    for seed in range(20):
        policy = Auto(3, seed=seed)
        for _ in range(200):
            decision = policy.decide()
            weights[decision.arm] += 1 / decision.probability / 4000
            policy.update(decision, luck.random() < 0.5 + decision.arm / 50)
    assert weights == pytest.approx(np.ones(3), abs=0.15)
