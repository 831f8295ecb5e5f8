"""The types, fluents and given values of an instance, checked and made into a lifted model."""

import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from regretless.errors import InputError, located, unknown
from regretless.extras import import_extra
from regretless.rddl.reading.syntax import Block

MAX_FLUENTS = 2_000_000
"""Ground fluents of all kinds, most of which are constants."""
MAX_VALUES = 20_000
"""The values of all ground fluents that are not constants."""
_INFINITIES = {"pos-inf": math.inf, "neg-inf": -math.inf}
_NUMBERS = {"bool": "true or false", "int": "a whole number", "real": "a number"}

Objects = Mapping[str, Sequence[str]]


def lifted_model(domain: Block, parts: list[Block]) -> Any:
    """pyRDDLGym's model. `parts` are the non-fluents block, if there is one, and the instance."""
    instance, sections = parts[-1], domain.sections
    for block, needed in (domain, "pvariables cpfs reward"), (instance, "horizon discount"):
        for name in (name for name in needed.split() if name not in block.sections):
            raise InputError(f"{block.place}: the {block.kind} has no {name!r}")
    check_kinds(sections["pvariables"])
    objects = _objects(domain, parts)
    fluents = _fluents(sections["pvariables"], objects)
    with located(instance.place):
        _check_size(fluents, objects)
        if instance.sections["horizon"] == 0:
            raise InputError("horizon: should be a whole number of steps, at least 1")
        if instance.sections["discount"] > 1:
            raise InputError("discount: should be a number from 0 to 1")
    _check_definitions(sections["cpfs"][1], fluents)
    constants = [line for part in parts for line in part.sections.get("init_non_fluent", [])]
    start = instance.sections.get("init_state", [])
    horizon, ending = instance.sections["horizon"], []
    if not isinstance(horizon, int | str):  # terminate-when
        horizon, ending = "pos-inf", [horizon]
    tree = SimpleNamespace(
        domain=_theirs("parser.domain").Domain(domain.name, [], sections),
        non_fluents=SimpleNamespace(
            name=parts[0].name,
            objects=list(objects.items()),
            init_non_fluent=_assigned(constants, "non-fluent", fluents, objects),
        ),
        instance=SimpleNamespace(name=instance.name, place=instance.place, **instance.sections),
        policy=None,
    )
    tree.domain.place, tree.domain.terminals = domain.file, tree.domain.terminals + ending
    tree.instance.init_state = _assigned(start, "state-fluent", fluents, objects)
    tree.instance.horizon = _INFINITIES.get(horizon, horizon)
    lifted = _theirs("compiler.model").RDDLLiftedModel
    try:
        return lifted(tree)
    except Exception as error:  # its errors share no base class
        cause = str(error).splitlines()[0].replace("<", "'").replace(">", "'")
        files = dict.fromkeys(str(block.file) for block in (domain, *parts))
        raise InputError(f"{' with '.join(files)}: {cause}") from None


def check_kinds(fluents: Sequence[Any]) -> None:
    """Refuse a model that is partly observed or continuous."""
    for fluent in sorted(fluents, key=lambda fluent: fluent.fluent_type != "observ-fluent"):
        kind, name = fluent.fluent_type, repr(fluent.name)
        with located(getattr(fluent, "place", "the model")):
            if kind == "observ-fluent":
                raise InputError(f"is partly observed ({name} is an {kind}); only MDPs are read")
            if kind in ("state-fluent", "action-fluent") and fluent.range == "real":
                raise InputError(
                    f"the {kind} {name} is continuous (real); states and actions should be bool, "
                    "int, enumerated or objects"
                )


def _theirs(module: str) -> Any:
    return import_extra(f"pyRDDLGym.core.{module}", "rddl", "RDDL")


def _objects(domain: Block, parts: list[Block]) -> Objects:
    types, objects = dict(domain.sections.get("types", [])), dict[str, list[str]]()
    for part in parts:
        for kind, names in part.sections.get("objects", []):
            if kind not in types:
                raise InputError(f"{part.place}: objects: {unknown('type', kind, types)}")
            objects[kind] = objects.get(kind, []) + names
    for kind, names in types.items():
        if names != "object":
            objects[kind] = [name.removeprefix("@") for name in names]
        if not objects.get(kind):
            raise InputError(f"{parts[0].place}: there are no objects of the type {kind!r}")
    return objects


