"""Small steps from frames of results to plain values, and from one table's rows to another's."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairbank.core.arrays import Columns, Floats, Ints

Row = dict[str, Any]

GROUPS = ("reference", "focal")
CONTRAST_KEY = ["sitting", "contrast"]
ITEM_KEY = ["sitting", "item_id"]
TEST_KEY = [*CONTRAST_KEY, "item_id"]


def rows(frame: pd.DataFrame) -> list[Row]:
    """Python values, with NaN for a blank count as for a blank number."""
    columns = [column.to_numpy(object, na_value=np.nan).tolist() for _, column in frame.items()]
    names = list(frame.columns)
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def arrays_of(frame: pd.DataFrame) -> Columns:
    return {str(name): values.to_numpy() for name, values in frame.items()}


def grouped(records: Iterable[Row], key: str) -> dict[str, list[Row]]:
    """In order of first appearance."""
    groups = defaultdict(list)
    for record in records:
        groups[record[key]].append(record)
    return dict(groups)


def floats(column: "pd.Series[Any]") -> Floats:
    return column.to_numpy(float, na_value=np.nan)


def look_up(frame: pd.DataFrame, source: pd.DataFrame, key: list[str], columns: list[str]) -> pd.DataFrame:
    """The source's columns for each of the frame's rows."""
    return frame[key].merge(source[key + columns], how="left", on=key)[columns].set_axis(frame.index)


def row_of(frame: pd.DataFrame, source: pd.DataFrame, key: list[str]) -> Ints:
    """The position of the source's row for each of the frame's rows; -1 where it has none."""
    return np.asarray(pd.MultiIndex.from_frame(source[key]).get_indexer(pd.MultiIndex.from_frame(frame[key])))
