"""How often a long real record gets a ranking, and how far those of neighbouring 28-day windows differ.

Each version runs `backfill` with ASVIM alone, on windows that do not overlap. Disagreement is the part of
the shares, scaled to sum to 1, that goes to other tags in the next window. Tags whose rank correlation
over the record is 0.9 or more are summed. The turbine and the flotation plant were tuned on.
"""

import sys
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from tests.benchmarks.installed import add_release_option, backfilled_by
from tests.benchmarks.plant_cases import WINDOW, midnights
from tests.benchmarks.scoring import Cases, parser_for, print_figures, ratio, share
from tests.support.records import LONG, record


def linked_sets(tags):
    """A number for each tag, the same for linked ones: one rule for both versions."""
    links = tags.iloc[:: max(1, len(tags) // 5000)].corr("spearman").abs() >= 0.9
    return dict(zip(tags, connected_components(links.to_numpy())[1], strict=True))


def shares_of(result, sets):
    if "asvim" not in result.ranked_measures:
        return None
    shares = pd.Series({tag: max(score.value, 0) for tag, score in result.measures["asvim"].items()})
    return shares.groupby(lambda tag: str(sets.get(tag, tag))).sum() / shares.sum()


def windows(name, n_windows, pythons):
    real = record(name)
    days = (real.frame.index[-1] - real.frame.index[0].ceil("D")).days
    ends, sets = midnights(real.frame, WINDOW, days, WINDOW)[:n_windows], linked_sets(real.tags)
    rows = [{"end": end.date()} for end in ends]
    for version, python in pythons.items():
        results = backfilled_by(
            python, real.frame[: ends[-1]], real.settings | {"window": f"{WINDOW}d"}, ends
        )
        rankings = [shares_of(result, sets) for result in results]
        for row, (before, now) in zip(rows, pairwise([None, *rankings]), strict=True):
            both = before is not None and now is not None
            row[f"{version} answer"] = now is not None
            row[f"{version} off"] = now.sub(before, fill_value=0).abs().sum() / 2 if both else np.nan
            row[f"{version} leader"] = now.idxmax() == before.idxmax() if both else None
    return rows


def figures_of(version):
    return [
        (f"{version}: windows with an answer", "", lambda rows: share(rows[f"{version} answer"])),
        ("  disagreement, mean", "", lambda rows: f"{rows[f'{version} off'].mean():.2f}"),
        ("  the same leader", "", lambda rows: share(rows[f"{version} leader"])),
    ]


def on_common_pairs(rows):
    both = rows[["Now off", "Release off"]].dropna()
    return f"{ratio(*both.mean())} of {len(both)}"


def main():
    parser = parser_for(__doc__, cases=13, kinds=LONG, unit="windows")
    add_release_option(parser)
    options = parser.parse_args()
    pythons = {"Now": sys.executable} | ({"Release": options.release} if options.release else {})
    figures = [figure for version in pythons for figure in figures_of(version)]
    if options.release:
        figures.append(("Now to release, on pairs that both answer", "≤ 0.5 where worst", on_common_pairs))
    with Cases(options) as cases:
        rows = cases.rows(lambda name, _: windows(name, options.cases, pythons), cases=1)
        print_figures(__doc__, rows, figures, pools={})


if __name__ == "__main__":
    main()
