"""A river's surveys in a file of their own: a row for each reach and year."""

import re
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches

import numpy as np

from regretless.envs.river.local import ACTIONS, BOTH, ERADICATE, NOTHING, RESTORE
from regretless.envs.river.management.survey import (
    MOST_HABITATS,
    PRESENT,
    UNRECORDED,
    UNSURVEYED,
    History,
)
from regretless.errors import InputError
from regretless.formats.files import File
from regretless.formats.rivers import (
    ID_HEADINGS,
    TAMARISK,
    RiverTable,
    count_roles,
    loose,
    plant_counts,
    whole_number,
)
from regretless.formats.tables import Table, read_table
from regretless.formats.tables.columns import MISSING, Column
from regretless.formats.tables.roles import ColumnUse, Named, Role

OWN_ROLES = "year", TAMARISK, "cover", "present", "native", "native_cover", "empty", "treatment"
"""Those that a river's file does not play when there is a file of surveys."""
MOST_YEARS = 100
"""From the first survey to the last."""
_YEAR = re.compile(r"(?<![\d.])(?:19|2[01])\d\d(?!\d)|(?<=\d\.)(?:19|2[01])\d\d$")
_FOUND = dict.fromkeys(["yes", "y", "true", "t", "present"], True)
_FOUND |= dict.fromkeys(["no", "n", "false", "f", "absent"], False)
_PERCENT = re.compile("%|percent|pct", re.IGNORECASE)
_TREATMENTS = {name: action for action, name in enumerate(ACTIONS)}
_TREATMENTS |= dict.fromkeys([*MISSING, "no", "untreated", "no treatment"], NOTHING)
_TREATMENTS |= {"eradicated": ERADICATE, "restored": RESTORE, "both": BOTH}


@dataclass(frozen=True, eq=False)
class Surveys:
    """A river with its surveys, and how they were read."""

    river: RiverTable
    columns: ColumnUse
    measure: str
    """"counts", "percent cover", "cover as a share of 1" or "yes or no"."""
    set_aside: int
    """The treatments recorded in or after the last surveyed year, which is the one to plan."""


def _roles(species: str, id_heading: str) -> list[Role]:
    tamarisk, *others = count_roles(species)

    def measure(name: str, *words: str) -> Role:
        owners = dict.fromkeys([TAMARISK, species])
        headings = [f"{owner}_{word}" for owner in owners for word in (name, *words)]
        return Role(name, (*words, *headings), "numbers", required=False, instead_of=TAMARISK)

    percent = "percent_cover", "pct_cover", "cover_pct", "cover_percent", "cover (%)", "% cover"
    ids = id_heading, "reach_id", *ID_HEADINGS, "site"  # a bare "id" may number the rows
    return [
        Role("reach", tuple(sorted(ids, key=lambda name: name.lower() == "id")), exported=True),
        Role("year", ("survey_year", "date", "survey_date"), required=False, exported=True),
        replace(tamarisk, required=True),
        measure("cover", *percent, "cover %", "percent", "pct", "%", "(%)"),
        measure("present", "presence", "found", "detected"),
        *others,
        Role("native_cover", tuple(f"native_{word}" for word in percent), "numbers", False),
        Role("treatment", ("action",), required=False, hints=("treated", "management", "control")),
        Role("habitats", holds="numbers", required=False, exported=True),
        Role("species", ("taxon", "scientific_name", "common_name"), required=False, exported=True),
    ]


def read_surveys(
    path: File, river: RiverTable, *, columns: Named | None = None, sheet: str | None = None
) -> Surveys:
    """The river with the surveys of a file. Without a column of years, they are of one year."""
    table = read_table(path, _roles(river.species, river.columns.used["reach"]), columns, sheet)
    _refuse_several_species(table["species"])
    reach, year = _reaches(table["reach"], river), _years(table)
    _refuse_repeats(table, river, reach, year)
    river = _with_habitats(river, table["habitats"], reach)
    counts, measure = _counts(table, river.survey.habitats[reach], river.assumed[reach])
    treatments = _treatments(table["treatment"])

    surveyed = counts[:, 0] != UNSURVEYED
    if not surveyed.any():
        raise InputError(f"{table.header_place}: no row says what was found")
    first, last = int(year[surveyed].min()), int(year[surveyed].max())
    if last - first >= MOST_YEARS:
        row = int(np.where(surveyed, np.abs(year - np.median(year)), 0).argmax())
        raise table["year"].error(row, f"the surveys may span {MOST_YEARS} years at most")
    kept, shape = (first <= year) & (year <= last), (last - first + 1, len(river.ids))
    history = History(first, np.full((*shape, 2), UNSURVEYED), np.full(shape, UNRECORDED))
    entries = year[kept] - first, reach[kept]
    history.counts[entries], history.treatments[entries] = counts[kept], treatments[kept]
    survey = river.survey.with_history(history)
    if "year" not in table:
        survey = replace(survey, history=None)
    set_aside = int(np.count_nonzero(treatments[year >= last]))
    return Surveys(replace(river, survey=survey), table.use(), measure, set_aside)


