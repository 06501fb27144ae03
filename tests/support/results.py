"""Simulated result documents, as a gas turbine's NOx might give them. No model is fitted."""

import math
import random
from datetime import UTC, datetime, timedelta
from itertools import combinations

from plantrank_reports import result as doc

END = datetime(2026, 3, 28, 15, tzinfo=UTC)  # midnight in Seoul
DAY = timedelta(days=1)
WINDOW = 28 * DAY
KINDS = ("instrument", "kpi_shift", "ranking_drift", "kpi_change")
HOSTILE_NAMES = [
    '<script>alert("x")</script><img src=x>',
    '=HYPERLINK("x","a")',
    "$x^2$ [bold red]{{ 7*7 }} :smile:",
    "소성로 출구 온도",
    "two\r\nBcc: lines\x1b[31m",
    'O\'Brien & "Sons" </style></svg>',
    "Plant/Area_12/Kiln_3/" * 8 + "PV",
]

# name, label, unit, typical value, share, share in the baseline
_TAGS = [
    ("TT301", "Air temperature", "°C", 16.0, 0.27, 0.11),
    ("TT410", "Turbine inlet temperature", "°C", 1085.0, 0.16, 0.29),
    ("PT220", "Compressor discharge pressure", "bar", 12.1, 0.14, 0.17),
    ("MT302", "Air humidity", "%", 74.0, 0.06, 0.07),
    ("MODE", "Burner mode", None, None, 0.03, 0.03),
    ("FT101", "Steam injection", "t/h", 4.2, 0.012, 0.02),
    ("PT105", "Filter pressure drop", "mbar", 3.9, 0.002, 0.004),
    ("PT300", "Air pressure", "mbar", 1013.0, -0.004, 0.0),
]
_VECTORS = [
    *(
        f"{model}/{how}"
        for model in ("forest", "boosting", "linear", "network")
        for how in ("permutation", "shap")
    ),
    "network/integrated_gradients",
]


def make_result(kpi="nox", end=END, *, status=None, findings=(), n_tags=8, names=(), repeats=1, **changes):
    """A whole result. `findings` holds kinds or Findings; `names` replaces the first tags' names and labels;
    `changes` replaces fields. The status is "drift" with a drift finding, and otherwise "stable"."""
    tags = _tags(n_tags, names)
    found = [make_finding(one, end=end, tags=tags) if isinstance(one, str) else one for one in findings]
    kinds = {one.kind for one in found if one.state != "resolved"}
    status = status or ("drift" if "ranking_drift" in kinds else "stable")
    fields = {
        "kpi": kpi,
        "target": "AT900",
        "start": end - WINDOW,
        "end": end,
        "timezone": "Asia/Seoul",
        "ranking_status": status,
        "findings": found,
        "version": "0.1.0",
        "settings": {"preset": "plant", "interval": "15min", "window": "28d", "random_state": 0},
    }
    if status == "no_data":
        fields |= {"rows": 0, "reason": "NOx has no readings in this window. Check its source."}
        fields["tags"] = {"AT900": doc.TagHealth(label="NOx", unit="mg/m³", coverage=0)}
    else:
        fields |= _measured(tags, end, status, kinds, repeats)
    return doc.Result(**fields | changes)


def make_finding(kind="kpi_shift", state="new", *, end=END, tags=None, **changes):
    tags = tags or _tags(8, ())
    words = {"instrument": _fault, "kpi_shift": _shift, "ranking_drift": _drift, "kpi_change": _change}[kind](
        tags, end
    )
    fields = {
        "id": f"{KINDS.index(kind) + 1}c41f7",
        "kind": kind,
        "state": state,
        "message": " ".join(words[part] for part in ("headline", "detail", "advice")),
        "raised": end if state == "new" else end - 3 * DAY,
    }
    return doc.Finding(**fields | words | changes)


