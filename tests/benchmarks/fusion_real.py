"""How close each way of fusing comes to the truth, for a known KPI planted on real tags."""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from plantrank.model.problem import make_problem
from tests.benchmarks.fusion_accuracy import add_presets_argument, reliability, score, summary
from tests.benchmarks.fusion_grids import Measured
from tests.support.known_effects import Simulated
from tests.support.planted import plant_on
from tests.support.records import HELD_OUT, record

ROWS = 672
TAGS = 8  # or all that the record has


@dataclass(frozen=True)
class Window(Measured):
    name: str
    seed: int
    grid: str = "real tags"

    def simulate(self):
        """With no delay and no interaction, so that each driver's effect is its term's standard deviation."""
        tags, rng = record(self.name).tags, np.random.default_rng(self.seed)
        planted = replace(plant_on(tags, self.seed, longest_delay=0), interaction=0.0)
        kpi = planted.kpi().dropna()
        kpi = kpi.iloc[rng.integers(len(kpi) - ROWS) :].iloc[:ROWS]
        effects = {driver.tag: driver.effect(tags)[kpi.index].std() for driver in planted.drivers}
        shown = list(dict.fromkeys([*effects, *rng.permutation(tags.columns)]))[:TAGS]
        truth = np.array([effects.get(tag, 0.0) for tag in shown])
        return Simulated(make_problem(tags.loc[kpi.index, shown], kpi), truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=6, help="per record")
    add_presets_argument(parser)
    options = parser.parse_args()
    windows = [Window(name, seed) for seed, name in enumerate(HELD_OUT * options.windows)]
    scores = [
        one for preset in options.presets for case in windows for one in score(case, preset, "held_out")
    ]
    print(summary(pd.DataFrame(scores)), reliability(windows, "held_out"), sep="\n\n")


if __name__ == "__main__":
    main()
