"""Names for the kinds of array that the package passes around, and a way to sample one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Codes = NDArray[np.uint8]
Columns = dict[str, NDArray[Any]]  # a table, without the cost of a DataFrame


def evenly_spaced(n: int, most: int) -> slice:
    """At most so many of n rows."""
    return slice(None, None, max(-(-n // most), 1))
