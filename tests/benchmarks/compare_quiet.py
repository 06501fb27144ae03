"""How often `compare` raises a finding on a planted KPI whose plant did not change.

The periods have 28 and 28, 28 and 7, 14 and 14, or 7 and 3 days, and lie up to two weeks apart. Real tags
do move and fail, so on them only a shift or a changed effect is false.
"""

import numpy as np

from plantrank.runs.comparison import compare_periods
from plantrank.table.frames import table_from_frame
from plantrank_reports.result import Period
from tests.benchmarks.false_findings import KINDS_OF_FINDING, is_false
from tests.benchmarks.plant_cases import midnights, planted_plant, watcher_of
from tests.benchmarks.scoring import Cases, parser_for, print_figures, share
from tests.support.watching import CLOCK, MEASURING

LENGTHS = ((28, 28), (28, 7), (14, 14), (7, 3))  # days
EARLIER = 28  # days of history before the first period


def case(kind, seed):
    (before, after), gap = LENGTHS[seed % len(LENGTHS)], np.random.default_rng([seed, 13]).integers(15)
    edges = np.cumsum([EARLIER, before, gap, after]).tolist()
    frame = planted_plant(kind, seed, edges[-1]).frame()
    days, table = midnights(frame, 0, edges[-1]), table_from_frame(frame, "kpi")
    periods = tuple(Period(start=days[first], end=days[last]) for first, last in (edges[:2], edges[2:]))
    if any(frame.kpi[period.start : period.end].count() < 10 for period in periods):
        return
    tables = [table.between(days[0], period.end) for period in periods]
    _, result = compare_periods("kpi", watcher_of(kind, frame).settings, CLOCK, periods, tables, MEASURING)
    yield {"days": f"{before} and {after}", "wrong": any(is_false(one, kind) for one in result.findings)} | {
        name: any(one.kind == name for one in result.findings) for name in KINDS_OF_FINDING
    }


FIGURES = [
    ("With a false finding", "≤ 5%", lambda rows: share(rows.wrong)),
    *((f"  with any {name}", "", lambda rows, name=name: share(rows[name])) for name in KINDS_OF_FINDING),
]

if __name__ == "__main__":
    with Cases(parser_for(__doc__, cases=28).parse_args()) as cases:
        rows = cases.rows(case)
        print_figures(__doc__, rows, FIGURES)
        print_figures("By the periods' days", rows, FIGURES[:1], by="days", pools={})
