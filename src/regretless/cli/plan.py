"""`regretless plan`."""

import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regretless.cli.specs import named_columns
from regretless.cli.terminal import (
    AsJson,
    Columns,
    Out,
    Overwrite,
    Plots,
    Seed,
    SheetName,
    note,
    print_json,
    print_table,
    progress_bar,
    result_folder,
)
from regretless.errors import InputError
from regretless.experiment.folders import (
    LAYER,
    OUTLOOK,
    REPORT,
    TREATMENTS,
    check_file,
    check_results,
    write_results,
)

if TYPE_CHECKING:
    from regretless.envs.river.parameters import Parameters
    from regretless.formats.river_surveys import Surveys
    from regretless.formats.rivers import RiverTable
    from regretless.report.plan_tables import Case

_ROWS_SHOWN, _SURVEYS_SHOWN = 20, 5
_BUDGET_INCREASE = 0.2
_PRICES = (
    "eradication_cost",
    "variable_eradication_cost",
    "restoration_cost",
    "variable_restoration_cost",
    "variable_eradicate_and_restore_cost",
)


class Aim(StrEnum):
    cost = "cost"
    length = "length"


def command(
    river: Annotated[
        Path,
        typer.Argument(metavar="RIVER", help="A table or GIS file of reaches and their links."),
    ],
    budget: Annotated[
        list[float] | None,
        typer.Option(
            metavar="B",
            help="The most to spend in a year. Repeat it to compare budgets; the treatments "
            "are for the first.  [default: the rates file's]",
        ),
    ] = None,
    surveys: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A row for each reach and year. Rates are learnt from it."
        ),
    ] = None,
    rates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rates and costs, in TOML.")
    ] = None,
    species: Annotated[str, typer.Option(metavar="NAME", help="The invader.")] = "tamarisk",
    currency: Annotated[str, typer.Option(metavar="UNIT", help="Such as $ or EUR.")] = "",
    aim: Annotated[
        Aim | None,
        typer.Option(
            help="The least harm plus spending, or the least invaded length.  "
            "[default: cost, unless the rates file prices the invader's harm at 0]"
        ),
    ] = None,
    discount_rate: Annotated[
        float, typer.Option(metavar="R", help="Of later costs, such as 0.03 for 3% a year.")
    ] = 0.0,
    horizon: Annotated[int, typer.Option(metavar="N", help="Years whose costs are added up.")] = 20,
    habitats: Annotated[
        int, typer.Option(metavar="N", help="Habitats in a reach for which the table gives none.")
    ] = 4,
    habitat_length: Annotated[
        float | None,
        typer.Option(metavar="KM", help="Give such a reach a habitat for each KM of its length."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="Simulations of each plan.  [default: 20 to 2000, by size]"),
    ] = None,
    columns: Columns = None,
    sheet: SheetName = None,
    survey_columns: Annotated[
        list[str] | None,
        typer.Option("--survey-column", metavar="ROLE=HEADING", help="--column, for the surveys."),
    ] = None,
    survey_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="--sheet, for the surveys.")
    ] = None,
    out: Out = None,
    plots: Plots = None,
    seed: Seed = 1,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Plan this year's treatment of an invaded river, under a budget."""
    from regretless.envs.river.management.fit import fit_rates
    from regretless.envs.river.management.plan import RiverPlan, check_plan, default_aim, plan_river
    from regretless.formats.river_surveys import OWN_ROLES
    from regretless.formats.rivers import read_ranges, read_rates, read_river
    from regretless.report import plan_files, plan_tables
    from regretless.report.plan import plan_page

    given, ranges = (read_rates(rates), read_ranges(rates)) if rates else ({}, {})
    _check_prices(given, rates, currency.strip())
    scenarios = _scenarios(given, budget)
    chosen_aim: Any = aim.value if aim else default_aim(scenarios[0])
    named, for_surveys = named_columns(columns), named_columns(survey_columns)
    for role in named.keys() & (OWN_ROLES if surveys else ()):
        for_surveys.setdefault(role, named.pop(role))
    table = read_river(
        river,
        habitats,
        columns=named,
        sheet=sheet,
        species=species,
        habitat_length=habitat_length,
        lengths=chosen_aim == "length",
        counts=surveys is None,
    )
    if (survey_columns or survey_sheet) and not surveys:
        raise InputError("--survey-column and --survey-sheet are for the file of --surveys")
    history = _read_surveys(surveys, table, for_surveys, survey_sheet) if surveys else None
    table = history.river if history else table
    check_plan(table.survey, horizon, runs, discount_rate)
    folder, inputs = result_folder(out, river), [river, rates, surveys]
    check_results(folder, "plan", overwrite, inputs)
    for name in OUTLOOK, LAYER:
        check_file(folder / name, overwrite, inputs)

    plans: list[RiverPlan] = []
    with progress_bar(river.name) as show:
        fitting = 0.3 if table.survey.history else 0
        work = fitting + len(scenarios)
        known = fit_rates(
            table.survey, scenarios[0], ranges, lambda done: show(fitting * done, work)
        )
        for parameters in scenarios:
            plan = plan_river(
                table.survey,
                parameters,
                rates=known,
                aim=chosen_aim,
                discount_rate=discount_rate,
                budget_increase=_BUDGET_INCREASE if parameters.budget and not plans else 0,
                horizon=horizon,
                runs=runs,
                seed=seed,
                progress=lambda share: show(fitting + len(plans) + share, work),
            )
            plans.append(plan)

    case = plan_tables.Case(table, plans, history, currency.strip())
    summary, page = plan_files.summary(case, seed), plan_page(river.name, case)
    plan_files.write_outlook_and_layer(folder, case)
    write_results(folder, TREATMENTS, plan_files.treatments(case), summary)
    page.publish(folder, plots)

    if as_json:
        print_json(summary)
    else:
        note(f"{river.name}: {table.columns}")
        if table.coastlines:
            note(f"Left out as coastline: {table.coastlines:,} of its rows.")
        if surveys and history:
            note(f"{surveys.name}, read as {history.measure}: {history.columns}")
        _print(case)
    for warning in plan_tables.warnings(case):
        note(warning)
    layer = f" and {folder / LAYER}" if table.layer else ""
    note(f"Treatments: {folder / TREATMENTS}{layer}\nReport: {folder / REPORT}")


