"""Long rows to a table, beside pandas; and the checks on a year of rows. The data are simulated.

python -m tests.benchmarks.table_speed [--rows 10000000] [--tags 50] [--days 365]
"""

import argparse
import time
import tracemalloc

import numpy as np
import pyarrow as pa

from plantrank.table.build import build_table
from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from plantrank.table.timelines import SourceSamples
from plantrank_connectors.samples import SAMPLE_SCHEMA
from tests.support.tables import DAY, START, at, healthy_tags, spec_of, stopped_plant, timed


def long_samples(rng, n_rows, names):
    """Every tag once a minute, in time order, as a historian exports them."""
    minutes, codes = np.divmod(np.arange(n_rows), len(names))
    columns = [
        pa.DictionaryArray.from_arrays(codes.astype(np.int32), names),
        pa.array(int(START.timestamp() * 1e6) + minutes * 60_000_000).cast(SAMPLE_SCHEMA.field("time").type),
        rng.normal(size=n_rows),
        pa.nulls(n_rows, pa.string()),
        np.ones(n_rows, dtype=bool),
    ]
    return pa.table(columns, schema=SAMPLE_SCHEMA)


def best_of_three(name, work):
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    tracemalloc.start()
    answer = work()
    print(f"{name}: {min(seconds):.3f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB beyond its input")
    tracemalloc.stop()
    return answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--tags", type=int, default=50)
    parser.add_argument("--days", type=int, default=365)
    options = parser.parse_args()
    rng = np.random.default_rng(0)

    names = [f"tag{n}" for n in range(options.tags)]
    samples = long_samples(rng, options.rows, names)
    sources, end = [SourceSamples(samples, {}, "start")], at(options.rows // options.tags)
    ours = best_of_three("build_table", lambda: build_table(sources, spec_of(names, "15min"), START, end))
    long = samples.select(["tag", "time", "value"]).to_pandas()
    theirs = best_of_three(
        "pivot_table and resample", lambda: long.pivot_table("value", "time", "tag").resample("15min").mean()
    )
    np.testing.assert_allclose(ours.frame[:-1], theirs[names][: len(ours.frame) - 1], atol=1e-12)

    n_rows = options.days * DAY
    tags = stopped_plant(rng, n_rows, slice(n_rows // 2, n_rows // 2 + 3 * DAY))
    while len(tags) < options.tags:
        tags |= {f"{name}{len(tags)}": values for name, values in healthy_tags(rng, n_rows, 0.95).items()}
    table = table_from_frame(timed(tags).iloc[:, : options.tags], "kpi")
    best_of_three(f"prepare, {n_rows:,} rows of {options.tags} tags", lambda: prepare(table))


if __name__ == "__main__":
    main()
