"""Logged bandit decisions: a table, a log of Vowpal Wabbit, or the journal of a service."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any

import numpy as np

from regretless.bandits.offline.log import Log
from regretless.errors import InputError, located, unknown
from regretless.estimates import counted
from regretless.formats.files import File
from regretless.formats.tables import Table, read_table
from regretless.formats.tables.columns import MISSING, Column, read_columns
from regretless.formats.tables.features import FeatureRows, feature_values, json_values
from regretless.formats.tables.roles import ColumnUse, Named, Role, plain
from regretless.formats.vowpal_wabbit import is_vowpal_wabbit, read_examples
from regretless.serve import journal

ROLES = (
    Role("arm", ("item_id", "action")),
    Role("reward", ("click", "rewards"), "numbers"),
    Role("cost", ("costs", "loss"), "numbers", required=False, instead_of="reward"),
    Role(
        "propensity",
        ("propensity_score", "action_prob", "pscore", "probability", "prob", "logging_prob"),
        "numbers",
        required=False,
        hints=(
            "p",
            "ps",
            "pi",
            "pr",
            "prop",
            "proba",
            "probs",
            "logprob",
            "probabilit",
            "chance",
            "ipw",
            "ips",
        ),
    ),
    Role("new_arm", ("new_action", "target_action"), required=False, exported=True),
    Role(
        "new_probability",
        ("new_prob", "new_propensity", "target_prob", "target_probability"),
        "numbers",
        required=False,
        exported=True,
    ),
    Role(
        "decision_id",
        ("event_id", "impression_id", "request_id", "id"),
        required=False,
        exported=True,
    ),
)
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|</?(b|i|em|strong)>|&nbsp;|\*\*|[\s\x00-\x1f\u200b]|\.$")
"""What an arm's name picks up when it is pasted: colour codes, markup, spaces or a full stop."""


@dataclass(frozen=True)
class LogFile:
    """A log, and what became of its file."""

    log: Log
    description: str
    columns: ColumnUse | None = None
    features: list[str] = field(default_factory=list)
    """The headings of a table's features."""
    policies: dict[str, Any] = field(default_factory=dict)
    """By heading, the new policies that a table holds, as `Log.evaluate` takes them."""
    undeclared: list[str] = field(default_factory=list)
    """The headings that could be features, if none was named."""
    warnings: list[str] = field(default_factory=list)


def read_log(
    path: File,
    *,
    features: str | Iterable[str] = (),
    columns: Named | None = None,
    sheet: str | None = None,
    exact_names: bool = False,
    min_propensity: float | None = None,
) -> Log:
    """A table of `arm,reward[,propensity]`, a text log of Vowpal Wabbit, or a service's journal.

    `features` are the headings of what a table's policy knew before each decision, or patterns such
    as `"user_*"`. Two arms such as `Offer` and `offer.` are refused, unless `exact_names`.
    """
    options = features, columns, sheet, exact_names, min_propensity
    return read_log_file(path, *options, full_contexts=True).log


def read_log_file(
    path: File,
    features: str | Iterable[str] = (),
    columns: Named | None = None,
    sheet: str | None = None,
    exact_names: bool = False,
    min_propensity: float | None = None,
    full_contexts: bool = False,
) -> LogFile:
    """What `read_log` reads, with an account of it, and with `Log.full_contexts` on request."""
    patterns = [features] if isinstance(features, str) else list(features)
    reader = _read_journal if journal.is_journal(path) else None
    if reader := reader or (_read_vowpal_wabbit if is_vowpal_wabbit(path) else None):
        if columns or sheet or set(patterns) - {"*"}:
            raise InputError(f"{path}: is no table, so it has no columns or sheets to choose")
        return reader(path, min_propensity)
    table = read_table(path, ROLES, columns, sheet)
    return _read_table(table, patterns, exact_names, min_propensity, full_contexts)


