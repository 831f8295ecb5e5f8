"""RDDL files: where rddlrepository's are, and which of their blocks make one instance."""

import os
import runpy
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

from regretless.errors import InputError, located, unknown
from regretless.extras import import_extra
from regretless.rddl.reading.declarations import lifted_model
from regretless.rddl.reading.syntax import Block, blocks

_YEARS = (2011, 2014, 2018)


def parse(*sources: Any) -> Any:
    """pyRDDLGym's lifted model of one instance of a discrete, fully observed MDP.

    The sources are files and folders in any order. The first may be the name of a domain of
    rddlrepository, and the last an instance's name or its number there.
    """
    for source in sources:
        if not isinstance(source, str | os.PathLike | Integral) or source == "":
            raise InputError(f"should be an RDDL file, a name or a number, not {source!r:.80}")
    files, wanted = _files([str(source) for source in sources])
    found = [block for file in dict.fromkeys(files) for block in blocks(file)]
    where = " with ".join(map(str, files))
    instances = [block for block in found if block.kind == "instance"]
    names = [block.name for block in instances]
    with located(where):
        if wanted is not None and wanted not in names:
            raise unknown("instance or file", wanted, names)
        if not instances:
            raise InputError("the instance block is missing; give the instance's file too")
        if wanted is None and len(instances) > 1:
            raise InputError(f"has the instances {', '.join(names)}; give one's name after it")
    instance = _named(found, "instance", wanted or names[0], None)
    named, domains = instance.sections.get("domain"), [b for b in found if b.kind == "domain"]
    domain = domains[0] if len(domains) == 1 else _named(found, "domain", named, instance)
    parts = [*_constants(found, instance), instance]
    try:  # files that are in use misname their domain, which pyRDDLGym lets pass
        return lifted_model(domain, parts)
    except InputError as error:
        if named in (None, domain.name) or str(error).startswith(f"{domain.file},"):
            raise
        raise InputError(f"{error} (it is an instance of {named!r}, not {domain.name!r})") from None


def _constants(found: list[Block], instance: Block) -> list[Block]:
    """The non-fluents block of an instance, if it has one."""
    name = instance.sections.get("non_fluents")
    own = [block for block in found if block.kind == "non-fluents"]
    if all(block.name != name for block in own):
        if "init_non_fluent" in instance.sections:  # those of 2018 name a block that they hold
            return []
        near = [block for block in own if block.file == instance.file]
        if len(near) == 1:  # pyRDDLGym takes it, whatever its name
            return near
    return [_named(found, "non-fluents", name, instance)] if name else []


def _files(sources: list[str]) -> tuple[list[Path], str | None]:
    """The files, and the name of the instance if one is given."""
    if not sources:
        raise InputError("no RDDL file is given")
    first, last = sources[0], sources[-1]
    if len(sources) > 1 and last.isdecimal():
        if len(sources) > 2 or Path(first).suffix:
            raise InputError(f"{first}: a file takes its instance's file or name, not a number")
        return list(competition_files(first, last)), None
    wanted = sources.pop() if len(sources) > 1 and _is_name(last) else None
    if _is_name(first):
        folder = _folder(first)
        if len(sources) == 1:
            raise InputError(f"{first}: needs the number of an instance, or an instance's file")
        sources[0] = str(min(folder.rglob("domain.rddl")))
    groups = [sorted(path.glob("*.rddl")) or [path] for path in map(Path, sources)]
    return [file for group in groups for file in group], wanted


def _is_name(source: str) -> bool:
    path = Path(source)
    return path.name == source and not (path.suffix or path.is_file() or any(path.glob("*.rddl")))


def _named(found: list[Block], kind: str, name: str | None, user: Block | None) -> Block:
    own = [block for block in found if block.kind == kind]
    matches = [block for block in own if name in (None, block.name)]
    if len(matches) > 1:
        raise InputError(f"{matches[1].place}: repeats the {kind} of {matches[0].place}")
    if user and not matches:
        others = " or ".join(repr(block.name) for block in own)
        cause = f"there is only {others}" if own else "give its file too"
        raise InputError(f"{user.place}: the {kind} block {name!r} is missing; {cause}")
    return matches[0]


def competition_files(name: str, instance: int | str) -> tuple[Path, Path]:
    """The domain and instance files of a domain of rddlrepository, by the name that it has there.

    The name may leave out its ending, for the latest of 2011 and 2014, or else 2018, or another.
    """
    found = {int(file.stem[8:]): file for file in _folder(name).rglob("instance*.rddl")}
    if int(instance) not in found:
        raise InputError(f"instance: {name} has {min(found)} to {max(found)}, not {instance}")
    return found[int(instance)].with_name("domain.rddl"), found[int(instance)]


def competitions() -> list[str]:
    """The names of the MDP domains of 2011, 2014 and 2018."""
    return list(_competitions())


def _folder(name: str) -> Path:
    def first(folders: dict[str, Path], endings: Iterable[str]) -> Path | None:
        known = {key.lower(): folder for key, folder in folders.items()}
        return next((known[key] for end in endings if (key := name.lower() + end) in known), None)

    folder = first(_competitions(), ["", "_mdp_ippc2014", "_mdp_ippc2011", "_ippc2018"])
    if folder := folder or first(_repository(), ["", *(f"_{c.name}" for c in _root().iterdir())]):
        return folder
    names = [*_competitions(), *_repository()]
    raise unknown("domain", name, [*names, *(key.partition("_")[0] for key in names)])


def _root() -> Path:
    spec = find_spec("rddlrepository") or import_extra("rddlrepository", "rddl", "RDDL").__spec__
    return Path(str(spec and spec.origin)).parent / "archive"


@cache
def _competitions() -> dict[str, Path]:
    folders = {}
    for year in _YEARS:
        for folder in sorted(_root().glob(f"competitions/IPPC{year}/[A-Z]*/")):
            if (folder / "MDP").is_dir():
                folders[f"{folder.name}_MDP_ippc{year}"] = folder / "MDP"
            else:
                folders[f"{folder.name}_ippc{year}"] = folder
    return folders


@cache
def _repository() -> dict[str, Path]:
    """Every domain. The package's own manager would write its list into the installation."""
    folders = {}
    for domain in sorted(_root().rglob("domain.rddl")):
        if (description := domain.with_name("__init__.py")).is_file():
            info = runpy.run_path(str(description))["info"]
            folders[f"{info['name']}_{info['context'] or 'standalone'}"] = domain.parent
    return folders
