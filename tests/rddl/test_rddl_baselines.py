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
