import numpy as np
import pytest
from rddl_models import DOMAIN, INSTANCE, Peer, disagreements, orchard

from regretless import InputError, rddl
from regretless.rddl.reading.files import competition_files

DOMAINS = [n for n in rddl.competitions() if n.replace("2011", "2014") == n]
DOMAINS += [n for n in rddl.competitions() if n.replace("2011", "2014") not in DOMAINS]


def test_there_are_twenty_domains():
    assert len(DOMAINS) == 20


@pytest.mark.parametrize("name", DOMAINS)
def test_steps_rewards_and_legal_actions_are_those_of_pyrddlgym(name):
    paths = competition_files(name, 2)
    assert disagreements(rddl.read(*paths), Peer(paths), 60) == set()


def test_so_are_those_of_a_domain_with_the_rest_of_the_language(tmp_path):
    paths = orchard(tmp_path, DOMAIN.replace("sold' = ~keep", "sold' = ~keep ^ Bernoulli(0.1)"))
    assert disagreements(rddl.read(*paths), Peer(paths), 600) == set()


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        ("Bernoulli(FROST)", "Bernoulli(3 * FROST)", "stage"),
        ("0.25 * ~keep", "2 * ~keep", "reward"),
        ("<= 1;", "<= 0;", "legal"),
    ],
)
def test_the_comparison_notices_another_model(tmp_path, old, new, noticed):
    domain = DOMAIN.replace("sold' = ~keep", "sold' = false")
    peer = Peer(orchard(tmp_path, domain))
    model = rddl.read(*orchard(tmp_path, domain.replace(old, new)))
    assert noticed in str(disagreements(model, peer, 300))


@pytest.mark.parametrize(
    "formula",
    [
        "abs[N - 1.5] + sgn[N - 1] + round[N / 3] + floor[N / 3] + ceil[N / 3] + sqrt[N]",
        "cos[N] + sin[N] + tan[N] + acos[N / 2] + asin[N / 2] + atan[N] + ln[1 + N]",
        "cosh[N] + sinh[N] + tanh[N] + hypot[N, 2] + log[N + 1, 3] + pow[N, 3]",
        "div[N + 3, 2] + mod[N + 3, 2] + fmod[N, 0.75] + min[N, 1] + max[N, 1] + (N < 1) + (N > 1)",
        "(avg_{?t : tree} pest(?t)) + (max_{?t : tree} [PRICE(?t) * pest(?t)]) + (keep <=> sold)",
    ],
)
def test_functions_give_pyrddlgyms_rewards(tmp_path, formula):
    formula = formula.replace("N", "(sum_{?n : tree} pest(?n))")
    start, end = DOMAIN.index("reward ="), DOMAIN.index("action-preconditions")
    domain = f"{DOMAIN[:start]} reward = {formula}; {DOMAIN[end:]}".replace("-0.1 -", "-0.6 -")
    paths = orchard(tmp_path, domain.replace("sold' = ~keep", "sold' = false"))
    assert disagreements(rddl.read(*paths), Peer(paths), 40, samples=64) & {"reward"} == set()


def test_parents_and_reward_terms_are_what_is_left_after_folding_constants(tmp_path):
    model = rddl.read(*orchard(tmp_path, DOMAIN.replace("termination { sold; };", "")))
    assert set(model.parents["stage___a"]) == {
        "stage___a",
        "pest___a",
        "pick___a",
        "irrigate",
        "frost",
    }
    assert set(model.parents["pest___a"]) == {
        "pest___a'"
    }  # the reward reads it, so it is drawn first
    assert set(model.parents["pest___a'"]) == {"pest___b", "irrigate"}
    assert {"pick___b", "pest___b"} in map(set, model.reward_terms)


