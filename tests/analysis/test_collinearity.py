import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from plantrank.analysis.collinearity import measure_collinearity
from plantrank.model.problem import make_problem

X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list("abcd"))
X["b"] = 0.3 * X["b"] - X["a"]


def measure(frame):
    return measure_collinearity(make_problem(frame, X["a"][: len(frame)]))


def test_follows_the_definitions():
    found = measure(X)
    for tag in X:
        others = X.drop(columns=tag)
        assert found.vif[tag] == pytest.approx(
            1 / (1 - LinearRegression().fit(others, X[tag]).score(others, X[tag]))
        )
    np.testing.assert_allclose(found.correlation, X.corr())
    assert found.condition_index == pytest.approx(np.linalg.cond(X.corr()) ** 0.5)
    assert found.clusters == [["a", "b"]]


def test_an_exact_sum_marks_only_the_tags_in_it():
    found = measure(X.assign(total=X["c"] + X["d"]))
    assert [tag for tag, factor in found.vif.items() if factor is None] == ["c", "d", "total"]
    assert found.vif["a"] == pytest.approx(measure(X).vif["a"])
    assert found.condition_index is None


def test_states_dead_tags_and_units_change_nothing():
    found = measure(X.assign(c=1e200 * X["c"], state="on", flat=1.0, empty=np.nan))
    assert found.tags == list("abcd")
    assert found.vif == pytest.approx(measure(X).vif)


def test_gaps_do_not_hide_a_link():
    found = measure(X.assign(a=X["a"].mask(X.index % 3 == 0), d=X["d"].where(X.index < 5)))
    assert found.vif["a"] == pytest.approx(measure(X).vif["a"], rel=0.2)
    assert "d" not in found.vif
    assert found.correlation[0][3] is None


def test_tables_too_small_to_judge():
    assert measure(X[["a"]]).vif == pytest.approx({"a": 1})
    assert measure(X[[]].assign(state="on")).tags == []
    assert measure(X[:3]).vif == {}
