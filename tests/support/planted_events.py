"""What can happen to a planted plant: moves, stops, loops, disturbances, grades and made-up tags."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plantrank.demo.furnace import wandering
from tests.support.planted import SHARES
from tests.support.planted_truth import Truth
from tests.support.tables import short_stops

DAY = pd.Timedelta("1D")
_FOLLOWS = 0.7  # the correlation from which an idle tag is a bystander of a driver


def usual_spread(kpi, at):
    return kpi[at - 28 * DAY : at].std()


def bystanders(planted, tag):
    """The tags with no effect that move with this one, the closest first."""
    idle = planted.tags.drop(columns=[driver.tag for driver in planted.drivers])
    links = idle.loc[:, idle.std() > 0].corrwith(planted.tags[tag]).abs()
    return list(links[links >= _FOLLOWS].sort_values(ascending=False).index)


def moved(planted, seed, at, size, *, with_bystanders):
    """One driver's tag, and the tags with it stepped at `at` so that the KPI moves by `size` deviations.

    It is the least step that does so over two days, and at most six of the tag's own deviations. The tag's
    wandering and its interaction must leave at least one deviation of it, against the four weeks before.
    """
    rng, tags, kpi = np.random.default_rng([seed, 5]), planted.tags, planted.kpi()
    spread, later, known = usual_spread(kpi, at), tags.index >= at, kpi.notna().to_numpy()
    before, after = (
        known & ~later & (tags.index >= at - 28 * DAY),
        known & later & (tags.index < at + 2 * DAY),
    )
    steps = np.outer(np.arange(0.1, 6, 0.1), rng.permutation([-1, 1])).ravel()
    for idx in rng.permutation(len(planted.drivers)) if after.any() else ():
        driver = planted.drivers[idx]
        own, values = tags[driver.tag], driver.lagged(tags).to_numpy()[after]
        along = bystanders(planted, driver.tag) if with_bystanders else []
        slopes = {tag: own.cov(tags[tag]) / own.var() for tag in (driver.tag, *along)}
        for step in steps * driver.spread:
            added = 3 * np.mean(driver.effect_at(values + step) - driver.effect_at(values))
            if abs(added) < size * spread:
                continue
            stepped = tags.assign(**{tag: tags[tag] + slope * step * later for tag, slope in slopes.items()})
            if Truth(planted, stepped).accounted([driver.tag], before, after) * np.sign(added) >= spread:
                return driver.tag, stepped
    return None, tags


def shifted(frame, at, size):
    """The KPI steps by `size` deviations, and no tag shows why."""
    return frame.assign(kpi=frame.kpi + size * usual_spread(frame.kpi, at) * (frame.index >= at))


def with_frequent_stops(frame, seed):
    """Of quarter-hourly rows. The KPI and most tags fall to zero, and no tag says that it is a stop."""
    frame, tags = frame.copy(), frame.columns.drop("kpi")
    stopped = short_stops(np.random.default_rng([seed, 6]), len(frame))
    frame.loc[stopped, ["kpi", *tags[: round(0.7 * len(tags))]]] = 0.0
    return frame


def with_disturbance(planted, seed):
    """Something slow and unmeasured moves the KPI as much as a driver does, and an idle tag with it."""
    unseen, spare = wandering(np.random.default_rng([seed, 7]), len(planted.tags), 0.995), planted.spare
    own = planted.tags[spare.tag] - spare.centre
    tags = planted.tags.assign(**{spare.tag: spare.centre + 0.87 * own + 0.5 * own.std() * unseen})
    return replace(planted, tags=tags, noise=planted.noise + 0.5 * unseen)


def with_control_loop(planted):
    """The first driver becomes the output of a proportional controller on the KPI, with a loop gain of 1."""
    first, *others = planted.drivers
    weight = np.sign(first.weight) * np.sqrt(SHARES[0])
    driver = replace(first, curve="straight", weight=weight, offset=0.0)
    rest = replace(planted, drivers=(replace(driver, weight=0.0), *others)).kpi()
    rest = ((rest - rest.mean()) / 3).to_numpy()
    output = 0.5 * ((planted.tags[driver.tag] - driver.centre) / driver.spread).to_numpy()
    keep = np.exp(-1 / driver.time_constant) if driver.time_constant else 0.0
    arrived = error = 0.0
    for row in range(len(output)):
        output[row] -= error / weight
        arrived = keep * arrived + (1 - keep) * output[max(row - driver.dead_time, 0)]
        error = 0.8 * error + 0.2 * (rest[row] + weight * arrived)
    tags = planted.tags.assign(**{driver.tag: driver.centre + driver.spread * output})
    return replace(planted, tags=tags, drivers=(driver, *others))


def graded(planted, seed, driver, *, reverses):
    """A frame with two grades, run for up to three days each. The driver's sign may differ between them.

    Either way, the second grade has its own level of the KPI and its own setting of that driver.
    """
    rng, tags = np.random.default_rng([seed, 8]), planted.tags
    ends = np.cumsum(rng.uniform(0.5, 3, 2 * (tags.index[-1] - tags.index[0]).days + 2))
    second = np.searchsorted(ends, (tags.index - tags.index[0]) / DAY) % 2 == 1
    tags = tags.assign(**{driver.tag: tags[driver.tag] + rng.uniform(-1, 1) * driver.spread * second})
    kpi = planted.kpi(tags) + 3 * second * (rng.uniform(-1, 1) - 2 * reverses * driver.effect(tags))
    return tags.assign(Grade=np.where(second, "B", "A"), kpi=kpi)


def made_up_tags(times, seed):
    """Slow, and with nothing to do with any plant."""
    rng, n_rows = np.random.default_rng([seed, 9]), len(times)
    columns = {
        "made_up_slow": wandering(rng, n_rows, 0.99),
        "made_up_slower": wandering(rng, n_rows, 0.999),
        "made_up_walk": rng.normal(size=n_rows).cumsum() / 30,
        "made_up_smooth": pd.Series(wandering(rng, n_rows, 0.99)).ewm(span=48).mean().to_numpy(),
    }
    return 100 + 8 * pd.DataFrame(columns, times)
