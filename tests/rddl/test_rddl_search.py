"""The searches, each beside exact Q-values or a closed form."""

import copy
import gc
import pickle
import time
from functools import cache

import numpy as np
import pytest

from regretless import rddl
from regretless.rddl.circuits.circuit import WIDTH
from regretless.rddl.exact.reachable import cases_of
from regretless.rddl.exact.spread import is_diffuse
from regretless.rddl.exact.table import tabulate
from regretless.rddl.search.budget import Budget
from regretless.rddl.search.lookahead import Lookahead
from regretless.rddl.search.mean_field import MeanField
from regretless.rddl.search.mutex import mutex_groups
from regretless.rddl.search.plans import draw_future, score
from regretless.rddl.search.tree import TreeSearch
from regretless.rng import stream

competition = cache(rddl.read)


def budget(simulations):
    return Budget(None, simulations, time.perf_counter)


def shortfall(model, decide, steps, seed=0):
    """The sum of V* − Q* over the first steps of an episode, and V* at its start."""
    table, simulator = tabulate(model), rddl.Simulator(model)
    rows, mdp = table.mdp.csr, table.mdp
    first = rows.first_pair[: mdp.states + 1]
    ends = rows.first_entry[: first[-1] + 1]
    values, q_values = np.zeros(mdp.states), []
    for _ in range(model.horizon):
        later = rows.probability[: ends[-1]] * values[rows.successor[: ends[-1]]]
        q_values.append(rows.reward[: first[-1]] + np.add.reduceat(later, ends[:-1]))
        values = np.maximum.reduceat(q_values[-1], first[:-1])
    state, rng, total = model.start, np.random.default_rng(seed), 0.0
    for left in range(model.horizon, model.horizon - steps, -1):
        action, here = decide(state, left), table.states.number(state)
        own = slice(first[here], first[here + 1])
        (taken,) = np.flatnonzero((table.actions[mdp.pair_action[own]] == action).all(axis=1))
        total += q_values[left - 1][own].max() - q_values[left - 1][own][taken]
        state = simulator.step(state[None], action[None], rng)[0][0]
    return total, values[0]


@pytest.mark.parametrize("name", ["TriangleTireworld", "CrossingTraffic", "SkillTeaching"])
def test_the_tree_search_finds_the_optimal_policy_that_no_fixed_plan_has(name):
    model = competition(name, 2)
    planner = rddl.Planner(model, simulations=100_000, exact=False, seed=1)
    lost, optimum = shortfall(model, planner.decide, 12)
    assert lost <= 0.002 * abs(optimum)


def test_a_tree_that_is_far_from_whole_gives_no_advice_and_sits_out_ever_longer():
    model = competition("CrossingTraffic", 10)
    field, due = MeanField(model), []
    lookahead = Lookahead(rddl.Simulator(model), field, 1)
    tree = TreeSearch(model, cases_of(model, 100, distinct=True), field, 1)
    for left in range(40, 28, -1):
        if tree.is_due(left, allowed := budget(40_000)):
            lookahead.begin(model.start, left, allowed)
            assert tree.decide(model.start, lookahead, allowed) is None
            assert allowed.share < 0.9
            due.append(40 - left)
    assert due == [0, 2, 6]


def test_a_tree_that_knows_every_state_advises_before_it_is_whole():
    model = competition("GameOfLife", 3)
    field = MeanField(model)
    lookahead = Lookahead(rddl.Simulator(model), field, 1)
    tree = TreeSearch(model, cases_of(model, 100, distinct=True), field, 1)

    def decide(state, left):
        allowed = budget(40_000)
        assert tree.is_due(left, allowed)
        lookahead.begin(state, left, allowed)
        return tree.decide(state, lookahead, allowed)

    assert shortfall(model, decide, 1)[0] < 0.05
    assert tree._expanded < 512 / 2


def test_hindsight_on_the_traffic_makes_the_robot_step_aside_and_wait():
    """Driving straight on, the best fixed plan, loses 19 of the 35 that are to be won."""
    model = competition("CrossingTraffic", 2)
    lookahead = Lookahead(rddl.Simulator(model), MeanField(model), 1)
    lost, _ = shortfall(model, lambda *given: lookahead.decide(*given, budget(40_000)), 1)
    assert lost == 0


def test_a_sampled_future_has_the_simulators_frequencies():
    model, steps, batches = competition("EarthObservation", 1), 3, 300
    field, simulator = MeanField(model), rddl.Simulator(model)
    owners = model.literal_meanings[0]
    names = {model.variables[v].name.partition("___")[0] for v in owners[field.exogenous]}
    assert names == {"visibility"}
    lookahead = Lookahead(simulator, field, 1)
    future, rng, drawn = np.empty((steps, len(field.exogenous), WIDTH)), stream(1), []
    simulation = lookahead.simulation()._replace(exogenous=field.exogenous, future=future)
    for _ in range(batches):
        draw_future(simulation, owners, rng)
        drawn.append(future[-1].mean(axis=1))
    states, generator = np.tile(model.start, (batches * WIDTH, 1)), np.random.default_rng(1)
    for _ in range(steps):
        states = simulator.step(states, simulator.actions.idle(states), generator)[0]
    expected = model.indicators(states)[:, field.exogenous].mean(axis=0)
    assert np.mean(drawn, axis=0) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("name", ["Elevators", "Tamarisk"])
