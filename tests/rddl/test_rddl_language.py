"""RDDL as it is written outside the competitions: whole numbers, other draws, other layouts."""

import itertools
import json
import math

import numpy as np
import pyRDDLGym
import pytest
from rddl_models import DOMAIN, INSTANCE, Peer, disagreements, orchard, their_model
from scipy import stats

import regretless
from regretless import InputError, rddl, solve
from regretless.rddl.exact.table import tabulate
from regretless.rddl.reading.files import competition_files

SHOP = """
domain shop {
    types { day : {@mon, @tue, @wed}; };
    pvariables {
        ROOM : { non-fluent, int, default = 6 };
        TRADE(day) : { non-fluent, real, default = 1.0 };
        stock : { state-fluent, int, default = 2 };
        open : { state-fluent, bool, default = true };
        luck : { interm-fluent, real };
        order : { action-fluent, int, default = 0 };
        up : { action-fluent, bool, default = false };
    };
    cpfs { luck = Uniform(0, 2); stock' = NEXT; open' = OPEN; };
    reward = REWARD;
    action-preconditions { order >= 0; order <= 3; RULE };
    state-invariants { INVARIANT; };
}
non-fluents days { domain = shop; non-fluents { TRADE(@tue) = 3; }; }
instance week { domain = shop; non-fluents = days; horizon = 5; discount = 1.0; }
"""


def shop(folder, **parts):
    text = SHOP
    usual = {"next": "stock", "open": "open", "reward": "stock", "rule": "", "invariant": "true"}
    for name, part in (usual | parts).items():
        text = text.replace(name.upper(), part)
    (folder / "shop.rddl").write_text(text)
    return folder / "shop.rddl"


def first_step(model, **action):
    """The exact distribution of the state after the start, by label."""
    table = tabulate(model)
    (number,) = np.flatnonzero((table.actions == model.encode_action(action)).all(axis=1))
    mdp = table.mdp
    pair = np.flatnonzero(mdp.pair_action == number)[0]
    row = mdp.csr.matrix()[[pair]].toarray()[0]
    return {table.states[state]: row[state] for state in np.flatnonzero(row)}


@pytest.mark.parametrize(
    "name", ["Blackjack", "Sudoku", "Tetris", "TowerOfHanoi_arcade", "Sidewalk"]
)
def test_other_domains_of_the_repository_agree_with_pyrddlgym(name):
    paths = competition_files(name, 0)
    assert disagreements(rddl.read(name, np.int64(0)), Peer(paths), 80, samples=128) == set()


@pytest.mark.parametrize(
    ("parts", "values"),
    [
        ({"next": "max[0, min[ROOM, stock + order - Bernoulli(0.5)]]"}, range(7)),
        ({"next": "if (up ^ stock < ROOM) then stock + 1 else stock"}, range(2, 7)),
        ({"next": "stock + up", "rule": "up => stock < 4;"}, range(2, 5)),
        ({"next": "stock + order", "rule": "stock + order <= ROOM;"}, range(2, 7)),
        ({"next": "mod[stock + order, 5]"}, range(5)),
        ({"next": "min[stock + 100 * up, 302]"}, [2, 102, 202, 302]),
        ({"next": "stock - up", "invariant": "stock >= 0"}, range(-1, 3)),
        ({"next": "min[Binomial(stock, 0.7) + order, ROOM]"}, range(7)),
        ({"next": "max[min[stock + order, ROOM] - Poisson(1.5), 0]"}, range(7)),
        ({"next": "min[Poisson(stock / 2) + up, 4]"}, range(5)),
        ({"next": "floor[Uniform(1, 4.5)] + (luck < 0.5) - (luck < stock / 2)"}, range(6)),
        ({"next": "min[stock * stock + order * stock, 60]", "reward": "stock' / 7"}, None),
    ],
    ids=lambda given: given["next"] if isinstance(given, dict) else "",
)
def test_an_int_fluent_gets_the_values_that_it_can_take(tmp_path, parts, values):
    model = rddl.read(file := shop(tmp_path, **parts))
    assert model.unbounded == ()
    assert values is None or model.variables[0].values == tuple(values)
    assert disagreements(model, Peer([file]), 120, samples=128) == set()


