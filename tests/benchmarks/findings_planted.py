"""How soon a changed effect, or a shift that no tag explains, is named on a planted KPI.

The window is the default 28 days, and the history 20, 6 or 12 weeks. The change comes at any time of day,
and the delay runs to the midnight of the look that names it. A shift is 0.5 to 2 standard deviations.
"""

import numpy as np

from tests.benchmarks.false_findings import RULES, alerts_of
from tests.benchmarks.installed import add_release_option, backfilled_by
from tests.benchmarks.plant_cases import event_time, midnights, planted_plant, settings_of, watcher_of
from tests.benchmarks.scoring import Cases, median, parser_for, print_figures, share, total
from tests.support.planted import CHANGES
from tests.support.planted_events import DAY, shifted, usual_spread
from tests.support.watching import new_findings

HISTORIES = (140, 42, 84)  # days; with less than the first, the release judges no drift
EVENTS = (*CHANGES, "shift")
WEEK = 7


class Case:
    def __init__(self, kind, seed, history):
        self.event = EVENTS[seed % len(EVENTS)]
        planted = planted_plant(kind, seed, history + WEEK)
        self.at = event_time(planted.tags, seed, history)
        if self.event == "shift":
            size = np.random.default_rng([seed, 14]).uniform(0.5, 2) * (-1) ** (seed // len(EVENTS))
            self.frame, self.tags = shifted(planted.frame(), self.at, size), set()
        else:
            self.frame = planted.frame(change=self.event, at=self.at)
            self.tags = set(planted.changed_tags(self.event))
        self.ends = midnights(self.frame, history, history + WEEK)  # the first is before the change
        added = (self.frame.kpi - planted.kpi())[self.at :]
        size = abs(added.mean()) if self.event == "shift" else added.std()
        self.is_hopeless = not size >= 0.1 * usual_spread(self.frame.kpi, self.at)

    def days_to(self, results, is_right):
        """Of findings that were raised after the change."""
        ends = (
            result.end
            for result in results
            for one in result.findings
            if one.state != "resolved" and one.raised > self.at and is_right(one)
        )
        return next(((end - self.at) / DAY for end in ends), np.nan)

    def names(self, finding):
        if self.event == "shift":
            return finding.kind == "kpi_shift"
        return any(move.player in self.tags for move in finding.moves)

    def lists(self, finding):
        """Among the tags that it cannot tell from the one that it names."""
        return finding.kind == "ranking_drift" and not self.tags.isdisjoint(finding.tags)


def scored(kind, seed):
    case = Case(kind, seed, HISTORIES[seed % len(HISTORIES)])
    looks = list(map(watcher_of(kind, case.frame).look, case.ends))
    days, found = case.days_to(looks, case.names), new_findings(looks[1:])
    named = not np.isnan(days)
    yield {
        "event": case.event,
        "tags": sorted(case.tags),
        "days": days,
        "named": named,
        "listed": named or not np.isnan(case.days_to(looks, case.lists)),
        "hopeless": case.is_hopeless,
        "wrong_tag": any(one.moves and not case.lists(one) for one in found),
        "raised": [one.kind for one in found if one.kind != "instrument"],
    }


def side_by_side(kind, seed, release):
    case = Case(kind, seed, HISTORIES[0])
    results = {"This code": list(map(watcher_of(kind, case.frame).run, case.ends))}
    if release:
        results["The release"] = backfilled_by(release, case.frame, settings_of(kind), case.ends)
    yield (
        {"event": case.event}
        | {name: not np.isnan(case.days_to(some, case.names)) for name, some in results.items()}
        | {rule: any(alerts_of(rule, results["This code"])[1:]) for rule in RULES}
    )


def figures(named, delay):
    return [
        ("Named within 7 days", named, lambda rows: share(rows.named)),
        ("Days until then, median", delay, lambda rows: median(rows.days, ".1f")),
        ("  missed: it added under 0.1 deviations", "", lambda rows: total(~rows.named & rows.hopeless)),
        ("  missed: another finding came", "", lambda rows: total(~rows.listed & rows.raised.map(bool))),
        ("A drift of wrong tags alone", "", lambda rows: total(rows.wrong_tag)),
        ("Two findings or more", "", lambda rows: total(rows.raised.map(len) > 1)),
    ]


def main():
    parser = parser_for(__doc__, cases=15)
    parser.add_argument("--beside-cases", type=int, default=1, help="of each kind, for the rivals")
    add_release_option(parser)
    options = parser.parse_args()
    with Cases(options) as cases:
        print(__doc__)
        rows = cases.rows(scored)
        drifts, shifts = rows[rows.event != "shift"], rows[rows.event == "shift"]
        named, *others = figures("≥ 95%; real 80%", "≤ 2; at 0.99, 4")
        listed = ("  or listed as inseparable", "", lambda rows: share(rows.listed))
        print_figures("Changed effects, with a right tag", drifts, [named, listed, *others])
        print_figures("By the change", drifts, figures("", "")[:2], by="event", pools={})
        print_figures("Shifts", shifts, figures("", ""))
        rows = cases.rows(lambda kind, seed: side_by_side(kind, seed, options.release), options.beside_cases)
        names = ["This code", *["The release"] * bool(options.release), *RULES]
        print_figures(
            f"Named within 7 days, side by side: {options.beside_cases} of each kind, with 20 weeks of "
            "history and ASVIM alone.\nThe simple rules have our hysteresis, and need name no tag.",
            rows,
            [(name, "", lambda rows, name=name: share(rows[name])) for name in names],
        )


if __name__ == "__main__":
    main()
