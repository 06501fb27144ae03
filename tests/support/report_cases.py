"""The kinds of simulated result that every form of the report must cope with."""

from plantrank_reports import result as doc
from tests.support.results import (
    DAY,
    END,
    HOSTILE_NAMES,
    KINDS,
    make_difference,
    make_estimate,
    make_finding,
    make_history,
    make_performance,
    make_result,
    make_scores,
)


def drifting():
    result = make_result(findings=KINDS)
    return result, make_history(result, 365)


TRIAL = doc.Trial(
    tag="FT101",
    present=4.2,
    to=4.6,
    gain=1.2,
    low=0.7,
    high=1.7,
    wait_hours=2,
    support_hours=86,
    trial_days=7,
    command="plantrank compare --kpi nox --before 2026-03-01 2026-03-29 --after 2026-03-30 2026-04-06",
)
OFF = doc.Event(
    tag="FT101",
    what="off",
    spans=[doc.Period(start=END - 9 * DAY, end=END - 6.25 * DAY)],
    hours=66,
    value=0,
    kpi_during=71.5,
    kpi_otherwise=65.8,
)


def worse():
    """A morning's report with all that the first screen can hold."""
    result = make_result(findings=["kpi_change"], linked=[["TT410", "PT220"]], trials=[TRIAL], events=[OFF])
    together = {"own": None, "together": True, "linked_own": make_estimate(5.9, 0.8)}
    changes = {
        "performance": result.performance.model_copy(update={"hours_outside": 5.5}),
        "effects": result.effects | {"TT410": result.effects["TT410"].model_copy(update=together)},
        "tags": result.tags | {"AT901": doc.TagHealth(label="Stack opacity", coverage=1)},
        "timing": result.timing
        | {"AT901": doc.Timing(delay=-2, low=-3, high=-1, dead_time=-2, follows=True)},
        "no_trial": {"TT410": "It never moves without Compressor discharge pressure."},
        "baseline": result.baseline.model_copy(
            update={"left_out": [doc.Period(start=END - 90 * DAY, end=END - 82 * DAY)]}
        ),
    }
    return result.model_copy(update=changes), make_history(result, 40)


def better():
    return make_result(performance=make_performance(60.2), difference=make_difference(60.2)), []


def by_grade():
    result = make_result()
    states = {
        grade: doc.StateSummary(
            rows=rows,
            mean=mean,
            scores=make_scores({"TT301": 0.3, "MT302": share}),
            own={"TT301": make_estimate(own, 1.1), "MT302": make_estimate(-2, 0.9)},
        )
        for grade, rows, mean, share, own in (("Gas", 1900, 65.1, 0.1, -9.4), ("Oil", 692, 70.0, 0.002, 3.1))
    }
    between = {"TT301": (12.0, 20.0), "MT302": (60.0, 85.0)}
    split = doc.Split(label="Fuel", asked=True, states=states, between=between, differing={"TT301": "sign"})
    changes = {
        "splits": {"FUEL": split},
        "effects": result.effects
        | {"TT301": result.effects["TT301"].model_copy(update={"differs_by": "FUEL"})},
        "timing": result.timing | {"FT101": doc.Timing(delay=1, low=1, high=1, dead_time=1, loop=True)},
    }
    return result.model_copy(update=changes), []


def released():
    """With only the fields that version 0.1 stored."""
    stored = make_result(findings=["kpi_shift", "ranking_drift"], response="change").to_dict()
    for name in ("drivers", "timing", "performance", "difference", "independent_values", "interval_seconds"):
        del stored[name]
    kept = ("tag", "x", "y", "low_x", "high_x", "low_y", "high_y")
    stored["effects"] = {
        player: {name: one[name] for name in kept} for player, one in stored["effects"].items()
    }
    del stored["findings"][1]["moves"][0]["effect"]
    return doc.Result.model_validate(stored), []


def calm():
    quiet = [make_finding("instrument", "resolved")]
    result = make_result(findings=quiet)
    return result, make_history(result, 40)