def test_the_optimum_of_an_inventory_is_that_of_the_textbook_recursion(tmp_path):
    parts = {"next": "max[stock + order - Poisson(1.5), 0]", "rule": "stock + order <= ROOM;"}
    model = rddl.read(shop(tmp_path, **parts, reward="3 * (stock + order - stock') - 2 * order"))
    values = np.zeros(7)
    for _ in range(5):
        ahead = [
            sum(
                stats.poisson.pmf(d, 1.5) * (3 * min(d, level) + values[max(level - d, 0)])
                for d in range(40)
            )
            for level in range(7)
        ]
        values = [max(ahead[s + a] - 2 * a for a in range(min(4, 7 - s))) for s in range(7)]
    assert solve(tabulate(model).mdp, horizon=5).start_value == pytest.approx(values[2], abs=1e-6)


def test_a_counter_has_the_values_that_the_horizon_allows(tmp_path):
    model = rddl.read(file := shop(tmp_path, next="stock + 1"))
    assert (model.variables[0].values, model.unbounded) == (tuple(range(2, 8)), ("stock",))
    assert solve(tabulate(model).mdp, horizon=5).start_value == pytest.approx(2 + 3 + 4 + 5 + 6)
    assert rddl.read(file, horizon=9).variables[0].values[-1] == 11


def test_large_ranges_stay_arithmetic_and_agree_too(tmp_path):
    file = shop(tmp_path, next="mod[stock * stock + 7 * order + Bernoulli(0.5), 97]")
    assert disagreements(rddl.read(file), Peer([file]), 100, samples=64) == set()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"next": "stock * 9 + order * 999 + Poisson(40)"}, "line 7: .* 'stock' may take over"),
        ({"next": "stock / 4"}, "line 7: the int fluent 'stock' may become 0.5"),
    ],
)
def test_an_int_fluent_with_no_fit_range_is_refused(tmp_path, parts, message):
    with pytest.raises(InputError, match=message):
        rddl.read(shop(tmp_path, **parts))


def test_an_int_action_needs_limits():
    with pytest.raises(InputError, match=r"domain.rddl, line \d+: .* 'ship___w1' needs action-pre"):
        rddl.read("SupplyChain", 0)


def test_comparisons_of_one_uniform_draw_go_together(tmp_path):
    model = rddl.read(shop(tmp_path, next="(luck < 1.5) + (0.5 >= luck)", open="luck > stock / 2"))
    expected = {"stock=2": 0.25, "stock=1": 0.25, "stock=1 open": 0.25, "stock=0 open": 0.25}
    assert first_step(model) == pytest.approx(expected)


def test_binomial_draws_have_the_binomial_distribution(tmp_path):
    model = rddl.read(shop(tmp_path, next="min[Binomial(stock + order, 0.3), 5]"))
    expected = {f"stock={k} open": stats.binom.pmf(k, 4, 0.3) for k in range(5)}
    assert first_step(model, order=2) == pytest.approx(expected)


def test_argmax_and_argmin_take_the_first_of_equals(tmp_path):
    best = "TRADE(argmax_{?d : day} [TRADE(?d) * Bernoulli(0.5)])"
    worst = "(argmin_{?d : day} [TRADE(?d) * open]) == @mon"
    model = rddl.read(shop(tmp_path, next=f"round[{best}]", open=worst))
    assert first_step(model) == pytest.approx({"stock=1 open": 0.5, "stock=3 open": 0.5})


def test_a_sum_of_many_draws_is_not_multiplied_out(tmp_path):
    weights = [math.sqrt(n) for n in range(2, 32)]
    total = " + ".join(f"{weight:.9f} * Bernoulli(0.5)" for weight in weights)
    model = rddl.read(shop(tmp_path, reward=total))
    returns = rddl.Simulator(model).rollouts(np.zeros((1, 4), bool), 4000, seed=1)
    assert returns.mean() == pytest.approx(2.5 * sum(weights), rel=0.01)
    assert returns.var() == pytest.approx(1.25 * sum(np.square(weights)), rel=0.1)


def test_a_state_that_breaks_an_invariant_ends_the_episode(tmp_path):
    file = shop(tmp_path, open="Bernoulli(0.5)", invariant="open | stock > 2")
    model = rddl.read(file)
    assert model.parents["open"] == ()
    assert disagreements(model, Peer([file]), 100, samples=128) == set()
    assert rddl.RDDLEnv(domain=str(file)).optimum(5) == pytest.approx(2 * (2 - 0.5**4))