def test_a_copy_of_a_planner_without_a_tree_goes_on_as_it_does(name):
    model = competition(name, 2)
    planner = rddl.Planner(model, simulations=400, exact=False, seed=1)  # too few for a tree
    planner.decide(model.start, 40)
    copies = [copy.deepcopy(planner), pickle.loads(pickle.dumps(planner))]
    chosen = [[own.decide(model.start, n) for n in range(39, 34, -1)] for own in [planner, *copies]]
    assert (np.array(chosen) == chosen[0]).all()


@pytest.mark.parametrize(
    ("name", "number", "expected"),
    [
        ("Elevators", 2, ["elevator-at-floor"] * 2),
        ("Sokoban", 0, ["man"]),
        ("Wildfire", 2, []),
        ("AcademicAdvising", 2, []),
    ],
)
def test_mutex_groups_are_positions_and_hold_in_every_reachable_state(name, number, expected):
    model = competition(name, number)
    groups = mutex_groups(model)
    assert [model.variables[own[0]].name.partition("___")[0] for own in groups] == expected
    for group in groups:
        assert tabulate(model).states.values(slice(None))[:, group].sum(axis=1).max() == 1


@pytest.mark.parametrize(("name", "number"), [("CooperativeRecon_ippc2018", 6), ("Logistics", 0)])
def test_plans_for_several_agents_find_a_reward_that_takes_many_steps(name, number):
    """Both have a limit for each agent, written in Logistics as `< 2`, and rules that tie them."""
    model = competition(name, number)
    lookahead = Lookahead(rddl.Simulator(model), MeanField(model), 1)
    lookahead.decide(model.start, 20, budget(8000))
    plan, field = lookahead.plan[:20], lookahead._field
    simulator, rng = rddl.Simulator(model), np.random.default_rng(0)
    states, total = np.tile(model.start, (50, 1)), 0
    for entries in plan:
        wanted = np.zeros((len(states), len(model.choices) + 1), bool)
        wanted[:, field.choices[entries]] = field.guards(model.indicators(states))[:, entries] > 0
        actions = np.array(list(map(simulator.actions.nearest, states, wanted[:, :-1])))
        states, rewards, _ = simulator.step(states, actions, rng)
        total += rewards.mean()
    assert total > 0.5 + simulator.rollouts("noop", 1).mean()


def written(tmp_path, pvariables, body, objects="", horizon=40):
    path = tmp_path / "all.rddl"
    path.write_text(
        f"""domain d {{ types {{ item : object; }}; pvariables {{ {pvariables} }}; {body} }}
        instance i {{ domain = d; objects {{ item : {{{objects or "a"}}}; }};
            max-nondef-actions = pos-inf; horizon = {horizon}; discount = 1.0; }}"""
    )
    return rddl.read(path)


def road(tmp_path, length, horizon):
    return written(
        tmp_path,
        """mile : {state-fluent, int, default = 0}; crashed : {state-fluent, bool, default = false};
        drive : {action-fluent, bool, default = false};""",
        f"""cpfs {{ mile' = min[{length}, mile + drive];
            crashed' = crashed | (drive ^ Bernoulli(0.02)); }};
        reward = 100 * ((mile' == {length}) ^ ~crashed') - 0.1 * drive;
        termination {{ crashed; mile == {length}; }};""",
        horizon=horizon,
    )


def test_a_plan_that_may_end_the_episode_has_the_value_of_its_closed_form(tmp_path):
    model, length = road(tmp_path, 25, 40), 25
    lookahead = Lookahead(rddl.Simulator(model), MeanField(model), 1)
    values, always = np.zeros(WIDTH), np.ones((WIDTH, 40, 1), np.int64)
    score(lookahead.simulation()._replace(weights=np.ones(40)), always, values)
    assert values == pytest.approx(100 * 0.98**length - 0.1 * sum(0.98 ** np.arange(length)))


def test_the_planner_sets_out_for_a_goal_that_is_sixty_steps_away(tmp_path):
    model = road(tmp_path, 60, 64)
    planner = rddl.Planner(model, simulations=20_000, exact=False, seed=1)
    assert planner.act(model.decode_state(model.start)) == {"drive": True}


