"""Whole commands on simulated input, beside their targets.

    python benchmarks/scale.py [help] [demo] [flow] [large] [sittings]

With no names it runs them all, which needs about 3 GB of temporary space. Peak memory needs Linux or macOS.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import show

from fairbank_flows.environment import NO_TRACKING, loopback_unproxied

GIB = 2**30
READ_CSV = (
    "import pandas, sys, time; t = time.perf_counter(); pandas.read_csv(sys.argv[1]); print(time.perf_counter() - t)"
)
EMPTY_FLOW = "import prefect; prefect.flow(name='empty')(lambda: None)()"
WRITE_DEMO = (
    "import sys, pathlib, fairbank.demo.programme as p; print(p.write_inputs(pathlib.Path(sys.argv[1]), bank=None))"
)
WRITE_LARGE = """
import sys
from fairbank import simulate
n = int(sys.argv[2])
exam = simulate.exam(n_reference=n * 2 // 3, n_focal=n - n * 2 // 3, dif=[simulate.Dif("uniform", 0.15, 5)], seed=n)
print(simulate.write_audit(sys.argv[1], {"national": exam}, options=sys.argv[3] == "options"))
"""
WRITE_MANY = """
import pathlib, sys, numpy as np, pandas as pd
from fairbank import simulate
folder, n = pathlib.Path(sys.argv[1]), int(sys.argv[2])
for number in range(n):
    sitting = folder / "sittings" / str(number)
    simulate.write_sitting(sitting, simulate.exam(dif=[simulate.Dif("uniform", 0.15, 2)], seed=number))
    people = pd.read_csv(sitting / "candidates.csv").rename(columns={"group": "g0"})
    for k in range(1, 10):
        people[f"g{k}"] = np.random.default_rng([number, k]).permutation(people.g0)
    people.to_csv(sitting / "candidates.csv", index=False)
contrast = '[[contrast]]\\nname = "g{0}"\\ncolumn = "g{0}"\\nreference = ["reference"]\\nfocal = ["focal"]\\n'
(folder / "audit.toml").write_text('sittings = ["sittings/*"]\\n' + "".join(map(contrast.format, range(10))))
print(folder / "audit.toml")
"""


def python(*arguments, env=None):
    """Seconds, peak GiB and output. Inputs too are made in a child, since a child's peak starts from its parent's."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=env)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"This failed: {arguments}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / GIB, output.strip()


def audit(path, *options):
    return python("-m", "fairbank", "audit", path, "--out", Path(path).parent / "out", *options)[:2]


def median(measure, times=3):
    return statistics.median(measure() for _ in range(times))


def help_page(folder):
    show("fairbank --help", median(lambda: python("-m", "fairbank", "--help")[0], 9), " s", 0.3)


def demo(folder):
    path = python("-c", WRITE_DEMO, folder)[2]
    show("The demo's audit, direct", median(lambda: audit(path, "--direct")[0]), " s", 5)


def flow(folder):
    path = python("-c", WRITE_DEMO, folder)[2]
    stock = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    stock |= (
        NO_TRACKING
        | loopback_unproxied()
        | {"PREFECT_HOME": str(folder / "stock"), "PREFECT_LOGGING_LEVEL": "CRITICAL"}
    )
    stock["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "300"
    stock["PREFECT_LOGGING_INTERNAL_LEVEL"] = "CRITICAL"
    show("An empty Prefect flow, the first time", python("-c", EMPTY_FLOW, env=stock)[0], " s")
    show("The demo's audit as a flow, the first time", audit(path)[0], " s")
    rounds = [(python("-c", EMPTY_FLOW, env=stock)[0], audit(path)[0], audit(path, "--direct")[0]) for _ in range(3)]
    empty, as_flow, direct = map(statistics.median, zip(*rounds, strict=True))
    show("An empty Prefect flow", empty, " s")
    show("The demo's audit as a flow", as_flow, " s")
    show("  what the flow adds to direct, against an empty flow", (as_flow - direct) / empty, "x", 1.1)


def large(folder):
    for cells in ("scores", "options"):
        path = python("-c", WRITE_LARGE, folder, 500_000, cells)[2]
        reading = median(lambda: float(python("-c", READ_CSV, folder / "national" / "responses.csv")[2]))
        seconds, memory = sorted(audit(path, "--direct") for _ in range(3))[1]
        show(f"pandas.read_csv of 500,000 x 200 {cells}, without its import", reading, " s")
        show(f"500,000 x 200 {cells} from CSV to reports", seconds, " s")
        show("  against read_csv", seconds / reading, "x", 2)
        show("  peak memory", memory, " GiB", 1.5)
    longer, memory = audit(python("-c", WRITE_LARGE, folder, 5_000_000, "options")[2], "--direct")
    show("5,000,000 x 200 from CSV to reports", longer, " s")
    show("  against 500,000", longer / seconds, "x", 11)
    show("  peak memory", memory, " GiB", 3)


def sittings(folder):
    each = {}
    for count in (20, 50, 200):
        seconds, memory = audit(python("-c", WRITE_MANY, folder / str(count), count)[2], "--direct")
        show(f"{count} sittings of 980 x 200, 10 contrasts ({memory:.2f} GiB)", seconds, " s")
        each[count] = seconds / count
    show("  time per sitting at 200, against 50 (linear is 1)", each[200] / each[50], "x", 1.1)


if __name__ == "__main__":
    parts = {"help": help_page, "demo": demo, "flow": flow, "large": large, "sittings": sittings}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            os.environ["XDG_STATE_HOME"] = str(Path(temporary, "state"))
            parts[name](Path(temporary))
