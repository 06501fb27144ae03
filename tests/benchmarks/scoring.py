"""What the benchmarks of the analysis share: their options, their loop over cases, and their tables."""

import argparse
import sys
import time
import traceback
from itertools import count, islice

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from tests.support.records import HELD_OUT

SIMULATED = ("0.8", "0.95", "0.99")  # the tags' autocorrelation
KINDS = (*SIMULATED, *HELD_OUT)
FIRST_SEED = 3000  # lower ones were tuned on
_POOLS = {"simulated": SIMULATED, "real tags": HELD_OUT}


def parser_for(doc, cases, kinds=KINDS, unit="plants"):
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=cases, help=f"{unit} of each kind (default {cases})")
    parser.add_argument("--kinds", nargs="+", default=kinds, help="autocorrelations and records")
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="of the first case")
    parser.add_argument("--each", action="store_true", help="also print each case")
    return parser


class Cases:
    """Runs `case(kind, seed)`, which yields rows. One that crashes is shown, and fails the run at its end."""

    def __init__(self, options):
        self._options, self._crashed = options, []

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        print(f"\n{time.process_time():.0f} CPU seconds in this process")
        if self._crashed and not error:
            sys.exit(f"These cases crashed, and are in no figure: {self._crashed}")

    def rows(self, case, cases=None, kinds=None, sparse=()):
        """`sparse` are columns that a small run may yield no value for."""
        options, rows, crashed = self._options, [], []
        seeds = count(options.seed)  # no two kinds share one, or they would share their curves and delays
        for kind in options.kinds if kinds is None else kinds:
            for seed in islice(seeds, options.cases if cases is None else cases):
                try:
                    with threadpool_limits(1):
                        found = [{"kind": kind, "seed": seed} | row for row in case(kind, seed)]
                except Exception:
                    traceback.print_exc()
                    crashed.append((kind, seed))
                    continue
                rows += found
                for row in found if options.each else ():
                    print(*(f"{name}={_brief(value)}" for name, value in row.items()), flush=True)
        if crashed and not rows:
            sys.exit("Every case crashed")
        self._crashed += crashed
        frame = pd.DataFrame(rows)
        return frame.assign(**{name: np.nan for name in sparse if name not in frame})


def _brief(value):
    return f"{value:.3g}" if isinstance(value, float) else value


def print_figures(title, rows, figures, by="kind", pools=_POOLS):
    """A line for each (label, target, function of some rows), and a column for each kind and pool of them."""
    print(f"\n{title}")
    if rows.empty:
        print("No cases")
        return
    groups = dict(list(rows.groupby(by, sort=False)))
    pooled = {name: rows[rows[by].isin(members)] for name, members in pools.items()}
    groups |= {name: some for name, some in pooled.items() if some[by].nunique() > 1}
    lines = [[label, target, *map(figure, groups.values())] for label, target, figure in figures]
    print_table(["", "Target", *groups], lines)


def print_table(titles, lines):
    cells = [list(map(str, line)) for line in (titles, *lines)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def share(flags):
    """Of those that are known."""
    flags = pd.Series(flags).dropna().astype(bool)
    return f"{flags.mean():.0%} {flags.sum()}/{len(flags)}" if len(flags) else "-"


def total(counts):
    return str(int(counts.sum()))


def median(values, form=".2f"):
    values = pd.Series(values, dtype=float).dropna()
    return format(values.median(), form) if len(values) else "-"


def ratio(ours, theirs):
    return f"{ours / theirs:.2f}" if theirs and np.isfinite(ours / theirs) else "-"


def yearly(counts, days):
    """With its 95% interval."""
    found, years = counts.sum(), days.sum() / 365
    low, high = stats.chi2.ppf([0.025, 0.975], [max(2 * found, 1e-9), 2 * found + 2]) / 2 / years
    return f"{found / years:.1f} ({low:.1f}–{high:.1f})"


def covers(interval, truth):
    return bool(interval.low - 1e-9 <= truth <= interval.high + 1e-9)
