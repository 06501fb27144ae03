"""False alerts and detection on simulated plants, through `backfill` with `measures = ["asvim"]`.

    python -m tests.benchmarks.findings_simulated [--first-seed 2000] [--years 5] [--plants 10]

Seeds under 2000 were used for tuning. Each finished plant is kept under .benchmarks/, so a run resumes.
"""

import argparse
import json
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import stats

from plantrank.config.plant import parse_config
from plantrank.runs.runner import backfill
from tests.support.needs import ROOT
from tests.support.plants import CHANGES, day, simulate_plant

AUTOCORRELATIONS = (0.8, 0.95, 0.99)
WINDOW, GRACE, SPREAD = 14, 3, 42  # days
HISTORIES = (56, 112, 364)  # days before the first window, in turn: four windows is the least for drift
SIMPLE_RULES = {"ndcg": "NDCG < 0.9", "tau": "Tau < 0.8"}
STEADY_DAYS, WIDE_DAYS, WIDE_TAGS = 183, 61, 50


@dataclass(frozen=True)
class Case:
    seed: int
    autocorrelation: float
    history: int
    days: int  # judged after the first window, which ends as any change begins
    change: str | None = None
    spread: int = 0
    n_tags: int | None = None


def cases(first_seed, years, plants):
    seeds = iter(range(first_seed, first_seed + 100_000))
    for rho in AUTOCORRELATIONS:
        yield Case(next(seeds), rho, 84, WIDE_DAYS, n_tags=WIDE_TAGS)
        for idx in range(2 * years):
            yield Case(next(seeds), rho, HISTORIES[idx % 3], STEADY_DAYS)
        for change in CHANGES:
            for idx in range(plants):
                yield Case(
                    next(seeds),
                    rho,
                    HISTORIES[idx % 2],
                    WINDOW + GRACE,
                    change,
                    n_tags=None if idx else WIDE_TAGS,
                )
            for _ in range(plants // 5):
                yield Case(next(seeds), rho, HISTORIES[1], SPREAD + WINDOW + GRACE, change, SPREAD)


def follow(case):
    """A line per window: its status, its new findings, and the two simple rules' scores."""
    kept = ROOT / ".benchmarks" / "findings" / f"{'-'.join(map(str, astuple(case)))}.json"
    if not kept.exists():
        first = case.history + WINDOW
        plant = simulate_plant(
            case.seed, case.autocorrelation, first + case.days, case.n_tags, case.change, first, case.spread
        )
        with tempfile.TemporaryDirectory() as folder:
            plant.frame.reset_index().to_parquet(Path(folder) / "plant.parquet")
            settings = {
                "sources": {"drop": {"type": "files", "path": "plant.parquet"}},
                "kpis": {"kpi": {"target": "kpi", "window": f"{WINDOW}d", "measures": ["asvim"]}},
                "compute": {"cores": 1},
            }
            report = backfill(parse_config(settings, Path(folder)), day(first), day(first + case.days))
            assert not report.failures, report.failures
            windows = [_summary(result, plant.changed) for result in report.each_result()]
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(windows))
    return json.loads(kept.read_text())


def _summary(result, changed):
    drifting = {
        tag for found in result.active_findings if found.kind == "ranking_drift" for tag in found.tags
    }
    baseline = result.baseline
    return {
        "status": result.ranking_status,
        "new": [finding.kind for finding in result.findings if finding.state == "new"],
        "right": bool(drifting & set(changed)),
        "wrong": bool(drifting - set(changed)),
        "ndcg": baseline.ndcg is not None and baseline.ndcg < 0.9,
        "tau": baseline.kendall_tau is not None and baseline.kendall_tau < 0.8,
    }


def rate(count, years):
    low, high = stats.chi2.ppf([0.025, 0.975], [max(2 * count, 1e-9), 2 * count + 2]) / 2 / years
    return f"{count} = {count / years:.2f} ({low:.2f}–{high:.2f})"


def share(flags):
    interval = stats.binomtest(sum(flags), len(flags)).proportion_ci()
    return f"{sum(flags)}/{len(flags)} = {np.mean(flags):.0%} ({interval.low:.0%}–{interval.high:.0%})"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_steady(runs):
    print_row(
        "Autocorrelation", "KPI-years", "New findings = a year", "Kinds", "Judged", *SIMPLE_RULES.values()
    )
    for rho in AUTOCORRELATIONS:
        plants = [windows for case, windows in runs if case.autocorrelation == rho and not case.change]
        windows = [window for plant in plants for window in plant]
        years, kinds = len(windows) / 365, Counter(kind for window in windows for kind in window["new"])
        judged = np.mean([window["status"] in ("stable", "drift") for window in windows])
        simple = [
            f"{rate(sum(_episodes(plant, rule) for plant in plants), years)}; "
            f"on in {np.mean([window[rule] for window in windows]):.0%} of windows"
            for rule in SIMPLE_RULES
        ]
        print_row(rho, f"{years:.1f}", rate(kinds.total(), years), dict(kinds), f"{judged:.1%}", *simple)


def _episodes(windows, rule):
    """A simple rule raises an alert when it fires after a window in which it did not."""
    return sum(now and not before for before, now in pairwise([False, *(one[rule] for one in windows)]))


def print_changes(runs, spread):
    titles = ("Autocorrelation", "Change", "Named", "Median delay", "A wrong tag", "A second finding")
    print_row(*titles, *SIMPLE_RULES.values())
    for rho in AUTOCORRELATIONS:
        for kinds in ([] if spread else [(change,) for change in CHANGES]) + [CHANGES]:
            plants = [
                windows[1:]
                for case, windows in runs
                if (case.autocorrelation, case.spread) == (rho, spread) and case.change in kinds
            ]
            seen = {
                key: [any(window[key] for window in plant) for plant in plants]
                for key in ("right", "wrong", *SIMPLE_RULES)
            }
            named = [[window["right"] for window in plant] for plant in plants]
            delays = [1 + days.index(True) for days in named if any(days)]
            doubled = sum(sum(len(window["new"]) for window in plant) > 1 for plant in plants)
            print_row(
                rho,
                "all" if kinds == CHANGES else kinds[0],
                share(seen["right"]),
                f"{np.median(delays or np.nan):g} days",
                sum(seen["wrong"]),
                doubled,
                *(share(seen[rule]) for rule in SIMPLE_RULES),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--years", type=int, default=5, help="of steady plants, at each autocorrelation")
    parser.add_argument("--plants", type=int, default=10, help="for each change, at each autocorrelation")
    parser.add_argument("--processes", type=int, default=None)
    options = parser.parse_args()
    chosen = list(cases(options.first_seed, options.years, options.plants))
    with ProcessPoolExecutor(options.processes) as pool:
        runs = list(zip(chosen, pool.map(follow, chosen), strict=True))
    print("Plants that do not change (95% intervals in brackets)")
    print_steady(runs)
    for spread, title in ((0, "Sudden changes"), (SPREAD, "Changes spread over three windows")):
        print(f"\n{title}, named within a window and {GRACE} days of their end")
        print_changes(runs, spread)


if __name__ == "__main__":
    main()
