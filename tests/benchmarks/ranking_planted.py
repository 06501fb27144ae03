"""Delays, shares, followers and intervals of one 28-day window, on planted KPIs.

A delay is right within a quarter or one row, and a driver with no timing is a miss. The rivals have an
easier task: they are told the drivers, search only 24 rows, and are right anywhere from the dead time to
the delay, give or take as much.
"""

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from tests.benchmarks.plant_cases import WINDOW, analysed, inseparable, planted_plant
from tests.benchmarks.scoring import Cases, covers, median, parser_for, print_figures, ratio, share, total
from tests.support.planted import follower
from tests.support.planted_events import DAY
from tests.support.planted_truth import Truth

RIVALS_LONGEST = 24
MISSING = -999_999.0


def cross_correlation(frame):
    lags = range(RIVALS_LONGEST + 1)
    return {
        tag: np.nanargmax([abs(frame.kpi.corr(frame[tag].shift(lag))) for lag in lags])
        for tag in frame.columns.drop("kpi")
    }


def pcmci(frame):
    """Each tag's strongest link to the KPI, which is the last column."""
    lags, kpi = range(RIVALS_LONGEST + 1), frame.shape[1] - 1
    links = {idx: {(idx, -lag): "-?>" for lag in lags[1:]} for idx in range(kpi + 1)}
    links[kpi] |= {(idx, -lag): "-?>" for idx in range(kpi) for lag in lags}
    for idx in range(kpi):
        links[idx][kpi, 0] = "<?-"
    search = PCMCI(DataFrame(frame.fillna(MISSING).to_numpy(), missing_flag=MISSING), ParCorr())
    found = search.run_pcmci(link_assumptions=links, tau_min=0, tau_max=RIVALS_LONGEST, pc_alpha=0.05)
    return dict(zip(frame.columns[:kpi], np.abs(found["val_matrix"][:kpi, kpi]).argmax(axis=1), strict=True))


RIVALS = {"cross-correlation": cross_correlation, "PCMCI": pcmci}


def is_near(found, low, high):
    return bool(low - max(1, low / 4) <= found <= high + max(1, high / 4))


def case(kind, seed):
    planted = planted_plant(kind, seed, WINDOW + 2)
    inside = planted.tags.index >= planted.tags.index[0] + 2 * DAY
    frame, tags = planted.frame()[inside], [driver.tag for driver in planted.drivers]
    aligned = {
        one.tag: one.lagged(planted.tags).where(planted.tags[one.tag].notna()) for one in planted.drivers
    }
    result, undelayed = analysed(frame), analysed(frame.assign(**aligned))
    followed = analysed(frame.assign(follower=follower(planted.kpi(), seed)))
    rivals = {name: rival(frame[[*tags, "kpi"]]) for name, rival in RIVALS.items()}
    followers = {tag for tag, timing in followed.timing.items() if timing.follows}
    for driver in planted.drivers:
        timing, effect = result.timing.get(driver.tag), driver.effect(planted.tags)[inside]
        yield {
            "tag": driver.tag,
            "delay": driver.delay,
            "found": timing and timing.delay,
            "right": bool(timing) and is_near(timing.delay, driver.delay, driver.delay),
            "delay_covered": timing and covers(timing, driver.delay),
            "hopeless": 9 * effect[frame.kpi.notna()].var() < 0.01 * frame.kpi.var(),
            "mistaken": driver.tag in followers,
        } | {name: is_near(lags[driver.tag], driver.dead_time, driver.delay) for name, lags in rivals.items()}
    sets = [{*inseparable(result, tag), *inseparable(undelayed, tag)} for tag in tags]
    yield {
        "share_off": max(abs(share_of(result, [tag]) - share_of(undelayed, [tag])) for tag in tags),
        "set_off": max(abs(share_of(result, tags) - share_of(undelayed, tags)) for tags in sets),
        "follower_found": "follower" in followers,
    }
    yield from own_effects(planted, inside, result)


def share_of(result, tags):
    shares = result.measures.get("asvim", {})
    return sum(shares[tag].value for tag in tags if tag in shares)


def own_effects(planted, inside, result):
    """Of every tag whose effect is told, idle ones included."""
    truth, known = Truth(planted), inside & planted.kpi().notna().to_numpy()
    for tag, effect in result.effects.items():
        if effect.low_x is None:
            continue
        values = planted.tags[tag].where(inside).shift(effect.shifted).to_numpy()
        low, high = known & (values <= effect.low_x), known & (values >= effect.high_x)
        true, own = truth.own(inseparable(result, tag), low, high, known), effect.own or effect.linked_own
        yield {
            "tag": tag,
            "own": own and own.value,
            "true": true,
            "told": bool(own),
            "own_covered": own and covers(own, true),
        }


def wrong(flags):
    return flags.eq(False).sum()


FIGURES = [
    ("Delays right", "≥ 90%", lambda rows: share(rows.right)),
    ("  drivers with no timing", "", lambda rows: total(rows.right.notna() & rows.found.isna())),
    ("  drivers under 1% of the variance", "", lambda rows: total(rows.hopeless)),
    *((f"  right by {name}", "", lambda rows, name=name: share(rows[name])) for name in RIVALS),
    *(
        (f"Wrong, to {name}'s", "≤ 0.5", lambda rows, name=name: ratio(wrong(rows.right), wrong(rows[name])))
        for name in RIVALS
    ),
    ("Worst share off, median", "≤ 0.05", lambda rows: median(rows.share_off, ".3f")),
    ("  with inseparable tags summed", "", lambda rows: median(rows.set_off, ".3f")),
    ("Followers found", "≥ 90%", lambda rows: share(rows.follower_found)),
    ("Drivers taken for followers", "< 2%", lambda rows: share(rows.mistaken)),
    ("Delays within their interval", "≥ 90%", lambda rows: share(rows.delay_covered)),
    ("Own effects within theirs", "≥ 90%", lambda rows: share(rows.own_covered)),
    ("  effects with an own part told", "", lambda rows: share(rows.told)),
]

if __name__ == "__main__":
    with Cases(parser_for(__doc__, cases=10).parse_args()) as cases:
        print_figures(__doc__, cases.rows(case), FIGURES)
