"""Networks as weakly coupled MDPs: components, conversions and the Lagrangian planner."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from factored_models import RandomProblem

import regretless
from regretless import rddl
from regretless.errors import InputError
from regretless.models.factored import FactoredMDP, Variable
from regretless.planning.factored import lagrangian_bound, plan, upper_bound
from regretless.planning.lagrangian.mean_field import MeanFieldMDP
from regretless.planning.lagrangian.weakly_coupled import Occupancy
from regretless.rddl.actions import JointActions
from regretless.rddl.coupled.lagrangian import LagrangianPlanner, lagrangian_planner
from regretless.rddl.coupled.weakly_coupled import CircuitMDP
from regretless.rddl.exact.table import tabulate

DOMAIN = """
domain fleet {
    types { pump : object; wear : {@new, @worn, @broken}; };
    pvariables {
        FLOW(pump) : { non-fluent, real, default = 1.0 };
        FEEDS(pump, pump) : { non-fluent, bool, default = false };
        surge(pump) : { interm-fluent, bool };
        state(pump) : { state-fluent, wear, default = @new };
        leak(pump) : { state-fluent, bool, default = false };
        service(pump) : { action-fluent, bool, default = false };
        renew(pump) : { action-fluent, bool, default = false };
    };
    cpfs {
        surge(?p) = Bernoulli(0.3 + 0.5 * exists_{?q : pump} [FEEDS(?q, ?p) ^ leak(?q)]);
        state'(?p) = if (renew(?p)) then @new
            else if (service(?p)) then Discrete(wear, @new : 0.7, @worn : 0.3, @broken : 0)
            else if (~surge(?p)) then state(?p)
            else if (state(?p) == @new) then @worn else @broken;
        leak'(?p) = ~renew(?p) ^ (leak(?p) | surge(?p) ^ Bernoulli(0.5));
    };
    reward = 0.5 + (sum_{?p : pump} [FLOW(?p) * (state(?p) ~= @broken) - 0.3 * leak(?p)
                                     - 0.9 * renew(?p) - 0.1 * service(?p)]);
    action-preconditions {
        (sum_{?p : pump} [service(?p) + 2 * renew(?p)]) <= 2;
        forall_{?p : pump} [service(?p) => (state(?p) == @worn)];
    };
}
"""
INSTANCE = """
non-fluents three { domain = fleet; objects { pump : {a, b, c}; };
    non-fluents { FLOW(b) = 2; FLOW(c) = 3; FEEDS(a, b); FEEDS(b, c); }; }
instance line { domain = fleet; non-fluents = three; init-state { state(a) = @worn; leak(b); };
    max-nondef-actions = pos-inf; horizon = 12; discount = 1.0; }
