"""A policy from whatever describes one: a spec, a policy, or a user's plain-Python class."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from regretless import settings
from regretless.bandits.policy import Policy
from regretless.bandits.registry import POLICIES
from regretless.bandits.runtime.arms import ArmSet
from regretless.bandits.runtime.python_policy import PythonPolicy
from regretless.errors import InputError
from regretless.registry import Registry, Spec

_COUNT = re.compile(r"(n|nb|no|num|number|k)?_?(of_)?(arms|actions|bandits)|[kn]", re.IGNORECASE)


def build_policy(
    given: Any, arm_set: ArmSet, reward_range: tuple[float, float], **context: Any
) -> Policy:
    """The policy for these arms and rewards. `context` fills the settings that a spec leaves."""
    policy = {"kind": given} if isinstance(given, str | type) else given
    if isinstance(policy, Mapping):
        policy = _from_spec(policy, arm_set, reward_range=reward_range, **context)
    if not isinstance(policy, Policy):
        return PythonPolicy(policy, arm_set, reward_range)
    low, high = policy.reward_range
    if low > reward_range[0] or high < reward_range[1]:
        raise InputError(
            f"reward_range: {type(policy).__name__} expects rewards from {low:g} to {high:g},"
            f" but they run from {reward_range[0]:g} to {reward_range[1]:g}"
        )
    return policy


def _from_spec(spec: Spec, arm_set: ArmSet, *, seed: int, **context: Any) -> Any:
    if "kind" not in spec:
        raise InputError("a learner needs a 'kind'")
    maker = _KINDS[spec["kind"]]
    if isinstance(maker, type) and issubclass(maker, Policy):
        return _KINDS.build(spec, arm_set, seed=seed, **context)
    # NumPy's older generators, which much code uses, take no seed longer than 32 bits.
    context["seed"] = seed % 2**32
    name = _count_parameter(maker, spec)
    if name in settings.declared(maker):  # it has a default, or is keyword-only
        return _KINDS.build({name: len(arm_set), **spec}, **context)
    if name in settings.positional(maker)[1:]:
        return _KINDS.build({**spec, name: len(arm_set)}, **context)
    return _KINDS.build(spec, len(arm_set), **context)


def _count_parameter(maker: Any, spec: Spec) -> str | None:
    """The parameter for the number of arms: the first, unless it is a setting and another is named.

    >>> _count_parameter(lambda epsilon=0.1, n_arms=10: None, {})
    'n_arms'
    """
    parameters = list(inspect.signature(maker).parameters.values())
    if not parameters or parameters[0].kind is parameters[0].VAR_POSITIONAL:
        return None
    first = parameters[0]
    if first.default is first.empty and first.name not in spec:
        return first.name
    names = [one.name for one in parameters if _COUNT.fullmatch(one.name)]
    return names[0] if names else first.name


class _KindsAndClasses(Registry):
    def __getitem__(self, kind: Any) -> Any:
        return kind if isinstance(kind, type) else POLICIES[kind]


_KINDS = _KindsAndClasses("learner", {})
