"""Legal actions, the baseline policies, and the tape that they run on."""

import itertools

import numpy as np
import pytest
from rddl_models import DOMAIN, orchard
from scipy import stats

from regretless import InputError, rddl
from regretless.rddl import actions as actions_module
from regretless.rddl.exact.table import tabulate
from regretless.rddl.expressions import Graph
from regretless.rddl.tape import Tape, run_on_intervals


def visited(simulator, steps):
    """The states of a walk under random legal actions."""
    states, rng = [simulator.network.start], np.random.default_rng(0)
    for _ in range(steps):
        here = states[-1][None]
        states.append(simulator.step(here, simulator.actions.drawn(here, rng), rng)[0][0])
    return np.array(states)


@pytest.mark.parametrize(
    ("name", "number"), [("AcademicAdvising_ippc2018", 1), ("WildlifePreserve", 10)]
)
def test_the_search_lists_what_trying_every_action_finds(name, number):
    simulator = rddl.Simulator(rddl.read(name, number))
    every = np.array(list(itertools.product([False, True], repeat=len(simulator.network.choices))))
    for state in visited(simulator, 12)[::4]:
        legal = every[simulator.actions.are_legal(state, every)]
        assert np.array_equal(simulator.actions.listed(state), legal)
        assert np.array_equal(simulator.actions.nearest(state, legal[-1]), legal[-1])
        assert np.array_equal(simulator.actions.idle(state[None])[0], legal[0])


def test_each_legal_action_is_drawn_equally_often():
    simulator = rddl.Simulator(rddl.read("RedFinnedBlueEye", 1))
    legal = simulator.actions.listed(start := simulator.network.start)
    drawn = simulator.actions.drawn(np.tile(start, (4000, 1)), np.random.default_rng(1))
    rows, counts = np.unique(drawn, axis=0, return_counts=True)
    assert np.array_equal(rows, legal)
    assert stats.chisquare(counts).pvalue > 0.001


def test_actions_too_many_to_list_are_drawn_legally_and_in_every_place():
    model = rddl.read("WildlifePreserve", 20)
    assert actions_module.all_actions(model) is None
    simulator, states = rddl.Simulator(model), np.tile(model.start, (400, 1))
    drawn = simulator.actions.drawn(states, np.random.default_rng(1))
    assert simulator.actions.are_legal(states, drawn).all()
    assert stats.chisquare(drawn.sum(axis=0)).pvalue > 0.001


@pytest.mark.parametrize("policy", ["random", "noop"])
@pytest.mark.parametrize(
    "rule", ["pick(?t) => (stage(?t) == @ripe)", "true", "pest(?t) => (irrigate == @drip)"]
)
def test_a_baseline_earns_what_the_table_gives_on_any_number_of_threads(tmp_path, policy, rule):
    domain = DOMAIN.replace("pick(?t) => (stage(?t) == @ripe)", rule)
    model = rddl.read(*orchard(tmp_path, domain))
    model.discount = 0.9
    mdp = tabulate(model).mdp
    owner, values = mdp.csr.pair_states(), np.zeros(mdp.states)
    firsts = np.searchsorted(owner, np.arange(mdp.states))
    for _ in range(model.horizon):
        backups = mdp.csr.reward + 0.9 * (mdp.csr.matrix() @ values)
        mean = np.bincount(owner, backups) / np.bincount(owner)
        values = mean if policy == "random" else backups[firsts]
    simulator = rddl.Simulator(model)
    returns = simulator.rollouts(policy, 5000, seed=1, threads=2)
    assert abs(returns.mean() - values[0]) < 4 * stats.sem(returns)
    assert np.array_equal(returns, simulator.rollouts(policy, 5000, seed=1, threads=1))


def test_what_is_no_policy_is_refused():
    simulator = rddl.Simulator(rddl.read("SysAdmin", 1))
    with pytest.raises(InputError, match="did you mean 'noop'"):
        simulator.rollouts("no-op", 10)
    with pytest.raises(InputError, match="rows of 10 flags"):
        simulator.rollouts(np.ones((2, 11), bool), 10)
    with pytest.raises(InputError, match="episodes: should be"):
        simulator.rollouts("noop", 0)


