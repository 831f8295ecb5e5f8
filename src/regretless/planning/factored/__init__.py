"""Planners for factored MDPs: a policy, its simulated value, and proven bounds on the optimum."""

import contextlib
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from regretless import settings
from regretless.errors import InputError
from regretless.estimates import Estimate
from regretless.models.factored import FactoredMDP
from regretless.planning.factored.alp import solve_linear_program
from regretless.planning.factored.lookahead import policy_of
from regretless.planning.factored.policy import LocalPolicy
from regretless.planning.factored.simulation import discounted_returns
from regretless.planning.factored.value_function import Basis, ValueFunction
from regretless.registry import Registry
from regretless.seeds import derive

Planner = Literal["auto", "linear-program", "policy-iteration", "priced", "chains"]

QUICK_VARIABLES, QUICK_ROWS = 150, 20_000
"""The largest linear program that "auto" solves, which takes a few seconds."""

MOST_STEPS = 10_000
"""The longest horizon of a Lagrangian bound."""

PLANNERS = Registry(
    "planner",
    {
        "auto": f"{__name__}:plan_automatically",
        "linear-program": f"{__name__}.alp:plan_by_linear_program",
        "policy-iteration": f"{__name__}.policy_iteration:plan_by_policy_iteration",
        "priced": "regretless.planning.budget:plan_priced",
        "chains": f"{__name__}.chains:plan_by_chains",
    },
)


def plan(
    model: FactoredMDP, discount: float, planner: Planner = "auto", **options: Any
) -> LocalPolicy:
    """A policy for the discounted model, which never breaks its rules or its budget."""
    _check_problem(model, discount)
    function = PLANNERS[planner]
    settings.check(function, options)
    return function(model, float(discount), **options)


def plan_automatically(
    model: FactoredMDP, discount: float, *, basis: Basis | None = None
) -> LocalPolicy:
    """The linear program where it is small or a `basis` asks for it, and otherwise "priced"."""
    if basis is not None:
        return plan(model, discount, "linear-program", basis=basis)
    if len(model.structure.sizes) <= QUICK_VARIABLES:
        with contextlib.suppress(InputError):  # too large, or beyond the solver's precision
            value = solve_linear_program(model, discount, "singles", QUICK_ROWS)
            return policy_of(model, value, discount)
    return plan(model, discount, "priced")


def simulated_value(
    model: FactoredMDP, policy: Any, discount: float, *, runs: int = 200, seed: int | None = None
) -> Estimate:
    """A policy's discounted value from the model's start, with its 95% interval.

    `policy` is a plan, or a function from states [run, variable] to local actions of that shape.
    """
    _check_problem(model, discount)
    if not (isinstance(runs, Integral) and runs >= 2):
        raise InputError(f"runs: should be a whole number from 2, not {runs!r}")
    act = policy.act if isinstance(policy, LocalPolicy) else policy
    if not callable(act):
        raise InputError(f"policy: should be a plan or a function, not a {type(policy).__name__}")
    rng, batch = np.random.default_rng(derive(seed, "simulate")), 1 + 10**6 // model.start.size
    batches = (min(batch, runs - done) for done in range(0, runs, batch))
    returns = [discounted_returns(model, act, float(discount), size, rng) for size in batches]
    return Estimate.of(np.concatenate(returns))


def lagrangian_bound(
    model: FactoredMDP, discount: float, *, horizon: int | None = None
) -> ValueFunction:
    """For variables without parents: a function that is nowhere below the optimal value.

    It is lowest at the model's start, and takes time linear in the variables. With a `horizon`
    it is for so many steps, and the discount may be 1.
    """
    from regretless.planning.factored.restless import solve_relaxation

    if not (horizon is None or (isinstance(horizon, Integral) and 1 <= horizon <= MOST_STEPS)):
        raise InputError(
            f"horizon: should be a whole number from 1 to {MOST_STEPS:,}, not {horizon!r}"
        )
    _check_problem(model, 0 if horizon and discount == 1 else discount)
    return solve_relaxation(model, float(discount), horizon)


def upper_bound(model: FactoredMDP, discount: float, *, basis: Basis = "singles") -> ValueFunction:
    """A function that is nowhere below the model's optimal discounted value.

    Of those in the span of `basis`, it has the lowest mean over all states.
    """
    _check_problem(model, discount)
    return solve_linear_program(model, discount, basis)


def _check_problem(model: FactoredMDP, discount: float) -> None:
    """Refuse what no planner can take."""
    if not isinstance(model, FactoredMDP):
        raise InputError(f"model: should be a FactoredMDP, not a {type(model).__name__}")
    if not (isinstance(discount, Real) and 0 <= discount < 1):
        raise InputError(f"discount: should be from 0 to below 1, not {discount!r}")