def test_many_large_expressions_keep_the_mean_field_exact_on_independent_stocks(tmp_path):
    model = written(
        tmp_path,
        """stock(item) : {state-fluent, int, default = 10}; demand(item) : {interm-fluent, int};
        order(item) : {action-fluent, int, default = 0};""",
        """cpfs { demand(?i) = Binomial(5, 0.4);
            stock'(?i) = stock(?i) - min[stock(?i), demand(?i)] + order(?i); };
        reward = sum_{?i : item} [min[stock(?i), demand(?i)]];
        action-preconditions { forall_{?i : item} [order(?i) >= 0 ^ order(?i) <= 20];
            forall_{?i : item} [stock(?i) + order(?i) <= 20]; };
        state-invariants { forall_{?i : item} [stock(?i) >= 0 ^ stock(?i) <= 20]; };""",
        objects=", ".join("abcdefgh"),
    )
    field, values = MeanField(model), np.zeros(WIDTH)
    simulation = Lookahead(rddl.Simulator(model), field, 1).simulation()
    idle = np.tile(field.first_entry[:-1], (WIDTH, 40, 1))
    score(simulation._replace(weights=np.ones(40)), idle, values)
    assert values == pytest.approx(8 * 10)  # all the stock is sold in the end


def test_the_planner_goes_after_a_distant_target_that_wanders(tmp_path):
    """Twenty steps at 0.3 earn 10, but not if each further step counts only 0.92 as much."""
    model = written(
        tmp_path,
        """me : {state-fluent, int, default = 0}; target : {state-fluent, int, default = 20};
        free : {state-fluent, bool, default = true};
        go : {action-fluent, bool, default = false};""",
        """cpfs { me' = min[25, me + go]; free' = free ^ (me < target);
            target' = if (free) then max[0, min[25, target + Bernoulli(0.1) - Bernoulli(0.1)]]
                else target; };
        reward = 10 * (free ^ (me >= target)) - 0.3 * go;""",
    )
    lookahead = Lookahead(rddl.Simulator(model), MeanField(model), 1)
    lost, optimum = shortfall(model, lambda *given: lookahead.decide(*given, budget(8000)), 25)
    assert optimum > 3.5
    assert lost < 0.1


def test_the_search_orders_jobs_that_pay_only_when_finished(tmp_path):
    """Jobs with one deadline are a knapsack, which brute force solves."""
    rng, names = np.random.default_rng(2), "abcdefghijkl"
    needs, pays = rng.integers(3, 9, 12), rng.integers(5, 30, 12)
    fluents, moves, rewards = "", "", []
    for name, need, pay in zip(names, needs, pays, strict=True):
        fluents += f"left-{name} : {{state-fluent, int, default = {need}}};"
        fluents += f"work-{name} : {{action-fluent, bool, default = false}};"
        moves += f"left-{name}' = max[0, left-{name} - work-{name}];"
        rewards.append(f"{pay} * (work-{name} ^ (left-{name} == 1))")
    rule = f"action-preconditions {{ {' + '.join(f'work-{name}' for name in names)} <= 1; }};"
    body = f"cpfs {{ {moves} }}; reward = {' + '.join(rewards)}; {rule}"
    model = written(tmp_path, fluents, body, horizon=30)
    subsets = (np.arange(2**12)[:, None] >> np.arange(12)) % 2
    best, field, found = (subsets @ pays)[subsets @ needs <= 30].max(), MeanField(model), []
    for seed in range(5):
        lookahead, values = Lookahead(rddl.Simulator(model), field, seed), np.zeros(WIDTH)
        lookahead.decide(model.start, 30, budget(40_000))
        plans = np.tile(lookahead.plan, (WIDTH, 1, 1))
        score(lookahead.simulation()._replace(weights=np.ones(30)), plans, values)
        found.append(values[0])
    assert np.mean(found) > 0.95 * best


@pytest.mark.parametrize(
    ("coins", "paid", "expected"), [(19, 19, False), (30, 30, True), (30, 3, False)]
)
def test_only_millions_of_states_that_matter_are_taken_for_too_many(
    tmp_path, coins, paid, expected
):
    model = written(
        tmp_path,
        "heads(item) : {state-fluent, bool, default = false};"
        "bet : {action-fluent, bool, default = false};",
        "cpfs { heads'(?i) = Bernoulli(0.5); }; reward = bet * ("
        + " + ".join(f"heads(@c{n})" for n in range(paid))
        + ");",
        objects=", ".join(f"c{n}" for n in range(coins)),
    )
    assert is_diffuse(model) == expected


def test_many_variables_that_move_together_are_still_solved_exactly(tmp_path):
    model = written(
        tmp_path,
        """heads(item) : {state-fluent, bool, default = false}; toss : {interm-fluent, bool};
        bet : {action-fluent, bool, default = false};""",
        """cpfs { toss = Bernoulli(0.5); heads'(?i) = toss; };
        reward = bet * (sum_{?i : item} [heads(?i) - 0.5]);""",
        objects=", ".join(f"c{n}" for n in range(30)),
    )
    assert rddl.Planner(model).optimum == pytest.approx(39 * 0.5 * 15)
    assert gc.isenabled()
