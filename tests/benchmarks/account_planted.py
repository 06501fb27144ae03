"""One tag steps, so that a planted KPI moves by 1 to 2 standard deviations: the finding, and the account.

The plant has 6, 12 or 16 weeks of history. In every other case the idle tags that are linked to the moved
one step with it. Amounts are those of the second morning's account, whether or not there was a finding,
against the tag's Shapley value between the same two periods. The rivals get those periods too: SHAP a
boosted model of all the history and tags, and DoWhy the true graph, with no idle tag in it.
"""

import networkx as nx
import numpy as np
import shap
from dowhy import gcm
from sklearn.ensemble import HistGradientBoostingRegressor

from tests.benchmarks.plant_cases import WINDOW, event_time, midnights, planted_plant, watcher_of
from tests.benchmarks.scoring import Cases, covers, median, parser_for, print_figures, ratio, share, total
from tests.support.planted_events import DAY, bystanders, moved, usual_spread
from tests.support.planted_truth import Truth

HISTORIES = (42, 84, 112)  # days
RIVALS = ("SHAP", "DoWhy")


def shap_amount(frame, before, after, tags):
    x, history = (
        frame.drop(columns="kpi"),
        frame.kpi.notna() & (frame.index < frame.index[after][0].floor("D") - DAY),
    )
    explainer = shap.TreeExplainer(
        HistGradientBoostingRegressor(random_state=0).fit(x[history], frame.kpi[history])
    )
    usual, now = (
        explainer.shap_values(x[rows].sample(min(rows.sum(), 1000), random_state=0), check_additivity=False)
        for rows in (before, after)
    )
    return (now.mean(axis=0) - usual.mean(axis=0))[x.columns.isin(tags)].sum()


def dowhy_amount(frame, before, after, tags):
    gcm.util.general.set_random_seed(0)
    drivers = frame.columns.drop("kpi")
    model = gcm.ProbabilisticCausalModel(nx.DiGraph((tag, "kpi") for tag in drivers))
    for tag in drivers:
        model.set_causal_mechanism(tag, gcm.EmpiricalDistribution())
    model.set_causal_mechanism("kpi", gcm.AdditiveNoiseModel(gcm.ml.create_hist_gradient_boost_regressor()))
    amounts = gcm.distribution_change(
        model,
        frame.ffill().bfill()[before],
        frame.ffill().bfill()[after],
        "kpi",
        difference_estimation_func=lambda old, new: np.mean(new) - np.mean(old),
    )
    return sum(amounts.get(tag, 0.0) for tag in tags)


def case(kind, seed, with_rivals):
    history = HISTORIES[seed % len(HISTORIES)]
    planted = planted_plant(kind, seed, history + 4)
    at, size = event_time(planted.tags, seed, history), np.random.default_rng([seed, 12]).uniform(1, 2)
    tag, tags = moved(planted, seed, at, size, with_bystanders=seed % 2)
    if tag is None:
        return  # the plant stood still, or no tag can move the KPI so far
    frame = planted.frame(tags)
    watcher = watcher_of(kind, frame)
    eve, *looks = map(watcher.look, midnights(frame, history, history + 2))
    shown = frame.kpi[at : looks[-1].end].mean() - frame.kpi[at - WINDOW * DAY : at].mean()
    past, since = tags[tag][:at], tags[tag][at : looks[-1].end].dropna()
    row = {
        "tag": tag,
        "hidden": not abs(shown) >= 0.5 * usual_spread(frame.kpi, at),
        "beyond": (~since.between(past.min(), past.max())).mean() > 0.25,
        "twin": any(
            abs(past.corr(tags[other][:at])) > 0.98 and tags[other].equals(planted.tags[other])
            for other in bystanders(planted, tag)
        ),
        "was_open": any(one.kind == "kpi_change" and one.state != "resolved" for one in eve.findings),
    }
    row |= finding_of(looks, tag)
    difference = getattr(looks[-1], "difference", None)
    if difference is None:
        yield row | {"error": 1.0}
        return
    truth, (before, after) = (
        Truth(planted, tags),
        (
            frame.kpi.notna().to_numpy() & (frame.index >= period.start) & (frame.index < period.end)
            for period in (difference.before_period, difference.after_period)
        ),
    )
    line = next((one for one in difference.lines if one.cause == "move" and tag in one.players), None)
    named = line.players if line else [tag]
    true = truth.accounted(named, before, after)
    amounts = {"error": line.amount.value if line else difference.by_player.get(tag, 0.0)}
    if with_rivals:
        graph = frame[[*(driver.tag for driver in planted.drivers), "kpi"]]
        amounts["SHAP"] = shap_amount(frame, before, after, named)
        amounts["DoWhy"] = dowhy_amount(graph, before, after, named)
    errors = {name: abs(amount / true - 1) for name, amount in amounts.items()}
    yield row | errors | {"true": true, "covered": line and covers(line.amount, true)}
    for other in difference.lines:
        if other is not line:
            true = truth.accounted(other.players, before, after) if other.cause == "move" else 0.0
            yield {"tag": other.players[0], "true": true, "other_covered": covers(other.amount, true)}


