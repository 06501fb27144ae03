"""The fast filters and scans against slow, obvious ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantrank.analysis.days import Wander
from plantrank.demo.furnace import wandering
from plantrank.model.encoding import Column
from plantrank.model.filters import filled, moving_mean, smoothed
from plantrank.model.lag_fit import LagFit
from plantrank.model.lag_scan import cost_of
from plantrank.model.lag_search import Place
from plantrank.model.links import correlations
from plantrank.model.response import ResponseModel, fit_response
from plantrank.model.signals import Lag, Signals

seeds = st.integers(0, 1000)


def gappy(seed, n_rows=200):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(n_rows) < 0.1, np.nan, wandering(rng, n_rows, 0.8))


@given(seeds, st.integers(1, 30))
def test_filling_lagging_and_averaging_equal_pandas(seed, rows):
    values = pd.Series(gappy(seed))
    whole = filled(values.to_numpy())
    assert whole == pytest.approx(values.bfill().ffill())
    assert smoothed(whole, rows) == pytest.approx(
        pd.Series(whole).ewm(alpha=1 - np.exp(-1 / rows), adjust=False).mean()
    )
    assert moving_mean(values.to_numpy(), rows) == pytest.approx(
        values.rolling(rows, 1, center=True).mean().fillna(0)
    )


@given(seeds)
def test_correlations_equal_pandas(seed):
    x = np.column_stack([gappy(seed), gappy(seed + 1) + 1e6, gappy(seed) + gappy(seed + 2)])
    assert correlations(x, 5) == pytest.approx(pd.DataFrame(x).corr().to_numpy(), abs=1e-7)


@settings(max_examples=20)
@given(seeds, st.integers(0, 10))
def test_a_place_scores_a_lag_as_a_whole_new_fit_does(seed, dead_time):
    tag, other = Column("tag", "tag"), Column("other", "other")
    signals = Signals({tag: gappy(seed + 1), other: gappy(seed + 2)}, gappy(seed), longest_delay=10)
    fit, lag = LagFit(signals, [Lag(column=other)]), Lag(column=tag, dead_time=dead_time, time_constant=2)
    score = Place(fit, 1, 1.0).score(lag) + cost_of(lag.delay, 2) / 2
    designs = [fit.design, np.vstack([fit.design, fit.whitener(fit.term(lag).columns)])]
    before, after = (np.linalg.lstsq(design.T, fit.white_y)[1][0] for design in designs)
    fit.put(1, fit.term(lag))
    assert [score, fit.gain(1)] == pytest.approx([before - after] * 2, rel=0.01)


def test_a_model_is_the_same_after_a_trip_through_json():
    rng = np.random.default_rng(0)
    x = {Column(tag, tag): wandering(rng, 1500, 0.8) for tag in "ab"}
    a, b = x.values()
    signals = Signals(x, np.abs(a) + b + 0.5 * a * b + 0.1 * rng.normal(size=1500))
    for lags in ([], [Lag(column=column) for column in x]):
        model = fit_response(signals, lags).model
        again = ResponseModel.model_validate_json(model.model_dump_json())
        assert (again.weights @ again.design(signals) == model.weights @ model.design(signals)).all()
    assert np.std(signals.y - model.weights @ model.design(signals)) < 0.2


@pytest.mark.parametrize("memory", [0.0, 0.6, 0.95])
def test_a_wandering_day_seldom_seems_to_step_and_a_real_step_does(memory):
    rng = np.random.default_rng(0)
    series = [wandering(rng, 80, memory) for _ in range(300)]
    z = np.array(
        [
            [Wander.of(one[:-2]).step(one[-30:] + size * (np.arange(30) >= 28), 2).z for size in (0, 6)]
            for one in series
        ]
    )
    assert np.mean(np.abs(z[:, 0]) > 1.96) < 0.08
    assert np.mean(z[:, 1] > 3) > 0.95