def make_history(result, days):
    """Daily results before `result`, oldest first, whose shares move from its baseline's to its own."""
    rng = random.Random(1)
    history = []
    for back in range(days, 0, -1):
        weight = max(0.0, 1 - back / 20)
        shares = {
            player: (weight * score.value + (1 - weight) * result.baseline.scores[player].value)
            * (1 + 0.08 * math.sin(back / 11 + score.rank) + rng.gauss(0, 0.015))
            for player, score in result.measures["asvim"].items()
        }
        end = result.end - back * DAY
        earlier = [make_finding("instrument", end=end, id=f"a{back}")] if back % 150 == 60 else []
        changes = {"start": end - WINDOW, "end": end, "findings": earlier, "ranking_status": "stable"}
        history.append(result.model_copy(update=changes | {"measures": {"asvim": make_scores(shares)}}))
    return history


def make_performance(mean=66.9, end=END, **changes):
    """Lower is better, and the usual days lie from 63.1 to 69.8."""
    rng = random.Random(3)
    standing = "higher" if mean > 69.8 else "lower" if mean < 63.1 else "usual"
    values = [rng.gauss(66.4, 1.9) for _ in range(25)] + [mean - 0.8, mean + 0.5, mean]
    fields = {
        "period": doc.Period(start=end - DAY, end=end),
        "mean": mean,
        "usual": 66.4,
        "low": 63.1,
        "high": 69.8,
        "standing": standing,
        "judgement": {"higher": "worse", "lower": "better"}.get(standing),
        "high_limit": 75.0,
        "hours_outside": 0.0,
        "trend": doc.Trace(tag="AT900", times=[end - DAY * (28 - i) for i in range(28)], values=values),
    }
    return doc.Performance(**fields | changes)


def make_estimate(value, margin):
    return doc.Estimate(value=value, low=value - margin, high=value + margin)


def make_difference(after=72.3, tags=None):
    """The first tag accounts for four fifths of the gap."""
    (name, label, unit, *_), gap = (tags or _TAGS)[0], after - 66.4
    amount, now = make_estimate(0.8 * gap, 0.6), 16 - 1.5 * gap
    sentence = (
        f"{label} was {now:.1f} {unit} against a usual 16.0, which accounts for "
        f"{amount.value:+.1f} ({amount.low:.1f} to {amount.high:.1f})."
    )
    moved = [
        doc.MovedTag(tag=name, usual=16, low=12.2, high=19.6, now=now, distance=-gap / 1.5),
        doc.MovedTag(tag="MT302", usual=74, low=63, high=84, now=88.4, distance=2.3),
    ]
    return doc.Difference(
        before=66.4,
        after=after,
        by_player={name: amount.value},
        other=0,
        unexplained=0.2 * gap,
        before_period=doc.Period(start=END - DAY - WINDOW, end=END - DAY),
        change=make_estimate(gap, 1.4),
        lines=[
            doc.AccountLine(cause="move", players=[name], amount=amount, usual=16, now=now, sentence=sentence)
        ],
        rest=make_estimate(0.2 * gap, 1.5),
        moved=moved if abs(gap) > 3 else [],
    )


def make_scores(shares, error=0.1):
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    margins = {player: error * abs(share) + error / 20 for player, share in ranked}
    return {
        player: doc.Score(value=share, low=share - margins[player], high=share + margins[player], rank=rank)
        for rank, (player, share) in enumerate(ranked, 1)
    }


def _tags(n_tags, names):
    extra = [(f"XT{i}", f"Bearing {i} vibration", "mm/s", 2.0, 0.02 / i, 0.02 / i) for i in range(8, n_tags)]
    tags = (_TAGS + extra)[:n_tags]
    return [(name, name, *tag[2:]) for name, tag in zip(names, tags, strict=False)] + tags[len(names) :]


