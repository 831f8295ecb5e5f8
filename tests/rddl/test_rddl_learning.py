import gc
import gzip
import json
import re
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from rddl_models import DOMAIN, INSTANCE, orchard

import regretless
from regretless import InputError, archive, rddl
from regretless.agents import AdaptivePSRL, Auto, Task
from regretless.agents.runtime.rollout import Rollout
from regretless.agents.runtime.simulate import simulate
from regretless.agents.saving import build_agent
from regretless.rddl.actions import JointActions, all_actions
from regretless.rddl.description import described, network_of
from regretless.rddl.expressions import Graph
from regretless.rddl.learning import DBNE3, MBIE, PosteriorSampling, tables
from regretless.rddl.learning.experience import Experience, Model
from regretless.rddl.learning.planning import LearntNetwork
from regretless.rddl.skeleton import Skeleton
from regretless.rddl.tape import Tape
from regretless.runs import Schedule

LEARNERS = [PosteriorSampling, DBNE3, MBIE]
TESTS = Path(__file__).parents[1]


@cache
def competition(name, number):
    return rddl.RDDLEnv(domain=name, instance=number)


def orchard_env(folder, *texts):
    folder.mkdir(exist_ok=True)
    domain, instance = map(str, orchard(folder, *texts))
    return rddl.RDDLEnv(domain=domain, instance=instance)


def play(env, agents, steps, seed=0, state=None):
    """Show all agents the same steps, in which they must agree. The last state."""
    for step in range(steps):
        if state is None:
            state = env.reset(seed=seed + step)[0]
            for agent in agents:
                agent.begin_episode()
        actions = [agent.act(state, env._mask()) for agent in agents]
        assert all(np.array_equal(action, actions[0]) for action in actions)
        following, reward, ended, cut, info = env.step(actions[0])
        assert "illegal_action" not in info
        for agent in agents:
            agent.observe(state, actions[0], reward, following, ended, info["action_mask"])
        state = None if ended or cut else following
    return state


def random_steps(network, count):
    rng, simulator = np.random.default_rng(0), rddl.Simulator(network)
    for step in range(count):
        if step % network.horizon == 0:
            state = network.start
        wanted = rng.random(len(network.choices)) < 1.5 / len(network.choices)
        action = simulator.actions.nearest(state, wanted)
        after, reward, ended = simulator.step(state[None], action[None], rng)
        yield state, action, reward[0], after[0]
        state = network.start if ended[0] else after[0]


def effects(network, steps, parameters=()):
    """[step, effect]: each next literal's probability, and the reward."""
    inputs = network.state_literals + network.action_literals + network.parameters
    cases = [[*network.indicators(state), *action, *parameters] for state, action, *_ in steps]
    return Tape(network.graph, inputs, network.effects)(np.array(cases))


def test_alike_computers_share_a_table_by_their_number_of_neighbours():
    model = competition("SysAdmin", 2).rddl_network
    neighbours = {len(parents) - 2 for parents in model.parents.values()}
    experience = Experience(Skeleton.of(model))
    assert len(experience.transitions) == sum(2 * 2 * (count + 1) for count in neighbours)
    assert len(experience.rewards) == 2 + 2 + 1


@pytest.mark.parametrize("name", ["Tamarisk", "Wildfire", "CrossingTraffic", "Manufacturer"])
def test_the_tables_can_hold_the_true_model(name):
    """A row gets the probabilities of the last step to visit it, and the reward is fitted."""
    true = competition(name, 1).rddl_network
    experience, steps = Experience(Skeleton.of(true)), list(random_steps(true, 300))
    expected, probabilities = effects(true, steps), np.zeros(experience.counts.shape)
    variable, value = true.literal_meanings
    for step, own in zip(steps, expected, strict=True):
        experience.record(*step)
        rows = experience.transitions.rows_of(step[0], step[1][None])[0]
        probabilities[rows[variable], value] = own[:-1]
    filled = experience.transitions.filled, experience.rewards.filled
    learnt = LearntNetwork(experience, experience.rewards, filled)
    parameters = learnt.parameters(Model(probabilities, experience.fit.weights()))
    found = effects(learnt.simulator.network, steps, parameters)
    assert found == pytest.approx(expected, abs=1e-3)


