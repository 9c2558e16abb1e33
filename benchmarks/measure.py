"""Timing, and the rows of the table that `make bench` prints."""

import json
import subprocess
import sys
import time
from typing import NamedTuple

FEDSS = [sys.executable, "-m", "fedss"]

# A child's peak memory starts from its parent's, so a small process stands between. To that peak it
# adds the most that it sees each of the child's own workers hold.
_WATCHER = """
import contextlib, json, psutil, resource, subprocess, sys, threading, time
def watch():
    while not time.sleep(0.1):
        with contextlib.suppress(psutil.Error):
            for one in psutil.Process(child.pid).children():
                if "fedss.workers" in " ".join(one.cmdline()):
                    workers[one.pid] = max(workers.get(one.pid, 0), one.memory_info().rss / 1e6)
start, workers = time.perf_counter(), {}
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
threading.Thread(target=watch, daemon=True).start()
code = child.wait()
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
peak = peak / (1e6 if sys.platform == "darwin" else 1e3) + sum(workers.values())
print(json.dumps([time.perf_counter() - start, peak]))
sys.exit(code)
"""


class Row(NamedTuple):
    work: str
    baseline: str
    result: str


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def side_by_side(*functions, repeats=3):
    """The best time of each function, taking turns so that the machine's noise hits all alike."""
    times = [[] for _ in functions]
    for _ in range(repeats):
        for function, found in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            found.append(time.perf_counter() - start)
    return [min(found) for found in times]


def process(command, **options):
    """Run a whole process, and return its wall time and peak memory."""
    watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
    done = subprocess.run(watched, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return Usage(*json.loads(done.stdout))


def faster(ours, theirs):
    ratio = theirs / ours
    shown = f"{ratio:.1f}" if ratio < 10 else f"{float(f'{ratio:.2g}'):,.0f}"
    return f"{shown}× as fast ({ours:.3g} s against {theirs:.3g} s)"


def print_table(rows):
    print("| work | baseline | result |\n|---|---|---|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