def same(model, other):
    return all(getattr(model, part) == getattr(other, part) for part in ("variables", "reward"))


def test_blocks_may_be_in_any_files_in_any_order(tmp_path):
    clean = rddl.read(*orchard(tmp_path))
    (folder := tmp_path / "split").mkdir()
    at = INSTANCE.index("instance")
    for name, text in {"a": INSTANCE[at:], "b": DOMAIN, "c": INSTANCE[:at]}.items():
        (folder / f"{name}.rddl").write_text(text)
    for files in itertools.permutations(folder.iterdir()):
        assert same(rddl.read(*files), clean)
    assert same(rddl.read(folder), clean)
    with pytest.raises(InputError, match=r"a.rddl, line 1: the non-fluents block 'two' is missing"):
        rddl.read(folder / "b.rddl", folder / "a.rddl")


def test_one_of_several_instances_is_chosen_by_name_with_its_own_constants(tmp_path):
    second = INSTANCE.replace("two", "three").replace("small", "large").replace("b}", "b, c}")
    paths = orchard(tmp_path, instance=INSTANCE + second)
    assert [len(rddl.read(*paths, name).variables) for name in ("small", "large")] == [5, 7]
    with pytest.raises(InputError, match="has the instances small, large; give one's name"):
        rddl.read(*paths)
    with pytest.raises(InputError, match="did you mean 'large'"):
        rddl.read(*paths, "larg")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("discount = 1.0", "discount = 1"),
        ("default = 0.2", "default = 2E-1"),
        ("default = 2.0", "default = 2."),
        ("NEAR(a, b)", "NEAR($a, $b)"),
        ("horizon = 8;", "horizon = 8; objects { };"),
        ("domain orchard {", "domain orchard { requirements = { concurrent, multivalued };"),
        ("cpfs", "cdfs"),
        ("small { domain = orchard", "small { domain = Orchard"),
        ("non-fluents = two", "non-fluents = nf_two"),
    ],
)
def test_other_spellings_give_the_same_model(tmp_path, capfd, old, new):
    assert old in DOMAIN + INSTANCE
    clean = rddl.read(*orchard(tmp_path))
    paths = orchard(tmp_path, DOMAIN.replace(old, new), INSTANCE.replace(old, new))
    assert same(rddl.read(*paths), clean)
    assert capfd.readouterr() == ("", "")


def test_rddlsims_instances_need_no_non_fluents_block_and_may_end_on_a_condition(tmp_path):
    domain = DOMAIN.replace("termination { sold; };", "")
    domain = domain.replace("@green : 0.4 - 0.1 * pest(?t)", "@green : otherwise")
    instance = """instance one { domain = orchard; objects { tree : {a}; };
        init-state { stage(a) = @green; }; max-nondef-actions = pos-inf;
        horizon = terminate-when (stage($a) == @ripe); discount = 0.9; }"""
    model = rddl.read(*orchard(tmp_path, domain, instance), horizon=30)
    after = first_step(model)
    assert sum(p for label, p in after.items() if "green" in label) == pytest.approx(0.9 * 0.4)
    idle, rng = np.zeros((200, len(model.choices)), bool), np.random.default_rng(0)
    states, _, ended = rddl.Simulator(model).step(np.tile(model.start, (200, 1)), idle, rng)
    assert model.horizon == 30
    assert 0 < ended.sum() < 200
    assert (ended == (states[:, 0] == 2)).all()


def test_a_competitions_domain_takes_a_users_instance(tmp_path):
    (tmp_path / "mine.rddl").write_text(
        "instance mine { domain = sysadmin_mdp; objects { computer : {a, b, c}; };"
        "non-fluents { CONNECTED(a, b); }; horizon = 3; discount = 1.0; }"
    )
    parents = rddl.read("SysAdmin", tmp_path / "mine.rddl").parents
    assert set(parents["running___b"]) == {"running___a", "running___b", "reboot___b"}


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_pyrddlgym_environment_is_read_and_its_dictionaries_are_taken(tmp_path, vectorized):
    paths = orchard(tmp_path)
    env = pyRDDLGym.RDDLEnv(their_model(*paths), None, vectorized=vectorized)
    env.horizon = 20
    model = rddl.read(env)
    assert model.horizon == 20
    assert same(model, rddl.read(*paths))
    assert same(model, rddl.read(env.model))
    assert (model.encode_state(env.reset()[0]) == model.start).all()
    made = model.encode_action({"pick": np.array([0, 1]), "irrigate": np.int64(2), "keep": True})
    assert model.decode_action(made) == {"pick___b": True, "irrigate": "flood"}