def test_a_full_table_pools_its_other_contexts(monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 8)
    true = competition("CrossingTraffic", 1).rddl_network
    experience, steps = Experience(Skeleton.of(true)), list(random_steps(true, 200))
    for step in steps:
        experience.record(*step)
    own = experience.transitions
    assert own.filled.max() == 8 and experience.counts.sum() == 200 * len(true.variables)
    learnt = LearntNetwork(experience, experience.rewards, (own.filled, experience.rewards.filled))
    model = experience.estimate()
    found = effects(learnt.simulator.network, steps, learnt.parameters(model))
    rows = np.array([own.rows_of(state, action[None])[0] for state, action, *_ in steps])
    assert found[:, :-1] == pytest.approx(model.probabilities[rows, 1])


def test_an_intermediate_fluent_is_summed_out(tmp_path):
    """A ripe tree that is not picked goes bare by frost (0.2) that then strikes it (0.5)."""
    true = orchard_env(tmp_path).rddl_network
    experience = Experience(Skeleton.of(true))
    ripe = true.encode_state(true.decode_state(true.start) | {"stage___a": "ripe"})
    nothing, rng = np.zeros((2000, len(true.choices)), bool), np.random.default_rng(0)
    for after in rddl.Simulator(true).step(np.tile(ripe, (2000, 1)), nothing, rng)[0]:
        experience.record(ripe, nothing[0], 0.0, after)
    row = experience.transitions.rows_of(ripe, nothing[:1])[0, 0]
    assert experience.frequencies()[row] == pytest.approx([0.1, 0, 0.9], abs=0.025)


@pytest.mark.parametrize("learner", LEARNERS)
def test_instances_that_differ_only_in_their_numbers_look_the_same(learner, tmp_path):
    other = DOMAIN.replace("0.2 }", "0.7 }").replace("-0.1 -", "-0.4 -").replace("0.3 *", "9 *")
    one = orchard_env(tmp_path / "one")
    two = orchard_env(tmp_path / "two", other, INSTANCE.replace("= 5", "= 0.5"))
    assert described(one.rddl_network) != described(two.rddl_network)
    assert one.rddl_skeleton.described() == two.rddl_skeleton.described()
    play(one, [learner(Task.of(env), simulations=100, seed=1) for env in (one, two)], 60)


class Spy:
    tasks = ()

    def __init__(self, task):
        Spy.tasks += (task,)

    act = observe = print


def test_nothing_that_a_learner_is_given_leads_to_the_true_model():
    env = competition("SysAdmin", 2)
    children = [{"kind": "rddl-planner", "exact": False}, {"kind": f"{__name__}:Spy"}]
    for spec in children[1], {"kind": "ensemble", "children": children}:
        simulate(env, spec, Schedule(40), 1, range(0))
    waiting, seen, graphs = [*Spy.tasks, Task.of(env)], set(), set()
    while waiting:
        if id(item := waiting.pop()) not in seen and not callable(item):
            seen.add(id(item))
            graphs |= {item} if isinstance(item, Graph) else set()
            waiting += gc.get_referents(item)
    (graph,) = graphs
    assert len(Spy.tasks) == 2 and graph is env.rddl_skeleton.rules.graph
    assert {graph.value(node) for node in range(len(graph.op))} == {None, 0, 1}


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_comes_near_the_optimum_from_its_own_steps(learner, tmp_path):
    env = orchard_env(tmp_path)
    agent = learner(Task.of(env), simulations=400, seed=1)
    rollout = Rollout(env, agent, 8, seed=1)
    before, best = rollout.play_until(8 * 80), env.optimum(8)
    assert (rollout.play_until(8 * 130) - before) / 50 > 0.6 * best
    assert agent.value(env.rddl_network.start) == pytest.approx(best, rel=0.5)