def _refuse_several_species(column: Column) -> None:
    """Another plant's row says nothing of the invader, not even that it is absent."""
    rows = {loose(name): row for row, name in enumerate(column.texts())}
    if len(named := [name for name in rows if name not in MISSING]) > 1:
        raise column.error(
            rows[named[1]],
            f"the rows are of several species, such as {named[0]!r} and {named[1]!r}; keep the "
            "invader's, with 0 where it was not found, or give --survey-column species=",
        )


def _reaches(column: Column, river: RiverTable) -> np.ndarray:
    """Per row, its reach. Another letter case, or a thousands separator, will do if it is clear."""
    exact = {name: reach for reach, name in enumerate(river.ids)}
    alike: dict[str, list[int]] = {}
    for name, reach in exact.items():
        alike.setdefault(loose(name), []).append(reach)
    reaches = np.empty(len(column), np.int64)
    for row, name in enumerate(column.ids()):
        number = whole_number(name) if river.numbered else None
        fits = [exact[name]] if name in exact else alike.get(number or loose(name), [])
        if len(fits) != 1:
            nearest = get_close_matches(name, river.ids, n=1)
            advice = f"; did you mean {nearest[0]!r}?" if nearest else ""
            cause = f"the river has no reach {name!r}{advice}" if name else "should be a reach's id"
            raise column.error(row, cause)
        reaches[row] = fits[0]
    return reaches


def _with_habitats(river: RiverTable, column: Column, reach: np.ndarray) -> RiverTable:
    """The surveys may give the habitats that the river's file lacks, and must agree with it."""
    stated, habitats, assumed = column.counts(), river.survey.habitats.copy(), river.assumed.copy()
    column.require(
        ~((stated < 1) | (stated > MOST_HABITATS)), f"should be from 1 to {MOST_HABITATS}"
    )
    for row in np.flatnonzero(~np.isnan(stated)).tolist():
        own = reach[row]
        if not assumed[own] and stated[row] != habitats[own]:
            raise column.error(row, f"this reach has {habitats[own]} habitats, not {stated[row]:g}")
        habitats[own], assumed[own] = stated[row], False
    survey = replace(
        river.survey, habitats=habitats, counts=np.full((len(habitats), 2), UNSURVEYED)
    )
    return replace(river, survey=survey, assumed=assumed)


def _years(table: Table) -> np.ndarray:
    if "year" not in table:
        _refuse_unread_years(table)
        return np.zeros(len(table), np.int64)
    column = table["year"]
    found = [_YEAR.findall(whole_number(cell) or cell) for cell in column.ids()]
    is_one = np.array([len(years) == 1 for years in found])
    column.require(is_one, "should be a year of four digits, or a date with one")
    year = np.array([int(years[0]) for years in found])
    # Made-up surveys may run on into the future, but a year alone there is a slip.
    is_slip = (year > date.today().year) & (year > year.min()) & ~np.isin(year - 1, year)
    column.require(~is_slip, "should not be in the future")
    return year


def _refuse_unread_years(table: Table) -> None:
    if "year" not in table.match.named:
        role = Role("year", hints=("yr", "date", "season", "when"))
        near = [table.sheet.headings[at] for at in table.match.unmatched()]
        if near := list(filter(role.resembles, near)):
            raise InputError(f"{table.header_place}: {table.match.question('year', near)}")


def _refuse_repeats(table: Table, river: RiverTable, reach: np.ndarray, year: np.ndarray) -> None:
    rows: dict[tuple[int, int], int] = {}
    for row, key in enumerate(zip(reach.tolist(), year.tolist(), strict=True)):
        if (first := rows.setdefault(key, row)) != row:
            column = table["reach"]
            when = f" in {key[1]}" if key[1] else ", and there is no column 'year'"
            cause = f"{river.ids[key[0]]!r} is counted twice{when}; the other is on"
            raise column.error(row, f"{cause} {column.line(first)}")


