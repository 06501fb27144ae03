"""What following the trials gains on a planted KPI, beside picking each tag's best observed bin.

After 12 weeks the drivers, an idle tag and the drivers' closest bystanders are adjustable. A gain is that
of holding a tag at the proposed value and not at the present one, with the others as they run in the next
week. What was possible is the best such gain of all drivers together, each between its 2nd and 98th
percentile. A third of the simulated plants have an unmeasured disturbance that an idle tag moves with, and
a third a control loop, whose output is adjustable but no part of what was possible or gained.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from tests.benchmarks.plant_cases import midnights, planted_plant, watcher_of
from tests.benchmarks.scoring import SIMULATED, Cases, covers, median, parser_for, print_figures, share, total
from tests.support.planted_events import DAY, bystanders, with_control_loop, with_disturbance
from tests.support.planted_truth import Truth

HISTORY = 84  # days
PLANTS = ("plain", "disturbance", "loop")


def best_bins(frame, present, sign):
    """For each tag, the tenth of its rows with the best KPI, where that is surely better than the present."""
    for tag, now in present.items():
        bins = frame.groupby(pd.qcut(frame[tag], 10, duplicates="drop"), observed=True)
        middles, kpi = bins[tag].median(), bins.kpi.agg(["mean", "sem"])
        if len(middles) < 2:
            continue
        best, here = kpi.loc[(sign * kpi["mean"]).idxmax()], kpi.loc[(middles - now).abs().idxmin()]
        gain, margin = sign * (best["mean"] - here["mean"]), 1.96 * np.hypot(best["sem"], here["sem"])
        if gain > margin:
            yield SimpleNamespace(
                tag=tag, present=now, to=middles[best.name], low=gain - margin, high=gain + margin
            )


def best_settings(gain_of, history, tags):
    """Tag by tag, twice over, since two of them may act together."""
    best = {}
    for tag in tags * 2:
        values = history[tag].quantile(np.linspace(0.02, 0.98, 49))
        best[tag] = values.iloc[np.argmax([gain_of(best | {tag: value}) for value in values])]
    return best


def case(kind, seed):
    plant = PLANTS[seed % len(PLANTS)] if kind in SIMULATED else "real tags"
    planted, sign = planted_plant(kind, seed, HISTORY + 7), (-1) ** seed
    if plant in ("disturbance", "loop"):
        planted = with_control_loop(planted) if plant == "loop" else with_disturbance(planted, seed)
    frame, drivers = planted.frame(), [driver.tag for driver in planted.drivers]
    (end,) = midnights(frame, HISTORY, HISTORY)
    history, week = frame[frame.index < end], (frame.index >= end) & frame.kpi.notna().to_numpy()
    idle = [planted.spare.tag, *(other for tag in drivers for other in bystanders(planted, tag)[:1])]
    adjustable = list(dict.fromkeys(drivers + idle))
    present = history[adjustable][end - DAY :].mean().dropna().to_dict()
    if not (week.any() and set(drivers) <= set(present)):
        return  # the plant stood still
    truth = Truth(planted)

    def gain_of(settings):
        before = truth.mean_with({tag: present[tag] for tag in settings if tag in drivers}, week)
        return sign * (truth.mean_with(settings, week) - before)

    controlled = drivers[0] if plant == "loop" else None
    possible = gain_of(best_settings(gain_of, history, [tag for tag in drivers if tag != controlled]))
    roles = {tag: {"role": "adjustable"} for tag in adjustable}
    result = watcher_of(kind, frame, tags=roles, better="higher" if sign > 0 else "lower").run(end)
    tangled = any(tag in tags for tags in result.linked for tag in drivers)
    for method, trials in (("trials", result.trials), ("bins", list(best_bins(history, present, sign)))):
        about = {"method": method, "plant": plant, "tangled": tangled}
        followed = gain_of({trial.tag: trial.to for trial in trials if trial.tag != controlled})
        yield about | {"gained": followed / possible if possible > 0 else np.nan, "none": not trials}
        for trial in trials:
            gain, acts = gain_of({trial.tag: trial.to}), trial.tag in drivers
            most = gain_of(best_settings(gain_of, history, [trial.tag])) if acts else 0.0
            yield about | {
                "tag": trial.tag,
                "gain": gain,
                "low": trial.low,
                "high": trial.high,
                "of_most": gain / most if most > 0 else np.nan,
                "covered": covers(trial, gain),
                "idle": not acts,
                "bad": not acts or gain < 0,
                "in_loop": trial.tag == controlled,
            }


FIGURES = [
    ("Gained of the possible, median", "≥ 80%", lambda rows: median(rows.gained, ".0%")),
    ("  where no driver is a linked tag", "", lambda rows: median(rows.gained[~rows.tangled], ".0%")),
    ("  plants with no trial", "", lambda rows: share(rows.none)),
    ("  of its own tag's, by trial", "", lambda rows: median(rows.of_most, ".0%")),
    ("Gain within its interval", "≥ 85%", lambda rows: share(rows.covered)),
    ("Harmful, or of an idle tag", "< 2%", lambda rows: share(rows.bad)),
    ("  of an idle tag", "", lambda rows: total(rows.idle)),
    ("Of a controller's output", "0", lambda rows: total(rows.in_loop)),
]

if __name__ == "__main__":
    with Cases(parser_for(__doc__, cases=18).parse_args()) as cases:
        print(__doc__)
        rows = cases.rows(case, sparse=("of_most", "covered", "bad", "idle", "in_loop"))
        ours = rows[rows.method == "trials"]
        print_figures("The trials", ours, FIGURES)
        print_figures("The trials, by the plant", ours, FIGURES, by="plant", pools={})
        print_figures("The best observed bins", rows[rows.method == "bins"], FIGURES)
