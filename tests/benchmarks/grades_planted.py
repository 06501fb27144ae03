"""Whether a sign that differs by grade is named, unasked, in one 28-day window of a planted KPI.

Each plant runs twice: with one driver's effect reversed in the second grade, and without. In both, the
grades have their own levels of the KPI and of that driver.
"""

import numpy as np

from tests.benchmarks.plant_cases import WINDOW, analysed, inseparable, planted_plant
from tests.benchmarks.scoring import Cases, parser_for, print_figures, share, total
from tests.support.planted_events import graded


def differing(result):
    return result.splits["Grade"].differing if "Grade" in result.splits else {}


def case(kind, seed):
    planted = planted_plant(kind, seed, WINDOW)
    driver = planted.drivers[seed % len(planted.drivers)]
    reversing, alike = (graded(planted, seed, driver, reverses=reverses) for reverses in (True, False))
    result, false = analysed(reversing), differing(analysed(alike))
    signs = {tag for tag, how in differing(result).items() if how == "sign"}
    rise = 3 * np.diff(driver.effect_at(alike[driver.tag].quantile([0.25, 0.75]).to_numpy()))[0]
    yield {
        "tag": driver.tag,
        "curve": driver.curve,
        "named": driver.tag in signs,
        "set_named": not signs.isdisjoint(inseparable(result, driver.tag)),
        "as_size": differing(result).get(driver.tag) == "size",
        "together": len(inseparable(result, driver.tag)) > 1,
        "signless": abs(rise) < 0.1 * alike.kpi.std(),
        "false_sign": "sign" in false.values(),
        "false_any": bool(false),
    }


FIGURES = [
    ("Named where the sign differs", "≥ 90%", lambda rows: share(rows.named)),
    ("  or a tag inseparable from it", "", lambda rows: share(rows.set_named)),
    ("  missed: named as a size", "", lambda rows: total(rows.as_size)),
    ("  missed: it is in a linked set", "", lambda rows: total(~rows.named & rows.together)),
    ("  missed: flat between its quartiles", "", lambda rows: total(~rows.named & rows.signless)),
    ("Named where none differs", "≤ 5%", lambda rows: share(rows.false_sign)),
    ("  or a size", "", lambda rows: share(rows.false_any)),
]

if __name__ == "__main__":
    with Cases(parser_for(__doc__, cases=24).parse_args()) as cases:
        print_figures(__doc__, cases.rows(case), FIGURES)