def _counts(table: Table, habitats: np.ndarray, assumed: np.ndarray) -> tuple[np.ndarray, str]:
    """Per row, its (tamarisk, native) counts; and the measure that they came from."""
    role = next(role for role in (TAMARISK, "cover", "present") if role in table)
    column = table[role]
    cells = np.array([cell.lower() for cell in column.texts()], object)
    filled = np.array([cell not in MISSING - {"none"} for cell in cells])
    for row in np.flatnonzero(cells == "none").tolist():
        raise column.error(row, "write 0 if none was found, and nothing if nobody looked")
    if role == "present" or (role == TAMARISK and any(cell in _FOUND for cell in cells)):
        words = _FOUND | {"1": True, "0": False, "1.0": True, "0.0": False}
        column.require(~filled | [cell in words for cell in cells], "should be yes or no")
        found = [PRESENT if words.get(cell) else 0 for cell in cells]
        tamarisk = np.where(filled, found, UNSURVEYED)
        return np.column_stack([tamarisk, np.full(len(table), UNSURVEYED)]), "yes or no"
    if role == TAMARISK and not any("%" in cell for cell in cells):
        numbers = column.numbers(0)
        for row in np.flatnonzero((numbers % 1 > 0) | (numbers > habitats)).tolist():
            fault = "no whole number" if numbers[row] % 1 else "more than the reach's"
            fault += "" if numbers[row] % 1 else f" {habitats[row]} habitats"
            advice = f'if this is cover, give --column "cover={column.heading}"'
            raise column.error(row, f"{numbers[row]:g} is {fault}; {advice}")
        return plant_counts(table, habitats, assumed), "counts"

    natives = table["native_cover" if "native_cover" in table else "native"]
    numbers, marked = natives.percentages()
    numbers = np.nan_to_num(numbers)
    may_count = numbers.any() and ((numbers <= habitats) & (numbers % 1 == 0)).all()
    if may_count and "native_cover" not in table and not marked.any():
        raise InputError(
            f"{table.header_place}: {natives.heading!r} may be counts, beside cover; if it is "
            f'cover too, give --column "native_cover={natives.heading}", or else --column native='
        )
    _refuse_two_readings(column, habitats * (role == TAMARISK), column)
    _refuse_two_readings(natives, habitats * ("native_cover" not in table), natives, column)
    (cover, native_cover), measure = _shares(column, natives)
    for row in np.flatnonzero(np.isnan(cover) & ~np.isnan(native_cover)).tolist():
        raise natives.error(row, f"a surveyed reach needs its {column.heading!r} too; 0 if none")
    tamarisk = np.where(cover > 0, np.maximum(np.floor(cover * habitats + 0.5), 1), cover)
    native = np.minimum(np.floor(native_cover * habitats + 0.5), habitats - tamarisk)
    counts = np.nan_to_num(np.column_stack([tamarisk, native]), nan=UNSURVEYED)
    return counts.astype(np.int64), measure


def _refuse_two_readings(column: Column, most_count: np.ndarray, *beside: Column) -> None:
    """Beside 35%, a plain 40 is 40%. But 0.4 may have lost its % format, and 3 may be a count."""
    if not any(other.percentages()[1].any() for other in beside):
        return
    numbers, marked = column.percentages()
    plain = np.where(marked, 0, np.nan_to_num(numbers))
    may_be_shares = (plain <= 1).all()
    if may_be_shares or ((plain <= most_count) & (plain % 1 == 0)).all():
        for row in np.flatnonzero(plain > 0).tolist():
            other = f"{100 * plain[row]:g}%" if may_be_shares else "a count"
            cause = f"{plain[row]:g} may be {plain[row]:g}% or {other}"
            raise column.error(row, f"{cause}; give it a % sign like the other cells")


def _shares(cover: Column, natives: Column) -> tuple[list[np.ndarray], str]:
    """Cover from 0 to 1, and the measure that its plain numbers were taken for."""
    columns = cover, natives
    numbers, marked = zip(cover.percentages(), natives.percentages(), strict=True)
    plain = np.concatenate([own[~mark] for own, mark in zip(numbers, marked, strict=True)])
    as_shares = (plain % 1 > 0).any() and not (plain > 1).any()
    as_shares &= not (marked[0].any() or _PERCENT.search(cover.heading))
    shares = []
    for column, own, mark in zip(columns, numbers, marked, strict=True):
        shares.append(np.where(mark | as_shares, own, own / 100))
        column.require(~((shares[-1] < 0) | (shares[-1] > 1)), "should be from 0 to 100%")
    return shares, "cover as a share of 1" if as_shares else "percent cover"


def _treatments(column: Column) -> np.ndarray:
    spelt = [re.sub(r"[&+]", " and ", cell.lower()).replace("_", " ") for cell in column.texts()]
    actions = np.array([_TREATMENTS.get(" ".join(cell.split()), -1) for cell in spelt])
    column.require(actions >= 0, f"should be empty or one of {', '.join(map(repr, ACTIONS))}")
    return actions