def _fluents(declared: Sequence[Any], objects: Objects) -> dict[str, Any]:
    fluents = {}
    for fluent in declared:
        with located(fluent.place):
            if fluent.name in fluents:
                raise InputError(f"{fluent.name!r} is declared twice")
            for kind in (kind for kind in fluent.param_types or [] if kind not in objects):
                raise unknown("type", kind, objects)
            if fluent.range not in (*_NUMBERS, *objects):
                raise unknown("type", fluent.range, [*_NUMBERS, *objects])
            if fluent.default is not None:
                fluent.default = _value(fluent, fluent.default, objects)
        fluents[fluent.name] = fluent
    return fluents


def _value(fluent: Any, value: Any, objects: Objects) -> Any:
    """A value that a file gives to a fluent, in the fluent's type."""
    kind, value = fluent.range, _INFINITIES.get(value, value)
    if kind == "real" and not isinstance(value, str):
        return float(value)
    if kind == "int" and not isinstance(value, str) and abs(value) < 2**53 and value % 1 == 0:
        return int(value)
    if kind == "bool" and value in (0, 1):
        return bool(value)
    if isinstance(value, str) and value.removeprefix("@") in objects.get(kind, ()):
        return value
    wanted = _NUMBERS.get(kind) or f"one of {', '.join(objects[kind]):.200}"
    raise InputError(f"{fluent.name}: should be {wanted}, not {value}")


def _assigned(
    lines: Sequence[Any], kind: str, fluents: Mapping[str, Any], objects: Objects
) -> list[Any]:
    members, values = {name: set(own) for name, own in objects.items()}, dict[Any, Any]()
    for line in lines:
        (name, arguments), value = line
        key = tuple(argument.removeprefix("@") for argument in arguments or ())
        with located(line.place):
            if name not in fluents:
                raise unknown(kind, name, (n for n, f in fluents.items() if f.fluent_type == kind))
            fluent, types = fluents[name], fluents[name].param_types or []
            if fluent.fluent_type != kind:
                raise InputError(f"{name!r} is declared as {fluent.fluent_type}, not as {kind}")
            if len(key) != len(types):
                raise InputError(f"{name} takes {len(types)} arguments, not {len(key)}")
            for part, own in zip(key, types, strict=True):
                if part not in members[own]:
                    raise InputError(f"{name}: {unknown(own, part, objects[own])!s:.200}")
            value = _value(fluent, value, objects)
            if values.setdefault((name, key), value) != value:
                raise InputError(f"{name} has been given another value for these objects")
    return [((name, list(key) or None), value) for (name, key), value in values.items()]


def _check_definitions(definitions: Sequence[Any], fluents: Mapping[str, Any]) -> None:
    primes = {"state-fluent": "'", "interm-fluent": "", "derived-fluent": ""}
    needed = {n + primes[f.fluent_type]: f for n, f in fluents.items() if f.fluent_type in primes}
    missing = dict(needed)
    for definition in definitions:
        name, variables = definition.pvar[1][0], definition.pvar[1][1] or []
        with located(definition.place):
            if name not in needed:
                raise unknown("next state or interm-fluent", name, needed)
            if missing.pop(name, None) is None:
                raise InputError(f"{name} is defined twice")
            count = len(needed[name].param_types or [])
            if not count == len(variables) == len(set(variables)):
                raise InputError(f"{name} takes {count} different variables")
    for name, fluent in missing.items():
        raise InputError(f"{fluent.place}: the cpfs do not define {name}")


def _check_size(fluents: Mapping[str, Any], objects: Objects) -> None:
    """pyRDDLGym lists every ground fluent, so they are counted first."""
    counts = {
        name: math.prod(len(objects[kind]) for kind in fluent.param_types or [])
        for name, fluent in fluents.items()
    }
    values = {
        name: counts[name] * (len(objects.get(fluent.range, ())) or 1)
        for name, fluent in fluents.items()
        if not fluent.is_non_fluent()
    }
    for what, own, limit in ("fluents", counts, MAX_FLUENTS), ("values", values, MAX_VALUES):
        if (total := sum(own.values())) > limit:
            largest = max(own, key=own.__getitem__)
            raise InputError(
                f"the grounding is too large: {total:,} {what}, {own[largest]:,} of them for "
                f"{largest!r}; the limit is {limit:,}"
            )
