"""Builds every problem and learner once, so that a fault in the file stops the run at its start."""

import hashlib
import json
import platform
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from regretless.declarations import declared, runs_known_code, time_limit
from regretless.errors import InputError, describe_failure, located
from regretless.experiment.analysis.store import LearnerRecord, Manifest, ProblemRecord
from regretless.experiment.draws import drawn, has_draws
from regretless.experiment.families import MDP, Family
from regretless.experiment.running.jobs import Job, closed_after, seeded_globals
from regretless.experiment.running.provenance import (
    Inputs,
    UserCode,
    Versions,
    file_digest,
    recording_inputs,
)
from regretless.experiment.schema import Experiment, Problem
from regretless.experiment.sweeps import Entry, describe
from regretless.fingerprint import Fingerprint
from regretless.registry import Registry, Spec, is_users
from regretless.runs import Schedule
from regretless.seeds import derive

_DRAWS_CHECKED = 20
_VARIES = (
    "the environment is another each time it is built; give it a setting that decides it, such as "
    "its seed, and `draw` that"
)


@dataclass(frozen=True)
class Prepared:
    manifest: Manifest
    jobs: dict[str, Job]
    """By the key of a problem and learner."""
    versions: Versions


def prepare(experiment: Experiment, folder: Path) -> Prepared:
    """The checked experiment. Paths in it are relative to `folder`."""
    versions = Versions.of(
        code
        for problem in experiment.problems
        for entry in (problem.entry, *problem.learners)
        for code in _user_code(problem, entry)
    )
    manifest = Manifest(
        title=experiment.title,
        seed=experiment.seed,
        repetitions=experiment.repetitions,
        settings=dict(experiment.settings),
        versions=versions.libraries | {"python": platform.python_version()},
        problems=[],
    )
    prepared = Prepared(manifest, {}, versions)
    for problem in experiment.problems:
        with located(f"problem {problem.entry.name!r}"):
            _add_problem(prepared, problem, folder)
    return prepared


def remote_classes(experiment: Experiment) -> set[Any]:
    """The classes in an experiment that stand for another program, until their `release()`."""
    classes = set()
    for problem in experiment.problems:
        classes |= _remote(problem.entry, problem.family.problems)
        for entry in problem.learners:
            classes |= _remote(entry, problem.family.learners)
    return classes


def _add_problem(prepared: Prepared, problem: Problem, folder: Path) -> None:
    spec, family, schedule = problem.entry.spec, problem.family, problem.schedule
    sizes = [schedule.steps, schedule.episodes]
    seed = derive(prepared.manifest.seed, spec, sizes)  # problems share no random numbers
    built, is_drawn = _examined(problem, folder, seed), has_draws(spec)
    if family is MDP and not (is_drawn or built.varies):
        schedule = _as_played(schedule, built.problem)
    if schedule != problem.schedule:
        sizes = [*sizes, schedule.steps]
    has_bound = family is not MDP and not is_drawn
    lower_bound = declared(built.problem, "lower_bound") if has_bound else None
    record = ProblemRecord(
        name=problem.entry.name,
        family=family.name,
        spec=spec,
        key=_key(prepared.versions, problem, problem.entry, [sizes, built.content]),
        steps=schedule.steps,
        episodes=schedule.episodes,
        oracle=getattr(built.problem, "oracle", "the optimal policy"),
        drawn=is_drawn,
        no_optimum_reason=_VARIES if built.varies else None,
        lower_bound=lower_bound and lower_bound(),
    )
    prepared.manifest.problems.append(record)
    for entry in problem.learners:
        key = _key(prepared.versions, problem, entry, [record.key, seed])
        learner = LearnerRecord(name=entry.name, spec=entry.spec, key=key)
        users_learner = any(_user_code(problem, entry))
        recording = recording_inputs(users_learner)
        with located(f"learner {entry.name!r}"), seeded_globals(seed), recording as inputs:
            try:
                runs = family.simulate(built.problem, entry.spec, schedule, seed, range(0))
                learner.children = _child_names(entry, runs.children)
            except InputError:
                raise
            except Exception as error:  # a user's constructor; its learner fails alone
                learner.error = describe_failure(error)
        record.learners.append(learner)
        prepared.jobs[key] = Job(
            family.name,
            built.for_workers,
            entry.spec,
            schedule,
            seed,
            built.is_users,
            users_learner,
            built.inputs | inputs,
            is_drawn,
            built.varies,
        )


def _as_played(schedule: Schedule, env: Any) -> Schedule:
    """No episode outlasts a time limit or an RDDL instance's horizon."""
    network = getattr(env.unwrapped, "rddl_network", None)
    steps = min(schedule.steps, network.horizon) if network else schedule.steps
    return replace(schedule, steps=time_limit(env, steps) or steps)