def test_the_listed_actions_are_all_the_legal_ones():
    model = rddl.read("Elevators", 2)  # two lifts, each of which does one of four things or none
    actions = rddl.Simulator(model).actions
    every = (np.arange(256)[:, None] >> np.arange(8) & 1) > 0
    legal = every[actions.are_legal(model.start, every)]
    assert len(legal) == 25
    assert sorted(map(tuple, actions.listed(model.start))) == sorted(map(tuple, legal))
    assert actions.listed(model.start, limit=24) is None


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
def test_one_file_in_any_encoding_and_line_ending_holds_the_same_model(tmp_path, encoding):
    text = f"// déjà vu\n{DOMAIN}{INSTANCE}// no line end".replace("\n", "\r\n")
    (tmp_path / "both.rddl").write_bytes(text.encode(encoding))
    assert rddl.read(tmp_path / "both.rddl").variables == rddl.read(*orchard(tmp_path)).variables


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sold : { state-fluent, bool", "sold : { state-fluent, real", "'sold' is continuous"),
        ("interm-fluent", "observ-fluent", "partly observed .'frost'"),
        ("Bernoulli(FROST)", "Normal(0, 1) > 0", "line 17: frost: Normal is continuous"),
        ("Bernoulli(FROST)", "solt", "unknown name 'solt'; did you mean 'sold'"),
        ("Bernoulli(FROST)", "Bernoulli(FROST + 1)", "frost: 1.2 is no probability"),
        ("Bernoulli(FROST)", "frost", "frost depends on itself"),
        ("Bernoulli(FROST)", "pest(?x)", r"\?x is not bound"),
        ("Bernoulli(FROST)", "pest(@ripe)", "pest takes objects of the types tree"),
        ("Bernoulli(FROST)", "pest", "pest takes 1 arguments, not 0"),
        ("Bernoulli(FROST)", "Bernoulli(FROST", r"domain.rddl, line 17: did not expect ';'"),
        ("Bernoulli(FROST)", "Bernoulli(FROST) #", "line 17: did not expect '#'"),
        ("sold' = ~keep;", "", "line 11: the cpfs do not define sold'"),
        ("= 5;", "= ;", r"instance.rddl, line 3: did not expect ';'"),
        ("NEAR(a, b)", "NEAR(a, c)", "instance.rddl, line 3: NEAR: unknown tree 'c'"),
        ("1.0; }", "1.0;", "instance.rddl: ends in the middle"),
        ("horizon = 8", "horizon = pos-inf", "line 4: the instance has no last step"),
        ("horizon = 8;", "", "instance.rddl, line 4: the instance has no 'horizon'"),
        ("orchard; non-fluents = two; init-state { stage", "farm; init-state { crop", "of 'farm'"),
        ("stage(a) = @green", "stage(a) = @dry", "line 4: stage: should be one of bare, green"),
        ("stage(a) = @green", "PRICE(a) = 2", "'PRICE' is declared as non-fluent"),
        ("stage(a) = @green", "pest(a) = 3", "pest: should be true or false, not 3"),
        ("stage(a) = @green", "pest(a); ~pest(a)", "pest has been given another value"),
        ("NEAR(a, b)", "NEAR(a)", "instance.rddl, line 3: NEAR takes 2 arguments, not 1"),
        ("{ tree : {a", "{ trees : {a", "line 2: objects: unknown type 'trees'"),
        ("pest(tree)", "pest(tre)", "line 10: unknown type 'tre'; did you mean 'tree'"),
        ("sold' = ", "sold = ", "line 27: unknown next state .* did you mean .sold'"),
        ("Bernoulli(FROST);", "Bernoulli(FROST)", "line 18: .* is a ';' or a bracket missing"),
        ("water", "row", "line 3: did not expect 'row', which is a reserved word"),
        ("{ interm-fluent", "{ intermediate", "in place of non-fluent or state-fluent"),
        ("termination { sold; };", "reward = 0;", "line 33: the block has 'reward' twice"),
        ("irrigate ~= @flood", "irrigate ~= @ripe", "compares the types water and growth"),
        ("irrigate ~= @flood", "irrigate ~= @flod", "line 26: .* did you mean '@flood'"),
        ("exp[", "epx[", "line 25: pest': unknown function 'epx'"),
        ("{?u : tree}", "{?u : water}", r"NEAR takes the type tree, but \?u has water"),
        ("termination { sold;", "state-invariants { sold;", "line 33: .* start of small breaks"),
        ("termination { sold;", "state-invariants { FROST > 1;", "line 33: .* never holds"),
        ("termination { sold;", "termination { keep;", "should depend on the state alone"),
        ("Bernoulli(FROST)", "Uniform(0, 1) + 1 > 1.2", "Uniform is continuous"),
        ("{a, b}", f"{{a, b, {', '.join(f't{n}' for n in range(2000))}}}", "4,008,004 .* 'NEAR'"),
        (
            "Bernoulli(FROST)",
            f"exists_{{{', '.join(f'?t{n} : tree' for n in range(30))}}} sold",
            "grounding is too large",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_read_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as refusal:
        rddl.read(*orchard(tmp_path, DOMAIN.replace(old, new), INSTANCE.replace(old, new)))
    assert ".rddl" in str(refusal.value)


def test_missing_files_and_names_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"none\.rddl: No such file"):
        rddl.read(tmp_path / "none.rddl")
    with pytest.raises(InputError, match="missing"):
        rddl.read(orchard(tmp_path)[0])
    with pytest.raises(InputError, match="did you mean 'SysAdmin'"):
        rddl.read("SysAdmn", 1)
    with pytest.raises(InputError, match="has 1 to 10, not 11"):
        rddl.read("SysAdmin", 11)


def test_probabilities_that_go_wrong_in_some_state_are_refused_there(tmp_path):
    model = rddl.read(*orchard(tmp_path, DOMAIN.replace("@ripe : 0.6", "@ripe : 0.7 - sold")))
    idle = np.zeros((1, len(model.choices)), bool)
    with pytest.raises(InputError, match="do not add up to 1"):
        rddl.Simulator(model).step(model.start[None], idle, np.random.default_rng(0))
