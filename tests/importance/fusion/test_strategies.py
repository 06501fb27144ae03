import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from plantrank.errors import UsageError
from plantrank.importance.fusion.strategies import STRATEGIES, fuse

pytestmark = pytest.mark.filterwarnings("error")

RATES = ["rate_kendall", "rate_spearman"]
FALLING = np.linspace(1, 0, 8)
matrices = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=st.integers(0, 64).map(lambda n: n / 64)
)


@pytest.mark.parametrize(
    ("strategy", "values", "expected"),
    [
        ("mean", [0.1, 0.2, 0.9], 0.4),
        ("median", [0.9, 0.1, 0.2], 0.2),
        ("median", [0.9, 0.1, 0.2, 0.4], 0.3),
        ("mode", [0.1, 0.1, 0.5, 0.7, 0.9], 0.1),
        ("mode", [0.1, 0.88, 0.5, 0.89, 0.9], 0.89),
        ("mode", [0.1, 0.3, 0.9], 0.3),
        ("mode", [0.2, 0.2, 0.8, 0.8], 0.5),
        ("box_whiskers", [0.1, 0.2, 0.3, 0.4, 0.9], 0.25),
        ("box_whiskers", [0.1, 0.2, 0.3, 0.4, 0.7], 0.34),  # on the whisker
        ("tau", [0.1, 0.2, 0.3, 0.4, 0.5], 0.3),
        ("tau", [0.2, 0.21, 0.19, 0.2, 0.21, 0.19, 0.4, 1.0], 0.2),  # 0.4 stands out once 1.0 is gone
        ("tau", [0.0, 1.0], 0.5),
    ],
)
def test_one_tag(strategy, values, expected):
    assert fuse(np.c_[values], strategy) == pytest.approx([expected])


def test_majority_vote_averages_the_vectors_that_give_the_commonest_rank():
    vectors = [[0.9, 0.1], [0.8, 0.3], [0.7, 0.2], [0.4, 0.6]]  # the first tag's ranks: 1, 1, 1, 2
    assert fuse(vectors, "majority_vote") == pytest.approx([0.8, 0.2])


def test_majority_vote_keeps_all_ranks_that_are_equally_common():
    assert fuse([[1, 0], [0, 0.5]], "majority_vote") == pytest.approx([0.5, 0.25])


def test_tied_values_share_the_better_rank():
    assert fuse([[0.5, 0.5], [0.1, 0.9], [0.8, 0.2]], "majority_vote") == pytest.approx([0.65, 0.7])


@pytest.mark.parametrize("strategy", RATES)
@pytest.mark.parametrize("odd", [FALLING[::-1], np.full(8, 0.5), FALLING[[3, 7, 0, 4, 6, 1, 5, 2]]])
def test_rate_drops_a_reversed_constant_or_unrelated_vector(strategy, odd):
    assert fuse([FALLING, odd, FALLING**2], strategy) == pytest.approx((FALLING + FALLING**2) / 2)


@pytest.mark.parametrize("strategy", RATES)
@pytest.mark.parametrize("vectors", [[FALLING, FALLING[::-1] ** 2], [[1, 0], [0.8, 0.1], [0, 1]]])
def test_rate_gives_the_mean_when_it_rejects_every_vector(strategy, vectors):
    assert fuse(vectors, strategy) == pytest.approx(np.mean(vectors, axis=0))


@pytest.mark.parametrize("strategy", STRATEGIES)
@given(vectors=matrices)
def test_stays_within_the_vectors_whatever_their_order_and_scale(strategy, vectors):
    fused = fuse(vectors, strategy)
    assert (fused >= vectors.min(axis=0) - 1e-12).all()
    assert (fused <= vectors.max(axis=0) + 1e-12).all()
    assert fuse(4 * vectors[::-1, ::-1], strategy)[::-1] == pytest.approx(4 * fused)


def test_weights_scale_vectors_and_zero_leaves_one_out():
    assert fuse([[1, 0], [0, 1]], "weighted", [3, 1]) == pytest.approx([0.75, 0.25])
    assert fuse([[1], [2], [9], [9]], "median", [1, 1, 1, 0]) == pytest.approx([2])


def test_frames_keep_their_names_and_weights_are_matched_by_name():
    frame = pd.DataFrame({"feed": [1, 0], "air": [0, 1]}, index=["a", "b"])
    assert fuse(frame, "weighted", pd.Series({"b": 1, "a": 3})).to_dict() == {"feed": 0.75, "air": 0.25}


def test_a_function_is_a_strategy():
    assert fuse([[1, 0], [0, 2]], lambda vectors: vectors.max(axis=0)) == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "a row per vector"),
        (([[]],), "a row per vector"),
        (([[1, 2], [1]],), "equal length"),
        (([[1, 2], [np.nan, 1]],), r"position \[1, 0\]"),
        (([[1, 2]], "meen"), "Choose from weighted, mean"),
        (([[1, 2]], "mean", [1, 1]), "one per vector"),
        (([[1], [2]], "mean", [2, -1]), "negative"),
        (([[1], [2]], "mean", [0, 0]), "above 0"),
        (([[1, 2]], np.sum), "must give 2 values"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        fuse(*arguments)
