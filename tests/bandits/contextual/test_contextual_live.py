"""What every contextual policy promises in live use."""

import copy
import os
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regretless
from regretless import InputError
from regretless.bandits import ContextualAuto, LinUCB
from regretless.bandits.contextual import pending_features
from regretless.bandits.contextual import policy as policy_module
from regretless.bandits.registry import CONTEXTUAL_PATHS, POLICIES
from regretless.bandits.runtime import pending
from regretless.bandits.saving import restore, snapshot

ARMS = ["a", "b", "c"]
every_kind = pytest.mark.parametrize("kind", list(CONTEXTUAL_PATHS))


def build(kind, arms=ARMS, seed=1):
    return POLICIES.build({"kind": kind}, arms, seed=seed)


def visit(policy, luck):
    """A decision, and its reward: the arm that the visitor likes mostly pays."""
    liked = luck.choice(ARMS)
    context = {"likes": liked, "x": luck.gauss(0, 1) if luck.random() < 0.9 else None}
    features = {arm: {"price": luck.random()} for arm in policy.arms}
    decision = policy.decide(context=context, arm_features=features)
    return decision, float(luck.random() < (0.9 if decision.arm == liked else 0.1))


def play(policy, steps, seed=0):
    luck, made = random.Random(seed), []
    for _ in range(steps):
        decision, reward = visit(policy, luck)
        policy.update(decision, reward)
        made.append((decision.arm, decision.probability, reward))
    return made


def same(left, right):
    left, right = snapshot(left)[1], snapshot(right)[1]
    names = (left.keys() | right.keys()) - {"numbering"}
    return all(np.array_equal(left[name], right[name]) for name in names)


@every_kind
def test_it_learns_what_each_visitor_likes(kind):
    assert np.mean([reward for *_, reward in play(build(kind), 600)[300:]]) > 0.8


@every_kind
def test_the_probability_is_that_of_repeated_draws(kind):
    policy, context = build(kind), {"likes": "nothing", "x": 0.3}
    play(policy, 6)
    stated = policy.probabilities(context=context)
    decisions = [policy.decide(context=context) for _ in range(2000)]
    assert all(decision.probability == stated[decision.arm] for decision in decisions)
    assert sum(stated.values()) == pytest.approx(1)
    counts = Counter(decision.arm for decision in decisions)
    assert all(stats.binomtest(counts[arm], 2000, stated[arm]).pvalue > 1e-4 for arm in ARMS)


@every_kind
def test_asking_or_being_refused_changes_nothing(kind):
    policy = build(kind)
    play(policy, 30)
    before = copy.deepcopy(policy)
    policy.probabilities(context={"new": 1})
    policy.predict(arm_features=dict.fromkeys(ARMS, ("new",)))
    refusals = [
        ("context: 'bad' should be a number", {"context": {"new": 1, "bad": object()}}),
        ("context: should be a dictionary or a vector", {"context": "phone"}),
        ("more than 1,024 values", {"context": np.zeros(5000)}),
        ("has none for 'b'", {"context": {"new": 1}, "arm_features": {"a": {"new": 1}}}),
        ("unknown arm", {"context": {"new": 1}, "available": ["z"]}),
        ("give features as context=", {"available": {"new": 1}}),
    ]
    for message, arguments in refusals:
        with pytest.raises(InputError, match=message):
            policy.decide(**arguments)
    with pytest.raises(InputError, match="reward: should be a number"):
        policy.update("a", float("nan"), context={"new": 1})
    assert same(policy, before)


@every_kind
def test_a_loaded_policy_goes_on_exactly(kind, tmp_path):
    policy, luck = build(kind), random.Random(1)
    play(policy, 40)
    waiting = [visit(policy, luck) for _ in range(20)]
    policy.remove_arm("c")
    policy.add_arm("d")
    policy.add_arm("e")
    policy.save(tmp_path / "policy.npz")
    loaded = regretless.load(tmp_path / "policy.npz")
    for one in (policy, loaded):
        one.update_many(*zip(*waiting, strict=True))
    assert play(policy, 60, 2) == play(loaded, 60, 2)
    assert same(policy, loaded)


def test_a_policy_whose_history_has_overflowed_goes_on_exactly():
    policy = ContextualAuto(ARMS, seed=1)
    play(policy, 5200)
    loaded = copy.deepcopy(policy)
    assert play(policy, 300, 2) == play(loaded, 300, 2)
    assert same(policy, loaded)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ["contextual-auto", "linear-thompson", "logistic-thompson"])
