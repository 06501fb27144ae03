"""Settings that are worth a trial, and why other tags have none."""

from dataclasses import dataclass

from plantrank_reports.formats import count, duration, numbers, rough, sentence, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import label_of, labels_of, unit_of
from plantrank_reports.result import Estimate, Result, Trial


@dataclass(frozen=True)
class Proposal:
    headline: str
    detail: str  # it leads up to the command
    command: str


def proposals(result: Result) -> list[Proposal]:
    return [_proposal(result, trial) for trial in result.trials]


def _proposal(result: Result, trial: Trial) -> Proposal:
    present, to = numbers([trial.present, trial.to])
    gain = Estimate(value=trial.gain, low=trial.low, high=trial.high)
    wait = f"Allow {duration(3600 * trial.wait_hours)} for the response. " if trial.wait_hours else ""
    wait += "" if trial.conclusive else "So small a gain may not show above the KPI's own wandering. "
    return Proposal(
        f"Try {label_of(result, trial.tag)} at {with_unit(to, unit_of(result, trial.tag))} "
        f"instead of {present}.",
        f"That may improve {sentences.kpi_quantity(result)} by "
        f"{sentences.estimate_words(result, gain, sign=1, unit=True)}, going by "
        f"{rough(trial.support_hours)} h of steady running near there. "
        f"{wait}After {count(trial.trial_days, 'day')}, judge it with:",
        trial.command,
    )


def why_no_trial(result: Result) -> list[str]:
    """Without a ranking, every tag would have the same reason."""
    by_reason: dict[str, list[str]] = {}
    for tag, reason in result.no_trial.items() if result.ranked_measures else ():
        by_reason.setdefault(reason, []).append(tag)
    return [f"No trial of {labels_of(result, tags)}. {sentence(why)}" for why, tags in by_reason.items()]