def many_tags():
    result = make_result(findings=["ranking_drift"], n_tags=200)
    return result, make_history(result, 365)


def weak():
    return make_result(status="weak_model", findings=["kpi_change"]), []


def no_data():
    return make_result(status="no_data"), []


def disagreeing():
    result = make_result(
        findings=[make_finding("kpi_shift", "open", acknowledged=True)],
        response="change",
        moving_mean_rows=96,
        delays=True,
        effects={},
    )
    doubts = {"agreed": False, "agreement": 0.31, "discarded": {"network": "it failed to learn"}}
    return result.model_copy(update={"fusion": result.fusion.model_copy(update=doubts)}), []


def study():
    """As `analyze` gives it for rows with no times: a categorical target, every measure, repeated runs."""
    result = make_result(status="no_baseline", repeats=30, start=None, trace=None, stops=[])
    shares = {player: score.value for player, score in result.measures["asvim"].items()}
    others = {
        name: make_scores({player: scale * abs(share) for player, share in shares.items()})
        for name, scale in {"svim": 1.02, "pvim": 140, "ivim": 52_000, "boruta": 3}.items()
    }
    as_shares = {player: _as_share(effect) for player, effect in result.effects.items()}
    changes = {
        "measures": result.measures | others,
        "measure_r2": dict.fromkeys([*result.measures, *others], 0.67),
        "boruta": {player: doc.BorutaVerdict(verdict="confirmed", hits=19, trials=20) for player in shares},
        "players": result.players | {"TT301": doc.Player(label="Weather", tags=["TT301", "TT302", "TT303"])},
        "suspects": [
            doc.Suspect(kind="consequence", tags=["TT410"], message="TT410 may only follow the KPI.")
        ],
        "end": None,
        "interval_seconds": None,
        "performance": None,
        "difference": None,
        "effects": as_shares,
        "target_state": "off spec",
        "target_mean": 0.166,
    }
    return result.model_copy(update=changes), []


def _as_share(effect):
    changes = {
        name: [y / 400 for y in getattr(effect, name)] for name in ("y", "y_low", "y_high", "observed")
    }
    changes |= {name: getattr(effect, name) / 400 for name in ("low_y", "high_y") if effect.low_y}
    own = make_estimate(effect.own.value / 400, 0.002)
    return effect.model_copy(update=changes | {"own": own, "points": [], "trace": None})


def hostile():
    name = HOSTILE_NAMES[0]
    result = make_result(
        name,
        findings=KINDS,
        names=HOSTILE_NAMES,
        repeats=5,
        notes=HOSTILE_NAMES,
        trials=[TRIAL.model_copy(update={"tag": name, "command": name})],
        no_trial={HOSTILE_NAMES[-1]: name},
        diagnoses=[doc.Diagnosis(message=name, setting=name)],
        splits={name: by_grade()[0].splits["FUEL"].model_copy(update={"label": name})},
        settings={name: HOSTILE_NAMES},
    )
    tags = {tag: health.model_copy(update={"unit": "<b>$"}) for tag, health in result.tags.items()}
    vast = doc.Effect(tag=name, x=[1.01e8, 1.49e8], y=[-2e7, 3e7])
    return result.model_copy(update={"tags": tags, "effects": result.effects | {name: vast}}), make_history(
        result, 10
    )


def compared():
    """Before and after."""
    before = make_result(end=END - 60 * DAY, status="no_baseline", performance=None, difference=None)
    after = make_result(
        findings=[make_finding("ranking_drift", raised=None)],
        compared=True,
        target_mean=60.2,
        performance=make_performance(60.2, period=doc.Period(start=END - 28 * DAY, end=END)),
        difference=make_difference(60.2),
    )
    return before.model_copy(update={"measures": {"asvim": after.baseline.scores}}), after


CASES = {
    case.__name__: case
    for case in (
        drifting,
        worse,
        better,
        by_grade,
        released,
        calm,
        many_tags,
        weak,
        no_data,
        disagreeing,
        study,
        hostile,
    )
}
