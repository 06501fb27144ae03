"""The kinds of simulated result that every form of the report must cope with."""

from datetime import timedelta

from plantrank_reports.result import BorutaVerdict, Difference, Effect, Player, Suspect
from tests.support.results import (
    END,
    HOSTILE_NAMES,
    KINDS,
    make_finding,
    make_history,
    make_result,
    make_scores,
)


def drifting():
    result = make_result(findings=KINDS)
    return result, make_history(result, 365)


def calm():
    quiet = [make_finding("instrument", "resolved")]
    result = make_result(findings=quiet)
    return result, make_history(result, 40)


def many_tags():
    result = make_result(findings=["ranking_drift"], n_tags=200)
    return result, make_history(result, 365)


def weak():
    return make_result(status="weak_model"), []


def no_data():
    return make_result(status="no_data"), []


def disagreeing():
    result = make_result(
        findings=[make_finding("kpi_shift", "open", acknowledged=True)],
        response="change",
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
    as_shares = {
        player: effect.model_copy(update={"y": [y / 400 for y in effect.y], "low_y": None})
        for player, effect in result.effects.items()
    }
    changes = {
        "measures": result.measures | others,
        "measure_r2": dict.fromkeys([*result.measures, *others], 0.67),
        "boruta": {player: BorutaVerdict(verdict="confirmed", hits=19, trials=20) for player in shares},
        "players": result.players | {"TT301": Player(label="Weather", tags=["TT301", "TT302", "TT303"])},
        "suspects": [Suspect(kind="consequence", tags=["TT410"], message="TT410 may only follow the KPI.")],
        "end": None,
        "effects": as_shares,
        "target_state": "off spec",
        "target_mean": 0.166,
    }
    return result.model_copy(update=changes), []


def hostile():
    name = HOSTILE_NAMES[0]
    result = make_result(
        name,
        findings=KINDS,
        names=HOSTILE_NAMES,
        repeats=5,
        notes=HOSTILE_NAMES,
        settings={name: HOSTILE_NAMES},
    )
    tags = {tag: health.model_copy(update={"unit": "<b>$"}) for tag, health in result.tags.items()}
    vast = Effect(tag=name, x=[1.01e8, 1.49e8], y=[-2e7, 3e7])
    return result.model_copy(update={"tags": tags, "effects": result.effects | {name: vast}}), make_history(
        result, 10
    )


def compared():
    """Before and after."""
    before = make_result(end=END - timedelta(days=60), status="no_baseline", target_mean=70.2)
    parts = {"TT301": -2.9, "TT410": 1.1, "MT302": -0.3, "PT300": 0.01}
    difference = Difference(before=70.2, after=66.4, by_player=parts, other=0.2, unexplained=-1.91)
    after = make_result(
        findings=[make_finding(kind, raised=None) for kind in KINDS[1:]], difference=difference
    )
    return before.model_copy(update={"measures": {"asvim": after.baseline.scores}}), after


CASES = {
    case.__name__: case for case in (drifting, calm, many_tags, weak, no_data, disagreeing, study, hostile)
}
