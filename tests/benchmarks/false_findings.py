"""Which findings are false on a planted KPI that never changes, and the simple rules that rival ours."""

from typing import get_args

from plantrank_reports.result import FindingKind
from tests.benchmarks.scoring import SIMULATED

KINDS_OF_FINDING = get_args(FindingKind)
RULES = {"NDCG < 0.9": ("ndcg", 0.9), "Kendall's tau < 0.8": ("kendall_tau", 0.8)}
_QUIET_DAYS = 3


def is_false(finding, kind):
    """Real tags do move, fail, and vary more or less. Only their effect on a planted KPI is fixed."""
    effect = any(move.cause != "movement" for move in finding.moves)
    return kind in SIMULATED or finding.kind == "kpi_shift" or effect


def alerts_of(rule, results):
    """Whether the rule raises an alert in each of these daily results.

    As a ranking drift does, an alert lasts on half the evidence that raised it, and ends after three days
    without even that.
    """
    (field, bar), quiet, raised = RULES[rule], _QUIET_DAYS, []
    for result in results:
        score = result.baseline and getattr(result.baseline, field)
        is_open = quiet < _QUIET_DAYS
        fires = score is not None and score < ((1 + bar) / 2 if is_open else bar)
        raised.append(fires and not is_open)
        quiet = 0 if fires else quiet + (score is not None)
    return raised
