"""Planning under rules that tie whole-number actions, beside brute force and closed forms."""

import time

import numpy as np
import pytest

from regretless import rddl
from regretless.rddl import actions as actions_module
from regretless.rddl.circuits.circuit import WIDTH
from regretless.rddl.coupled.lagrangian import LagrangianPlanner
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.lookahead import Lookahead
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.search.plans import score


def batteries(folder, count, rule, charge=2):
    """Made-up batteries that leak, on one line to the grid. Battery n sells at 3 + n / 100."""
    names = [f"b{n}" for n in range(count)]
    (folder / "all.rddl").write_text(
        f"""domain grid {{
            types {{ battery : object; }};
            pvariables {{
                PRICE(battery) : {{ non-fluent, real, default = 3.0 }};
                charge(battery) : {{ state-fluent, int, default = {charge} }};
                flow(battery) : {{ action-fluent, int, default = 0 }};
            }};
            cpfs {{ charge'(?b) = max[0, min[6, charge(?b) + flow(?b) - Bernoulli(0.1)]]; }};
            reward = -(sum_{{?b : battery}} [PRICE(?b) * flow(?b)]);
            action-preconditions {{
                forall_{{?b : battery}} [flow(?b) >= -2 ^ flow(?b) <= 2];
                forall_{{?b : battery}} [charge(?b) + flow(?b) >= 0 ^ charge(?b) + flow(?b) <= 6];
                abs[sum_{{?b : battery}} [flow(?b)]] {rule};
            }};
        }}
        non-fluents all {{ domain = grid; objects {{ battery : {{ {", ".join(names)} }}; }};
            non-fluents {{ {" ".join(f"PRICE(b{n}) = {3 + n / 100};" for n in range(count))} }}; }}
        instance day {{ domain = grid; non-fluents = all;
            max-nondef-actions = pos-inf; horizon = 10; discount = 1.0; }}"""
    )
    return rddl.read(folder / "all.rddl")


def selling(model, amount, numbers):
    return model.encode_action({f"flow___b{n}": -amount for n in numbers})


def test_the_nearest_action_is_found_where_backtracking_would_take_too_long(tmp_path, monkeypatch):
    monkeypatch.setattr(actions_module, "MAX_SEARCH", 10**6)
    model = batteries(tmp_path, 24, "<= 10", charge=6)  # no purchase can make up for a sale
    found = rddl.Simulator(model).actions.nearest(model.start, selling(model, 2, range(24)))
    assert np.array_equal(found, selling(model, 2, range(5)))


def test_greedy_keeps_the_choices_of_highest_priority_that_fit(tmp_path):
    model, rng = batteries(tmp_path, 8, "<= 5"), np.random.default_rng(1)
    amounts, ranks = rng.integers(1, 3, (20, 8)), 1 + rng.random((20, 8))
    priority, expected = np.zeros((2, 20, len(model.choices)))
    for case in range(20):
        room = 5
        for n in np.argsort(-ranks[case]):
            own = selling(model, int(amounts[case, n]), [n])
            priority[case] += ranks[case, n] * own
            if amounts[case, n] <= room:
                expected[case], room = expected[case] + own, room - amounts[case, n]
    found = rddl.Simulator(model).actions.greedy(np.tile(model.start, (20, 1)), priority)
    assert np.array_equal(found, expected)


def test_the_lagrangian_planner_fills_a_shared_line_with_the_best_sales(tmp_path, monkeypatch):
    monkeypatch.delattr(actions_module.JointActions, "nearest")  # too slow for rollouts
    model = batteries(tmp_path, 24, "<= 10")
    planner = LagrangianPlanner(model, seed=1)
    assert planner.is_suited
    assert np.array_equal(planner.decide(model.start, 1), selling(model, 2, range(19, 24)))
    action = planner.decide(model.start, 2, lambda rollouts: rollouts < 300)
    assert sum(model.decode_action(action).values()) == -10


@pytest.mark.parametrize("rule", ["== 0", ">= 3"])
def test_it_leaves_a_rule_that_choices_can_only_keep_together_to_the_search(tmp_path, rule):
    assert not LagrangianPlanner(batteries(tmp_path, 8, rule)).is_suited


def test_a_plan_pays_no_penalty_for_a_sale_that_a_leak_may_have_made_illegal(tmp_path):
    model = batteries(tmp_path, 8, "<= 5", charge=1)
    field, values = MeanField(model), np.zeros(WIDTH)
    lookahead = Lookahead(rddl.Simulator(model), field, 1)
    lookahead.begin(model.start, 10, Budget(None, 10_000, time.perf_counter))
    plans = np.tile(field.first_entry[:-1], (WIDTH, 10, 1))
    entry = np.flatnonzero(field.choices == selling(model, 1, [0]).argmax())[0]
    slot = np.searchsorted(field.first_entry, entry, "right") - 1
    plans[np.arange(WIDTH), np.arange(WIDTH), slot] = entry
    score(lookahead.simulation()._replace(weights=np.ones(10)), plans, values)
    assert values == pytest.approx(3 * 0.9 ** np.arange(WIDTH))
