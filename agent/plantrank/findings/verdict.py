"""Joins what was found against the baseline to the window's ranking, which is measured apart."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plantrank.analysis.describe import compared, describe
from plantrank.analysis.measurement import Job, Measurement
from plantrank.analysis.traces import running_values, trace_of
from plantrank.analysis.trials import borne_out
from plantrank.findings.baseline import merged
from plantrank.findings.case import Case
from plantrank.findings.watch import Judgement
from plantrank.model.problem import Floats
from plantrank_reports.result import Baseline, Effect, Period, Result

_NO_BASELINE = "Drift is judged once there are four weeks of running history before the latest day."
_UNJUDGED = "Drift cannot be judged: the latest rows lie outside all that the baseline has seen."


@dataclass(frozen=True)
class Judged:
    """Small enough to keep while a batch of windows is measured."""

    kpi: str
    window: Period
    job: Job
    fields: dict[str, Any]
    baseline: Baseline | None
    judged: bool
    state: str | None
    expected: Floats | None  # per row of the window
    usual_shares: Sequence[Mapping[str, float]]
    ranked_by: str
    sign: int  # 1 where higher is better
    directions: Mapping[str, tuple[int, int]]
    parts: Mapping[
        str, tuple[Floats, Floats]
    ]  # by tag, over the window: its lagged values and its set's part

    @classmethod
    def of(
        cls,
        case: Case,
        judgement: Judgement,
        job: Job,
        usual_shares: Sequence[Mapping[str, float]],
        left_out: list[Period],
    ) -> "Judged":
        reference, reading, window = case.reference, case.reading, case.moment.window
        baseline, expected, parts, inside = None, None, {}, case.rows_since(window.start)
        if reference:
            start, end = reference.periods[0].start, reference.periods[-1].end
            baseline = Baseline(
                start=start,
                end=end,
                windows=len(usual_shares),
                left_out=merged(
                    [*reference.left_out, *(one for one in left_out if one.start < end and start < one.end)]
                ),
                judged=reading.judged[inside].mean() if inside.any() else None,
            )
        if reference and judgement.expected is not None:
            expected = np.full(len(job.window.frame), np.nan)
            expected[job.window.frame.index.searchsorted(reading.rows.times[inside])] = judgement.expected[
                inside
            ]
            lags = {lag.column.tag: lag for lag in (*reference.structure.lags, *reference.structure.rivals)}
            parts = {
                tag: (reading.rows.signals.lagged(lag)[inside], reading.joint_part(tag)[inside])
                for tag, lag in lags.items()
            }
        directions = reference.directions if reference else {}
        return cls(
            case.moment.kpi,
            window,
            job,
            judgement.fields,
            baseline,
            judgement.judged,
            reading.rows.state,
            expected,
            usual_shares,
            case.settings.ranked_by,
            1 if case.settings.better == "higher" else -1,
            directions,
            parts,
        )

    def result(self, measurement: Measurement, acknowledged: Collection[str] = ()) -> Result:
        result = describe(self.kpi, self.job, measurement, self.window)
        findings = [
            one.model_copy(update={"acknowledged": one.id in acknowledged}) for one in self.fields["findings"]
        ]
        changes = self.fields | {"findings": findings, "baseline": self.baseline}
        if result.ranking_status == "no_baseline":
            drifts = any(one.kind == "ranking_drift" and one.state != "resolved" for one in findings)
            if drifts or self.judged:
                changes["ranking_status"] = "drift" if drifts else "stable"
            else:
                changes["reason"] = _UNJUDGED if self.baseline else _NO_BASELINE
            if self.baseline:
                shares = measurement.measures.get(self.ranked_by, measurement.shares)
                changes["baseline"] = self.baseline.model_copy(
                    update=compared(shares, self.usual_shares, self.ranked_by)
                )
        if self.expected is not None and self.state == result.target_state:
            table = self.job.window
            changes["trace"] = trace_of(
                table, table.target, running_values(table, table.target, self.state), self.expected
            )
        changes["effects"] = {
            player: self._with_evidence(effect) for player, effect in result.effects.items()
        }
        return borne_out(result.model_copy(update=changes), self.sign)

    def _with_evidence(self, effect: Effect) -> Effect:
        """The baseline counted the windows that agreed with its own curve, which this one may not."""
        agreed, n_windows = self.directions.get(effect.tag, (0, 0))
        own = effect.own or effect.linked_own
        if (
            n_windows < 2
            or effect.tag not in self.parts
            or effect.low_x is None
            or not own
            or own.low * own.high <= 0
        ):
            return effect
        values, part = self.parts[effect.tag]
        high = values > np.median(values)
        if not high.any():
            return effect
        same = (part[high].mean() - part[~high].mean()) * own.value > 0
        return effect.model_copy(
            update={"same_direction": (agreed if same else n_windows - agreed, n_windows)}
        )
