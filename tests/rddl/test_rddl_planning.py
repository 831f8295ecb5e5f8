import json
import pickle
from functools import cache

import gymnasium
import numpy as np
import pyRDDLGym
import pytest
from gymnasium.utils.env_checker import check_env
from rddl_models import INSTANCE, Peer, orchard

import regretless
from regretless import InputError, rddl
from regretless.envs.base import IllegalActionWarning
from regretless.rddl.circuits import expectation, native
from regretless.rddl.circuits.circuit import evaluate
from regretless.rddl.exact.table import TooLargeError, optimal_policy, tabulate
from regretless.rddl.reading.files import competition_files, parse
from regretless.rddl.search import mean_field
from regretless.rddl.search.mutex import mutex_groups

competition = cache(rddl.read)


def returns(model, planner, peer, episodes):
    totals = np.zeros(episodes)
    for episode in range(episodes):
        state = peer.reset()
        for steps_left in range(model.horizon, 0, -1):
            action = planner.act(state, steps_left)
            assert peer.allows(action)
            state, reward, ended = peer.step(action)
            totals[episode] += reward
            if ended:
                break
    return totals


def test_the_optimum_of_a_crossing_has_its_closed_form():
    """The best of the paths that go west, cross the one dangerous row and come back."""
    model = competition("Navigation", 1)
    lifted = parse(*competition_files("Navigation", 1))
    risks = sorted(p for p in lifted.non_fluents["P"] if p)[::-1]
    paths = [-(1 - p) * (2 + 2 * west) - p * 40 for west, p in enumerate(risks)]
    assert rddl.Planner(model).optimum == pytest.approx(max(paths))


def test_the_exact_policy_earns_its_optimum_in_pyrddlgym(tmp_path):
    paths = orchard(tmp_path)
    planner = rddl.Planner(model := rddl.read(*paths))
    totals = returns(model, planner, Peer(paths), 300)
    assert totals.mean() == pytest.approx(planner.optimum, abs=4 * totals.std() / 300**0.5)


def test_rollouts_earn_what_the_table_gives_on_any_number_of_threads(tmp_path):
    model = rddl.read(*orchard(tmp_path))
    table, simulator = tabulate(model), rddl.Simulator(model)
    drip = table.mdp.action_labels.index("irrigate=drip")
    value = regretless.evaluate(table.mdp, [drip] * table.mdp.states, horizon=8).start_value
    totals = simulator.rollouts(table.actions[[drip]], 20_000, seed=1, threads=1)
    assert totals.mean() == pytest.approx(value, abs=4 * totals.std() / 20_000**0.5)
    assert (simulator.rollouts(table.actions[[drip]], 20_000, seed=1, threads=2) == totals).all()


@pytest.mark.parametrize(("name", "number"), [("TriangleTireworld", 4), ("CrossingTraffic", 2)])
def test_forgetting_irrelevant_variables_keeps_the_optimum_with_fewer_states(name, number):
    whole, policy = tabulate(competition(name, number)), optimal_policy(competition(name, number))
    assert policy.table.mdp.states < whole.mdp.states
    assert policy.value == pytest.approx(regretless.solve(whole.mdp, horizon=40).start_value)


def test_a_large_instance_is_refused_a_table():
    with pytest.raises(TooLargeError, match="too large to solve exactly"):
        tabulate(competition("SysAdmin", 10))


def random_marginals(model, field, rng):
    marginals = [rng.dirichlet(np.ones(size)) for size in model.sizes]
    for group in mutex_groups(model):
        for member, p in zip(group, rng.dirichlet(np.ones(len(group))), strict=True):
            marginals[member] = np.array([1 - p, p])
    slots = [rng.dirichlet(np.ones(size)) for size in np.diff(field.first_entry)]
    own = [p[variable.first :] for p, variable in zip(marginals, model.variables, strict=True)]
    ended = [[0.2]] * (model.terminal != 0)
    return marginals, slots, np.concatenate(own + ended + slots)


def outputs(program, inputs):
    code, registers, places = program.on(program.registers())
    registers[: len(inputs)] = inputs[:, None]
    evaluate(code, registers)
    return registers[places, 0]


@pytest.mark.parametrize("limit", [native.MAX_COMPILED, 250])
def test_machine_code_computes_what_the_interpreter_does_in_a_copy_too(monkeypatch, limit):
    monkeypatch.setattr(native, "MAX_COMPILED", limit)
    field = mean_field.MeanField(competition("Wildfire", 2))
    for program in field.forward, pickle.loads(pickle.dumps(field.backward)):
        code, registers, places = program.program
        inputs = np.random.default_rng(0).random(field.parameters.stop)
        found = outputs(program, inputs)
        registers[: len(inputs)] = inputs[:, None]
        evaluate(code, registers)
        assert (found == registers[places, 0]).all()


@pytest.mark.parametrize("name", ["GameOfLife", "Tamarisk", "Elevators", "CooperativeRecon"])
def test_the_mean_field_is_the_expectation_over_independent_variables(name):
    model, rng, count = competition(name, 2), np.random.default_rng(0), 20_000
    field = mean_field.MeanField(model)
    marginals, slots, inputs = random_marginals(model, field, rng)
    states = np.transpose([rng.choice(len(p), count, p=p) for p in marginals])
    for group in mutex_groups(model):  # each is one variable
        states[:, group] = rng.multinomial(1, [marginals[member][1] for member in group], count)
    passes = field.guards(model.indicators(states)) > 0
    actions = np.zeros((count, len(model.choices) + 1), bool)
    for first, p in zip(field.first_entry, slots, strict=False):
        entries = first + rng.choice(len(p), count, p=p)
        actions[np.arange(count), field.choices[entries]] = passes[np.arange(count), entries]
    following, rewards, _ = rddl.Simulator(model).step(states, actions[:, :-1], rng)
    sampled = np.column_stack([model.indicators(following), rewards])
    errors = outputs(field.forward, inputs) - sampled.mean(axis=0)
    assert (abs(errors) <= 4.5 * sampled.std(axis=0) / count**0.5 + 1e-4).all()