def finding_of(looks, tag):
    """As it was first mailed."""
    for look in looks:
        for finding in look.findings:
            if finding.kind == "kpi_change" and finding.state == "new":
                lines = getattr(look, "difference", None) and look.difference.lines
                first = finding.tags[:1]
                alike = next((line.players for line in lines or () if set(first) & set(line.players)), first)
                return {"raised": True, "first": first == [tag], "set_first": tag in alike}
    other = any(
        one.state == "new" and one.kind in ("kpi_shift", "ranking_drift")
        for look in looks
        for one in look.findings
    )
    return {"raised": False, "other_kind": other}


def within_range(rows):
    return rows[rows.beyond.eq(False)]


def to_rival(rows, name):
    both = rows[["error", name]].dropna()
    return ratio(*both.median())


FIGURES = [
    ("kpi_change within 2 days", "≥ 90%", lambda rows: share(rows.raised)),
    ("  missed: the KPI moved under 0.5", "", lambda rows: total(rows.raised.eq(False) & rows.hidden)),
    ("  missed: one was open already", "", lambda rows: total(rows.raised.eq(False) & rows.was_open)),
    ("  missed: raised as shift or drift", "", lambda rows: total(rows.other_kind)),
    ("The tag or its linked set first", "≥ 95%", lambda rows: share(rows.set_first)),
    ("  the tag itself", "", lambda rows: share(rows["first"])),
    ("Error of its amount, median", "≤ 20%", lambda rows: median(rows.error, ".0%")),
    ("  steps beyond the tag's past range", "", lambda rows: share(rows.beyond)),
    ("  error of the others", "", lambda rows: median(within_range(rows).error, ".0%")),
    ("  steps away from a twin (r > 0.98)", "", lambda rows: share(rows.twin)),
    ("Its interval covers the truth", "≥ 90%", lambda rows: share(rows.covered)),
    ("  of steps within the range", "", lambda rows: share(within_range(rows).covered)),
    ("The other lines' intervals do", "≥ 90%", lambda rows: share(rows.other_covered)),
    *((f"Error of {name}, median", "", lambda rows, name=name: median(rows[name], ".0%")) for name in RIVALS),
    *(
        (f"Ours to {name}'s, same cases", "≤ 0.5", lambda rows, name=name: to_rival(rows, name))
        for name in RIVALS
    ),
]


def main():
    parser = parser_for(__doc__, cases=18)
    parser.add_argument("--rival-cases", type=int, default=4, help="of each kind, that the rivals get too")
    options = parser.parse_args()
    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    with Cases(options) as cases:
        sparse = (*RIVALS, "first", "set_first", "other_kind", "covered", "other_covered")
        rows = cases.rows(
            lambda kind, seed: case(kind, seed, (seed - options.seed) % options.cases < options.rival_cases),
            sparse=sparse,
        )
        print_figures(
            f"{__doc__}The rivals ran on the first {options.rival_cases} of each kind.", rows, FIGURES
        )


if __name__ == "__main__":
    main()
