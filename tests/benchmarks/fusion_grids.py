"""The simulated data sets of the fusion benchmark, and the importance vectors measured on each."""

import pickle
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path

from plantrank.importance.fusion.evidence import gather_evidence
from tests.support import known_effects

CACHE = Path(".benchmarks/fusion")
ROWS = 1000
MEMORIES = (0.8, 0.95, 0.99)
GRIDS = {  # numbers of tags, percentages of them that are informative, noise levels
    "linear": ((20, 60, 100), (20, 40, 60, 80, 100), (0, 2, 4)),
    "nonlinear": ((10, 20, 50), (20, 60, 100), (0.1, 0.5)),
    "autocorrelated": ((10, 20, 50), (20, 60, 100), (0.1, 0.5)),
}


class Measured:
    """A dataclass with a `seed` and a `simulate` method, whose vectors are cached."""

    def evidence(self, preset, rows):
        path = CACHE / f"{preset}-{rows}" / f"{'-'.join(map(str, astuple(self)))}.pickle"
        if not path.exists():
            print(f"Measuring {self} under {preset}", flush=True)
            problem = self.simulate().problem
            evidence = gather_evidence(
                problem, preset=preset, rows=rows, models={}, methods={}, seed=self.seed, n_jobs=1
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(pickle.dumps(evidence))
            path.with_suffix(".part").replace(path)
        return pickle.loads(path.read_bytes())


@dataclass(frozen=True)
class Case(Measured):
    grid: str
    tags: int
    informative: int
    noise: float
    seed: int

    def simulate(self):
        shape = (ROWS, self.tags, self.tags * self.informative // 100, self.noise, self.seed)
        if self.grid == "linear":
            return known_effects.linear(*shape)
        return known_effects.additive(*shape, memory=MEMORIES if self.grid == "autocorrelated" else 0.0)


def cases(runs, first_seed=0):
    """Every data set has a seed of its own, and further runs leave the earlier ones as they were."""
    points = [(grid, *point) for grid, axes in GRIDS.items() for point in product(*axes)]
    return [Case(*point, seed) for seed, point in enumerate(points * runs, first_seed)]
