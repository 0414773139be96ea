"""A column is defined once. The pandera schemas, the saved results, the bank and the data dictionary follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import inf
from typing import TYPE_CHECKING, Any, Literal

from fairbank.core.thresholds import CONFIDENCE

if TYPE_CHECKING:
    import pandas as pd
    import pandera.pandas as pa

Kind = Literal["text", "count", "number", "flag"]
DTYPES: dict[Kind, Any] = {"text": "str", "count": "Int64", "number": "float64", "flag": "bool"}
BLANKS: dict[Kind, object] = {"text": "", "count": None, "number": float("nan"), "flag": False}
VERDICTS = ("flagged", "cleared", "inconclusive", "untestable")
LOWER_END, UPPER_END = (f"{end} end of its {CONFIDENCE:.0%} interval" for end in ("Lower", "Upper"))
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Column:
    """Counts and numbers may be blank. Counts are never negative."""

    name: str
    kind: Kind
    meaning: str
    heading: str = ""  # a test's columns that have one are listed in the analyst's table
    within: tuple[float, float] | None = None
    among: tuple[str, ...] = ()
    is_key: bool = False  # no two rows agree on all such columns


Table = tuple[Column, ...]


def proportion(name: str, meaning: str, heading: str = "") -> Column:
    """A share or a probability."""
    return Column(name, "number", meaning, heading, within=(0, 1))


def magnitude(name: str, meaning: str, heading: str = "") -> Column:
    return Column(name, "number", meaning, heading, within=(0, inf))


def verdict(name: str, meaning: str, heading: str = "") -> Column:
    return Column(name, "text", meaning, heading, among=VERDICTS)


def conform(columns: "pd.DataFrame | Mapping[str, Any]", table: Table) -> "pd.DataFrame":
    """A frame with exactly the table's columns, in its order and of its types. No columns give no rows."""
    import pandas as pd

    empty = not len(columns.keys())
    return pd.DataFrame(
        {c.name: pd.array([] if empty else columns[c.name], dtype=DTYPES[c.kind]) for c in table}, copy=False
    )


@cache
def schema(table: Table) -> "pa.DataFrameSchema":
    import pandera.pandas as pa

    def typed(column: Column) -> pa.Column:
        checks = [pa.Check.isin(column.among)] if column.among else []
        if bounds := (0, inf) if column.kind == "count" else column.within:
            checks.append(pa.Check.in_range(bounds[0] - _ROUNDING, bounds[1] + _ROUNDING))
        nullable = column.kind in ("count", "number")
        return pa.Column(DTYPES[column.kind], checks, nullable=nullable, description=column.meaning)

    key = [column.name for column in table if column.is_key]
    return pa.DataFrameSchema({c.name: typed(c) for c in table}, unique=key or None, strict=True, ordered=True)


def validate(frame: "pd.DataFrame", table: Table, name: str) -> "pd.DataFrame":
    """Stops a table that breaks its schema from being published. pandera's own message would quote the values."""
    from pandera.errors import SchemaErrors

    try:
        return schema(table).validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        broken = errors.failure_cases[["column", "check"]].astype(str).drop_duplicates()
        rules = "; ".join(f"{column}: {check}" for column, check in broken.to_numpy())
    raise RuntimeError(f"The table of {name} breaks its schema, so it was not published ({rules}).")


SITTING = Column("sitting", "text", "The sitting, named after its folder", "Sitting", is_key=True)
CONTRAST = Column("contrast", "text", "The comparison of two groups", "Comparison", is_key=True)
ITEM_ID = Column("item_id", "text", "The question", "Question", is_key=True)
N_REFERENCE = Column("n_reference", "count", "Candidates of the reference group who are counted here", "Reference n")
N_FOCAL = Column("n_focal", "count", "Candidates of the focal group who are counted here", "Focal n")
MARKS_AVAILABLE = magnitude("marks_available", "The highest mark less the lowest; beta is classed per mark")
MATCHING = Column(
    "matching",
    "text",
    "Whose evidence decided: total, latent, or none where the policy needs a total that cannot serve",
    "Matching",
    among=("", "total", "latent", "none"),
)
