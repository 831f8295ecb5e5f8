"""`regretless solve`."""

import math
from dataclasses import asdict
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from regretless.cli.specs import named_columns, spec_from
from regretless.cli.terminal import (
    AsJson,
    Columns,
    Overwrite,
    SheetName,
    note,
    print_json,
    print_table,
)
from regretless.errors import InputError, located
from regretless.experiment.folders import check_file

SHOWN_STATES = 30


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def command(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A table, a .npz, .mdp, .umb or .tra file, a Gymnasium id, or a kind like river.",
        ),
    ],
    instance: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[INSTANCE]...",
            help="After an RDDL domain's file or name: the instance's files, name or number.",
        ),
    ] = None,
    discount: Annotated[
        float | None, _option("G", "From 0 to 1, where 1 gives the total until absorption.")
    ] = None,
    horizon: Annotated[int | None, _option("N", "Count only the first N steps.")] = None,
    average: Annotated[
        bool, typer.Option("--average", help="The long-run reward per step.")
    ] = False,
    reach: Annotated[
        str | None, _option("STATES", "The probability of a goal: a label, a state or 'a & !b'.")
    ] = None,
    until: Annotated[str | None, _option("STATES", "The expected reward until a goal.")] = None,
    avoid: Annotated[str | None, _option("STATES", "With a goal: where a run fails.")] = None,
    minimize: Annotated[
        bool | None, typer.Option("--minimize/--maximize", help="The least value, or the greatest.")
    ] = None,
    reward: Annotated[str | None, _option("NAME", "One of several rewards, or steps.")] = None,
    limit: Annotated[
        list[str] | None,
        _option("NAME=MOST", "A limit on a further cost, expected from the start."),
    ] = None,
    start: Annotated[str | None, _option("STATES", "Where runs start, each as likely.")] = None,
    logged: Annotated[
        bool, typer.Option("--logged", help="The rows are observed steps, with no probabilities.")
    ] = False,
    reward_range: Annotated[
        tuple[float, float] | None, _option("LOW HIGH", "With --logged.  [default: the log's]")
    ] = None,
    method: Annotated[str | None, _option("NAME", "vi, pi, mpi or lp.  [default: auto]")] = None,
    tolerance: Annotated[float | None, _option("E", "The largest error.  [default: 1e-6]")] = None,
    max_iterations: Annotated[int | None, _option("N", "Give up after N backups.")] = None,
    threads: Annotated[int | None, _option("N", "Threads to use.  [default: one per core]")] = None,
    layout: Annotated[str | None, _option("NAME", "ass, sas or ssa, if several fit.")] = None,
    settings: Annotated[
        list[str] | None, _option("KEY=VALUE", "A setting of the environment.", "--set")
    ] = None,
    policy: Annotated[Path | None, _option("FILE", "Evaluate this table of state,action.")] = None,
    columns: Columns = None,
    policy_columns: Annotated[
        list[str] | None, _option("ROLE=HEADING", "As --column, for --policy.", "--policy-column")
    ] = None,
    sheet: SheetName = None,
    q_values: Annotated[bool, typer.Option("--q-values", help="Each action's value too.")] = False,
    out: Annotated[Path | None, _option("FILE", "Write every state's row, as CSV.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find an MDP's optimal values and policy, with a proven bound on the error."""
    from regretless.formats.mdp.policies import read_policy
    from regretless.formats.tables import write_table
    from regretless.formats.tables.sheets import BINARY_ENDINGS
    from regretless.models.tabular import MDP
    from regretless.planning.exact.policies import by_step
    from regretless.planning.solve import evaluate, solve
    from regretless.report.solution import SolutionTable

    if out:
        if out.suffix.lower() in (*BINARY_ENDINGS, ".gz", ".json"):
            raise InputError(f"--out writes CSV; give a name that ends in .csv, not {out.name}")
        check_file(out, overwrite, [Path(model), policy, *map(Path, instance or [])])
    if policy_columns and not policy:
        raise InputError("--policy-column needs --policy")
    options: Any = {
        "discount": discount,
        "horizon": horizon,
        "average": average,
        "reach": reach,
        "until": until,
        "avoid": avoid,
        "minimize": minimize,
        "reward": reward,
        "limits": _limits(limit or []) or None,
        "start": start,
        "method": method,
        "tolerance": tolerance,
        "max_iterations": max_iterations,
        "threads": threads,
    }
    if logged:
        given = {name for name, value in options.items() if value is not None}
        others = average or given - {"discount", "average"}
        if discount is None or others or policy or q_values or layout or settings:
            raise InputError("--logged takes a --discount, and no other criterion or method")
        return _solve_log(
            model, discount, reward_range, named_columns(columns), sheet, out, as_json
        )
    if reward_range:
        raise InputError("--reward-range needs --logged")
    further = list(options["limits"] or ())
    if instance or Path(model).suffix.lower() == ".rddl" or any(Path(model).glob("*.rddl")):
        if layout or settings or columns or sheet:
            raise InputError("an RDDL instance takes no --layout, --set, --column or --sheet")
        problem, use = _rddl([model, *(instance or [])], options), None
        discount, model = options["discount"], " ".join([model, *(instance or [])])
    else:
        named = named_columns(columns)
        paid = reward or (None if reach is None else "steps")
        problem, use = _opened(model, layout, settings or [], named, sheet, further, paid)
    uses = {"columns": (model, use)} if use else {}
    if not isinstance(problem, MDP) and (policy or q_values):
        raise InputError(f"{model} has no table, so it takes neither --policy nor --q-values")
    if discount is horizon is reach is until is avoid is problem.discount is None and not average:
        raise InputError(
            "give --discount (1 for the total reward), --horizon, --average, --reach or --until"
        )
    if start is not None and isinstance(problem, MDP):
        with located("--start"):
            states = problem.mask(start)
        options["start"] = states / max(states.sum(), 1)
    chosen = None
    if policy:
        changes, use = read_policy(policy, problem, named_columns(policy_columns))
        with located(policy):
            chosen = by_step(problem, changes, options["horizon"])
        uses["policy_columns"] = str(policy), use
    with located(model):
        found = (
            solve(problem, **options) if chosen is None else evaluate(problem, chosen, **options)
        )
    listing = SolutionTable.of(found, q_values, is_optimal=chosen is None)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_table(out, *listing.every_step())
    if as_json:
        print_json(listing.content() | {key: asdict(use) for key, (_, use) in uses.items()})
    else:
        for file, use in uses.values():
            note(f"{Path(file).name}: {use}")
        _show(model, listing)
    _note_the_rest(out, len(listing.values), as_json)


def _note_the_rest(out: Path | None, states: int, as_json: bool) -> None:
    if out:
        note(f"Wrote {out}")
    elif states > SHOWN_STATES and not as_json:
        note(f"These are the first {SHOWN_STATES} states; --out FILE.csv writes them all.")


def _limits(options: list[str]) -> dict[str, float]:
    parts = [option.rpartition("=") for option in options]
    try:
        if all(name.strip() for name, _, _ in parts):
            return {name.strip(): float(most) for name, _, most in parts}
    except ValueError:
        pass
    raise InputError(f"--limit: should be NAME=NUMBER, not {' '.join(options)!r}")


def _solve_log(
    file: str,
    discount: float,
    reward_range: tuple[float, float] | None,
    columns: dict[str, str],
    sheet: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from regretless.estimates import rounded
    from regretless.formats.mdp.transitions import LOG_ROLES, log_of
    from regretless.formats.tables import read_table, write_table
    from regretless.planning.logged import solve_log
    from regretless.report.solution import log_content, log_rows, log_summary

    table = read_table(file, LOG_ROLES, columns, sheet)
    log = log_of(table)
    with located(file):
        found = solve_log(log, discount=discount, reward_range=reward_range)
    header, rows = log_rows(found, log.costs)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_table(out, header, rows)
    if as_json:
        print_json(log_content(found) | {"discount": discount, "columns": asdict(table.use())})
    else:
        note(f"{Path(file).name}: {table.use()}")
        shown = ([*row[:2], *map(rounded, row[2:])] for row in rows[:SHOWN_STATES])
        print_table(header, shown, f"{file}: {len(table):,} steps, discount {discount:.12g}")
        print(*log_summary(found), sep="\n")
    _note_the_rest(out, len(rows), as_json)


def _rddl(sources: list[str], options: dict[str, Any]) -> Any:
    """An instance's table. Options that name no criterion get the instance's.

    A fluent in a set of states, such as `dry` or `level=3`, is the label of all where it holds.
    """
    from regretless.rddl.exact.table import tabulate
    from regretless.rddl.reading.files import parse
    from regretless.rddl.reading.grounding import ground

    lifted = parse(*sources)
    others = (options[name] for name in ("discount", "reach", "until", "avoid"))
    if all(value is None for value in others) and not options["average"]:
        options["discount"] = lifted.discount
        if options["horizon"] is None and math.isfinite(lifted.horizon):
            options["horizon"] = lifted.horizon
    network = ground(lifted, options["horizon"] or 1000)
    if network.unbounded:
        cause = f"no limit was found for {', '.join(network.unbounded):.80}"
        if options["horizon"] is None:
            raise InputError(f"{sources[0]}: {cause}, so it can be solved only to a --horizon")
        note(f"As {cause}, values are exact only at the steps where a state can be reached.")
    table = tabulate(network.guarded)
    asked = " ".join(options[name] or "" for name in ("reach", "until", "avoid", "start"))
    for variable, (word, shift, mask) in zip(
        network.variables, table.states.layout[:, :3], strict=True
    ):
        if variable.name in asked:
            numbers = table.states.keys[: table.mdp.states, word] >> shift & mask
            for number, value in enumerate(variable.values):
                name = variable.name if value is True else f"{variable.name}={value}"
                if name in asked:
                    table.mdp.labels[name] = numbers == number
    return table.mdp


def _opened(
    model: str,
    layout: str | None,
    settings: list[str],
    columns: dict[str, str],
    sheet: str | None,
    further: list[str],
    reward: str | None,
) -> tuple[Any, Any]:
    """An `MDP` or the implicit model of an environment, and a file's `ColumnUse`."""
    import gymnasium

    from regretless.envs.registry import ENVIRONMENTS
    from regretless.formats.mdp import read_mdp_and_columns
    from regretless.planning.solve import exact_model

    if Path(model).is_file() or (Path(model).suffix and ":" not in model):
        if settings:
            raise InputError(f"{model}: a file takes no --set")
        return read_mdp_and_columns(model, layout, columns, sheet, further, reward)
    if layout:
        raise InputError(f"{model}: only a .npz file has a layout")
    if columns or sheet:
        raise InputError(f"{model}: is no table; a policy's headings go in --policy-column")
    if model.lower() in ENVIRONMENTS:
        spec = spec_from(model.lower(), settings)
    elif model.partition(":")[2].isidentifier():
        spec = spec_from(model, settings)
    elif model in gymnasium.registry or ":" in model:
        spec = spec_from("gymnasium", [*settings, f"id={model}"])
    else:
        files = map(str, Path(model).parent.glob("*.*"))
        near = get_close_matches(model, [*files, *ENVIRONMENTS, *gymnasium.registry], 1)
        guess = f"; did you mean {near[0]!r}?" if near else ""
        raise InputError(f"{model}: not a file, a Gymnasium id or a kind of environment{guess}")
    env = ENVIRONMENTS.build(spec)
    return exact_model(env), None


def _show(model: str, listing: Any) -> None:
    facts, size = listing.facts, max(map(abs, filter(math.isfinite, listing.values)), default=0)
    magnitude = math.floor(math.log10(max(size, facts["error_bound"] * 1e6))) if size else 6
    decimals = min(max(6 - magnitude, 0), 30)

    relative = facts["relative_error_bound"]
    form = f"z,.{decimals}f" if relative is None else "z,.7g"

    def shown(cell: object) -> object:
        return format(cell, form) if isinstance(cell, float) else cell

    header, rows = listing.first_step()
    print_table(
        header, ([*map(shown, row)] for row in islice(rows, SHOWN_STATES)), listing.title(model)
    )
    for name in ("start_value", "gain"):
        if facts.get(name) is not None:
            print(f"{name.replace('_', ' ').capitalize()}: {shown(facts[name])}")
    for name, cost in facts.get("expected_costs", {}).items():
        print(f"Expected {name}: {cost:z,.7g}; one more is worth {facts['multipliers'][name]:,.4g}")
    kind, error = (
        ("Error", facts["error_bound"]) if relative is None else ("Relative error", relative)
    )
    print(f"{kind} at most {error:.2g}, by {facts['method'].replace('-', ' ')}.")
