import random
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from regretless.bandits import Auto
from regretless.bandits.runtime import pending
from regretless.errors import InputError
from regretless.serve import service as module
from regretless.serve.journal import read_log
from regretless.serve.service import ConflictError, Service, UnknownError

RATES = {"a": 0.2, "b": 0.7, "c": 0.4}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "shop.db"


@pytest.fixture
def clock(monkeypatch):
    """Moves the time on by so many seconds."""
    ahead = [0.0]
    for name in "time", "monotonic":
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda real=real: real() + sum(ahead))
    return ahead.append


def visit(service, count, seed=1, context=lambda world: None):
    """Visitors whose rewards come late and in any order. Gives the ids still without one."""
    world, waiting = random.Random(seed), []
    with service.transaction():
        for _ in range(count):
            waiting.append(service.decide(context(world)))
            if len(waiting) > 10:
                decision = waiting.pop(world.randrange(len(waiting)))
                service.reward(decision["id"], float(world.random() < RATES[decision["arm"]]))
    return [decision["id"] for decision in waiting]


def crashed_copy(store, name="copy.db"):
    for ending in "", "-wal":
        shutil.copy(f"{store}{ending}", store.with_name(name + ending))
    return store.with_name(name)


def next_draws(service, context=None):
    with service.transaction():
        return [list(service.decide(context).values())[1:] for _ in range(30)]


def totals(service, key="rewards"):
    return sum(arm[key] for arm in service.summary()["arms"].values())


def device(world):
    return {"device": world.choice(["phone", "laptop"]), "age": world.gauss(40, 10)}


@pytest.mark.parametrize("context", [lambda world: None, device], ids=["plain", "context"])
def test_after_each_crash_the_learner_is_exactly_what_it_was(store, caplog, context):
    with closing(Service(store, ["a", "b"])) as service:
        waiting = visit(service, 100)
        service.take_snapshot()
        with service.transaction():
            service.add_arm("c")
            service.decide(available=["a", "c"])
        waiting += visit(service, 100, context=context)
        with service.transaction():
            service.retire_arm("a")
        with closing(Service(crashed_copy(store), ["a", "b"])) as once:
            again = crashed_copy(store.with_name("copy.db"), "again.db")
            with closing(Service(again, [])) as twice:
                for each in service, once, twice:
                    with each.transaction():
                        assert not any(each.reward(id_, 1.0)["repeated"] for id_ in waiting)
                assert service.summary() == once.summary() == twice.summary()
                assert next_draws(service) == next_draws(once) == next_draws(twice)
                assert (twice.policy.arms, totals(twice, "pending") <= 31) == (["b", "c"], True)
    assert not caplog.messages


def test_a_restart_repeats_only_the_events_since_the_last_snapshot(store, monkeypatch):
    monkeypatch.setattr(module, "REPLAY_SECONDS", 0)
    monkeypatch.setattr(module, "SNAPSHOT_SHARE", 1e9)
    with closing(Service(store, ["a", "b"])) as service:
        visit(service, 300)
        service.maintain()
        visit(service, 7)
        repeated, decide = [], Auto.decide
        monkeypatch.setattr(module, "_warm_up", lambda settings: None)
        monkeypatch.setattr(Auto, "decide", lambda *call: repeated.append(1) or decide(*call))
        Service(crashed_copy(store), []).close()
    assert len(repeated) == 7


def test_the_first_sound_context_brings_a_learner_that_uses_it(store, monkeypatch):
    monkeypatch.setattr(module, "HANDED_OVER_EVENTS", 100)
    with closing(Service(store, ["a", "b"])) as service:
        waiting, world, right = visit(service, 200), random.Random(1), []
        with service.transaction():
            with pytest.raises(InputError, match="context: "):
                service.decide([0] * 5000)
            service.decide({})
            assert type(service.policy) is Auto
            mean = totals(service, "mean")
            service.decide(device(world))
            assert (totals(service), totals(service, "pending")) == (190, 12)
            assert totals(service, "mean") == pytest.approx(mean)
            service.reward(waiting[0], 1.0)
            for _ in range(600):
                decision = service.decide(context := device(world))
                right.append((decision["arm"] == "a") == (context["device"] == "phone"))
                service.reward(decision["id"], float(right[-1]))
        assert sum(right[-200:]) > 170 and service.summary()["leader"] is None
    with closing(Service(store, [], reward_range=(0, 2))) as service:
        for name, arm in {"phone": "a", "laptop": "b"}.items():
            for context in {"device": name}, {"device": name, "age": 40}:
                assert service.policy.probabilities(context=context)[arm] > 0.7


def test_a_reward_counts_once_and_only_for_its_own_store(store):
    with closing(Service(store, ["a"])) as service, service.transaction():
        id_ = service.decide()["id"]
        assert [service.reward(id_, 1.0)["repeated"] for _ in range(2)] == [False, True]
    with closing(Service(store, [])) as service, service.transaction():
        assert service.reward(id_, 1.0)["repeated"] and totals(service) == 1
        with pytest.raises(ConflictError, match="already has the reward 1"):
            service.reward(id_, 0.0)
    with closing(Service(store.with_name("other"), ["a"])) as other, other.transaction():
        other.decide()
        with pytest.raises(UnknownError):
            other.reward(id_, 1.0)