def _measured(tags, end, status, kinds, repeats):
    rng = random.Random(0)
    r2 = 0.12 if status == "weak_model" else 0.67
    shares = {tag[0]: tag[4] * r2 / 0.67 for tag in tags}
    normal = {tag[0]: tag[5] for tag in tags} if "ranking_drift" in kinds else shares
    fused = _normalised(shares)
    mean = 72.3 if "kpi_change" in kinds else 66.9
    fields = {
        "rows": 2592,
        "independent_values": 240,
        "interval_seconds": 900,
        "drivers": [] if status == "weak_model" else [tag[0] for tag in tags[:6]],
        "timing": {tags[0][0]: doc.Timing(delay=8, low=6, high=10, dead_time=6)},
        "performance": make_performance(mean, end, since=end - 3 * DAY if "kpi_change" in kinds else None),
        "difference": make_difference(mean, tags),
        "r2": r2,
        "explained": sum(shares.values()),
        "target_mean": 66.4,
        "measures": {"asvim": make_scores(shares), "fused": make_scores(fused)},
        "measure_r2": {"asvim": r2, "fused": r2},
        "players": {tag[0]: doc.Player(label=tag[1], tags=[tag[0]]) for tag in tags},
        "tags": _health(tags),
        "halves": {name: doc.Halves(alone=1.5 * share, unique=0.5 * share) for name, share in shares.items()},
        "effects": {
            tag[0]: _effect(tag, (-1) ** (i + 1), 8 * (i == 0), end) for i, tag in enumerate(tags[:5])
        },
        "fusion": _fusion(fused, r2, rng),
        "collinearity": _collinearity([tag[0] for tag in tags if tag[3]], rng),
        "trace": _trace("AT900", end, 70, 11 if "kpi_shift" in kinds else 0, status != "no_baseline"),
        "stops": [doc.Period(start=end - 20 * DAY, end=end - 19 * DAY)],
    }
    if repeats > 1:
        runs = {name: [rng.gauss(share, 0.012) for _ in range(repeats)] for name, share in shares.items()}
        fields["runs"] = {"asvim": runs}
    if status == "weak_model":
        fields["reason"] = "The tags explain 12% of NOx, too little to rank them."
        fields["difference"] = fields["difference"].model_copy(update={"lines": [], "by_player": {}})
        fields["diagnoses"] = [
            doc.Diagnosis(message="Six rows make up 71% of the variation in NOx."),
            doc.Diagnosis(message="With hourly rows the tags explain 41%.", setting='interval = "1h"'),
        ]
    if status != "no_baseline":
        period = {"start": end - 400 * DAY, "end": end - 35 * DAY, "windows": 13, "judged": 0.93}
        fields["baseline"] = doc.Baseline(measure="asvim", scores=make_scores(normal), **period)
    return fields


def _normalised(shares):
    total = sum(map(abs, shares.values()))
    return {name: abs(share) / total for name, share in shares.items()}


def _health(tags):
    health = {"AT900": doc.TagHealth(label="NOx", unit="mg/m³", coverage=1, samples=40320, bad_samples=0)}
    for i, (name, label, unit, typical, *_) in enumerate(tags):
        kind, coverage = "number" if typical else "state", 0.86 if i == 5 else 1
        health[name] = doc.TagHealth(label=label, unit=unit, kind=kind, coverage=coverage, samples=8064)
    health["HS001"] = doc.TagHealth(label="Fuel selector", coverage=1, left_out="it never changed")
    return health


def _effect(tag, sign, shifted, end):
    name, _, _, typical, share, _ = tag
    if typical is None:
        states = {"x": ["Premix", "Piloted", "Diffusion"], "y": [65.2, 67.0, 70.1], "rows": [1900, 500, 192]}
        return doc.Effect(tag=name, observed=[65.0, 67.4, 71.2], own=make_estimate(4.9, 1.1), **states)
    rng, spread = random.Random(4), min(typical / 2, 12)
    x = [typical + spread * (i - 10) / 10 for i in range(21)]
    y = [66.4 + sign * 20 * share * math.tanh((i - 10) / 6) for i in range(21)]
    observed = [66.4 + 1.2 * (one - 66.4) for one in y]
    return doc.Effect(
        tag=name,
        shifted=shifted,
        x=x,
        y=y,
        y_low=[one - 0.5 for one in y],
        y_high=[one + 0.5 for one in y],
        observed=observed,
        rows=[123] * 21,
        low_x=round(x[5]),
        high_x=round(x[15]),
        low_y=observed[2],
        high_y=observed[18],
        own=make_estimate(y[18] - y[2], 0.9),
        same_direction=(11, 12),
        points=[(x[i] + rng.gauss(0, spread / 20), rng.gauss(observed[i], 2)) for i in [*range(21)] * 12],
        trace=_trace(name, end, typical),
    )