def _read_journal(path: File, min_propensity: float | None) -> LogFile:
    """The decisions before the first that waits for its reward.

    Clicks come sooner than the zeros of timeouts, so the later rewards would be a biased sample.
    """
    every = list(journal.read_log(path))
    rows = list(takewhile(lambda row: row.reward is not None, every))
    if not rows:
        cause = "its first decision still waits for a reward" if every else "it has no decision"
        raise InputError(f"{path}: {cause}")
    contexts, rewards = [row.context for row in rows], np.array([row.reward for row in rows])
    low, high = journal.reward_range(path)  # earlier rewards may have had a wider one
    with located(path):
        log = Log(
            [row.arm for row in rows],
            rewards,
            [row.probability for row in rows],
            contexts=contexts if any(contexts) else None,
            available=[row.available for row in rows],
            min_propensity=min_propensity,
            bounds=(min(low, rewards.min()), max(high, rewards.max())),
        )
    log.present_arms = journal.present_arms(path)
    description = f"A journal, with {counted(sum(row.timed_out for row in rows), 'timeout')}."
    return LogFile(log, description + _left_out(len(every) - len(rows)))


def _left_out(decisions: int) -> str:
    sentence = f" Left out {counted(decisions, 'decision')}, from the first that is pending."
    return sentence if decisions else ""


def _read_vowpal_wabbit(path: File, min_propensity: float | None) -> LogFile:
    examples = read_examples(path)
    with located(path):
        log = Log(
            examples.arms,
            examples.costs,
            examples.probabilities,
            contexts=examples.contexts if any(examples.contexts) else None,
            available=examples.available,
            arm_features=examples.arm_features,
            costs=True,
            min_propensity=min_propensity,
        )
    description = f"A log of Vowpal Wabbit, in the format {examples.format}."
    if examples.unlabelled:
        description += f" Left out {counted(examples.unlabelled, 'example')} without a label."
    return LogFile(log, description)


def read_policy(path: File, log: Log) -> Any:
    """A table with a row for each decision: an `arm`, or a column of probabilities for each arm."""
    with suppress(InputError):
        return read_table(path, [Role("arm", ("action", "new_arm"))])["arm"].ids()
    roles = [Role(str(arm), holds="numbers", exported=True) for arm in log.names]
    table = read_table(path, roles)
    return {arm: table[str(arm)].numbers() for arm in log.names}


def _read_table(
    table: Table,
    patterns: list[str],
    exact_names: bool,
    min_propensity: float | None,
    full_contexts: bool,
) -> LogFile:
    others = _OtherColumns(table)
    posted, offers = others.take_json("context"), others.take_json("available")
    numbering: dict[str, int] = {}
    arms = table["arm"].labels(numbering)
    names = list(numbering)
    if not exact_names:
        _refuse_slips(table["arm"], names, arms)
    costs = "cost" in table
    rewards, propensities = table["cost" if costs else "reward"].numbers(), None
    if "propensity" in table:
        propensities = table["propensity"].numbers()
        valid = (propensities > 0) & (propensities <= 1)
        table["propensity"].require(valid, "should be a probability above 0 and at most 1")
    elif "propensity" not in table.match.named:
        _refuse_unused_propensities(table, len(names))
    warnings = _check_ids(table, arms)
    features = _feature_columns(others, patterns, arms, rewards)
    shown = _feature_columns(others, ["*"], arms, rewards) if full_contexts and not patterns else {}
    chosen, available = np.array(names, object)[arms].tolist(), None
    if offers:
        chosen, available = _available(table["arm"], offers)
    with located(table.sheet.place()):
        log = Log(
            chosen,
            rewards,
            propensities,
            contexts=_contexts(posted, features),
            available=available,
            costs=costs,
            min_propensity=min_propensity,
        )
        log.full_contexts = _contexts(posted, shown) if shown else None
    policies: dict[str, Any] = {}
    if "new_arm" in table:
        policies[table["new_arm"].heading] = table["new_arm"].ids()
    if "new_probability" in table:
        policies[table["new_probability"].heading] = table["new_probability"].numbers()
    use, headings = table.use(), [*features, *shown]
    ignored = [one for one in use.ignored if one not in (*headings, *others.used.values())]
    use = ColumnUse(use.used | others.used, ignored, use.sheet)
    description = f"{use}{_left_out(len(others.kept) - len(table))}"
    if headings:
        description += f" {'Shown to policies' if shown else 'Features'}: {listed(headings)}."
    undeclared = [] if patterns or posted else list(others.headings.values())
    return LogFile(log, description, use, headings, policies, undeclared, warnings)


