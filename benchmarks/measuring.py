"""What the benchmarks share. It loads no library, so that it adds nothing to a child process's peak memory."""

import time


def quickest(work, repeats=3, clock=time.process_time):
    """The least seconds, by default of the processor, and the result."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def show(what, figure, unit="", target=None):
    verdict = "" if target is None else f"target {target:g}{unit}: {'met' if figure <= target else 'MISSED'}"
    print(f"{what:<62}{figure:8.2f}{unit:<5} {verdict}", flush=True)
