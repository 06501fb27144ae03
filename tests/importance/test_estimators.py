import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.importance.shapley.estimators import Approximate, Exact
from plantrank.importance.shapley.sampling import Sampled

players = st.integers(1, 7)
seeds = st.integers(0, 2**32 - 1)
ESTIMATORS = {
    "approximate": Approximate,
    "exact": Exact,
    "sampled": lambda n: Sampled(n, 3 * n + 2, seed=0) if n > 3 else Exact(n),
}


def random_game(n_players, seed):
    """Worth by a coalition's bits."""
    return np.r_[0, np.random.default_rng(seed).normal(size=2**n_players - 1)]


def linked_game(n_players, seed):
    """R² of a linear model, with a cluster of linked tags."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, n_players))
    x[:, : n_players // 2] += 1.5 * rng.normal(size=(500, 1))
    y = x @ rng.exponential(size=n_players)
    columns = ((bits >> np.arange(n_players) & 1).astype(bool) for bits in range(2**n_players))
    gram, cross = x.T @ x, x.T @ y
    return np.array([cross[c] @ np.linalg.solve(gram[np.ix_(c, c)], cross[c]) for c in columns]) / (y @ y)


def solve(estimator, game):
    worth = game[estimator.coalitions @ (1 << np.arange(estimator.n_players))]
    estimator.fit(worth)
    return estimator.values(worth[:, None])[:, 0]


@pytest.mark.parametrize("method", ESTIMATORS)
@given(players, seeds)
def test_efficiency(method, n, seed):
    game = random_game(n, seed)
    assert solve(ESTIMATORS[method](n), game).sum() == pytest.approx(game[-1], abs=1e-8)


@pytest.mark.parametrize("kind", [Approximate, Exact])
@given(players, seeds)
def test_null_player(kind, n, seed):
    game = random_game(n, seed)[np.arange(2**n) & ~(1 << seed % n)]
    assert solve(kind(n), game)[seed % n] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("kind", [Approximate, Exact])
@given(st.integers(2, 7), seeds)
def test_symmetry(kind, n, seed):
    bits = np.arange(2**n)
    values = solve(kind(n), random_game(n, seed)[np.where(bits & 3 == 2, bits ^ 3, bits)])
    assert values[0] == pytest.approx(values[1])


@given(players, seeds, seeds)
def test_additivity(n, one, other):
    a, b, exact = random_game(n, one), random_game(n, other), Exact(n)
    np.testing.assert_allclose(solve(exact, a + b), solve(exact, a) + solve(exact, b), atol=1e-12)


@pytest.mark.parametrize("n", [2, 3, 7])
def test_exact_values_agree_with_shapiq(n):
    shapiq = pytest.importorskip("shapiq")
    game = random_game(n, seed=n)
    theirs = shapiq.ExactComputer(n_players=n, game=lambda rows: game[rows @ (1 << np.arange(n))])(
        "SV", order=1
    )
    np.testing.assert_allclose(solve(Exact(n), game), [theirs[(player,)] for player in range(n)], atol=1e-9)


def test_asvim_leaves_an_independent_driver_undiluted_beside_duplicates():
    bits = np.arange(2**5)
    values = solve(Approximate(5), 0.4 * (bits & 1) + 0.6 * (bits > 1))
    np.testing.assert_allclose(values, [0.4, 0.15, 0.15, 0.15, 0.15])


@given(st.integers(4, 9), st.integers(0, 600), seeds)
def test_sampling_spends_its_budget_on_distinct_coalitions(n, budget, seed):
    coalitions = Sampled(n, budget, seed).coalitions
    assert len(np.unique(coalitions, axis=0)) == len(coalitions) == np.clip(budget // 2 * 2, 2 * n + 2, 2**n)


def test_sampling_starts_at_asvim_and_closes_in_on_exact_values_within_its_margin():
    errors, covered = [], []
    for seed in range(5):
        game = linked_game(10, seed)
        exact, approximate = solve(Exact(10), game), solve(Approximate(10), game)
        np.testing.assert_allclose(solve(Sampled(10, 20, seed), game), approximate, atol=1e-9)
        few, many = Sampled(10, 40, seed), Sampled(10, 160, seed)
        errors.append(np.abs(np.array([approximate, solve(few, game), solve(many, game)]) - exact))
        covered.append(errors[-1][1:] < [few.sampling_margin, many.sampling_margin])
        assert 0 < many.sampling_margin.mean() < few.sampling_margin.mean()
    at_ends, at_four, at_sixteen = np.mean(errors, axis=(0, 2))
    assert at_four < at_ends
    assert at_sixteen < at_ends / 2
    assert np.mean(covered) > 0.9