@pytest.mark.parametrize(("variant", "moved"), [("proper", 0.4295), ("realistic", 0.5)])
def test_mbie_moves_the_papers_mass_to_the_better_value(variant, moved):
    """After ten visits: half of √(2 (ln 2 − ln 0.05) / 10), or 1 − 0.05 × 10."""
    env = competition("SysAdmin", 2)
    agent = MBIE(Task.of(env), variant=variant, simulations=100, seed=1)
    play(env, [agent], 120)
    agent.experience.counts[:] = 8, 2
    assert agent.planning_model().probabilities[:, 1] == pytest.approx(0.2 + moved, abs=1e-4)


@pytest.mark.parametrize("known", ["values", "rows"])
def test_dbn_e3_tries_each_action_before_it_plans(known):
    env = competition("GameOfLife", 1)
    agent, state = DBNE3(Task.of(env), known=known, known_after=2, seed=1), env.rddl_network.start
    taken = []
    for _ in range(2 * 9):
        taken.append(agent.act(state))
        agent.observe(state, taken[-1], 0.0, state, False)
    assert np.bincount(taken).tolist() == [0] + [2] * 9  # each cell has a table of its own
    contexts = 4 * 4 + 4 * 6 + 9 if known == "rows" else 9  # by the living neighbours, or not
    assert (len(agent.unknown), (~agent.unknown).sum()) == (2 * 2 * contexts, 2 * 9)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_keeps_to_constraints_on_actions_too_many_to_list(learner, tmp_path, monkeypatch):
    monkeypatch.setattr(JointActions, "listed", lambda _: None)
    env = orchard_env(tmp_path)
    assert env.joint_actions is None
    play(env, [learner(Task.of(env), simulations=50, seed=1)], 40)


