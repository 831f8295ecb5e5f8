"""Files of format 1 open whole, as the algorithms that wrote them. Never write them anew.

`released/v1` has an ensemble of every tabular kind after 20 episodes of GridWorld, and each
factored kind after 300 steps. `version_1` has `auto` and nested ensembles after 60 steps.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from agent_play import environment, play
from factored_models import RandomProblem

import regretless
from regretless.agents.saving import spec_of
from regretless.envs.factored import FactoredEnv

RELEASED = Path(__file__).parents[1] / "released" / "v1"
MORE = Path(__file__).parent / "version_1"


def assert_goes_on(agent, env, path):
    """It acts, and a copy in the present format does the same."""
    agent.save(path)
    assert play(regretless.load(path), env, 2, 10)[0] == play(agent, env, 2, 10)[0]


def test_every_tabular_kind_keeps_its_algorithm_and_its_counts(tmp_path):
    ensemble, old = regretless.load(RELEASED / "agent.npz"), np.load(RELEASED / "agent.npz")
    assert [spec_of(child)["kind"] for child in ensemble.children] == [
        *("adaptive-psrl", "mbie", "adaptive-mbie-eb", "e3", "rmax"),
        *("adaptive-ucrl2", "adaptive-ucbvi", "q-learning", "uniform"),
    ]
    assert ensemble.children[4].settings["keep_learning"]
    counting = {f"children.{n}": child for n, child in enumerate(ensemble.children[:7])}
    for name, agent in (counting | {"judge": ensemble.critic}).items():
        pairs, outcomes, totals = (
            old[f"state.{name}.counts.tables.{table}"] for table in ("pairs", "outcomes", "totals")
        )
        assert agent.counts.steps == totals["steps"][0] == agent.counts.pairs["count"].sum()
        assert agent.counts.pairs.tolist() == pairs[: totals["pairs"][0]].tolist()
        fields = ["state", "next", "count"]
        assert (
            agent.counts.outcomes[fields].tolist()
            == outcomes[fields][: totals["outcomes"][0]].tolist()
        )

    header = json.loads(old["header"].tobytes())
    for state, table in header["state"]["object"]["children"][7]["object"]["values"]["dict"]:
        best = max(value for _, value in table["dict"])
        assert ensemble.children[7].value(state["tuple"][0]) == best
    assert ensemble.trust == pytest.approx(old["state.led"] / old["state.led"].sum())
    assert_goes_on(ensemble, environment("gridworld"), tmp_path / "agent.npz")


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("dbn-e3", {"kind": "dbn-e3", "known_after": 5, "smoothing": True}),
        ("factored-mbie", {"kind": "factored-mbie", "variant": "realistic"}),
        ("factored-psrl", {"kind": "adaptive-factored-psrl", "parents": "learn"}),
    ],
)
def test_every_factored_kind_keeps_its_algorithm_and_its_counts(name, spec, tmp_path):
    agent, old = regretless.load(RELEASED / f"{name}.npz"), np.load(RELEASED / f"{name}.npz")
    assert spec.items() <= spec_of(agent).items()
    assert agent.experience.steps == 300
    assert agent.experience.counts.tolist() == old["state.experience.counts"].tolist()
    assert (
        agent.experience.rewards.moments.tolist()
        == old["state.experience.rewards.moments"].tolist()
    )
    assert agent.model.transitions.tolist() == old["state.belief.0.1"].tolist()
    assert_goes_on(agent, FactoredEnv(RandomProblem(3, budget=1.2).model), tmp_path / "agent.npz")


def test_auto_and_nested_children_open_as_what_they_were(tmp_path):
    tabular, factored, nested = (
        regretless.load(MORE / f"{name}.npz") for name in ("auto", "auto-factored", "nested")
    )
    assert [child.counts.steps for child in tabular.children] == [60] * 3
    assert factored.children[0].experience.steps == 60
    assert nested.child_specs[0] == {"kind": "eradicate"}
    assert nested.child_specs[2] == {"kind": "adaptive-ucrl2", "widths": "paper"}
    mbie, psrl = nested.children[1].children
    assert mbie.intervals.variant == "realistic"
    assert spec_of(psrl)["kind"] == "adaptive-factored-psrl"
    assert_goes_on(tabular, environment("riverswim"), tmp_path / "agent.npz")
    assert_goes_on(factored, environment("sysadmin", machines=3), tmp_path / "agent.npz")
    assert_goes_on(nested, environment("river", reaches=2, habitats=1), tmp_path / "agent.npz")
