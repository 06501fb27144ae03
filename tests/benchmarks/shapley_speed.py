"""`plantrank.shapley` against refitting forests on the same coalitions, on simulated tables.

python -m tests.benchmarks.shapley_speed [peers] [threads] [memory] [compiling] [--trees 100] [--scale 1]

Peers run on one thread in the same process, on one 80/20 split with the same trees, leaf size, sample and
column fractions. They are timed on a few coalitions of each size, and scaled by the number of that size.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import plantrank
from plantrank.importance.shapley.estimators import Approximate, Exact
from plantrank.model.folds import random_split
from tests.benchmarks.shapley_data import simulated

JOBS = [  # method, rows, tags, and the targets against scikit-learn-intelex and scikit-learn
    ("approximate", 2880, 9, 5, None),
    ("approximate", 35040, 9, 5, None),
    ("approximate", 2880, 50, 15, 30),
    ("approximate", 2880, 200, 30, None),
    ("exact", 2880, 9, 8, None),
]
PER_SIZE = 3
REPEATS = 3


def least_time(clock, function, *arguments, **keywords):
    times = []
    for _ in range(REPEATS):
        start = clock()
        result = function(*arguments, **keywords)
        times.append(clock() - start)
    return min(times), result


def refit(kind, x, y, split, coalitions, n_trees):
    """Estimated CPU seconds for all the coalitions, and the full model's held-out R²."""
    (train, test), rng = split, np.random.default_rng(0)

    def timed(coalition):
        learn, check = x[np.ix_(train, coalition)], x[np.ix_(test, coalition)]
        forest = kind(
            n_trees, max_features=0.6, min_samples_leaf=5, max_samples=0.8, n_jobs=1, random_state=0
        )
        start = time.process_time()
        r2 = forest.fit(learn, y[train]).score(check, y[test])
        return time.process_time() - start, r2

    timed(coalitions[-2])  # warms the library up
    sizes = coalitions.sum(axis=1)
    seconds, r2 = timed(coalitions[0])
    for size in np.unique(sizes)[1:-1]:
        alike = coalitions[sizes == size]
        seconds += len(alike) * np.mean([timed(each)[0] for each in rng.permutation(alike)[:PER_SIZE]])
    return seconds, r2


def peers(n_trees, scale):
    from sklearn.ensemble import RandomForestRegressor
    from sklearnex.ensemble import RandomForestRegressor as IntelRegressor

    print("CPU seconds on one thread (times slower than plantrank; target), and the full model's held-out R²")
    for method, n_rows, n_tags, intel_target, sklearn_target in JOBS:
        x, y = simulated(round(n_rows * scale), n_tags)
        cv = random_split(len(y), 0)
        coalitions = (Exact if method == "exact" else Approximate)(n_tags).coalitions
        with threadpool_limits(1):
            ours, found = least_time(
                time.process_time, plantrank.shapley, x, y, method, cv, n_trees, n_jobs=1
            )
            line = f"{method:11} {len(y):6,} x {n_tags:<3}  plantrank {ours:6.3f} R² {found.r2:.3f}"
            for name, kind, target in [
                ("intelex", IntelRegressor, intel_target),
                ("scikit-learn", RandomForestRegressor, sklearn_target),
            ]:
                seconds, r2 = refit(kind, x.to_numpy(), y.to_numpy(), cv[0], coalitions, n_trees)
                line += f" | {name} {seconds:7.1f} ({seconds / ours:5.1f}x; {target or '-':>2}) R² {r2:.3f}"
        print(line, flush=True)


def threads(n_trees, scale):
    print("Wall seconds on one thread and on two (the target is 1.8 times as fast)")
    for method, n_rows, n_tags, *_ in JOBS:
        x, y = simulated(round(n_rows * scale), n_tags)
        call = (plantrank.shapley, x, y, method, random_split(len(y), 0), n_trees)
        one, two = (least_time(time.perf_counter, *call, n_jobs=n_jobs)[0] for n_jobs in (1, 2))
        print(f"{method:11} {len(y):6,} x {n_tags:<3} {one:6.3f} {two:6.3f} {one / two:.2f}x", flush=True)


def run_large(n_rows, n_trees):
    plantrank.shapley(*simulated(n_rows, 200), n_estimators=n_trees)


def memory(_n_trees, scale):
    """The peak of a fresh process, table included. No tree is kept, so a few need as much as a hundred."""
    n_rows, peak = round(100_000 * scale), 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        running = pool.submit(run_large, n_rows, 4)
        while not running.done():
            peak = max(peak, *(child.memory_info().rss for child in psutil.Process().children()))
            time.sleep(0.01)
        running.result()
    print(f"{n_rows:,} x 200 on five folds: a peak of {peak / 1e9:.2f} GB (the target is 1.5)")


def compiling(_n_trees, _scale):
    code = "import numpy, plantrank; x = numpy.eye(20); plantrank.shapley(x, x[0], n_estimators=1)"
    with tempfile.TemporaryDirectory() as cache:
        for state in ("compiling the kernel", "loading it from the cache"):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )
            print(f"A fresh process's first call, {state}: {time.perf_counter() - start:.1f} s")


def main():
    parts = {"peers": peers, "threads": threads, "memory": memory, "compiling": compiling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    options = parser.parse_args()
    plantrank.shapley(*simulated(100, 9), n_estimators=1)  # compiles the kernel, or loads it
    for name in options.parts or parts:
        parts[name](options.trees, options.scale)


if __name__ == "__main__":
    main()