class _Built(NamedTuple):
    problem: Any
    for_workers: Any
    """A problem that was read from a `path` travels as it is; others are rebuilt from the spec."""
    content: list[str | None]
    """Digests of what it holds beyond its settings."""
    inputs: Inputs
    is_users: bool = False
    varies: bool = False
    """Whether it is drawn anew, or holds something else that differs, each time it is built."""


def _examined(problem: Problem, folder: Path, seed: int) -> _Built:
    family, spec = problem.family, problem.entry.spec
    foreign = any(_user_code(problem, problem.entry))
    folder = folder.resolve() if foreign else folder  # it may keep the path among its values
    path = folder / spec["path"] if isinstance(spec.get("path"), str) else None
    content = [path and file_digest(path)]
    for key, place, files in _named_files(family, spec, folder):
        content += map(file_digest, files)
        spec = spec | {key: str(place.resolve())}
    spec = first = spec | {"path": str(path)} if path else spec
    with seeded_globals(seed), recording_inputs(foreign and not path) as inputs:
        if has_draws(spec):
            first = _first_draw(family, spec, seed)
        built = _built(family, first)
    travels = bool(path) and first is spec
    if not foreign:
        return _Built(built, built if travels else spec, content, inputs)
    content.append(Fingerprint(built, code=False).digest)
    if travels:
        return _Built(built, built, content, inputs, is_users=True)
    with seeded_globals(derive(seed, "again")), closed_after(_built(family, first)) as twin:
        varies = Fingerprint(twin, code=False).digest != content[-1]
    is_stock = _is_stock(spec, built) and not problem.entry.objects
    return _Built(built, spec, content, inputs, varies or not is_stock, varies)


def _named_files(
    family: Family, spec: Spec, folder: Path
) -> Iterator[tuple[str, Path, list[Path]]]:
    """Each of a kind's `file_settings` that is a path and no mere name, and the files there."""
    for key, pattern in getattr(family.problems[spec["kind"]], "file_settings", {}).items():
        if isinstance(spec.get(key), str):
            place = folder / spec[key]
            files = sorted(place.glob(pattern))
            if files or place.suffix or place.is_file():
                yield key, place, files or [place]


def _first_draw(family: Family, spec: Spec, seed: int) -> dict[str, Any]:
    """A prior that often strays from what a bandit accepts is refused before any work."""
    for repetition in range(0 if family is MDP else _DRAWS_CHECKED):
        with located(f"draw {repetition + 1}"):
            _built(family, drawn(spec, seed, repetition))
    return drawn(spec, seed, 0)


def _is_stock(spec: Spec, env: Any) -> bool:
    """Whether an environment is one of Gymnasium's or ours, made from its id alone."""
    if spec["kind"] != "gymnasium" or not runs_known_code(env):
        return False
    return str(env.unwrapped.spec.entry_point).startswith(("gymnasium.", "regretless."))


def _built(family: Family, spec: Spec) -> Any:
    try:
        problem = family.problems.build(spec)
    except (InputError, OSError):
        raise
    except Exception as error:  # a user's constructor; nothing can run without its problem
        raise InputError(describe_failure(error)) from error
    if family is MDP and not isinstance(problem, gymnasium.Env):
        raise InputError("should be a subclass of gymnasium.Env")
    return problem


def _child_names(entry: Entry, children: tuple[Spec, ...]) -> list[str]:
    """Default children go by their kinds, where those tell them apart."""
    kinds = list(dict.fromkeys(child["kind"] for child in children))
    defaults = kinds if len(kinds) == len(children) else list(map(describe, children))
    return [child.name for child in entry.children] or defaults


def _user_code(problem: Problem, entry: Entry) -> Iterator[UserCode]:
    """The code that a problem, or one of its learners, names and that is not ours."""
    role = "problems" if entry is problem.entry else "learners"
    if entry.spec["kind"] == "gymnasium":
        yield UserCode(problem.family.name, "gymnasium", str(entry.spec.get("id")))
    for kind in filter(is_users, entry.kinds):
        yield UserCode(problem.family.name, role, kind)
    for value in entry.objects:
        yield UserCode(problem.family.name, "settings", value)


def _remote(entry: Entry, registry: Registry) -> set[Any]:
    return {registry[kind] for kind in entry.kinds if getattr(registry[kind], "remote", False)}


def _key(versions: Versions, problem: Problem, entry: Entry, context: list[Any]) -> str:
    """A digest of all that is known before the run to decide a problem's or a learner's numbers."""
    code = [versions.digest(code) for code in _user_code(problem, entry)]
    registry = problem.family.problems if entry is problem.entry else problem.family.learners
    if _remote(entry, registry):  # nothing shows whether the same program answers next time
        code.append([secrets.token_hex()])
    text = json.dumps([entry.spec, context, code, versions.libraries], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
