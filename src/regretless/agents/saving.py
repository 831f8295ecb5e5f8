"""Building an agent from its spec, and the file of a saved agent.

The file's header has the agent's `spec` and its `task`. The arrays `state.…` are what its
`saved_state` gives, and the arrays `structure.…` are the tables of a factored task.
"""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from regretless import saving
from regretless.agents.migration import from_version_1
from regretless.agents.registry import AGENTS, TASK_PARTS
from regretless.agents.runtime.spaces import coding_of, describe, space_of
from regretless.agents.task import Task
from regretless.archive import write_archive
from regretless.errors import InputError
from regretless.models.factored.experience import parents_table, saved_parents
from regretless.models.structure import Structure
from regretless.saved_state import SavedState, flattened
from regretless.settings import Count

_LIMITS: TypeAdapter[Any] = TypeAdapter(
    tuple[tuple[float, float] | None, Count | None, Count | None]
)


def build_agent(spec: Any, task: Task, seed: int) -> Any:
    """One of our agents, or a user's class with the methods `act` and `observe`."""
    if not isinstance(spec, Mapping):
        raise InputError(f'should be an agent or a table such as {{ kind = "psrl" }}, not {spec!r}')
    agent = AGENTS.build(spec, task if _needs_model(spec) else replace(task, model=None), seed=seed)
    for method in "act", "observe":
        if not callable(getattr(agent, method, None)):
            raise InputError(f"{spec['kind']!r} has no method `{method}`")
    return agent


def _needs_model(spec: Any) -> bool:
    """Whether a kind is a planner, or an ensemble with one among its children."""
    spec = {"kind": spec} if isinstance(spec, str) else spec
    if not isinstance(spec, Mapping) or spec.get("kind") not in AGENTS:
        return False
    if spec["kind"] == "ensemble" and isinstance(spec.get("children"), list):
        return any(map(_needs_model, spec["children"]))
    return getattr(AGENTS[spec["kind"]], "needs_model", False)


def spec_of(agent: Any) -> dict[str, Any]:
    """The kind and the settings of an agent."""
    return saving.spec_of(agent, AGENTS)


def save(agent: Any, path: str | os.PathLike[str]) -> None:
    """Write all that `restore` needs."""
    spec, task = spec_of(agent), agent.task
    saving.require_registered(spec, AGENTS, "agents")
    described = {
        "observation_space": describe(task.observation_space),
        "action_space": describe(task.action_space),
        "reward_range": task.reward_range,
        "steps": task.steps,
        "episodes": task.episodes,
        **agent.saved_task(),
    }
    state = {"state": agent.saved_state(), "structure": _structure_state(task.structure)}
    write_archive(path, {"family": "agent", "spec": spec, "task": described}, flattened(state))


def restore(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """The agent that `save` wrote."""
    if header["format_version"] == 1:
        header, arrays = from_version_1(header, arrays)
    saving.require_registered(header["spec"], AGENTS, "agents")
    given = header["task"]
    spaces = space_of(given["observation_space"]), space_of(given["action_space"])
    limits = given["reward_range"], given["steps"], given["episodes"]
    reward_range, steps, episodes = _LIMITS.validate_python(limits)
    parts = {name: TASK_PARTS[name](given[name]) for name in TASK_PARTS if name in given}
    task = Task(*spaces, reward_range, steps, episodes, _saved_structure(arrays), **parts)
    if task.structure is not None and not _fits_spaces(task.structure, task):
        raise InputError("structure: should fit the task's spaces")
    agent = AGENTS.build(header["spec"], task, seed=0)
    agent.restore_state(SavedState(arrays, "state."))
    return agent


def _structure_state(structure: Structure | None) -> dict[str, Any] | None:
    if structure is None:
        return None
    tables = {field.name: getattr(structure, field.name) for field in fields(Structure)}
    return tables | {"parents": structure.parents and parents_table(structure.parents)}


def _saved_structure(arrays: Mapping[str, np.ndarray]) -> Structure | None:
    """A `Structure` checks its own tables."""
    tables: dict[str, Any] = {f.name: arrays.get(f"structure.{f.name}") for f in fields(Structure)}
    if all(table is None for table in tables.values()):
        return None
    saved = SavedState(arrays, "structure.")
    tables["parents"] = saved_parents(saved, len(tables["sizes"])) if "parents" in saved else None
    tables["budget"] = saved.real("budget", high=np.inf)
    tables["single_action"] = saved.flag("single_action")
    return Structure(**tables)


def _fits_spaces(structure: Structure, task: Task) -> bool:
    observed, sizes = coding_of(task.observation_space).sizes, coding_of(task.action_space).sizes
    if len(observed) != len(structure.observation_variable):
        return False
    if structure.numbered_actions is not None:
        return sizes == (len(structure.numbered_actions),)
    counts, width = structure.action_counts, structure.legal.shape[2]
    return len(sizes) == len(counts) and max(sizes) <= width and bool((counts <= sizes).all())
