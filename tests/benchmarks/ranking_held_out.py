"""Published dead times, and the R² on held-out rows of real records.

For each of the five blocks of time, the timing is learnt without that block, and the ranking's model then
predicts the KPI's level in it. A short record is taken whole, and a long one in evenly spaced windows of
28 days. The release's R² is the one that it reports, of the same rows and blocks.
"""

from dataclasses import replace

import numpy as np

from plantrank.analysis.measures import FORESTS, FusionExtras
from plantrank.analysis.players import kpi_rows
from plantrank.analysis.ranking import Ranker
from plantrank.config.method import MethodSettings
from plantrank.importance.shapley.coalition_models import predict_coalitions
from plantrank.model.folds import blocked_folds, pooled_r2
from plantrank.model.structure import learn_structure
from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from tests.benchmarks.installed import add_release_option, analysed_by
from tests.benchmarks.plant_cases import WINDOW, analysed
from tests.benchmarks.scoring import Cases, parser_for, print_figures, print_table, total
from tests.support.planted_events import DAY
from tests.support.records import record

DEAD_TIMES = {"gas_furnace": "gas", "dryer": "heater"}
WHOLE, WINDOWED = ("debutanizer", "sulfur", "evaporator"), ("turbine", "steel")
SETTINGS = MethodSettings(measures=["asvim"])


def held_out_r2(frame, target):
    rows = kpi_rows(prepare(table_from_frame(frame, target)).table, SETTINGS)
    y, known = rows.signals.y, np.flatnonzero(rows.known)
    predictions = []
    for train, test in blocked_folds(len(known)):
        hidden = np.where(np.isin(np.arange(len(y)), known[train]), y, np.nan)
        seen = replace(rows, signals=replace(rows.signals, y=hidden))
        structure, fitted = learn_structure(seen.signals, len(y), rows.day_rows(len(y)))
        structure = structure.model_copy(update={"moving_mean": None})
        seen = seen.without(dict.fromkeys(structure.followers, "it follows the KPI"))
        training = Ranker(seen, structure, fitted.model, SETTINGS, 1, FusionExtras(), len(train))
        whole = replace(training, rows=replace(seen, signals=replace(seen.signals, y=y)))
        if not training.playing:
            predictions.append(np.full(len(test), np.nanmean(hidden)))
            continue
        problem, everyone = whole.problem(training.playing), np.ones((1, len(training.playing)), dtype=bool)
        predicted = predict_coalitions(problem, everyone, [(train, test)], FORESTS["plant"], seed=0, n_jobs=1)
        predictions.append(predicted[0, :, 0])
    return pooled_r2(y[known], np.concatenate(predictions))


def pieces(name, n_windows):
    frame = record(name).table
    if name not in WINDOWED:
        return [frame]
    n_rows = WINDOW * DAY // (frame.index[1] - frame.index[0])
    middles = (np.arange(n_windows) + 0.5) / n_windows
    return [frame.iloc[first : first + n_rows] for first in (middles * (len(frame) - n_rows)).astype(int)]


def scored(name, options):
    target = record(name).target
    for frame in pieces(name, options.cases):
        result = analysed(frame, target)
        row = {
            "held_out": held_out_r2(frame, target),
            "reported": result.r2,
            "departures": result.response == "change",
        }
        if options.release:
            old = analysed_by(options.release, frame, target)
            row |= {"release": old.r2, "changes": old.response == "change"}
        yield row


FIGURES = [
    ("R² of the level, timed on training rows", "", lambda rows: f"{rows.held_out.mean():.3f}"),
    ("R² as reported, timed on all rows", "", lambda rows: f"{rows.reported.mean():.3f}"),
    ("  windows where it is not of the level", "", lambda rows: total(rows.departures)),
]
BESIDE = [
    ("The release's R²", "", lambda rows: f"{rows.release.mean():.3f}"),
    ("  windows where it is not of the level", "", lambda rows: total(rows.changes)),
    ("The first less the release's", "≥ -0.03", lambda rows: f"{(rows.held_out - rows.release).mean():+.3f}"),
]


def dead_time_line(name, tag):
    timing = analysed(record(name).table, record(name).target).timing.get(tag)
    return [name, "2 to 4", *((timing.dead_time, f"{timing.delay:g}") if timing else ("none", "none"))]


def main():
    parser = parser_for(__doc__, cases=6, kinds=WHOLE + WINDOWED, unit="windows")
    add_release_option(parser)
    options = parser.parse_args()
    print_table(
        ["Record", "Target", "Dead time", "Delay"], [dead_time_line(*one) for one in DEAD_TIMES.items()]
    )
    with Cases(options) as cases:
        rows = cases.rows(lambda name, _: scored(name, options), cases=1)
        print_figures(__doc__, rows, FIGURES + BESIDE * bool(options.release))


if __name__ == "__main__":
    main()
