import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

from plantrank.errors import DataError, UsageError
from plantrank.importance.fusion.evidence import gather_evidence
from plantrank.importance.fusion.measure import fuse_evidence, measure_fused
from plantrank.importance.fusion.models import MODELS
from plantrank.importance.fusion.strategies import STRATEGIES, fuse
from plantrank.importance.fusion.training import skill_weights
from plantrank.importance.fusion.vectors import METHODS
from plantrank.model.problem import make_problem
from tests.support.known_effects import additive, as_problem, linear, wandering

pytestmark = pytest.mark.filterwarnings("error")

DEFAULTS = {"preset": "plant", "rows": "held_out", "models": {}, "methods": {}, "seed": 0, "n_jobs": 1}
SMALL = linear(120, 3, 2, 5, seed=1)
TRUE_SHARES = np.array([4, 2, 1, 0, 0, 0]) / 7


def fused(problem, strategy="weighted", **options):
    return measure_fused(problem, strategy=strategy, **DEFAULTS | options)


def table(result):
    return np.array([list(vector.values()) for vector in result.detail.vectors.values()])


@pytest.fixture(scope="module")
def evidence():
    """A straight, a U-shaped and a weak effect, and three slowly wandering tags with none."""
    random = np.random.default_rng(0)
    x = np.column_stack([wandering(1000, memory, random) for memory in (0.8, 0.8, 0.8, 0.999, 0.999, 0.999)])
    bowl = np.abs(x[:, 1]) / np.abs(x[:, 1]).std()
    y = 4 * x[:, 0] + 2 * bowl + x[:, 2] + wandering(1000, 0.8, random)
    return gather_evidence(as_problem(x, y), **DEFAULTS)


def test_shares_are_the_effects_standard_deviations(evidence):
    result = fuse_evidence(evidence, "weighted", "plant")
    assert result.values == pytest.approx(TRUE_SHARES, abs=0.025)
    assert result.values[3:].max() < 0.01
    assert ((result.low <= TRUE_SHARES) & (result.high >= TRUE_SHARES)).all()
    assert (result.high - result.low).max() < 0.25
    assert result.r2 == max(result.detail.skill.values()) > 0.9
    assert result.detail.agreed


def test_the_account_reproduces_the_values(evidence):
    result = fuse_evidence(evidence, "weighted", "plant")
    weights = result.detail.weights
    assert len(weights) == 9
    assert weights["linear/shap"] < weights["boosting/shap"] / 10
    assert fuse(table(result), "weighted", list(weights.values())) == pytest.approx(result.values)


@pytest.mark.parametrize("preset", ["plant", "paper"])
@pytest.mark.parametrize("strategy", [*STRATEGIES, *METHODS, lambda vectors: vectors.max(axis=0)])
def test_every_strategy_gives_shares_and_weights_that_add_up(evidence, strategy, preset):
    result = fuse_evidence(evidence, strategy, preset)
    assert result.values.argmax() == 0
    assert result.values.sum() == pytest.approx(1)
    assert ((result.low <= result.values) & (result.values <= result.high)).all()
    assert sum(result.detail.weights.values()) == pytest.approx(1)
    assert set(result.detail.discarded) == {name for name, part in result.detail.weights.items() if part == 0}


def test_a_single_method_ensemble_is_the_mean_over_models(evidence):
    result = fuse_evidence(evidence, "shap", "plant")
    chosen = [name.endswith("/shap") for name in result.detail.vectors]
    assert result.values == pytest.approx(table(result)[chosen].mean(axis=0))


def test_disagreement_is_reported_overall_and_by_tag(evidence):
    vector = replace(evidence.vectors["boosting", "shap"], shuffled=None)
    swapped = replace(vector, variance=vector.variance[:, [3, 1, 2, 0, 4, 5]])
    rivals = replace(evidence, vectors={("boosting", "shap"): vector, ("network", "shap"): swapped})
    detail = fuse_evidence(rivals, "mean", "plant").detail
    assert not detail.agreed
    assert detail.player_agreement["tag0"] < 0.1
    assert detail.player_agreement["tag1"] == pytest.approx(1)
    assert "rejected every vector" in fuse_evidence(rivals, "rate_kendall", "plant").detail.strategy


def test_weights_tell_good_from_nearly_perfect():
    assert skill_weights(np.array([0.999, 0.95, -2]))[0] > 0.999
    assert skill_weights(np.array([-0.1, -2])) == pytest.approx([0.5, 0.5])


def test_results_depend_on_the_seed_alone():
    np.random.seed(1)
    own = {"tree": ExtraTreeRegressor()}
    first = fused(SMALL.problem, "mean", models=own)
    assert np.random.random() == np.random.RandomState(1).random()
    second = fused(SMALL.problem, "mean", models=own, n_jobs=2)
    assert first.detail == second.detail
    assert np.array_equal(first.low, second.low)


