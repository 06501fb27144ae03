"""False findings on plants that never change, each looked at daily for half a year after its first 4 weeks.

Of the simulated plants, half have delays, and half a setpoint and shutdowns; half of each also stop for
three hours about every four days. All their findings are false. On real tags, which several planted KPIs
reuse, only a shift or a changed effect is.
"""

from tests.benchmarks.false_findings import KINDS_OF_FINDING, RULES, alerts_of, is_false
from tests.benchmarks.installed import add_release_option, backfilled_by
from tests.benchmarks.plant_cases import WINDOW, midnights, planted_plant, settings_of, watcher_of
from tests.benchmarks.scoring import SIMULATED, Cases, parser_for, print_figures, total, yearly
from tests.support.planted_events import with_frequent_stops
from tests.support.plants import simulate_plant
from tests.support.watching import new_findings

RELEASE_HISTORY = 140  # days: with less, the release judges no drift


def frame_of(kind, seed, days):
    if kind not in SIMULATED:
        return planted_plant(kind, seed, days).frame()
    frame = (
        simulate_plant(seed, float(kind), days).frame if seed % 2 else planted_plant(kind, seed, days).frame()
    )
    return with_frequent_stops(frame, seed) if seed % 4 < 2 else frame


def case(kind, seed, days):
    frame = frame_of(kind, seed, WINDOW + days)
    looks = list(map(watcher_of(kind, frame).look, midnights(frame, WINDOW + 1, WINDOW + days)))
    found = new_findings(looks)
    false = [one for one in found if is_false(one, kind)]
    for one in false:
        print(f"{kind}, seed {seed}, {one.raised:%Y-%m-%d}, {one.kind}: {one.headline}", flush=True)
    yield {"days": days, "judged": sum(look.judged for look in looks), "wrong": len(false)} | {
        name: sum(one.kind == name for one in found) for name in KINDS_OF_FINDING
    }


def side_by_side(kind, seed, days, release):
    frame = frame_of(kind, seed, RELEASE_HISTORY + days)
    ends = midnights(frame, RELEASE_HISTORY + 1, RELEASE_HISTORY + days)
    results = {"This code": list(map(watcher_of(kind, frame).run, ends))}
    if release:
        results["The release"] = backfilled_by(release, frame, settings_of(kind), ends)
    yield (
        {"days": days}
        | {name: sum(is_false(one, kind) for one in new_findings(some)) for name, some in results.items()}
        | {rule: sum(alerts_of(rule, results["This code"])) for rule in RULES}
    )


YEARS = ("KPI-years", "", lambda rows: f"{rows.days.sum() / 365:.1f}")
FIGURES = [
    YEARS,
    ("False findings a year (95% interval)", "≤ 1", lambda rows: yearly(rows.wrong, rows.days)),
    *(
        (f"  all of the kind {name}", "", lambda rows, name=name: total(rows[name]))
        for name in KINDS_OF_FINDING
    ),
    ("Windows judged for drift", "", lambda rows: f"{rows.judged.sum() / rows.days.sum():.0%}"),
]


def main():
    parser = parser_for(__doc__, cases=10)
    parser.add_argument("--days", type=int, default=183, help="that each plant is looked at")
    parser.add_argument("--beside-days", type=int, default=0, help="of one more plant, for the rivals")
    add_release_option(parser)
    options = parser.parse_args()
    print(__doc__)
    with Cases(options) as cases:
        simulated = [kind for kind in options.kinds if kind in SIMULATED]
        real = [kind for kind in options.kinds if kind not in SIMULATED]
        # Five years at each autocorrelation, and ten on the four records together.
        for title, kinds, n_cases in (
            ("Simulated", simulated, None),
            ("Real tags", real, -(-options.cases // 2)),
        ):
            rows = cases.rows(lambda kind, seed: case(kind, seed, options.days), n_cases, kinds)
            print_figures(title, rows, FIGURES)
        if days := options.beside_days or 30 * bool(options.release):
            rows = cases.rows(lambda kind, seed: side_by_side(kind, seed, days, options.release), cases=1)
            names = ["This code", *["The release"] * bool(options.release), *RULES]
            print_figures(
                f"False alerts side by side: one plant of each kind, with {RELEASE_HISTORY} days of "
                "history and ASVIM alone.\nThe simple rules have our hysteresis.",
                rows,
                [YEARS, *((name, "", lambda rows, name=name: total(rows[name])) for name in names)],
            )


if __name__ == "__main__":
    main()