def _read_surveys(
    path: Path, table: "RiverTable", columns: dict[str, str], sheet: str | None
) -> "Surveys":
    """The reader's advice names the options for the river's file, and these have their own."""
    from regretless.formats.river_surveys import read_surveys

    try:
        return read_surveys(path, table, columns=columns, sheet=sheet)
    except InputError as error:
        raise InputError(re.sub(r"--(?=column|sheet)", "--survey-", str(error))) from None


def _print(case: "Case") -> None:
    from regretless.report import plan_tables as tables
    from regretless.report.plan_rates import rate_findings, rate_table

    plan = case.plan
    print(tables.river_facts(case), tables.this_year(case), sep="\n")
    header, rows = tables.treated(case)
    if 0 < len(rows) <= _ROWS_SHOWN:
        print_table(header, rows)
    if plan.larger_budget:
        print(tables.larger_budget(case))
    if plan.survey.surveyed.any() and len(plan.survey_next):
        header, rows = tables.survey_next(case)
        print()
        print_table(header, rows[:_SURVEYS_SHOWN], title="Where to look next")
    print()
    print_table(*tables.comparison(plan), title=tables.cost_title(case))
    print(*tables.verdict(plan), sep="\n")
    if len(case.plans) > 1:
        print()
        print_table(*tables.by_budget(case), title="Cost against budget")
    if plan.rates and plan.rates.prior.names:
        print()
        print_table(*rate_table(plan, plan.rates), title="The rates")
        print(*rate_findings(plan, plan.rates), sep="\n")


def _check_prices(given: dict[str, Any], rates: Path | None, currency: str) -> None:
    """The thesis's prices are near 1, so beside real ones a treatment without a price is free."""
    missing = [name for name in _PRICES if name not in given]
    if missing and currency and missing != list(_PRICES):
        raise InputError(
            f"{rates}: give {', '.join(missing)} in {currency} too; a price above the budget "
            "rules a treatment out"
        )
    if missing and (currency or missing != list(_PRICES)):
        note(f"Not given, and so the thesis's prices of under 1: {', '.join(missing)}.")


def _scenarios(rates: dict[str, Any], budgets: list[float] | None) -> list["Parameters"]:
    from regretless.envs.river.parameters import Parameters

    if not budgets and "budget" not in rates:
        raise InputError("give --budget, the most to spend in a year")
    given = Parameters(**rates)
    return [replace(given, budget=budget) for budget in dict.fromkeys(budgets or [given.budget])]