def test_a_generated_file_may_have_a_sum_of_many_terms(tmp_path):
    model = rddl.read(shop(tmp_path, reward="open" + " + 3 * open - open" * 1000))
    assert rddl.Simulator(model).rollouts("noop", 1)[0] == 5 * 2001


def solved(cli, *arguments):
    return json.loads(cli("solve", *arguments, "--json").stdout)["start_value"]


def test_solve_takes_a_name_an_endless_horizon_and_fluents_as_goals(tmp_path, cli):
    file = shop(tmp_path, next="min[stock + up, 4]", open="Bernoulli(0.5)")
    other = "instance ever { non-fluents = days; horizon = pos-inf; discount = 0.5; }"
    file.write_text(file.read_text() + other)
    assert solved(cli, file, "ever") == pytest.approx(2 + 1.5 + 2)
    steps = [file, "week", "--reward", "steps", "--minimize", "--until"]
    assert solved(cli, *steps, "stock=4") == pytest.approx(2)
    assert solved(cli, *steps, "stock=4 & !open") == pytest.approx(3)


def test_solve_needs_a_horizon_for_a_counter(tmp_path, cli):
    file = shop(tmp_path, next="stock + 1")
    assert solved(cli, file, "--horizon", 9) == pytest.approx(54)
    assert "'stock' may take over" in cli("solve", file, "--discount", 0.9).stderr


def test_an_experiment_reads_a_folder_and_plans_for_the_sum_that_it_reports(tmp_path):
    (tmp_path / "models").mkdir()
    file = shop(tmp_path / "models", next="min[stock + up, 3]", reward="stock - 2 * up")
    file.write_text(file.read_text().replace("discount = 1.0", "discount = 0.1"))
    (tmp_path / "e.toml").write_text(
        """steps = 5
        episodes = 2
        repetitions = 2
        problem = [{ kind = "rddl", domain = "models", instance = "week" }]
        learner = [{ kind = "rddl-planner" }]"""
    )
    problem = regretless.run(tmp_path / "e.toml", out=tmp_path / "out", workers=1).problems[0]
    assert problem.record.optimum == pytest.approx(12)
    assert problem.learners[0].finals["regret"] == pytest.approx([0, 0], abs=1e-6)
    file.write_text(file.read_text().replace("2 * up", "3 * up"))
    with pytest.raises(InputError, match="overwrite"):
        regretless.run(tmp_path / "e.toml", out=tmp_path / "out", workers=1)


@pytest.mark.parametrize(("horizon", "steps", "played"), [(4, 9, 4), (9, 4, 4), (12, 12, 12)])
def test_an_experiment_reports_the_steps_that_it_plays(tmp_path, horizon, steps, played):
    file = shop(tmp_path, next="min[stock + up, 3]", reward="1")
    problem = {"kind": "rddl", "domain": str(file), "horizon": horizon}
    content = {"steps": steps, "episodes": 2, "repetitions": 2, "problem": problem}
    result = regretless.run(content | {"learner": {"kind": "uniform"}}, workers=1).problems[0]
    assert result.record.steps == result.record.optimum == played
    assert result.learners[0].finals["return"].tolist() == [played] * 2


def test_a_state_fluent_may_hold_an_object(tmp_path):
    domain = DOMAIN.replace("sold : {", "at : { state-fluent, tree }; sold : {")
    moving = "at' = UnnormDiscrete_{?t : tree}(PRICE(?t) + 9 * NEAR(at, ?t));"
    domain = domain.replace("sold' = ~keep;", f"sold' = pest(at) ^ ~keep; {moving}")
    paths = orchard(tmp_path, domain, INSTANCE.replace("stage(a) =", "at = b; stage(a) ="))
    model = rddl.read(*paths)
    assert model.decode_state(model.start)["at"] == "b"
    assert disagreements(model, Peer(paths), 200, samples=128) == set()


def test_a_constant_may_be_infinite(tmp_path):
    file = shop(tmp_path, next="min[stock + up, 4]", rule="up => stock < TRADE(@tue);")
    file.write_text(file.read_text().replace("= 3; }; }", "= pos-inf; }; }"))
    assert rddl.read(file).variables[0].values == (2, 3, 4)
