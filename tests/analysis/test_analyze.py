import json

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import plantrank
from plantrank.demo.furnace import wandering

ASVIM = ["asvim"]


def frame_of(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({tag: wandering(rng, n_rows, 0.7) for tag in ("strong", "weak", "idle")})
    frame["mode"] = rng.choice(["low", "high"], n_rows)
    frame["kpi"] = (
        50 + 3 * frame.strong - 1.5 * frame.weak + 2 * (frame["mode"] == "high") + rng.normal(size=n_rows) / 2
    )
    return frame


def test_the_result_has_the_fixed_fields_and_its_shares_add_up():
    result = json.loads(json.dumps(plantrank.analyze(frame_of(), "kpi").to_dict(), allow_nan=False))
    assert (result["schema_version"], result["kpi"], result["rows"]) == (1, "kpi", 600)
    assert (result["response"], result["ranking_status"], result["findings"]) == ("level", "no_baseline", [])
    assert result["r2"] > 0.95
    for measure, total in (("asvim", result["explained"]), ("fused", 1)):
        scores = result["measures"][measure]
        assert list(scores) == ["strong", "weak", "mode", "idle"]
        assert [score["rank"] for score in scores.values()] == [1, 2, 3, 4]
        assert sum(score["value"] for score in scores.values()) == pytest.approx(total)
        assert all(score["low"] <= score["value"] <= score["high"] for score in scores.values())


def test_every_measure_runs_with_groups_and_repeats():
    measures = ["asvim", "svim", "pvim", "ivim", "boruta"]
    result = plantrank.analyze(frame_of(300), "kpi", measures, groups={"pair": ["strong", "idle"]}, repeats=2)
    assert {measure: next(iter(scores)) for measure, scores in result.measures.items()} == dict.fromkeys(
        measures, "pair"
    )
    assert len(set(result.runs["svim"]["pair"])) == 2
    assert sum(score.value for score in result.measures["svim"].values()) == pytest.approx(result.explained)
    assert result.boruta["pair"].verdict == "confirmed"
    assert result.effects["pair"].tag == "strong"


def test_a_seed_gives_one_result_for_any_number_of_threads():
    one, two, other = (
        plantrank.analyze(frame_of(300), "kpi", ASVIM, random_state=seed, n_jobs=n_jobs)
        for seed, n_jobs in ((0, 1), (0, 2), (1, 2))
    )
    assert one == two
    assert one.measures != other.measures


def test_a_categorical_target_is_scored_by_brier_skill():
    frame = frame_of()
    frame["kpi"] = np.where(frame.kpi > 52, "off spec", "on spec")
    result = plantrank.analyze(frame, "kpi", ["asvim", "pvim", "ivim"])
    assert {next(iter(scores)) for scores in result.measures.values()} == {"strong"}
    assert 0.5 < result.r2 < 1
    assert result.target_state == "on spec"
    assert result.effects["strong"].low_y > result.effects["strong"].high_y


def test_effects_are_in_plant_units_and_ignore_a_linked_bystander():
    frame = frame_of(1500)
    frame["shadow"] = 0.9 * frame.strong + 0.44 * np.random.default_rng(1).normal(size=len(frame))
    effects = plantrank.analyze(frame, "kpi", ASVIM).effects
    slopes = {tag: np.polyfit(effects[tag].x, effects[tag].y, 1)[0] for tag in ("strong", "weak")}
    assert slopes == pytest.approx({"strong": 3, "weak": -1.5}, abs=0.15)
    assert "shadow" not in effects
    assert effects["mode"].x == ["low", "high"]
    assert np.diff(effects["mode"].y)[0] == pytest.approx(2, abs=0.15)


def test_tags_that_never_move_apart_get_their_joint_effect_and_not_two_that_cancel():
    frame = frame_of(1500)
    gap = 0.1 * np.random.default_rng(1).normal(size=len(frame))
    frame["twin"], frame["kpi"] = frame.strong + gap, frame.kpi - 8 * gap
    effects = plantrank.analyze(frame, "kpi", ASVIM).effects
    for tag in ("strong", "twin"):
        assert effects[tag].together
        assert np.polyfit(effects[tag].x, effects[tag].y, 1)[0] == pytest.approx(
            np.polyfit(frame[tag], frame.kpi, 1)[0], abs=0.25
        )
    assert not effects["weak"].together


def test_noise_is_a_weak_model_that_keeps_its_values_and_ranks_nothing():
    frame = frame_of().assign(kpi=np.random.default_rng(5).normal(size=600))
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert (result.ranking_status, result.ranked_measures, result.effects) == ("weak_model", [], {})
    assert len(result.measures["asvim"]) == 4
    assert result.drivers == []
    assert "No tag can be shown" in result.reason


def test_a_kpi_that_drifts_away_is_explained_by_its_changes():
    frame = frame_of(1000)
    frame["kpi"] += 40 * wandering(np.random.default_rng(2), 1000, 0.9995) + np.linspace(0, 60, 1000)
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert (result.response, next(iter(result.measures["asvim"]))) == ("change", "strong")


def test_suspects_are_named_with_what_remains_and_are_not_dropped():
    frame = frame_of()
    frame["co2"], frame["weak again"] = (frame.kpi * 0.4).round(1), np.exp(frame.weak)
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert next(iter(result.measures["asvim"])) == "co2"
    assert [(suspect.kind, suspect.tags) for suspect in result.suspects] == [("consequence", ["co2"])]
    assert 0.9 < result.suspects[0].r2_without < result.r2


def test_a_frozen_stretch_is_a_finding_in_rows_with_no_times():
    frame = frame_of(900)
    frame.loc[600:749, "weak"] = 0.25
    (finding,) = plantrank.analyze(frame, "kpi", ASVIM).findings
    assert (finding.kind, finding.tags) == ("instrument", ["weak"])
    assert "from row 601 to row 750" in finding.message


def test_a_users_model_and_strategy_reach_the_fusion():
    def first_vector(vectors, weights=None):
        return np.asarray(vectors)[0]

    result = plantrank.analyze(
        frame_of(300), "kpi", ["fused"], models={"mine": KNeighborsRegressor()}, fusion=first_vector
    )
    assert "mine" in result.fusion.skill
    assert result.fusion.strategy == "first_vector"


def test_too_many_tags_are_refused():
    with pytest.raises(plantrank.DataError, match="1,001 tags are too many"):
        plantrank.analyze(pd.DataFrame(np.eye(3, 1001)), "0")


def test_too_few_rows_is_no_data():
    result = plantrank.analyze(frame_of(20), "kpi")
    assert (result.ranking_status, result.measures) == ("no_data", {})
    assert "only 20" in result.reason


@pytest.mark.parametrize(
    ("changes", "options", "error", "said"),
    [
        ({"kpi": 1.0}, {}, plantrank.DataError, "never changes"),
        ({"kpi": np.nan}, {}, plantrank.DataError, "no usable value"),
        ({}, {"target": "KPY"}, plantrank.UsageError, "nearest is 'kpi'"),
        ({}, {"measures": ["shap"]}, plantrank.UsageError, "measures"),
        ({}, {"groups": {"weak": ["idle"]}}, plantrank.UsageError, "name of a tag"),
        ({}, {"groups": {"pair": ["idel"]}}, plantrank.UsageError, "nearest is 'idle'"),
    ],
)
def test_bad_input_is_named(changes, options, error, said):
    with pytest.raises(error, match=said):
        plantrank.analyze(frame_of(100).assign(**changes), **{"target": "kpi"} | options)