def test_a_damaged_file_is_refused_or_harmless(kind):
    policy, luck = build(kind), random.Random(1)
    play(policy, 9)
    waiting, _ = visit(policy, luck)
    (header, arrays), refused = snapshot(policy), 0
    for name, array in arrays.items():
        if name.startswith(("tally", "matching", "reordering")):
            continue
        values = {"f": [np.nan, -1e200, 0], "i": [-7, 3, 2**14], "u": [0], "b": [False]}
        damaged = [np.full_like(array, value) for value in values[array.dtype.kind]]
        for wrong in [*damaged, np.tile(array, 2)]:
            try:
                loaded = restore(header, arrays | {name: wrong})
            except ValueError:
                refused += 1
                continue
            with suppress(InputError):
                loaded.update(waiting, 1.0)
            assert all(0 < probability <= 1 for _, probability, _ in play(loaded, 3)), name
    assert refused > 50


@every_kind
def test_a_late_reward_goes_to_its_own_decision_and_counts_once(kind):
    late, logged = build(kind), build(kind)
    contexts = [{"x": float(x)} for x in range(-3, 4)]
    decisions = [late.decide(["a"], context=context) for context in contexts]
    with pytest.raises(InputError, match="7 decisions for 'a' wait"):
        late.update("a", 1.0)
    with pytest.raises(InputError, match="7 decisions for 'a' wait"):
        late.update_many(["a"], [1.0])
    for place in (5, 0, 6, 2):
        late.update(decisions[place], place > 3)
        logged.update("a", place > 3, 0.5, context=contexts[place])
    late.update("a", 1, context=contexts[4])
    logged.update("a", 1, 0.5, context=contexts[4])
    assert late.predict(context={"x": 2}) == logged.predict(context={"x": 2})
    for place in (5, 4):
        with pytest.raises(InputError, match="has had its reward"):
            late.update(decisions[place], 1.0)
    assert late.summary().arms["a"].count == 5


