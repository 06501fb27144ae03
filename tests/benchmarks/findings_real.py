"""Every finding on the long real records, looked at daily after their first four weeks.

Plots go to .benchmarks/findings-real/. The turbine and the flotation plant were tuned on. The release is
slow, so it gets ASVIM alone and longer steps, in which it may miss a short finding.
"""

import matplotlib.pyplot as plt
import pandas as pd

from tests.benchmarks.false_findings import KINDS_OF_FINDING
from tests.benchmarks.installed import add_release_option, backfilled_by
from tests.benchmarks.plant_cases import WINDOW, midnights
from tests.benchmarks.scoring import Cases, parser_for, print_figures, print_table, share, total
from tests.support.needs import ROOT
from tests.support.planted_events import DAY
from tests.support.records import LONG, record
from tests.support.watching import Watcher, new_findings

PLOTS = ROOT / ".benchmarks" / "findings-real"
TURBINE_2014 = 7411 + 7628 + 7152  # rows; the record's times are made up


def is_a_fall(finding):
    shift, change = finding.shift, finding.change
    return (shift and shift.actual < shift.expected) or (change and change.actual < change.usual)


def known_event(name):
    """What it is, from when to when it may be raised, and which findings tell it."""
    if name == "turbine":
        began = record(name).frame.index[TURBINE_2014]
        return "The shift of 2014", began - 7 * DAY, began + 90 * DAY, is_a_fall
    if name == "solar":
        first, last = pd.to_datetime(["2020-10-01", "2020-12-31"], utc=True)
        return "The dead pyranometer", first, last, lambda one: "Solar_Hor_irradiation (SS175.3)" in one.tags
    return None


def plot(real, finding, path):
    """The KPI and the finding's first tags over time, and each tag against the KPI before and since."""
    began = finding.began or finding.raised
    frame = real.frame[began - 42 * DAY : finding.raised + 14 * DAY]
    if real.running:
        frame = frame[frame[real.running["tag"]] > real.running["above"]]
    tags = list(dict.fromkeys([real.target, *finding.tags[:3]]))
    figure, axes = plt.subplots(
        len(tags),
        2,
        figsize=(12, 0.6 + 2 * len(tags)),
        width_ratios=(4, 1),
        layout="constrained",
        squeeze=False,
    )
    for tag, (trend, scatter) in zip(tags, axes, strict=True):
        shown = frame[[tag, real.target] if tag != real.target else [tag]].dropna()
        trend.plot(shown[tag], ".", markersize=2)
        trend.set_title(tag, loc="left", fontsize=9, parse_math=False)
        trend.axvline(began, color="black", linestyle=":")
        trend.axvline(finding.raised, color="red", linestyle=":")
        for rows in (shown[:began], shown[began : finding.raised]):
            scatter.plot(rows[tag], rows[real.target], ".", markersize=2)
        scatter.set_visible(tag != real.target)
    figure.suptitle(finding.headline, parse_math=False)
    figure.savefig(path, dpi=80)
    plt.close(figure)


def followed(name, options, events):
    real = record(name)
    settings = real.settings | {"window": f"{WINDOW}d"}
    last = min((real.frame.index[-1] - real.frame.index[0].ceil("D")).days, WINDOW + options.cases)
    ends = midnights(real.frame, WINDOW + 1, last)
    versions = {"now": list(map(Watcher(real.frame, **settings).look, ends))}
    if options.release:
        versions["release"] = backfilled_by(
            options.release, real.frame, settings, ends[:: options.release_step]
        )
    for earlier in PLOTS.glob(f"{name}-*.png"):
        earlier.unlink()
    for finding in new_findings(versions["now"]):
        print(f"{name} {finding.raised:%Y-%m-%d} {finding.kind}: {finding.headline}", flush=True)
        plot(real, finding, PLOTS / f"{name}-{finding.raised:%Y-%m-%d}-{finding.id}.png")
    ran = real.frame[real.target].where(real.tags.notna().any(axis=1)).dropna()
    for version, results in versions.items():
        if (event := known_event(name)) and event[2] <= ends[-1] + DAY:
            what, first, until, tells = event
            told = [one for one in new_findings(results) if first <= one.raised <= until and tells(one)]
            events.append(
                [
                    what,
                    version,
                    "once",
                    len(told),
                    ", ".join(f"{one.kind} {one.raised:%Y-%m-%d}" for one in told),
                ]
            )
        for result in results:
            judged = result.judged if version == "now" else result.ranking_status in ("stable", "drift")
            new = [one.kind for one in new_findings([result])]
            yield {
                "version": version,
                "days": len(ends) / len(results),
                "judged": judged if len(ran[result.end - WINDOW * DAY : result.end]) else None,
                "found": len(new),
            } | {kind: new.count(kind) for kind in KINDS_OF_FINDING}


FIGURES = [
    ("KPI-years", "", lambda rows: f"{rows.days.sum() / 365:.1f}"),
    ("Running windows judged", "≥ 90%", lambda rows: share(rows.judged)),
    ("Findings a year", "≤ 6; water 1", lambda rows: f"{365 * rows.found.sum() / rows.days.sum():.1f}"),
    *(
        (f"  all of the kind {kind}", "", lambda rows, kind=kind: total(rows[kind]))
        for kind in KINDS_OF_FINDING
    ),
]


def main():
    parser = parser_for(__doc__, cases=1600, kinds=LONG, unit="days, at most,")
    parser.add_argument("--release-step", type=int, default=14, help="in days")
    add_release_option(parser)
    options, events = parser.parse_args(), []
    PLOTS.mkdir(parents=True, exist_ok=True)
    print(__doc__)
    with Cases(options) as cases:
        rows = cases.rows(lambda name, _: followed(name, options, events), cases=1)
        for version, some in rows.groupby("version"):
            title = "This code" if version == "now" else f"The release, every {options.release_step} days"
            print_figures(title, some, FIGURES, pools={})
        print()
        print_table(["Event", "Version", "Target", "Named", "As"], events)


if __name__ == "__main__":
    main()
