"""The figures that decided each verdict, under one set of names whichever matching gave them."""

import numpy as np
import pandas as pd

from fairbank.core.arrays import Columns
from fairbank.core.frames import arrays_of
from fairbank.stats.irt import LATENT_FOR, by_total


def as_decided(columns: Columns) -> Columns:
    """With the latent test's figures in place of SIBTEST's and the regression's, wherever a total did not decide.

    The rules for clearing, the board's words and pooling then serve both. Not for publishing, since those columns'
    names promise the total.
    """
    if (total := by_total(columns)).all():
        return columns
    curves_p = np.exp(-columns["irt_chi2"] / 2)  # also for a group that is too small to test but can be pooled
    latent = {name: columns[own] for name, own in LATENT_FOR.items()} | {
        "sibtest_coverage": np.where(np.isnan(curves_p), np.nan, 1),
        "lrt_p": curves_p,
        "crossing_p": curves_p,
        "crossing_beta": columns["irt_unsigned_gap"] * columns["marks_available"],
    }
    return columns | {name: np.where(total, columns[name], values) for name, values in latent.items()}


def table_as_decided(tests: pd.DataFrame) -> pd.DataFrame:
    if by_total(tests).all():
        return tests
    columns = arrays_of(tests)
    changed = {name: values for name, values in as_decided(columns).items() if values is not columns[name]}
    return tests.assign(**changed).astype(tests.dtypes)
