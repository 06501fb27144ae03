"""Plants a known KPI on any tags, real or simulated: known curves, delays, an interaction and noise."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plantrank.demo.furnace import wandering
from tests.support.plants import CURVES, START

SHARES = (0.35, 0.2, 0.1, 0.1)  # of the KPI's variance in a typical four weeks; noise has about a sixth
CHANGES = ("swap", "new", "lost", "reversed")
_TYPICAL = "28D"


@dataclass(frozen=True)
class Driver:
    tag: str
    curve: str
    dead_time: int
    time_constant: float
    centre: float
    spread: float
    weight: float = 1.0
    offset: float = 0.0

    @property
    def delay(self):
        return self.dead_time + self.time_constant

    def lagged(self, tags):
        """As a tank would: a tag that is missing keeps acting with its last value."""
        held = tags[self.tag].ffill().bfill()
        if self.time_constant:
            held = held.ewm(alpha=1 - np.exp(-1 / self.time_constant), adjust=False).mean()
        return held.shift(self.dead_time).bfill()

    def effect_at(self, values):
        # Past four deviations a curve goes flat, so that one spike is not all of a KPI's variance.
        z = np.clip((values - self.centre) / self.spread, -4, 4)
        return self.weight * CURVES[self.curve](z) - self.offset

    def effect(self, tags):
        return self.effect_at(self.lagged(tags))


@dataclass(frozen=True)
class Planted:
    tags: pd.DataFrame
    drivers: tuple  # largest share first
    spare: Driver  # idle until a "new" change
    noise: np.ndarray
    interaction: float  # of the second and the last driver

    def kpi(self, tags=None, change=None, at=None):
        """On `tags` in place of the plant's own, and with one of `CHANGES` from the time `at`."""
        tags = self.tags if tags is None else tags
        terms = [driver.effect(tags) for driver in (*self.drivers, self.spare)]
        before, after = self.factors(None), self.factors(change)
        later = tags.index >= (at or tags.index[0])
        total = sum(
            term * np.where(later, new, old) for term, old, new in zip(terms, before, after, strict=True)
        )
        total += self.interaction * terms[1].clip(-1, 1) * terms[-2].clip(-1, 1)
        return (40 + 3 * (total + self.noise)).where(tags.notna().any(axis=1)).rename("kpi")

    def frame(self, tags=None, change=None, at=None):
        return (self.tags if tags is None else tags).assign(kpi=self.kpi(tags, change, at))

    def factors(self, change):
        factors = np.r_[np.ones(len(self.drivers)), 0.0]
        if change == "swap":
            factors[:2] = np.sqrt([SHARES[1] / SHARES[0], SHARES[0] / SHARES[1]])
        elif change:
            place, factor = {"new": (-1, 1.0), "lost": (1, 0.0), "reversed": (1, -1.0)}[change]
            factors[place] = factor
        return factors

    def changed_tags(self, change):
        differs = self.factors(change) != self.factors(None)
        return [
            driver.tag
            for driver, changed in zip((*self.drivers, self.spare), differs, strict=True)
            if changed
        ]


def simulated_tags(seed, autocorrelation, days, n_tags=10):
    """Quarter-hourly. Three are linked to others, at 0.5, 0.7 and 0.95, and some have a daily cycle."""
    rng, n_rows = np.random.default_rng([seed, 2]), days * 96
    z = np.array([wandering(rng, n_rows, autocorrelation) for _ in range(n_tags)])
    for idx in np.flatnonzero(rng.random(n_tags) < 0.3):
        z[idx] = 0.87 * z[idx] + 0.7 * np.sin(2 * np.pi * (np.arange(n_rows) / 96 + rng.random()))
    for idx, link in zip(range(3, n_tags), (0.5, 0.7, 0.95), strict=False):
        z[idx] = np.sqrt(1 - link**2) * z[idx] + link * z[idx - 3]
    times = pd.date_range(START, periods=n_rows, freq="15min", name="time")
    return pd.DataFrame(100 + 8 * z.T, times, [f"tag{idx}" for idx in range(n_tags)]).round(4)


def plant_on(tags, seed, longest_delay=12, noise_autocorrelation=0.95):
    """The seed draws the drivers, from the tags that move and are not linked to each other."""
    rng = np.random.default_rng([seed, 3])
    chosen = _unlinked(tags, rng)[: len(SHARES) + 1]
    drivers = []
    for tag, share in zip(chosen, [*SHARES[: len(chosen) - 1], 0.15 / 0.85], strict=True):
        curve, sign = rng.choice(list(CURVES), p=[0.4, 0.2, 0.15, 0.15, 0.1]), rng.choice([-1, 1])
        dead_time, time_constant = int(rng.integers(0, 13)), float(rng.choice([0, 0, 1.5, 3, 6]))
        if not longest_delay:
            dead_time, time_constant = 0, 0.0
        shape = (tag, curve, dead_time * longest_delay // 12, time_constant * longest_delay / 12)
        lagged = Driver(*shape, 0.0, 1.0).lagged(tags).where(tags[tag].notna())
        unit = Driver(*shape, lagged.median(), lagged.std())
        effect = unit.effect_at(lagged)
        weight = sign * np.sqrt(share / effect.resample(_TYPICAL).var().mean())
        drivers.append(Driver(*shape, unit.centre, unit.spread, weight, weight * effect.mean()))
    noise = 0.24 * rng.standard_t(4, len(tags)) + 0.24 * wandering(rng, len(tags), noise_autocorrelation)
    return Planted(tags, tuple(drivers[:-1]), drivers[-1], noise, interaction=1.4 * (rng.random() < 0.5))


def _unlinked(tags, rng):
    moving = [tag for tag in tags if tags[tag].dropna().diff().ne(0).mean() > 0.3]
    links = tags[moving].iloc[:: max(1, len(tags) // 5000)].corr("spearman").abs()
    chosen = []
    for tag in rng.permutation(moving):
        if all(links.loc[tag, other] < 0.8 for other in chosen):
            chosen.append(str(tag))
    return chosen


def follower(kpi, seed):
    """A tag that is only a late and noisy reading of the KPI."""
    rng = np.random.default_rng([seed, 4])
    late = kpi.ewm(alpha=rng.choice([1.0, 0.5, 0.3])).mean().shift(int(rng.integers(1, 9)))
    return late + kpi.std() * rng.uniform(0.05, 0.3) * wandering(rng, len(kpi), 0.5)