def listed(headings: list[str]) -> str:
    """The first few headings, for a message."""
    more = len(headings) - 20
    return ", ".join(map(repr, headings[:20])) + f" and {more} more" * (more > 0)


class _OtherColumns:
    """A table's columns that could be features, and those of a journal that was exported.

    An export has a column `timed_out`. Like its journal, it ends at the first pending decision.
    """

    def __init__(self, table: Table) -> None:
        self.table, self.kept = table, np.ones(len(table), bool)
        places = sorted([*table.match.unmatched(), *table.match.found.get("decision_id", ())])
        headings = {at: table.sheet.headings[at] for at in places}
        self.headings = {
            at: one for at, one in headings.items() if one and not one.startswith("Unnamed: ")
        }
        self.used: dict[str, str] = {}
        self._places = {plain(one): at for at, one in self.headings.items()}
        if {"context", "available", "timedout"} <= self._places.keys() and "reward" in table:
            self.kept = np.logical_and.accumulate(~np.isnan(table["reward"].numbers(math.nan)))
            if not self.kept[0]:
                raise table["reward"].error(0, "the first decision still waits for a reward")
            table.drop(~self.kept)
            for name in {"id", "time", "context", "timedout"} & self._places.keys():
                del self.headings[self._places[name]]

    def read(self, places: list[int]) -> list[Column]:
        return [column.take(self.kept) for column in read_columns(self.table.sheet, places)]

    def take_json(self, name: str) -> list[Any] | None:
        """The values of a column of that name, if it holds JSON. It is then no feature."""
        if name not in self._places:
            return None
        (column,) = self.read([self._places[name]])
        if values := json_values(column):
            self.used[name] = column.heading
            self.headings.pop(self._places[name], None)
        return values


def _contexts(posted: list[Any] | None, features: dict[str, list[Any]]) -> Sequence[Any] | None:
    """Each row's context in JSON, with its features. A vector's entries are named from 0."""
    if not features:
        return posted if posted and any(posted) else None
    rows = FeatureRows(features)
    if not posted:
        return rows
    named = (
        {str(at): value for at, value in enumerate(one)} if isinstance(one, list) else one or {}
        for one in posted
    )
    return [rows[row] | one for row, one in enumerate(named)]


def _available(column: Column, offers: list[Any]) -> tuple[list[str], list[list[str]]]:
    """Each row's arm, as the list of those on offer spells it, and that list."""
    lists = [list(map(str, offer or ())) for offer in offers]
    spellings = zip(column.texts(), column.ids(), lists, strict=True)
    arms = [text if text in offer else name for text, name, offer in spellings]
    valid = np.array([arm in offer for arm, offer in zip(arms, lists, strict=True)])
    column.require(valid, "should be among the row's available arms")
    return arms, lists


