"""Case studies 1 and 3 of the Shapley value regression paper, beside the published values.

python -m tests.benchmarks.shapley_paper DATA [--runs 5] [--seeds 30] [--no-boruta]
"""

import argparse

import numpy as np
import pandas as pd

from plantrank.importance.shapley.measure import measure_shapley
from plantrank.importance.trees.boruta import measure_boruta
from plantrank.importance.trees.ivim import measure_ivim
from plantrank.importance.trees.pvim import measure_pvim
from plantrank.model.folds import random_split
from plantrank.model.forest import ForestSettings
from plantrank.model.links import measure_collinearity
from plantrank.model.problem import make_problem
from tests.benchmarks.shapley_data import add_data_argument, steel

TABLE_5 = pd.DataFrame(
    {
        "BVIM": [1, 2, 3, 4, 5, 6, 7, 8, 9],
        "PVIM": [1, 2, 4, 7, 6, 9, 5, 8, 3],
        "IVIM": [1, 2, 4, 7, 6, 9, 5, 8, 3],
        "SVIM": [1, 2, 3, 7, 4, 9, 6, 8, 5],
        "ASVIM": [1, 2, 3, 7, 4, 9, 6, 8, 5],
    },
    index=["CO2", "LagRP", "LagPF", "LeadRP", "NSM", "WStatus", "LeadPF", "DWeek", "LType"],
)
TABLE_4 = {"LagRP": 7.46, "LeadRP": 9.64, "CO2": 43.2, "LagPF": 3.98, "LeadPF": 10.9, "NSM": 1.52}


def four_measures(problem, settings, seed):
    split, run = random_split(len(problem.y), seed), {"seed": seed, "n_jobs": -1}
    return {
        "PVIM": measure_pvim(problem, "paper", settings=settings, **run),
        "IVIM": measure_ivim(problem, "paper", settings=settings, **run),
        "SVIM": measure_shapley(problem, "exact", split, settings, shrink=False, **run),
        "ASVIM": measure_shapley(problem, "approximate", split, settings, shrink=False, **run),
    }


def spread(values):
    return "{:6.2f} [{:6.2f}, {:5.2f}]".format(*np.percentile(values, [50, 10, 90]))


def case_study_1(correlation, n_tried, published_r2, n_seeds):
    print(f"\nCase study 1, corr(X1, X2) = {correlation}: median [10%, 90%] over {n_seeds} data sets")
    runs = []
    for seed in range(n_seeds):
        covariance = [[1, correlation, 0], [correlation, 1, 0], [0, 0, 1]]
        x = np.random.default_rng(seed).multivariate_normal(np.zeros(3), covariance, 1000)
        problem = make_problem(
            pd.DataFrame(x, columns=["X1", "X2", "X3"]), pd.Series(x[:, 1] ** 3 + 1 / x[:, 2])
        )
        runs.append(four_measures(problem, ForestSettings(max_features=n_tried / 3), seed))
    r2 = np.array([run["SVIM"].r2 for run in runs])
    print(
        f"held-out R² {spread(r2)}, negative in {(r2 < 0).sum()}; the paper has {published_r2} and X3 first"
    )
    for name in runs[0]:
        values = np.array([run[name].values for run in runs])
        columns = "  ".join(f"X{i + 1} {spread(column)}" for i, column in enumerate(values.T))
        print(f"{name:6}{columns}  X3 first in {(values.argmax(axis=1) == 2).sum()}")


def case_study_3(x, y, n_runs, with_boruta):
    print(f"\nCase study 3, steel: medians of {n_runs} runs")
    problem = make_problem(x, y)
    runs = [four_measures(problem, ForestSettings(), seed) for seed in range(n_runs)]
    medians = pd.DataFrame({name: np.median([run[name].values for run in runs], axis=0) for name in runs[0]})
    if with_boruta:
        boruta = measure_boruta(problem, "paper", seed=0, n_jobs=-1)
        medians["BVIM"] = boruta.values
        print(f"Boruta, {boruta.trials} trials:", dict(zip(x.columns, boruta.verdicts, strict=True)))
    medians = medians.set_axis(x.columns).loc[TABLE_5.index]
    ranks, published = medians.rank(ascending=False).astype(int), TABLE_5[medians.columns]
    print(f"R² {np.median([run['SVIM'].r2 for run in runs]):.4f} (paper 0.998)")
    print(f"top three SVIM shares {medians['SVIM'].nlargest(3).sum():.3f} (paper 0.67)")
    print(medians.T.round(4).to_string())
    table = (ranks.astype(str) + " (" + published.astype(str) + ")").T
    print("\nRanks (Table 5's in brackets)")
    print(table.assign(same=(ranks == published).sum()).to_string())


def collinearity(x, y):
    numeric = x[list(TABLE_4)]
    product = measure_collinearity(make_problem(numeric, y))
    with_target = measure_collinearity(make_problem(numeric.assign(E=y), y))
    print("\nVariance inflation factors")
    table = pd.DataFrame({"Table 4": TABLE_4, "with the target": with_target.vif, "plantrank": product.vif})
    print(table.T.round(2).to_string())
    print(
        f"Condition index {product.condition_index:.1f}. "
        f"With the target it is {with_target.condition_index:.1f}, "
        f"whose square is {with_target.condition_index**2:.1f} (paper 296.5)."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--runs", type=int, default=5, help="of case study 3")
    parser.add_argument("--seeds", type=int, default=30, help="of case study 1")
    parser.add_argument("--boruta", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    case_study_1(0, 3, 0.67, options.seeds)
    case_study_1(0.9, 2, 0.70, options.seeds)
    x, y = steel(options.data)
    case_study_3(x, y, options.runs, options.boruta)
    collinearity(x, y)


if __name__ == "__main__":
    main()
