"""Instrument findings on real records, on healthy simulated plants, and for faults planted on real tags.

python -m tests.benchmarks.instrument_checks {real,healthy,stops,planted,speed} [--seed 1000] [RECORD ...]
"""

import argparse
import time
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import numpy as np

from plantrank.findings.instrument import follow_instruments, window_events
from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from tests.support.faults import ONE_DAY, WINDOW, moment_at, raised, table_of_record
from tests.support.planted import plant_on
from tests.support.records import HELD_OUT, LONG, record
from tests.support.tables import DAY, healthy_tags, short_stops, stopped_plant, timed

MEMORIES = (0.8, 0.95, 0.99)
YEAR = timedelta(days=365)


def real(_, names):
    """Every tag counts as one that matters, so a KPI gets these findings at most."""
    for name in names or (*LONG, "water_attacked", "petrobras"):
        table = table_of_record(name)
        length = len(table.frame) * table.interval
        window = WINDOW if length > 2 * WINDOW else 3 * ONE_DAY
        found = raised(table, window)
        print(f"{name}: {len(found)} in {length / YEAR:.2f} years, {len(found) / (length / YEAR):.1f} a year")
        print(f"  if only the KPI matters: {len(raised(table, window, matters=())) if found else 0}")
        for finding in found:
            print(f"  {finding.raised:%Y-%m-%d} {finding.headline} {finding.detail.split('. Th')[0]}")


def healthy(rng, _, years=2):
    for memory in MEMORIES:
        tags = healthy_tags(rng, years * 365 * DAY, memory)
        found = raised(table_from_frame(timed(tags), "flow"))
        print(
            f"autocorrelation {memory}, {years} years of {len(tags)} tags: {[one.headline for one in found]}"
        )


def stops(rng, _, plants=6):
    """Half a year each, with a 3-hour stop about every four days. Every other plant cools as it stands."""
    counts = Counter()
    for plant in range(plants):
        stopped = short_stops(rng, 182 * DAY)
        tags = stopped_plant(rng, len(stopped), stopped, noise=0.3 * (plant % 3 == 2))
        if plant % 2:
            tags |= {name: tags[f"ambient{name[-1]}"][::-1] for name in tags if "temperature" in name}
        table = table_from_frame(timed(tags), "kpi")
        counts["findings"] += len(raised(table))
        growing = [prepare(table.part(slice(days * DAY))) for days in range(28, 182, 7)]
        verdicts = [(one.habits.idles, not one.table.running.all()) for one in growing]
        counts["verdicts"] += len(verdicts)
        counts["flips"] += sum(before != after for before, after in pairwise(verdicts))
    print(dict(counts))


def planted(rng, names, trials=30):
    """A driver of a planted KPI fails or is switched off for the last three days of 112."""
    counts = {kind: Counter() for kind in ("freeze", "drop to zero", "switch-off")}
    for name in names or HELD_OUT:
        tags = record(name).tags
        for _ in range(trials):
            plant = plant_on(tags, int(rng.integers(1 << 30)))
            end = tags.index[0].ceil("D") + ONE_DAY * int(
                rng.integers(60, (tags.index[-1] - tags.index[0]).days)
            )
            tag, during = (
                rng.choice(plant.drivers).tag,
                (tags.index >= end - 3 * ONE_DAY) & (tags.index < end),
            )
            during &= tags[tag].notna().to_numpy()
            if not during.any():
                continue
            true, zeroed = plant.kpi(), tags.assign(**{tag: tags[tag].mask(during, 0)})
            frozen = tags.assign(**{tag: tags[tag].mask(during, tags[tag][during].iloc[0])})
            cases = {"freeze": frozen.assign(kpi=true), "drop to zero": zeroed.assign(kpi=true)}
            response = (plant.kpi(zeroed) - true)[during].mean()
            if abs(response) >= true[end - WINDOW : end].std():
                cases["switch-off"] = plant.frame(zeroed)
            for kind, frame in cases.items():
                counts[kind][_told(frame[end - 4 * WINDOW : end].iloc[:-1], tag, end, name)] += 1
    for kind, told in counts.items():
        print(f"{kind}: {told.total()} cases, {dict(told.most_common())}")


def _told(frame, tag, end, name):
    table = table_from_frame(frame, "kpi")
    if record(name).running:
        table.running[:] = frame.kpi.notna()
    prepared, moment = prepare(table), moment_at(table, end)
    for tracked in follow_instruments([], prepared, end - 3 * ONE_DAY, moment):
        if tag in tracked.finding.tags:
            return "off or failed" if " or " in tracked.finding.headline else "failed"
    events = window_events(prepared, moment_at(table, end, ONE_DAY).window, [])
    return next((f"{event.what} event" for event in events if event.tag == tag), "nothing")


def speed(rng, _):
    for n_rows in (3_000, 30_000, 300_000):
        tags = healthy_tags(rng, n_rows, 0.95) | stopped_plant(rng, n_rows, short_stops(rng, n_rows))
        table = table_from_frame(timed(tags).iloc[:, :25], "kpi")
        times = []
        for _ in range(7):
            began = time.process_time()
            prepare(table)
            times.append(time.process_time() - began)
        print(f"{n_rows:,} rows of 25 tags: {1000 * np.median(times):.1f} ms of CPU")


def main():
    parts = {part.__name__: part for part in (real, healthy, stops, planted, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("records", nargs="*")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    parts[options.part](np.random.default_rng(options.seed), options.records)


if __name__ == "__main__":
    main()