@pytest.mark.parametrize("limit", [expectation.MAX_EXPANSION, 0])
def test_the_gradient_is_that_of_the_circuit(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(expectation, "MAX_EXPANSION", limit)
    model, rng = rddl.read(*orchard(tmp_path)), np.random.default_rng(0)
    field = mean_field.MeanField(model)
    inputs = random_marginals(model, field, rng)[2]
    costates, step = (
        rng.normal(size=len(field.forward.program.outputs)),
        rng.normal(size=len(inputs)),
    )
    above, below = (outputs(field.forward, inputs + h * step) for h in (1e-6, -1e-6))
    slope = outputs(field.backward, np.append(inputs, costates)) @ step
    assert slope == pytest.approx(costates @ (above - below) / 2e-6, rel=1e-4)


def test_the_search_alone_comes_near_the_optimum_and_repeats_itself(tmp_path):
    paths = orchard(tmp_path)
    model = rddl.read(*paths)
    first, second = (
        returns(model, rddl.Planner(model, simulations=800, exact=False, seed=1), Peer(paths), n)
        for n in (50, 5)
    )
    assert first.mean() > 0.8 * rddl.Planner(model).optimum
    assert (first[:5] == second).all()


def test_the_search_finds_a_long_safe_path():
    model = competition("Navigation", 2)
    planner = rddl.Planner(model, simulations=4000, exact=False, seed=1)
    state = model.decode_state(model.start)
    assert planner.act(state, 40) == rddl.Planner(model).act(state, 40) == {"move-west": True}


@pytest.mark.parametrize("name", ["ChromaticDice", "WildlifePreserve", "EarthObservation"])
def test_the_search_keeps_to_constraints_that_forbid_doing_nothing(name):
    paths = competition_files(name, 1)
    model = rddl.read(*paths)
    planner = rddl.Planner(model, simulations=100, exact=False, seed=1)
    assert np.isfinite(returns(model, planner, Peer(paths), 1)).all()


def test_bad_states_and_settings_are_refused():
    model = competition("Navigation", 1)
    planner, state = rddl.Planner(model), model.decode_state(model.start)
    name = next(iter(state))
    for given, message in (
        (state | {"robot": True}, "unknown state fluent 'robot'"),
        (state | {name: 2}, "should be one of False, True"),
        (dict(list(state.items())[1:]), f"no value for '{name}'"),
    ):
        with pytest.raises(InputError, match=message):
            planner.act(given, 5)
    with pytest.raises(InputError, match="steps_left"):
        planner.act(state, 0)
    with pytest.raises(InputError, match="seconds"):
        rddl.Planner(model, seconds=0)


@pytest.mark.filterwarnings("ignore")
def test_the_environment_passes_gymnasiums_checks():
    check_env(gymnasium.make("regretless/RDDL-v0", domain="SysAdmin", instance=1).unwrapped)


def test_the_environment_refuses_illegal_actions_and_ends_episodes(tmp_path):
    domain, instance = map(str, orchard(tmp_path))
    env = rddl.RDDLEnv(domain=domain, instance=instance)
    mask = env.reset(seed=0)[1]["action_mask"]
    assert mask.sum() == 6  # three ways to water, and to keep or sell
    with pytest.warns(IllegalActionWarning):
        assert "illegal_action" in env.step({"pick___a": True})[4]
    assert [env.step(0)[3] for _ in range(7)] == [False] * 6 + [True]
    env.reset()
    assert env.step({"keep": False})[2]


def test_an_experiment_stands_beside_the_optimum_and_notices_an_edited_file(tmp_path):
    paths = orchard(tmp_path)
    (tmp_path / "e.toml").write_text(
        """steps = 8
        episodes = 20
        repetitions = 4
        problem = [{ kind = "rddl", domain = "domain.rddl", instance = "instance.rddl" }]
        learner = [{ kind = "rddl-planner" }, { kind = "uniform" }]"""
    )
    problem = regretless.run(tmp_path / "e.toml", out=tmp_path / "out", workers=1).problems[0]
    assert problem.record.optimum == pytest.approx(rddl.Planner(rddl.read(*paths)).optimum)
    assert problem.comparison.winner == "rddl-planner"
    paths[1].write_text(INSTANCE.replace("= 5", "= 6"))
    with pytest.raises(InputError, match="overwrite"):
        regretless.run(tmp_path / "e.toml", out=tmp_path / "out", workers=1)


def test_solve_takes_the_instances_horizon(tmp_path, cli):
    paths = orchard(tmp_path)
    found = json.loads(cli("solve", *paths, "--json").stdout)
    assert found["start_value"] == pytest.approx(rddl.Planner(rddl.read(*paths)).optimum)
    assert "too large to solve exactly" in cli("solve", "SysAdmin", 10).stderr


def test_pyrddlgym_evaluates_the_planner_as_one_of_its_agents():
    env = pyRDDLGym.make("Navigation_MDP_ippc2011", "1")
    planner = rddl.Planner(rddl.read(env))
    found = planner.evaluate(env, episodes=20, seed=1)
    assert (found["max"], found["median"]) == (-8, -8)  # the safest crossing, when it succeeds
