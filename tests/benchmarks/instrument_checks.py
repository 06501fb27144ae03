"""False faults and false stops on healthy simulated tags, and how soon real faults are flagged.

python -m tests.benchmarks.instrument_checks [--years 20] [--seed 1000]
"""

import argparse
from collections import Counter

import numpy as np

from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from tests.support.tables import DAY, healthy_tags, timed

MEMORIES = (0.8, 0.95, 0.99)


def false_alarms(rng, memory, years):
    found = Counter()
    for _ in range(years):
        tags = healthy_tags(rng, 365 * DAY, memory)
        prepared = prepare(table_from_frame(timed(tags), "flow"))
        found.update(fault.tag for fault in prepared.faults)
        found["stopped rows"] += int((~prepared.table.running).sum())
    print(f"autocorrelation {memory}, {years} years of {len(tags)} tags: {dict(+found) or 'nothing'}")


def hours_to_flag(rng, memory):
    """Every tag freezes at noon on day 30."""
    onset = 30 * DAY + DAY // 2
    frame = timed(healthy_tags(rng, onset + 4 * DAY, memory))
    frame.iloc[onset:] = frame.iloc[[onset] * 4 * DAY]
    table, hours = table_from_frame(frame, "flow"), {}
    for hour in range(1, 4 * 24):
        for fault in prepare(table.part(slice(onset + 4 * hour))).faults:
            if fault.ongoing:
                hours.setdefault(fault.tag, hour)
    print(f"  hours until a freeze is flagged: {hours}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    for memory in MEMORIES:
        false_alarms(rng, memory, options.years)
        hours_to_flag(rng, memory)


if __name__ == "__main__":
    main()
