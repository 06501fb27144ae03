"""Four made-up slow tags beside the real ones, with the real KPI: how often one is called a driver.

Each window has 28 days. It is analysed on its own, and as a run that has eight weeks of history before it.
"""

from tests.benchmarks.plant_cases import WINDOW, analysed, midnights, stretch
from tests.benchmarks.scoring import Cases, parser_for, print_figures, share
from tests.support.planted_events import made_up_tags
from tests.support.records import HELD_OUT, record
from tests.support.watching import Watcher

DAYS = 3 * WINDOW


def case(name, seed):
    real = record(name)
    frame = stretch(real.frame, seed, DAYS)
    made_up = made_up_tags(frame.index, seed)
    frame = frame.join(made_up)
    start, end = midnights(frame, DAYS - WINDOW, DAYS, WINDOW)
    window = frame[start:].drop(columns=list(real.exclude))
    if real.running:
        window = window.where(window[real.running["tag"]] > real.running["above"])
    results = {
        "alone": analysed(window, real.target),
        "run": Watcher(frame, window=f"{WINDOW}d", **real.settings).run(end),
    }
    for how, result in results.items():
        for tag in made_up:
            yield {"how": how, "tag": tag, "driver": tag in (result.drivers or ())}


FIGURES = [
    ("Made-up tags called drivers", "≤ 2%", lambda rows: share(rows.driver)),
    ("Windows with any such", "≤ 2%", lambda rows: share(rows.groupby(["kind", "seed"]).driver.any())),
]

if __name__ == "__main__":
    with Cases(parser_for(__doc__, cases=25, kinds=HELD_OUT, unit="windows").parse_args()) as cases:
        print(__doc__)
        rows = cases.rows(case)
        print_figures("On its own", rows[rows.how == "alone"], FIGURES)
        print_figures("As a run", rows[rows.how == "run"], FIGURES)