"""
UNLINKED = {"FEEDS(a, b); FEEDS(b, c);": ""}
MANY = {"{a, b, c}": "{a, b, c, d, e, f}"}
RULES = "action-preconditions {"
competition = cache(rddl.read)


@pytest.fixture
def fleet(tmp_path):
    def read(changes=None):
        for name, text in ("domain", DOMAIN), ("instance", INSTANCE):
            for old, new in (changes or {}).items():
                assert old in DOMAIN + INSTANCE
                text = text.replace(old, new)
            (tmp_path / f"{name}.rddl").write_text(text)
        return rddl.read(tmp_path / "domain.rddl", tmp_path / "instance.rddl")

    return read


def optimum(model, horizon=None, discount=1.0):
    if isinstance(model, rddl.Network):
        model, horizon, discount = tabulate(model).mdp, model.horizon, model.discount
    return regretless.solve(model, horizon=horizon, discount=discount).start_value


def test_the_components_are_the_things_that_are_acted_on(fleet):
    pumps = rddl.decompose(fleet())
    assert pumps.names == [
        tuple(f"{name}___{pump}" for name in ("state", "leak", "service", "renew"))
        for pump in "abc"
    ]
    assert (pumps.budget, rddl.to_factored(fleet()).contexts.parents) == (2, ((), (0,), (1,)))
    reaches = rddl.decompose(competition("Tamarisk", 10))
    assert [component.reward.shape for component in reaches.components] == [(64, 3)] * 8
    cells = rddl.decompose(competition("Wildfire", 2))
    assert [len(c.variables) for c in cells.components if c.variables] == [2] * 9


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"]) <= 2": "]) < 2"},
        UNLINKED | {"0.3 * leak(?p)": "0.3 * leak'(?p)"},
        {"pos-inf": "1"},
        {"pos-inf": "2"},
        {"2 * renew(?p)]) <= 2": "(1 + leak(?p)) * renew(?p)]) <= 2"},
        {RULES: RULES + " ~(renew(@a) ^ service(@b));", "]) <= 2": "]) <= 3"},
        {"reward = 0.5": "reward = -2 * (leak(@a) ^ leak(@c))"},
    ],
)
def test_a_factored_fleet_has_the_networks_optimum(fleet, changes):
    model = fleet(changes)
    assert optimum(rddl.to_factored(model), model.horizon) == pytest.approx(optimum(model))


def test_a_factored_competition_has_the_networks_optimum():
    model = replace(competition("GameOfLife", 2), horizon=5)
    assert optimum(rddl.to_factored(model), model.horizon) == pytest.approx(optimum(model))


def test_the_factored_planner_plays_an_instance_by_its_dictionaries():
    model, rng = competition("Tamarisk", 1), np.random.default_rng(0)
    parts, factored = rddl.decompose(model), rddl.to_factored(model)
    policy, state = plan(factored, 0.9, "priced"), rng.integers(2, size=len(model.variables))
    local = policy.act(values := parts.values(model.decode_state(state)))
    action = parts.action(local)
    assert len(action) == 1
    with pytest.raises(InputError, match="state"):
        parts.values(state[1:])
    with pytest.raises(InputError, match="should hold 4 local actions"):
        parts.action(local + 3)
    cases = np.tile(state, (4000, 1)), np.tile(model.encode_action(action), (4000, 1))
    following, rewards, _ = rddl.Simulator(model).step(*cases, rng)
    assert factored.step_reward(values, local) == pytest.approx(rewards[0])
    seen = np.eye(factored.start.shape[1])[parts.all_values(following)].mean(axis=0)
    assert seen == pytest.approx(factored.next_probabilities(values, local), abs=0.03)


def test_the_factored_bounds_hold_for_the_network(fleet):
    for model, bound in (fleet(), upper_bound), (fleet(UNLINKED), lagrangian_bound):
        best = regretless.solve(tabulate(model).mdp, discount=0.9).start_value
        start = rddl.decompose(model).values(model.start)
        assert best <= bound(rddl.to_factored(model), 0.9)(start) <= 1.25 * best


@pytest.mark.parametrize(("horizon", "discount"), [(1, 1), (12, 1), (60, 0.95)])
def test_the_lagrangian_bound_holds_over_a_horizon(fleet, horizon, discount):
    model = replace(fleet(UNLINKED), horizon=horizon, discount=discount)
    free = replace(fleet(UNLINKED | {"]) <= 2": "]) <= 9"}), horizon=horizon, discount=discount)
    start = rddl.decompose(model).values(model.start)
    bound, unlimited = (
        lagrangian_bound(rddl.to_factored(own), discount, horizon=horizon)(start)
        for own in (model, free)
    )
    assert optimum(model) <= bound <= min(1.03 * optimum(model), unlimited + 1e-6)
    assert unlimited == pytest.approx(optimum(free))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"reward = 0.5": "reward = (exists_{?p : pump} leak(?p))"}, "a term of the reward ties"),
        ({"(~surge(?p))": "(~surge(@a))"}, "a random draw ties state___a"),
        ({RULES: RULES + " forall_{?p : pump} [renew(?p) => leak(@a)];"}, "a constraint ties"),
        ({"]) <= 2": "]) <= 4", "pos-inf": "3"}, "two budgets"),
        ({RULES: RULES + " renew(@a) | ~leak(@a);"}, "doing nothing is not always legal"),
        ({RULES: "termination { leak(@a); }; " + RULES}, "can end before the horizon"),
    ],
)
def test_what_is_not_weakly_coupled_is_refused_with_the_reason(fleet, changes, reason):
    with pytest.raises(InputError, match=f"line is not a weakly coupled MDP: .*{reason}"):
        rddl.to_factored(fleet(MANY | changes))


def test_tables_that_are_too_large_are_refused():
    with pytest.raises(InputError, match="too large for a FactoredMDP"):
        rddl.to_factored(competition("Tamarisk", 10))


@pytest.mark.parametrize("actions", ["each", "one", "shared"])
@pytest.mark.parametrize(("seed", "budget"), [(0, np.inf), (1, 1.5), (2, 1), (3, 0)])
def test_a_factored_model_as_a_network_has_its_optimum(seed, actions, budget):
    problem = RandomProblem(seed, actions, budget)
    network = rddl.from_factored(problem.model, 6, 0.9, start=problem.states[7])
    values = np.zeros(len(problem.states))
    for _ in range(6):
        values = problem.action_values(values, 0.9).max(axis=1)
    assert optimum(network) == pytest.approx(values[7])
    assert optimum(rddl.to_factored(network), 6, 0.9) == pytest.approx(values[7])


def test_a_network_needs_a_start_and_a_horizon():
    coin = Variable(2, 2, np.full((2, 2, 2), 0.5), [0, 1], cost=0.1)
    model = FactoredMDP.from_variables([coin] * 5, budget=0.3)
    with pytest.raises(InputError, match="start: should be given"):
        rddl.from_factored(model, 5)
    with pytest.raises(InputError, match="horizon: should be"):
        rddl.from_factored(model, 0)
    network = rddl.from_factored(model, 5, start=[1, 1, 1, 0, 0])
    assert (network.max_choices, optimum(network)) == (3, pytest.approx(3 + 4 * 2.5))


@pytest.mark.parametrize("name", ["fleet", "GameOfLife"])
def test_the_circuit_has_the_two_maps_of_the_tables(fleet, name):
    model, rng = fleet() if name == "fleet" else competition(name, 2), np.random.default_rng(0)
    circuit, tables = CircuitMDP(rddl.decompose(model)), MeanFieldMDP(rddl.to_factored(model))
    local = circuit.local_states
    possible = np.isfinite(local.reward)
    weights = rng.random((11, *possible.shape)) * possible
    totals = np.add.reduceat(weights.sum(axis=2), local.first[:-1], axis=1)
    states = np.tile(np.arange(len(possible)), (11, 1))
    occupancy = Occupancy(states, weights / totals[:, local.variable, None])
    assert circuit.next_distribution(occupancy) == pytest.approx(
        tables.next_distribution(occupancy)
    )
    value = rng.normal(size=len(possible))
    gap = circuit.expected_value(occupancy, value) - tables.expected_value(occupancy, value)
    gap -= gap[:, local.first[local.variable], :1]
    assert abs(gap[:, possible]).max() < 1e-9


def shortfall(model, decide, runs):
    """The mean of Σ V* − Q* over runs, as a share of the optimum's lead over doing nothing."""
    table, simulator = tabulate(model), rddl.Simulator(model)
    rows, mdp = table.mdp.csr, table.mdp
    first, values, q_values = rows.first_pair[: mdp.states + 1], np.zeros(mdp.states), []
    ends = rows.first_entry[: first[-1] + 1]
    for _ in range(model.horizon):
        terms = rows.probability[: ends[-1]] * values[rows.successor[: ends[-1]]]
        q_values.append(rows.reward[: first[-1]] + np.add.reduceat(terms, ends[:-1]))
        values = np.maximum.reduceat(q_values[-1], first[:-1])
    lost, rng = 0.0, np.random.default_rng(0)
    for _ in range(runs):
        state = model.start
        for left in range(model.horizon, 0, -1):
            action, here = decide(state, left), table.states.number(state)
            pairs = slice(first[here], first[here + 1])
            (own,) = np.flatnonzero((table.actions[mdp.pair_action[pairs]] == action).all(axis=1))
            lost += q_values[left - 1][pairs].max() - q_values[left - 1][pairs][own]
            state = simulator.step(state[None], action[None], rng)[0][0]
    idle = simulator.rollouts(table.actions[:1], 2000, seed=1, threads=1).mean()
    return lost / runs / (values[0] - idle)