def _fusion(fused, r2, rng):
    vectors = {
        vector: _normalised({name: share * rng.uniform(0.7, 1.3) for name, share in fused.items()})
        for vector in _VECTORS
    }
    return doc.FusionDetail(
        strategy="weighted",
        vectors=vectors,
        skill={"forest": r2, "boosting": r2 - 0.01, "linear": r2 - 0.1, "network": r2 - 0.04},
        weights=dict.fromkeys(vectors, 1 / len(vectors)),
        agreement=0.88,
        player_agreement={name: rng.uniform(0.7, 0.95) for name in fused},
    )


def _collinearity(names, rng):
    linked = names[1:3]
    matrix = [[1.0] * len(names) for _ in names]
    for i, j in combinations(range(len(names)), 2):
        matrix[i][j] = matrix[j][i] = 0.93 if (i, j) == (1, 2) else rng.uniform(-0.45, 0.45)
    vif = {name: 8.4 if name in linked else rng.uniform(1, 2) for name in names}
    return doc.Collinearity(tags=names, correlation=matrix, vif=vif, condition_index=7.3, clusters=[linked])


def _trace(tag, end, level, drop=0, predicted=False):
    rng = random.Random(2)
    times = [end - WINDOW + i * timedelta(hours=2) for i in range(336)]
    expected = [level * (1 + 0.04 * math.sin(i * math.pi / 6) + 0.05 * math.sin(i / 25)) for i in range(336)]
    values = [y + rng.gauss(0, level / 70) - (drop if i >= 228 else 0) for i, y in enumerate(expected)]
    values[96:108] = expected[96:108] = [None] * 12
    return doc.Trace(tag=tag, times=times, values=values, expected=expected if predicted else None)


def _fault(tags, end):
    name, label = tags[min(5, len(tags) - 1)][:2]
    trace = _trace(name, end, 4.2)
    trace.values[-48:] = [4.31] * 48
    return {
        "tags": [name],
        "headline": f"{label} has been frozen for 4 days.",
        "detail": "It has read 4.31 t/h without a change; it normally moves within minutes.",
        "advice": "Check the transmitter and its link to the historian.",
        "began": end - 4 * DAY,
        "fault": doc.Fault(problem="frozen", spans=[doc.Period(start=end - 4 * DAY, end=end)], trace=trace),
    }


def _change(tags, end):
    return {
        "tags": [tags[0][0]],
        "headline": f"NOx rose to 72.3 mg/m³, mostly with {tags[0][1]}.",
        "detail": "It is usually 66.4.",
        "advice": f"Check why {tags[0][1]} fell.",
        "began": end - 3 * DAY,
        "change": doc.Change(usual=66.4, actual=72.3),
    }


def _shift(tags, end):
    return {
        "tags": ["AT900"],
        "headline": "NOx is 11 mg/m³ lower than expected.",
        "detail": "It averaged 59.1; at this load and weather the baseline predicts 70.1.",
        "advice": "Check whether the analyser was recalibrated or the burners retuned.",
        "began": end - 9 * DAY,
        "shift": doc.Shift(actual=59.1, expected=70.1, judged=0.93),
    }


def _drift(tags, end):
    moves = [
        doc.Move(player=tag[0], old_share=tag[5], new_share=tag[4], old_rank=old, new_rank=new, cause=cause)
        for tag, old, new, cause in zip(tags, (3, 1), (1, 2), ("effect", "movement"), strict=False)
    ]
    x, before, after = [4, 10, 16, 22, 28], [68, 67.3, 66.4, 65.5, 64.9], [71.4, 70.1, 66.4, 62.7, 61.4]
    ends = {"low_x": 10, "high_x": 22, "before": -1.8, "after": make_estimate(-7.4, 1.2)}
    effect = doc.ChangedEffect(tag=tags[0][0], how="stronger", x=x, y_before=before, y_after=after, **ends)
    moves[0] = moves[0].model_copy(update={"effect": effect})
    return {
        "tags": [move.player for move in moves],
        "headline": f"{tags[0][1]} now matters most for NOx.",
        "detail": f"Its share rose from 11% to 27%, while {tags[1][1]} fell from 29% to 16%.",
        "advice": "Check what changed in how these are run.",
        "began": end - 16 * DAY,
        "moves": moves,
    }
