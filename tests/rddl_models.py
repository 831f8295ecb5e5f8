"""A made-up RDDL domain that uses most of the language, and the comparison with pyRDDLGym."""

from collections import defaultdict
from functools import cache

import numpy as np
from ply import yacc
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from pyRDDLGym.core.parser.parser import RDDLParser
from pyRDDLGym.core.parser.reader import RDDLReader
from pyRDDLGym.core.simulator import RDDLSimulator

from regretless import rddl

DOMAIN = """
domain orchard {
    types { tree : object; growth : {@bare, @green, @ripe}; water : {@dry, @drip, @flood}; };
    pvariables {
        PRICE(tree) : { non-fluent, real, default = 2.0 };
        NEAR(tree, tree) : { non-fluent, bool, default = false };
        FROST : { non-fluent, real, default = 0.2 };
        frost : { interm-fluent, bool };
        stage(tree) : { state-fluent, growth, default = @bare };
        pest(tree) : { state-fluent, bool, default = false };
        sold : { state-fluent, bool, default = false };
        pick(tree) : { action-fluent, bool, default = false };
        irrigate : { action-fluent, water, default = @dry };
        keep : { action-fluent, bool, default = true };
    };
    cpfs {
        frost = Bernoulli(FROST);
        stage'(?t) = if (pick(?t) | frost ^ Bernoulli(0.5)) then @bare
            else switch (stage(?t)) {
                case @bare : if (irrigate == @dry) then @bare else @green,
                case @green : Discrete(growth, @bare : 0.1 * pest(?t), @ripe : 0.6,
                                       @green : 0.4 - 0.1 * pest(?t)),
                default : @ripe
            };
        pest'(?t) = Bernoulli(1 - exp[-0.1 - (sum_{?u : tree} [NEAR(?t, ?u) * pest(?u)])])
                    ^ (irrigate ~= @flood);
        sold' = ~keep;
    };
    reward = (sum_{?t : tree} [pick(?t) * PRICE(?t) / (1 + pest(?t)) - 0.3 * pest'(?t)])
             - 0.2 * (irrigate == @drip) - 0.5 * (irrigate == @flood) + 0.25 * ~keep;
    action-preconditions { forall_{?t : tree} [pick(?t) => (stage(?t) == @ripe)]; };
    state-action-constraints { (sum_{?t : tree} pick(?t)) + (irrigate == @flood) <= 1; };
    termination { sold; };
}
"""
INSTANCE = """
non-fluents two { domain = orchard; objects { tree : {a, b}; };
    non-fluents { NEAR(a, b); NEAR(b, a); PRICE(b) = 5; }; }
instance small { domain = orchard; non-fluents = two; init-state { stage(a) = @green; };
    max-nondef-actions = 2; horizon = 8; discount = 1.0; }
"""


def orchard(folder, domain=DOMAIN, instance=INSTANCE):
    (folder / "domain.rddl").write_text(domain)
    (folder / "instance.rddl").write_text(instance)
    return folder / "domain.rddl", folder / "instance.rddl"


@cache
def _their_parser():
    parser = RDDLParser()
    parser.build(debug=False, write_tables=False, errorlog=yacc.NullLogger())
    return parser


def their_model(*paths):
    """The lifted model as pyRDDLGym reads it, with none of our code."""
    return RDDLLiftedModel(_their_parser().parse(RDDLReader(*paths).rddltxt))


class Peer:
    """pyRDDLGym's simulator, with the constraints that it does not enforce by itself."""

    def __init__(self, paths, seed=0):
        lifted = their_model(*paths)
        lifted.preconditions = [*lifted.preconditions, *lifted.ast.domain.constraints]
        self.simulator = RDDLSimulator(lifted, rng=np.random.default_rng(seed))

    def reset(self):
        return self.simulator.reset()[0]

    def allows(self, action):
        simulator = self.simulator
        prepared = simulator.prepare_actions_for_sim(action)
        if len(action) > simulator.rddl.max_allowed_actions:
            return False
        return simulator.check_action_preconditions(prepared, silent=True)

    def step(self, action):
        state, reward, ended = self.simulator.step(self.simulator.prepare_actions_for_sim(action))
        return state, reward, ended or not self.simulator.check_state_invariants(silent=True)


def disagreements(model, peer, steps, samples=512):
    """How our steps differ from those that pyRDDLGym takes under random legal actions."""
    rng, ours, found = np.random.default_rng(0), rddl.Simulator(model), set()
    errors = defaultdict(lambda: np.zeros(2))  # the sum of surprises, and its variance
    kinds = np.array([model.variables[v].name.split("___")[0] for v in model.literal_meanings[0]])
    names = np.array([choice.name for choice in model.choices])
    left = 0
    for _ in range(steps):
        if left == 0:
            state, left = model.encode_state(peer.reset()), model.horizon
            found |= set() if (state == model.start).all() else {"start"}
        wanted = rng.random(len(names)) < rng.choice([1.5 / len(names), 0.5])
        action = ours.actions.nearest(state, wanted)
        flipped = action ^ (np.arange(len(names)) == rng.integers(len(names)))
        for tried in action, flipped:
            if len(set(names[tried])) == tried.sum():
                legal = ours.actions.are_legal(state, tried[None])[0]
                found |= set() if legal == peer.allows(model.decode_action(tried)) else {"legal"}
        states, rewards, endings = ours.step(
            np.tile(state, (samples, 1)), np.tile(action, (samples, 1)), rng
        )
        fluents, reward, ended = peer.step(model.decode_action(action))
        state, left = model.encode_state(fluents), 0 if ended else left - 1
        if np.ptp(rewards) == 0 and not np.isclose(reward, rewards[0]):
            found.add("reward")
        errors["reward"] += reward - rewards.mean(), rewards.var() + 1e-9
        errors["ending"] += ended - endings.mean(), endings.var() + 0.5 / samples
        expected, seen = model.indicators(states).mean(axis=0), model.indicators(state)
        for kind, p, x in zip(kinds, expected, seen, strict=True):
            errors[kind, np.ceil(p * 5) + (p == 1)] += x - p, p * (1 - p) + 0.5 / samples
    return found | {key for key, (e, variance) in errors.items() if e * e > 20 * variance + 1e-9}