@pytest.mark.parametrize("rollouts", [0, 100])
def test_the_lagrangian_planner_is_near_the_optimum(fleet, rollouts):
    for model in fleet(), fleet(UNLINKED):
        planner = LagrangianPlanner(model, seed=1)

        def decide(state, left, planner=planner):
            return planner.decide(state, left, lambda done: done < rollouts)

        assert shortfall(model, decide, 10) < 0.04


def test_rollouts_estimate_the_return_of_the_relaxed_policy(fleet):
    model, rng = fleet(), np.random.default_rng(0)
    planner, count = pickle.loads(pickle.dumps(LagrangianPlanner(model))), 4000
    policy = planner.policy(model.start, 5)
    actions = policy.candidates(model.start, 3)
    estimates = policy.q_values(model.start, actions) + policy.gains(model.start, actions, 500, rng)
    states, taken, returns = np.tile(model.start, (len(actions) * count, 1)), actions, 0.0
    for step in range(5):
        taken = policy.decide(states, step) if step else np.repeat(actions, count, axis=0)
        states, rewards, _ = planner.simulator.step(states, taken, rng)
        returns += rewards.reshape(-1, count).mean(axis=1)
    assert len(actions) > 2
    assert estimates == pytest.approx(returns, abs=0.15)


@pytest.mark.parametrize(
    "changes",
    [
        {RULES: RULES + " forall_{?p : pump} [renew(?p) => leak(@a)];", "- 0.9 *": "+ 0.9 *"},
        {"]) <= 2": "]) <= 5", "pos-inf": "3"},
        {RULES: RULES + " (sum_{?p : pump} renew(?p)) <= 1;", "]) <= 2": "]) <= 5"},
    ],
)
def test_actions_are_legal_under_rules_that_components_share(fleet, changes):
    model, rng = fleet(MANY | changes), np.random.default_rng(0)
    planner, rules = LagrangianPlanner(model), JointActions(model)
    states = rng.integers(model.sizes, size=(40, len(model.sizes)))
    actions = planner.policy(model.start, 8).decide(states)
    assert planner.parts.obstacles
    assert actions.any()
    for state, action in zip(states, actions, strict=True):
        own = planner.decide(state, 4, lambda done: not done)
        assert rules.are_legal(state, np.array([action, own])).all()