@pytest.mark.parametrize(
    ("spec", "whole"),
    [
        ({"kind": "rddl-psrl", "simulations": 100}, 8),
        ({"kind": "rddl-dbn-e3", "known_after": 1, "simulations": 100}, 256),
        ({"kind": "auto"}, 256),
    ],
)
def test_a_saved_learner_goes_on_exactly(spec, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_WHOLE", whole)
    env, path = orchard_env(tmp_path), tmp_path / "agent.npz"
    agents, state = [build_agent(spec, Task.of(env), 1)], None
    for steps in 0, 3, 30:
        state = play(env, agents, steps, steps, state)
        agents[0].save(path)
        agents[1:] = [regretless.load(path)]
    agents[1].best_action(env.rddl_network.start)
    play(env, agents, 20, 7, state)
    page = (TESTS.parent / "docs" / "reference" / "saved-agents.md").read_text(encoding="utf-8")
    keys = {part for name in archive.read_archive(path)[1] for part in name.split(".")}
    assert keys - {"0", "1"} <= set(re.findall(r"`(\w+)`", page))


def test_a_saved_learner_goes_on_with_the_relaxation(tmp_path):
    env = competition("SysAdmin", 2)
    agent = PosteriorSampling(Task.of(env), simulations=100, seed=1)
    state = play(env, [agent], 53)
    agent.save(path := tmp_path / "agent.npz")
    assert archive.read_archive(path)[1]["state.plan.relaxes"]
    play(env, [agent, regretless.load(path)], 40, 7, state)


@pytest.mark.parametrize("kind", ["rddl-psrl", "rddl-dbn-e3", "rddl-mbie", "rddl-planner"])
def test_a_released_file_opens_whole(kind, tmp_path):
    """Each was saved on a made-up orchard. `recorded.json` has what it had learnt of its start."""
    released = TESTS / "released" / "v2-rddl"
    then = json.loads((released / "recorded.json").read_text(encoding="utf-8"))[kind]
    (path := tmp_path / "agent.npz").write_bytes(
        gzip.decompress((released / f"{kind}.npz.gz").read_bytes())
    )
    agent = regretless.load(path)
    if kind == "rddl-planner":
        assert rddl.Planner(agent.task.model).optimum == pytest.approx(then["optimum"])
        return
    experience, rules = agent.experience, agent.task.skeleton.rules
    idle, model = np.zeros((1, len(rules.choices)), bool), experience.estimate()
    counts = experience.counts[experience.transitions.rows_of(rules.start, all_actions(rules))]
    reward = model.rewards[experience.rewards.rows_of(rules.start, idle)].sum()
    assert (experience.steps, counts.sum(axis=0).tolist()) == (then["steps"], then["counts"])
    assert reward == pytest.approx(then["reward"], abs=1e-4)
    assert agent.act(rules.start) in agent.task.action_space


def test_a_saved_planner_holds_its_model(tmp_path):
    env = orchard_env(tmp_path)
    task = Task(env.observation_space, env.action_space, model=env.rddl_network)
    (agent := build_agent({"kind": "rddl-planner"}, task, 1)).save(tmp_path / "agent.npz")
    play(env, [agent, regretless.load(tmp_path / "agent.npz")], 30)
    twin = network_of(json.loads(json.dumps(described(env.rddl_network))))
    assert rddl.Planner(twin).optimum == pytest.approx(env.optimum(8))


def test_a_damaged_file_is_refused(tmp_path):
    env, path = orchard_env(tmp_path), tmp_path / "agent.npz"
    play(env, [agent := DBNE3(Task.of(env), known_after=1, simulations=100, seed=1)], 150)
    agent.save(path)
    header, arrays = archive.read_archive(path)
    assert "state.plan.states" in arrays
    changes = [(header, arrays | {name: -1e300 + array}) for name, array in arrays.items()]
    for edit in (
        lambda skeleton: skeleton["rules"]["expressions"].append(["FUNCTION", [0], "eval"]),
        lambda skeleton: skeleton["rules"]["expressions"].append(["NOT", [10**6], None]),
        lambda skeleton: skeleton["rules"]["variables"][0][1].extend(["more", "most"]),
        lambda skeleton: skeleton["rules"]["start"].__setitem__(0, 9),
        lambda skeleton: skeleton["transitions"][0][1].append([99]),
        lambda skeleton: skeleton["transitions"].pop(),
    ):
        changes.append((json.loads(json.dumps(header)), arrays))
        edit(changes[-1][0]["task"]["skeleton"])
    for changed in changes:
        archive.write_archive(path, *changed)
        with pytest.raises(InputError, match="not a whole saved learner"):
            regretless.load(path)


def test_auto_learns_by_variable_and_a_flat_learner_saves_no_skeleton(tmp_path):
    task = Task.of(competition("SysAdmin", 2))
    assert [type(child) for child in Auto(task).children] == [MBIE, AdaptivePSRL]
    build_agent({"kind": "mbie"}, task, 1).save(tmp_path / "agent.npz")
    assert "skeleton" not in archive.read_archive(tmp_path / "agent.npz")[0]["task"]


def test_the_learners_refuse_what_they_cannot_learn(monkeypatch):
    with pytest.raises(InputError, match='kind "rddl"'):
        DBNE3(Task.of(gymnasium.make("FrozenLake-v1")))
    monkeypatch.setattr(tables, "MAX_PARENTS", 5)
    with pytest.raises(InputError, match=r"too large to learn: .* parents that are not alike"):
        PosteriorSampling(Task.of(competition("CrossingTraffic", 1)))


STOCK = """
domain stock {
    pvariables {
        held : { state-fluent, int, default = 0 };
        order : { action-fluent, int, default = 0 };
    };
    cpfs { held' = min[3, max[0, held + order - Bernoulli(0.7)]]; };
    reward = 3 * (held > 0) - 0.5 * held - order;
    action-preconditions { order >= 0; order <= 2; };
    state-invariants { held >= 0; held <= 3; };
}
"""
SHOP = """
non-fluents none { domain = stock; }
instance shop { domain = stock; non-fluents = none; max-nondef-actions = 1; horizon = 10;
    discount = 1.0; }
"""


def test_whole_numbers_are_learnt_as_enumerated_values(tmp_path):
    env = orchard_env(tmp_path, STOCK, SHOP)
    play(env, [agent := DBNE3(Task.of(env), simulations=200, seed=1)], 200)
    agent.save(tmp_path / "agent.npz")
    agent = regretless.load(tmp_path / "agent.npz")
    agent.begin_episode()
    states = (env.rddl_network.encode_state({"held": held}) for held in (0, 3))
    empty, full = (env.joint_actions[agent.best_action(state)].any() for state in states)
    assert empty and not full