def test_the_default_imports_neither_scikit_learn_nor_shap():
    program = (
        "import sys, numpy, pandas, plantrank\n"
        "frame = pandas.DataFrame(numpy.random.default_rng(0).normal(size=(300, 2)), columns=['a', 'b'])\n"
        "assert plantrank.analyze(frame.assign(y=2 * frame.a + frame.b), 'y').fusion.vectors\n"
        "print(*{'sklearn', 'shap', 'scipy.stats'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()


def test_a_users_method_gets_scikit_learns_models_and_they_agree_with_the_compiled_ones():
    seen = set()
    problem = additive(600, 5, 4, 0.3, seed=0).problem
    theirs = fused(problem, methods={"look": lambda model, x, y: seen.add(type(model).__module__)})
    ours = fused(problem)
    assert {module.partition(".")[0] for module in seen} == {"sklearn"}
    assert ours.values == pytest.approx(theirs.values, abs=0.03)
    assert ours.detail.skill == pytest.approx(theirs.detail.skill, abs=0.04)
    assert ours.detail.vectors.keys() == theirs.detail.vectors.keys()


def test_groups_states_gaps_spikes_and_constant_tags():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(500, 3)), columns=["a", "b", "gappy"])
    frame["grade"] = random.choice(["x", "y", "z"], 500)
    step = frame.grade == "y"
    y = 2**0.5 * (frame.a + frame.b) + frame.gappy + step / step.std()
    frame.loc[::20, ["gappy", "grade"]] = None
    frame.loc[7, "a"] = 1e30
    frame["still"], frame["empty"] = 3.0, np.nan
    players = {"pair": ["a", "b"]} | {name: [name] for name in ("gappy", "grade", "still", "empty")}
    result = fused(make_problem(frame, y, players))
    assert result.values[:3] == pytest.approx([0.5, 0.25, 0.25], abs=0.04)
    assert not result.values[3:].any()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_categorical_target_and_a_users_classifier(n_classes):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    target = pd.qcut(frame.b, n_classes, list("lmh")[:n_classes])
    own = {"logistic": make_pipeline(StandardScaler(), LogisticRegression(C=100))}
    result = fused(make_problem(frame, target), models=own)
    assert result.values[1] > 0.9
    assert len(result.detail.vectors) == 11
    assert result.detail.skill["logistic"] > 0.8


def test_users_models_and_methods_join_and_failures_are_explained():
    def broken(model, x, y):
        raise RuntimeError("no licence\nmore")

    result = fused(
        SMALL.problem,
        "slopes",
        models={"flat": DummyRegressor(), "classifier": LogisticRegression(), "text": "ridge"},
        methods={
            "slopes": lambda model, x, y: getattr(model, "coef_", None),
            "broken": broken,
            "short": lambda model, x, y: [1],
        },
    )
    assert result.values == pytest.approx(SMALL.truth / SMALL.truth.sum(), abs=0.04)
    assert result.detail.weights["linear/slopes"] == pytest.approx(1)
    assert result.detail.skill["flat"] < 0
    discarded = result.detail.discarded
    assert discarded["forest/broken"] == "it failed with RuntimeError: no licence"
    assert "3 finite numbers" in discarded["forest/short"]
    assert "the target is a number" in discarded["classifier"]
    assert "TypeError" in discarded["text"]


def test_when_all_models_fail_the_error_says_why():
    with pytest.raises(DataError, match="forest: it is a classifier"):
        fused(SMALL.problem, models=dict.fromkeys(MODELS, LogisticRegression()))


def test_noise_still_gets_shares_with_its_low_skill():
    random = np.random.default_rng(0)
    result = fused(as_problem(random.normal(size=(200, 4)), random.normal(size=200)))
    assert result.r2 < 0.05
    assert result.values.sum() == pytest.approx(1)


def test_models_that_use_no_tag_give_equal_shares_and_no_confidence():
    result = fused(SMALL.problem, models=dict.fromkeys(MODELS, DummyRegressor()))
    assert result.values == pytest.approx([1 / 3] * 3)
    assert (result.high - result.low == 1).all()
    assert not result.detail.agreed


def test_training_rows_show_what_a_model_memorised():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 2))
    problem = as_problem(x, x[:, 0] + random.normal(size=300))
    trees = dict.fromkeys(MODELS, ExtraTreeRegressor())
    assert fused(problem, models=trees, rows="training").values[1] > 0.3
    assert fused(problem, models=trees).values[1] < 0.1


def test_one_tag_and_the_fewest_rows():
    x = np.random.default_rng(0).normal(size=(10, 1))
    assert fused(as_problem(x, x[:, 0])).values == pytest.approx([1])


def test_the_paper_preset_scales_nine_vectors_from_0_to_1():
    result = fused(SMALL.problem, "majority_vote", preset="paper")
    assert table(result).min(axis=1) == pytest.approx(np.zeros(9))
    assert table(result).max(axis=1) == pytest.approx(np.ones(9))
    assert list(result.values.argsort()) == list(SMALL.truth.argsort())


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.eye(9), np.arange(9), "at least 10 rows"),
        (np.eye(20), np.ones(20), "target is constant"),
        (np.ones((20, 2)), np.arange(20), "Every tag is constant"),
    ],
)
def test_data_that_cannot_answer(x, y, message):
    with pytest.raises(DataError, match=message):
        fused(as_problem(x, y))


@pytest.mark.parametrize("options", [{"strategy": "vote"}, {"models": [DummyRegressor()]}])
def test_wrong_choices(options):
    with pytest.raises(UsageError):
        fused(SMALL.problem, **options)