def _check_ids(table: Table, arms: np.ndarray) -> list[str]:
    """Refuse decisions that are logged twice. An id that recurs with other arms gets a warning."""
    if "decision_id" not in table:
        return []
    column = table.columns_for("decision_id")[0]
    ids, first = column.texts(), dict[str, int]()
    firsts = np.array([first.setdefault(one, row) for row, one in enumerate(ids)])
    repeats = firsts != np.arange(len(ids))
    repeats &= [one.lower() not in MISSING for one in ids]
    if not repeats.any() or len(first) <= arms.max() + 1:  # so few can only name something else
        return []
    row, count = int(repeats.argmax()), counted(int(repeats.sum()), "row")
    if (arms == arms[firsts])[repeats].all():
        raise column.error(
            row,
            f"{ids[row]!r:.80} is also the id of {column.line(firsts[row])}, and in {count} an id "
            "and its arm recur; keep one row for each decision, or give --column decision_id= if "
            "this column does not identify decisions",
        )
    return [
        f"{column.heading!r} repeats an earlier id in {count}, first in {column.line(row)}; "
        "every row counts as a decision of its own"
    ]


def _feature_columns(
    others: _OtherColumns, patterns: list[str], arms: np.ndarray, rewards: np.ndarray
) -> dict[str, list[Any]]:
    """By heading, the columns named, and those that fit a pattern and may precede the decision."""
    headings, named, fitting = others.headings, set(), set()
    for pattern in patterns:
        exact = {at for at, one in headings.items() if plain(one) == plain(pattern)}
        found = {at for at, one in headings.items() if fnmatchcase(one.lower(), pattern.lower())}
        if not (exact or found or pattern == "*" or plain(pattern) in others.used):
            raise InputError(
                f"{others.table.header_place}: {unknown('feature', pattern, headings.values())}"
            )
        named |= set() if "*" in pattern else exact
        fitting |= found or exact
    positions, features = sorted(named | fitting), {}
    for at, column in zip(positions, others.read(positions), strict=True):
        values = feature_values(column)
        if at in named or not _follows_decision(values, arms, rewards):
            features[column.heading] = values
    return features


def _follows_decision(values: list[Any], arms: np.ndarray, rewards: np.ndarray) -> bool:
    """Whether a column only describes the chosen arm, or is filled only where there is a reward.

    Such a column, as a price or the time of a click, would give the outcome away.
    """
    pairs = len(set(zip(values, arms.tolist(), strict=True)))
    if pairs == arms.max() + 1 <= len(arms) / 10 and len(set(values)) > 1:
        return True
    paid, filled = rewards != 0, np.fromiter(map(bool, values), bool)
    return bool(paid[filled].all() and paid.mean() ** filled.sum() < 1e-9)


def _refuse_slips(column: Column, names: list[str], arms: np.ndarray) -> None:
    """Refuse a row of totals, a missing number, and one arm under two spellings."""

    def row_of(arm: int) -> int:
        return int(np.argmax(arms == arm))

    if column.ends_in_total():
        raise column.error(len(arms) - 1, "this is a row of totals, not a decision; delete it")
    words = [arm for arm, name in enumerate(names) if not name.isdigit()]
    if len(words) == 1 < len(names) - 1 and names[words[0]].lower() in MISSING - {"none"}:
        raise column.error(
            row_of(words[0]),
            f"the arm is missing; give --exact-names if {names[words[0]]!r} is an arm",
        )
    first: dict[str, int] = {}
    for arm, name in enumerate(names):
        look = _UNSEEN.sub("", unicodedata.normalize("NFKC", name).casefold())
        if (other := first.setdefault(look, arm)) != arm:
            raise column.error(
                row_of(arm),
                f"{name!r} looks like {names[other]!r} of {column.line(row_of(other))}; spell "
                "them alike, or give --exact-names if they are two arms",
            )


def _refuse_unused_propensities(table: Table, arms: int) -> None:
    """Ask about a column, whatever its heading, whose inverses average the number of arms."""
    for column in table.other_columns(_holds_probabilities):
        if _holds_probabilities(column):
            values = column.numbers()
            if np.ptp(values) and math.isclose(np.mean(1 / values), arms, rel_tol=0.2):
                question = table.match.question("propensity", [column.heading])
                raise InputError(f"{table.header_place}: {question}")


def _holds_probabilities(column: Column) -> bool:
    try:
        values = column.numbers()
    except InputError:
        return False
    return bool(values.min() > 1e-100 and values.max() <= 1)
