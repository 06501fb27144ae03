"""Whether useless wandering tags score zero, and how close sampled Shapley values come to exact ones.

python -m tests.benchmarks.shapley_accuracy DATA [--windows 12] [--games 3] [--trees 100]
"""

import argparse
from dataclasses import asdict

import numpy as np
import pandas as pd

import plantrank
from plantrank.analysis.measures import FORESTS
from plantrank.importance.shapley.estimators import Approximate, Exact
from plantrank.importance.shapley.sampling import Sampled
from plantrank.importance.shapley.worth import play
from plantrank.model.folds import blocked_folds
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import make_problem
from tests.benchmarks.shapley_data import add_data_argument, simulated, steel, turbine, wandering

BUDGETS = (2, 3, 4, 6, 8, 16, 32)  # coalitions per player
DRAWS = 10


def windows(table, n_rows, n_windows):
    x, y = table
    for start in np.linspace(0, len(y) - n_rows, n_windows).astype(int):
        yield x[start : start + n_rows], y[start : start + n_rows]


def with_wanderers(x, n_tags, rng):
    return x.assign(**{f"junk{i}": tag for i, tag in enumerate(wandering(rng, len(x), n_tags, 0.995).T)})


def useless_tags(name, tables, **settings):
    rng, shares = np.random.default_rng(0), []
    for x, y in tables:
        shares.extend(plantrank.shapley(with_wanderers(x, 5, rng), y, **settings).values.iloc[-5:])
    print(
        f"{name:22} mean {np.mean(shares):+.4f}, mean size {np.abs(shares).mean():.4f}, "
        f"from {min(shares):+.3f} to {max(shares):+.3f}"
    )


def sampling_errors(x, y, n_trees):
    """Mean absolute error of ASVIM and at each budget, and the share of exact values inside the margin.

    Every coalition is played once and looked up after: its worth does not depend on the others in a call.
    """
    n_players, exact = x.shape[1], Exact(x.shape[1])
    folds, bits = blocked_folds(len(y)), 1 << np.arange(n_players)
    game = play(
        make_problem(x, y), exact.coalitions, folds, ForestSettings(n_trees), shrink=True, seed=0, n_jobs=-1
    )
    worth = np.empty(2**n_players)
    worth[exact.coalitions @ bits] = game.worth.overall

    def error(estimator):
        played = worth[estimator.coalitions @ bits]
        estimator.fit(played)
        return np.abs(estimator.values(played[:, None])[:, 0] - exact.values(game.worth.overall))

    row, covered = {"ASVIM": error(Approximate(n_players)).mean()}, []
    for budget in BUDGETS:
        estimators = [Sampled(n_players, budget * n_players, seed) for seed in range(DRAWS)]
        errors = np.array([error(estimator) for estimator in estimators])
        row[budget] = errors.mean()
        covered.append(errors <= [estimator.sampling_margin for estimator in estimators])
    return row | {"covered": np.mean(covered)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--windows", type=int, default=12, help="per plant, for the useless tags")
    parser.add_argument("--games", type=int, default=3, help="per kind of data, for sampling")
    parser.add_argument("--trees", type=int, default=100)
    options = parser.parse_args()
    plant, engine = steel(options.data), turbine(options.data)

    for settings in ({"n_estimators": options.trees}, asdict(FORESTS["plant"])):
        print(
            f"ASVIM of five added AR(1) tags with memory 0.995, {settings} (the target is a mean under 0.01)"
        )
        useless_tags("steel, 2,688 rows", windows(plant, 2688, options.windows), **settings)
        useless_tags("turbine, 672 rows", windows(engine, 672, options.windows), **settings)
        useless_tags("turbine, 2,688 rows", windows(engine, 2688, options.windows), **settings)

    print("\nMean absolute error against exact values, by coalitions per player")
    rng = np.random.default_rng(1)
    kinds = {
        "steel, 9": windows(plant, 1344, options.games),
        "turbine, 9": windows(engine, 672, options.games),
        "turbine + 2 useless": (
            (with_wanderers(x, 2, rng), y) for x, y in windows(engine, 672, options.games)
        ),
        "simulated, 10 to 12": (simulated(672, 12 - game % 3, 100 + game) for game in range(options.games)),
    }
    table = pd.DataFrame(
        {
            name: pd.DataFrame([sampling_errors(x, y, options.trees) for x, y in tables]).mean()
            for name, tables in kinds.items()
        }
    ).T
    table.loc["all"] = table.mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