def test_a_tape_computes_the_formula_compact_or_not_and_its_intervals_hold_it():
    graph, rng = Graph(), np.random.default_rng(0)
    leaves = [graph.input(-2, 2) for _ in range(70)]
    x, y, weights = leaves[0], leaves[1], rng.normal(size=70)
    outputs = [
        graph.linear(zip(leaves, weights, strict=True), 3.0),
        graph.product(leaves[:40]),
        graph.disjunction(graph.at_most_zero(graph.linear([(n, 1.0)], 1.95)) for n in leaves),
        graph.extreme("min", leaves),
        graph.function("/", graph.function("floor", x), graph.function("exp", y)),
        graph.function("sin", graph.function("round", x)),
    ]
    given = rng.uniform(-2, 2, (100, 70))
    expected = [given @ weights + 3, given[:, :40].prod(1), (given <= -1.95).any(1), given.min(1)]
    expected += [np.floor(given[:, 0]) / np.exp(given[:, 1]), np.sin(np.rint(given[:, 0]))]
    plain, compact = (Tape(graph, leaves, outputs, compact=flag) for flag in (False, True))
    assert len(compact.initial) < len(plain.initial) - len(plain.code) + 20
    for tape in plain, compact:
        assert tape(given) == pytest.approx(np.transpose(expected))
    low, high = plain.initial.copy(), plain.initial.copy()
    low[:70], high[:70] = given[:3].min(0), given[:3].max(0)
    run_on_intervals(plain.code, low, high)
    assert np.isfinite([low, high]).all()
    assert (low[plain.outputs] <= plain(given[:3])).all()
    assert (high[plain.outputs] >= plain(given[:3])).all()


def depot(folder, items, lowest, highest, rule):
    """A made-up model with a whole number to order of each item, and no other effect."""
    (folder / "depot.rddl").write_text(
        f"""domain depot {{
            types {{ item : object; }};
            pvariables {{
                busy : {{ state-fluent, bool, default = false }};
                order(item) : {{ action-fluent, int, default = 0 }};
            }};
            cpfs {{ busy' = ~busy; }};
            reward = sum_{{?i : item}} [order(?i)];
            action-preconditions {{
                forall_{{?i : item}} [order(?i) >= {lowest}];
                forall_{{?i : item}} [order(?i) <= {highest}];
                (sum_{{?i : item}} [order(?i)]) {rule};
            }};
        }}
        non-fluents all {{ domain = depot;
            objects {{ item : {{ {", ".join(f"i{n}" for n in range(items))} }}; }}; }}
        instance day {{ domain = depot; non-fluents = all;
            max-nondef-actions = pos-inf; horizon = 3; discount = 1.0; }}"""
    )
    return rddl.read(folder / "depot.rddl")


@pytest.mark.parametrize(
    ("lowest", "highest", "rule"),
    [(0, 8, "<= 16"), (0, 20, "<= 40"), (0, 20, ">= 140"), (0, 8, "== 30"), (-9, 9, "== 0")],
)
def test_int_actions_are_drawn_legally_with_little_search(
    tmp_path, monkeypatch, lowest, highest, rule
):
    model = depot(tmp_path, 8, lowest, highest, rule)
    assert actions_module.all_actions(model) is None
    monkeypatch.setattr(actions_module, "MAX_SEARCH", 10**6)
    actions = actions_module.JointActions(model)
    drawn = actions.drawn(np.tile(model.start, (200, 1)), np.random.default_rng(1))
    assert actions.are_legal(model.start, drawn).all()
    assert len(np.unique(drawn, axis=0)) > 190


def test_each_value_of_a_free_fluent_is_drawn_equally_often(tmp_path):
    model = depot(tmp_path, 8, 0, 4, "<= 32")
    states = np.tile(model.start, (500, 1))
    drawn = actions_module.JointActions(model).drawn(states, np.random.default_rng(1))
    counts = drawn.reshape(500 * 8, 4).sum(axis=0)
    assert stats.chisquare([*counts, 500 * 8 - counts.sum()]).pvalue > 0.001


@pytest.mark.parametrize("rule", ["<= 1", ">= 4", "== 2"])
def test_the_nearest_int_action_is_the_first_of_all_in_the_order_of_the_wishes(tmp_path, rule):
    model = depot(tmp_path, 3, -1, 2, rule)
    actions = actions_module.JointActions(model)
    every = np.array(list(itertools.product([False, True], repeat=len(model.choices))))
    legal = every[actions.are_legal(model.start, every)]
    assert np.array_equal(actions.listed(model.start), legal)
    for wanted in every[::5]:
        misses = (legal != wanted).T[np.argsort(~wanted, kind="stable")]
        assert np.array_equal(
            actions.nearest(model.start, wanted), legal[np.lexsort(misses[::-1])[0]]
        )


def test_a_search_that_runs_out_of_effort_does_not_deny_that_there_is_an_action(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(actions_module, "MAX_SEARCH", 10)
    assert not rddl.Simulator(depot(tmp_path, 8, 0, 8, "<= 16")).rollouts("random", 2).any()
    with pytest.raises(InputError, match="took too long"):
        rddl.Simulator(depot(tmp_path, 8, 0, 8, ">= 16")).rollouts("random", 2)