def clicks_before_zeros(policy, steps, timeout, rates):
    """The share of the last third of the decisions that were right."""
    luck, zeros, right = random.Random(1), {}, 0
    for step in range(steps):
        group = luck.choice(list(rates))
        decision = policy.decide(context={"group": group})
        right += step >= 2 * steps // 3 and rates[group][decision.arm] == max(rates[group])
        if luck.random() < rates[group][decision.arm]:
            policy.update(decision, 1)
        else:
            zeros[step + timeout] = decision
        if step in zeros:
            policy.update(zeros.pop(step), 0)
    return right / (steps / 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("others", ["came first", "had fewer features", "come in between"])
def test_a_missing_feature_does_not_make_a_visitor_one_of_those_without_any(others, seed):
    policy, world = ContextualAuto(["a", "b"], seed=seed), np.random.default_rng(seed)
    for step in range(800):
        context = {"hour": world.random()} if others == "had fewer features" else {}
        rates = {"a": 0.05, "b": 0.8}
        if step % 3 if others == "come in between" else step >= 200:
            context |= {"device": ["phone", "laptop"][step % 2], "age": world.normal(40, 10)}
            rates = {"a": 0.3, "b": 0.9} if step % 2 else {"a": 0.9, "b": 0.3}
        decision = policy.decide(context=context)
        policy.update(decision, float(world.random() < rates[decision.arm]))
    for device, arm in ("phone", "a"), ("laptop", "b"):
        expected = policy.predict(context=context | {"device": device, "age": None})
        assert expected[arm] == max(expected.values()) == pytest.approx(0.9, abs=0.15)


def test_clicks_that_come_before_the_zeros_do_not_mislead():
    rates = {"young": [0.3, 0.1, 0.1], "old": [0.1, 0.1, 0.3]}
    assert clicks_before_zeros(ContextualAuto(3, seed=1), 4000, 500, rates) > 0.9


@pytest.fixture
def few_open(monkeypatch):
    monkeypatch.setattr(pending, "MOST_OPEN", 50)
    monkeypatch.setattr(policy_module, "MOST_OPEN", 50)


@pytest.mark.parametrize("expire", [False, True])
@pytest.mark.filterwarnings("error")
def test_a_long_wait_loses_no_features(few_open, monkeypatch, expire):
    """They are kept while they fit in memory, and after that may be given again."""
    if expire:
        monkeypatch.setattr(pending_features, "MOST_BYTES", 0)
    late, prompt = LinUCB(1), LinUCB(1)
    contexts = [{"age": step % 7, "device": "ab"[step % 2]} for step in range(400)]
    decisions = [late.decide(context=context) for context in contexts]
    late = copy.deepcopy(late)
    for decision, context in zip(decisions, contexts, strict=True):
        reward = context["age"] + (context["device"] == "a")
        late.update(decision, reward, context=context if expire else None)
        prompt.update(prompt.decide(context=context), reward)
    for context in contexts[:14]:
        assert late.predict(context=context) == pytest.approx(prompt.predict(context=context))
    assert (late.summary()[0].count, late.summary()[0].pending) == (400, 0)


def test_zeros_that_outlive_their_features_do_not_mislead(few_open, monkeypatch):
    monkeypatch.setattr(pending_features, "MOST_BYTES", 0)
    policy = LinUCB(1)
    with pytest.warns(RuntimeWarning, match="have lost their features"):
        clicks_before_zeros(policy, 3000, 200, {"young": [0.3], "old": [0.3]})
    assert max(policy.probabilities().values()) == 1
    assert policy.predict()[0] == pytest.approx(0.3, abs=0.05)
    assert policy.blind_share > 0.5


@every_kind
def test_a_new_arm_takes_a_removed_arms_place_but_not_its_rewards(kind):
    policy = build(kind, ["old", "kept"])
    for step in range(40):
        policy.update(["old", "kept"][step % 2], 1 - step % 2, context=[step % 3])
    waiting = policy.decide(["old"], context=[1])
    policy.remove_arm("old")
    policy.add_arm("newer")
    assert policy.row_count == 3  # the old arm is still owed a reward
    policy.update(waiting, 1.0)
    policy.add_arm("new")
    assert policy.predict(context=[1])["new"] < 0.7
    assert policy.row_count == 3
    assert {policy.select(["new"], context=[1]) for _ in range(5)} == {"new"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_copy_has_its_own_numbers_and_draws():
    policy, (read, write) = ContextualAuto(100), os.pipe()
    policy.decide(context=[1])
    child = os.fork()
    decisions = [policy.decide(context=[1]) for _ in range(10)]
    arms, number = [decision.arm for decision in decisions], decisions[0].number
    if not child:
        os.write(write, np.array([*arms, number]).tobytes())
        os._exit(0)
    os.waitpid(child, 0)
    *other_arms, other_number = np.frombuffer(os.read(read, 1000), int).tolist()
    assert other_arms != arms and other_number != number


def test_a_linear_model_that_would_be_too_large_is_refused():
    with pytest.raises(InputError, match="too many for LinUCB"):
        LinUCB(1000).decide(context=np.ones(1000))


def test_the_arms_features_may_be_a_table():
    policy, prices = LinUCB(ARMS), np.array([[1.0], [2.0], [3.0]])
    policy.update("b", 1.0, arm_features={"b": [2.0]})
    expected = policy.predict(["a", "c"], arm_features={"a": [1.0], "c": [3.0]})
    assert expected == pytest.approx({"a": 1 / 3, "c": 1})
    for table in (prices, prices.tolist(), pd.DataFrame(prices, ARMS)[::-1]):
        assert policy.predict(["a", "c"], arm_features=table) == expected


def test_zeros_that_come_once_a_night_do_not_mislead():
    policy, luck, zeros, best = ContextualAuto(3, seed=1), random.Random(1), [], 0
    for step in range(1, 4501):
        decision = policy.decide()
        best += decision.arm == 2
        if luck.random() < [0.02, 0.04, 0.12][decision.arm]:
            policy.update(decision, 1)
        else:
            zeros.append(decision)
        while zeros and step % 1500 == 0:
            policy.update(zeros.pop(0), 0)
    assert best > 0.85 * 4500


def test_a_new_arm_without_clicks_is_dropped_before_its_zeros_come():
    policy, luck, coming, bad = ContextualAuto(2, seed=1), random.Random(1), {}, 0
    for step in range(3000):
        if step == 2000:
            policy.add_arm()
        decision = policy.decide()
        bad += decision.arm == 2
        click = luck.random() < [0.05, 0.1, 0][decision.arm]
        coming.setdefault(step + (5 if click else 1000), []).append((decision, click))
        for arrived in coming.pop(step, ()):
            policy.update(*arrived)
    assert 0 < bad < 150
