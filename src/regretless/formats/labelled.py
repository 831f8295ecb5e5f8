"""A labelled table as a contextual bandit (Bietti, Agarwal and Langford 2021)."""

from collections import Counter
from collections.abc import Sequence

from regretless.bandits.contextual.encoding import MOST_VALUES
from regretless.bandits.contextual.problems import Classification
from regretless.errors import InputError, located, unknown
from regretless.formats.tables import read_table
from regretless.formats.tables.columns import read_columns
from regretless.formats.tables.features import FeatureRows, feature_values
from regretless.formats.tables.roles import Role, plain

ROLES = (Role("label", ("class", "target", "y")),)


class LabelledTable(Classification):
    """The rows of a table in random order. The arms are its labels, and the right one pays 1.

    `label` is the heading of their column, unless that is label, class, target or y. Every other
    column is a feature, but for those in `ignore`. A longer run meets the rows again.
    """

    def __init__(
        self,
        *,
        path: str,
        label: str | None = None,
        ignore: Sequence[str] = (),
        sheet: str | None = None,
    ) -> None:
        table = read_table(path, ROLES, None if label is None else {"label": label}, sheet)
        if table["label"].ends_in_total():
            raise table["label"].error(len(table) - 1, "this is a row of totals; delete it")
        labels = table["label"].labels({})
        headings = {at: table.sheet.headings[at] for at in table.match.unmatched()}
        with located(table.header_place):
            for name in ignore:
                if plain(name) not in map(plain, headings.values()):
                    raise unknown("column", name, headings.values())
            skipped = {"", *map(plain, ignore)}  # without a heading, it is a data frame's index
            kept = {at: one for at, one in headings.items() if plain(one) not in skipped}
            if not 0 < len(kept) <= MOST_VALUES:
                raise InputError(
                    f"there should be 1 to {MOST_VALUES:,} features, not {len(kept):,}"
                )
            [(heading, count)] = Counter(kept.values()).most_common(1)
            if count > 1:
                raise InputError(f"{count} columns have the heading {heading!r}")
        columns = read_columns(table.sheet, list(kept))
        features = FeatureRows({column.heading: feature_values(column) for column in columns})
        with located(f"{table.header_place}, column {table['label'].heading!r}"):
            super().__init__(features, labels.tolist())