def test_parameters_stand_for_the_numbers_that_they_are_given():
    model = competition("SysAdmin", 2)
    graph = model.graph.copy()
    price, up = graph.input(-np.inf, np.inf), graph.sum(model.state_literals)
    reward = graph.sum([up, *(graph.product([price, n]) for n in model.action_literals)])
    unknown = replace(model, graph=graph, reward=reward, parameters=[price])
    planner, state = LagrangianPlanner(unknown), np.arange(10) % 2
    actions = np.eye(10, dtype=bool)
    planner.set_parameters(np.array([-0.75]))
    expected = LagrangianPlanner(model).policy(state, 2).q_values(state, actions)
    assert planner.policy(state, 2).q_values(state, actions) == pytest.approx(expected)
    assert planner.decide(state, 20).any()
    planner.set_parameters(np.array([-100.0]))
    assert not planner.decide(state, 20).any()


def test_there_is_no_planner_where_actions_belong_to_no_component():
    assert lagrangian_planner(competition("Navigation", 10)) is None


def test_tasks_that_pay_only_together_are_begun():
    def work(done, before, action):
        probability = done or 0.9 * action * all(before)
        return [1 - probability, probability]

    free, paid = (Variable(2, 2, work, [[0, -1], [n, n - 1]], cost=1, start=[1, 0]) for n in (0, 5))
    tasks = FactoredMDP.from_variables([free, free, paid], [[], [0], [1]], budget=1)
    model = rddl.from_factored(tasks, 6)
    planner = LagrangianPlanner(model)
    assert shortfall(model, planner.decide, 5) < 0.01
    assert not planner.is_suited


def test_the_planner_suits_a_restless_network_that_is_paid_where_it_acts(fleet):
    assert LagrangianPlanner(fleet()).is_suited
    nearly = LagrangianPlanner(competition("RedFinnedBlueEye", 4))
    assert nearly.parts.obstacles
    assert nearly.is_suited
    assert not LagrangianPlanner(competition("Elevators", 8)).is_suited
    assert LagrangianPlanner(competition("SysAdmin", 2)).is_suited
    assert not LagrangianPlanner(competition("GameOfLife", 2)).is_suited  # neighbours decide
