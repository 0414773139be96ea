"""Each reader against its library's bare read of the same simulated file. The target is at most twice as long.

`read_sitting` is timed whole: all the sitting's files read, hashed, validated, joined and scored. The bare read is of
the responses file alone, with the library's defaults. Times are CPU seconds, the least of three runs.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pyreadstat
from measuring import quickest
from python_calamine import CalamineWorkbook

from fairbank import ingest
from fairbank.settings import load_settings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import exam_files
import exports

TARGET = 2.0
N_ITEMS = 200


def read_text(path, **options):
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True, delimiter=options.pop("delimiter", ","))
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(**options), parsing)


def read_fixed_width(path):
    spans = [(0, 7), (8, 9), *((at, at + 1) for at in range(10, 10 + N_ITEMS))]
    return pd.read_fwf(path, colspecs=spans, skiprows=N_ITEMS + 11, header=None, dtype=str)


# Layout: candidates, the library, its bare read.
READERS = {
    "csv": (100_000, "pyarrow", read_text),
    "unicode_text": (50_000, "pyarrow", partial(read_text, delimiter="\t", encoding="utf-16")),
    "parquet": (100_000, "pyarrow", pyarrow.parquet.read_table),
    "excel": (
        5_000,
        "calamine",
        lambda path: CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python(),
    ),
    "spss": (20_000, "pyreadstat", pyreadstat.read_sav),
    "stata": (20_000, "pyreadstat", pyreadstat.read_dta),
    "long": (20_000, "pyarrow", read_text),
    "warehouse": (20_000, "pyarrow", read_text),
    "winsteps": (20_000, "pandas", read_fixed_width),
    "moodle": (20_000, "pyarrow", read_text),
    "canvas": (20_000, "pyarrow", read_text),
    "zipgrade": (20_000, "pyarrow", read_text),
    "rexams": (20_000, "pyarrow", partial(read_text, delimiter=";")),
    "gradescope": (50_000, "pyarrow", read_text),
    "blackboard": (10_000, "pyarrow", read_text),
    "enem": (200_000, "pyarrow", partial(read_text, delimiter=";")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", default=list(READERS), help=", ".join(READERS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of candidates")
    arguments = parser.parse_args()
    print(f"{'layout':<14}{'candidates':>11}{'library':>12}{'bare':>8}{'fairbank':>10}{'ratio':>7}  target {TARGET:g}")
    for layout in arguments.layouts:
        n, library, bare_read = READERS[layout]
        n = int(n * arguments.scale)
        with tempfile.TemporaryDirectory() as folder:
            write = exports.write if layout in exports.EXPORTS else exam_files.write
            exam = exam_files.exam(n, 45 if layout == "enem" else N_ITEMS, omit=0.02)
            settings = load_settings(write(folder, exam, layout))
            (files,) = ingest.find_sittings(settings)
            bare, _ = quickest(partial(bare_read, str(files.responses[0].path)))
            ours, _ = quickest(partial(ingest.read_sitting, settings, files))
        verdict = "met" if ours <= TARGET * bare else "MISSED"
        print(f"{layout:<14}{n:>11,}{library:>12}{bare:>8.2f}{ours:>10.2f}{ours / bare:>7.2f}  {verdict}", flush=True)


if __name__ == "__main__":
    main()