def test_a_decision_times_out_but_not_while_its_reward_could_not_be_sent(store, clock):
    with closing(Service(store, ["a"], timeout=100)) as service:
        first, second, third, _ = visit(service, 4)
        clock(99)
        service.maintain()
        assert totals(service) == 0
    clock(1000)
    with closing(Service(store, [])) as service:
        service.maintain()
        with service.transaction():
            service.reward(second, 1.0)
        clock(11)
        visit(service, 1)
        service.maintain()
        assert (totals(service), totals(service, "pending"), totals(service, "mean")) == (
            4,
            1,
            0.25,
        )
        with service.transaction():
            assert service.reward(third, 0.0)["repeated"]
            with pytest.raises(ConflictError, match="timed out"):
                service.reward(first, 1.0)
    assert [row.timed_out for row in read_log(store)] == [True, False, True, True, False]


@pytest.mark.parametrize("kind", ["auto", "exp3"])
def test_a_decision_that_the_learner_has_forgotten_is_still_rewarded(
    store, clock, monkeypatch, kind
):
    monkeypatch.setattr(pending, "MOST_OPEN", 10)
    monkeypatch.setattr(pending, "MOST_EXPIRED", 20)
    with closing(Service(store, ["a", "b"], learner={"kind": kind})) as service:
        with service.transaction():
            ids = [service.decide()["id"] for _ in range(100)]
            service.reward(ids[0], 1.0)
        clock(1000)
        service.maintain()
        assert (totals(service), totals(service, "pending")) == (100, 0)


def test_a_full_disk_leaves_the_learner_as_the_journal_has_it(store):
    with closing(Service(store, ["a", "b"])) as service:
        waiting = visit(service, 50)
        before = service.summary()
        with closing(Service(crashed_copy(store), [])) as spared:
            service.journal._db.execute("PRAGMA max_page_count = 1")
            with pytest.raises(sqlite3.OperationalError, match="full"), service.transaction():
                service.reward(waiting[0], 1.0)
                service.add_arm("c")
                for _ in range(5000):
                    service.decide()
            assert service.summary() == before | {"failure": "database or disk is full"}
            service.journal._db.execute("PRAGMA max_page_count = 1000000")
            for each in service, spared:
                with each.transaction():
                    assert not each.reward(waiting[0], 1.0)["repeated"]
            assert service.summary() == spared.summary()
            assert next_draws(service) == next_draws(spared)


@pytest.mark.skipif(sys.platform == "win32", reason="cannot move an open file")
@pytest.mark.parametrize("name", ["shop.db", "shop.db-wal"])
def test_nothing_is_acknowledged_into_a_file_that_has_been_moved(store, name):
    with closing(Service(store, ["a"])) as service:
        moved = store.with_name(name).rename(store.with_name("moved"))
        with pytest.raises(OSError, match="moved"):
            visit(service, 3)
        moved.rename(store.with_name(name))
        assert visit(service, 2) == [row.id for row in read_log(store)]


@pytest.mark.parametrize("change", ["range", "learner", "damaged snapshot"])
def test_a_new_learner_learns_the_whole_journal(store, change):
    with closing(Service(store, list(RATES))) as service:
        waiting = visit(service, 300)
        with service.transaction():
            service.retire_arm("c")
        before = service.summary()["arms"]
    if change == "damaged snapshot":
        with closing(sqlite3.connect(store)) as db, db:
            db.execute("UPDATE snapshot SET learner = x'00'")
    settings = {"range": {"reward_range": (0, 50)}, "learner": {"learner": {"kind": "thompson"}}}
    Service(store, [], **settings.get(change, {})).close()
    with closing(Service(store, list(RATES))) as service:
        after = service.summary()["arms"]
        assert service.summary()["retired"]["c"]["rewards"] == 290 - totals(service) > 0
        for key in "rewards", "mean":
            assert [after[arm][key] for arm in after] == pytest.approx(
                [before[a][key] for a in "ab"]
            )
        with service.transaction():
            arms = [
                service.reward(id_, 50.0 if change == "range" else 1.0)["arm"] for id_ in waiting
            ]
        assert totals(service) == sum(before[arm]["rewards"] + arms.count(arm) for arm in "ab")


def test_a_range_that_excludes_logged_rewards_is_refused_and_the_store_kept(store):
    with closing(Service(store, ["b"])) as service:
        visit(service, 50)
    with pytest.raises(InputError, match=r"shop\.db: .*\[0, 0\.5\], not 1"):
        Service(store, ["c"], reward_range=(0, 0.5))
    with closing(Service(store, [])) as service:
        assert (service.policy.arms, totals(service)) == (["b"], 40)


def test_a_retired_arm_is_never_chosen_but_its_decisions_are_rewarded(store):
    with closing(Service(store, ["a", "b"])) as service, service.transaction():
        id_ = service.decide(available=["a"])["id"]
        assert service.retire_arm("a") == service.retire_arm("a") == {"arms": ["b"]}
        assert service.decide(available=["a", "b"])["probability"] == 1
        assert service.reward(id_, 1.0)["arm"] == "a"
        for refused in lambda: service.decide(available=["a"]), lambda: service.retire_arm("b"):
            with pytest.raises(ConflictError):
                refused()
        assert service.add_arm("a") == service.add_arm("a") == {"arms": ["b", "a"]}
    assert [row.available for row in read_log(store)] == [["a"], ["b"]]


def test_an_arm_that_came_back_stays_fresh_when_the_journal_is_learnt_again(store):
    with closing(Service(store, ["a", "b"])) as service, service.transaction():
        service.reward(service.decide(available=["a"])["id"], 1.0)
        service.retire_arm("a")
        service.add_arm("a")
        service.reward(service.decide(available=["a"])["id"], 0.0)
    with closing(Service(store, [], reward_range=(0, 2))) as service:
        arm = service.summary()["arms"]["a"]
    assert (arm["rewards"], arm["mean"]) == (1, 0)
