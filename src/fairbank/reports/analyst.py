"""The data inside analyst.html. Columns travel as base64 arrays, which are small and which a browser reads at once."""

import base64
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from fairbank.core.arrays import Floats, Ints
from fairbank.core.frames import ITEM_KEY, TEST_KEY, floats, row_of
from fairbank.core.thresholds import CONFIDENCE, Z_95
from fairbank.reports.charts import ability_axes
from fairbank.reports.saved import SavedAudit
from fairbank.reports.views import views
from fairbank.results import TABLES, Results
from fairbank.stats import methods
from fairbank.stats.curves import Curves
from fairbank_schemas.column import Column

# Every test is in the table. Past this many, a browser cannot also hold the curves and every statistic of them all.
MOST_DETAILED = 50_000

_DECIDING = {"gap": "sibtest_beta", "distance": "unsigned_gap", "shape": "dif_type"}  # the page's names for them
_NOTHING = -32768  # stands for NaN among the curves' heights


def analyst_context(audit: SavedAudit) -> dict[str, object]:
    results, shown = audit.results, views(audit.results)
    detailed = _detailed_rows(results.tests)
    tests = results.tests.iloc[detailed]
    listed, decided = list(shown["tests"].headings), audit.reported.tests
    deciding = {name: decided[column] for name, column in _DECIDING.items()}
    questions = pd.factorize(audit.reported.items["item_id"])[0]
    markup = [one.html if one.content.strip() else "" for one in audit.questions(results.items)]
    tables = {name: getattr(results, name) for name in shown} | {
        "tests": results.tests[listed].assign(item=row_of(results.tests, results.items, ITEM_KEY), **deciding),
        "items": results.items.drop(columns=["stem", "options"]).assign(question=questions, markup=markup),
        "details": tests.drop(columns=listed).assign(test=detailed, axis=ability_axes(tests)),
        "distractors": _distractors(results, tests),
    }
    return {
        "n_detailed": len(detailed),
        "sizes": {name: len(table) for name, table in results.tables().items()},
        "views": shown,
        "data": {
            "tables": {name: _pack(table) for name, table in tables.items()},
            "curves": _pack_curves(results.curves.take(detailed)),
            "columns": {name: {column.name: _about(column) for column in table} for name, table in TABLES.items()},
            "views": {name: asdict(view) for name, view in shown.items()},
            "methods": [_method(method) for method in methods.METHODS],
            "z": Z_95,
            "confidence": CONFIDENCE,
            "minCount": audit.manifest.report.min_count,
        },
    }


def _method(method: methods.Method) -> dict[str, object]:
    columns = {name: getattr(method, name) for name in ("name", "size", "p", "adjusted", "power")}
    return columns | {"effects": list(map(asdict, method.effects))}


def _detailed_rows(tests: pd.DataFrame) -> Ints:
    """Flagged tests have first call, then the latest sittings."""
    order = np.lexsort((np.arange(len(tests)), (tests["verdict"] == "flagged").to_numpy()))
    return np.sort(order[-MOST_DETAILED:])


def _distractors(results: Results, detailed: pd.DataFrame) -> pd.DataFrame:
    detail = row_of(results.distractors, detailed, TEST_KEY)
    return results.distractors.drop(columns=TEST_KEY).assign(detail=detail)[detail >= 0]


def _about(column: Column) -> dict[str, str]:
    return {"kind": column.kind, "meaning": column.meaning}


def _encode(values: Floats | Ints, dtype: str) -> dict[str, Any]:
    """A column with one value throughout, as those of a method that did not run have, holds it once."""
    packed = values.astype(f"<{dtype}")
    whole, first = packed.tobytes(), packed.ravel()[:1].tobytes()
    repeat = packed.size if packed.size > 1 and whole == first * packed.size else 0
    return {"type": dtype, "repeat": repeat, "bytes": base64.b64encode(first if repeat else whole).decode()}


def _pack(frame: pd.DataFrame) -> dict[str, Any]:
    return {"length": len(frame), "columns": {name: _pack_column(column) for name, column in frame.items()}}


def _pack_column(column: "pd.Series[Any]") -> dict[str, Any]:
    if pd.api.types.is_bool_dtype(column):
        return _encode(column.to_numpy(), "u1")
    if pd.api.types.is_numeric_dtype(column):
        return _encode(floats(column), "f4")
    codes, texts = pd.factorize(column.fillna(""))
    return _encode(codes, "u1" if len(texts) <= 256 else "u4") | {"texts": texts.tolist()}


def _pack_curves(curves: Curves) -> dict[str, Any]:
    """Scores as they are, and heights in thousandths."""
    return {
        name: {"width": values[:1].size}
        | (_encode(values, "f4") if name.endswith("score") else _encode(_thousandths(values), "i2"))
        for name, values in curves.arrays().items()
    }


def _thousandths(heights: Floats) -> Floats:
    return np.where(np.isnan(heights), _NOTHING, np.round(1000 * heights.clip(-30, 30)))
