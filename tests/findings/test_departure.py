from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plantrank.findings.departure import Estimate, departure, onset, threshold
from plantrank.findings.slopes import slope_blocks, within_blocks
from scipy.stats import kendalltau
from sklearn.metrics import ndcg_score

from plantrank.analysis.shares import kendall_tau, ndcg

seeds = st.integers(0, 2**32 - 1)


def z_of(now, history):
    return departure(Estimate.of(now), Estimate.of(history)).z


@pytest.mark.parametrize("between_windows", [0, 0.4])
def test_chance_passes_a_threshold_no_more_often_than_it_says(between_windows):
    rng = np.random.default_rng(0)
    blocks = rng.normal(size=(7, 40, 20_000)) + between_windows * rng.normal(size=(7, 1, 20_000))
    assert 0.001 < np.mean(np.abs(z_of(blocks[0], blocks[1:])) > 2.576) < 0.01


def test_a_change_half_way_through_the_window_does_not_hide_itself():
    blocks = np.random.default_rng(0).normal(size=(7, 40, 1))
    blocks[0, 20:] += 5
    assert z_of(blocks[0], blocks[1:])[0] > 5
    assert onset(blocks[0, :, 0], 0.0) == 20


def test_a_value_with_fewer_than_four_earlier_windows_is_not_judged():
    blocks = np.random.default_rng(0).normal(size=(6, 40, 2))
    blocks[0] += 9
    blocks[1:3, :, 1] = np.nan
    assert (z_of(blocks[0], blocks[1:]) > 5).tolist() == [True, False]


@given(seeds, st.floats(1e-3, 1e6), st.floats(-100, 100))
def test_the_unit_does_not_matter(seed, scale, offset):
    blocks = np.random.default_rng(seed).normal(size=(6, 12, 3))
    moved = (blocks + offset) * scale
    assert z_of(moved[0], moved[1:]) == pytest.approx(z_of(blocks[0], blocks[1:]), abs=1e-6)


def test_the_threshold_rises_with_fewer_alerts_more_players_and_shorter_windows():
    usual = threshold(1, timedelta(days=14), 10)
    assert threshold(0.1, timedelta(days=14), 10) > usual
    assert threshold(1, timedelta(days=14), 100) > usual
    assert threshold(1, timedelta(days=1), 10) > usual


@given(seeds)
def test_the_rank_scores_agree_with_the_libraries(seed):
    before, after = np.random.default_rng(seed).random((2, 8))
    assert kendall_tau(before.round(1), after) == pytest.approx(kendalltau(before.round(1), after).statistic)
    assert ndcg(before, after) == pytest.approx(ndcg_score([before], [after]))


def test_a_slope_ignores_steps_between_blocks_and_a_setpoint_has_none():
    rng = np.random.default_rng(0)
    tag, setpoint = rng.normal(size=640), np.repeat([0.0, 1.0], [300, 340])
    residual = 0.5 * tag + np.repeat(rng.normal(size=20) * 50, 32)
    slopes = slope_blocks(np.column_stack([tag, setpoint]), residual).mean(axis=0)
    assert slopes[0] == pytest.approx(0.5, rel=0.1)  # clipping spikes flattens it a little
    assert np.isnan(slopes[1])
    assert within_blocks(residual[:, None]).std() < 0.6
