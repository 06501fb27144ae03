"""How far to believe a ranking, and why."""

import math
from dataclasses import dataclass

from plantrank_reports.formats import listing, percent
from plantrank_reports.narrative.ranking import label_of, main_measure, models_disagree
from plantrank_reports.narrative.sentences import DISAGREEMENT
from plantrank_reports.result import Result

_HIGH_R2, _MODERATE_R2 = 0.8, 0.5


@dataclass(frozen=True)
class Trust:
    level: str
    why: str


def trust_of(result: Result) -> Trust | None:
    """None where no model was fitted."""
    skills = [result.measure_r2[measure] for measure in result.ranked_measures]
    r2 = skills[0] if skills else max(result.measure_r2.values(), default=result.r2)
    if r2 is None or result.ranking_status == "no_data":
        return None
    doubts = _doubts(result)
    if not skills:
        level = "too low to rank"
    elif r2 < _MODERATE_R2 or main_measure(result) is None:
        level = "low"
    else:
        level = "high" if r2 >= _HIGH_R2 and not doubts else "moderate"
    return Trust(level, " ".join([_skill(result, r2), *_method(result), *doubts, _instruments(result)]))


def _skill(result: Result, r2: float) -> str:
    unseen = "rows" if result.start is None or result.settings.get("preset") == "paper" else "periods"
    # Rounded down, so that a model just short of a level does not seem to reach it.
    share = percent(math.floor(round(100 * r2, 6)) / 100) if r2 >= 0.01 else "none"
    return f"The model explains {share} of the variation on {unseen} it has not seen."


def _doubts(result: Result) -> list[str]:
    """What keeps even a well-fitting model from high trust."""
    if not result.ranked_measures:
        return []
    doubts = [DISAGREEMENT] if models_disagree(result) else []
    if any(suspect.kind == "consequence" for suspect in result.suspects):
        doubts.append("One of the tags may only follow the KPI.")
    if result.settings.get("preset") == "paper" and result.start is not None:
        doubts.append("Those rows were picked at random, which flatters a model of a time series.")
    return doubts


def _method(result: Result) -> list[str]:
    said = []
    if result.response == "change":
        kpi = label_of(result, result.target)
        said.append(f"It explains how {kpi} changes from one reading to the next, not its level.")
    if result.delays:
        said.append("Each tag counts together with its delayed effects.")
    return said


def _instruments(result: Result) -> str:
    if result.settings.get("preset") == "paper" and result.baseline is None and not result.findings:
        return "Instruments were not checked."
    faults = [found for found in result.findings if found.kind == "instrument"]
    tags = list(dict.fromkeys(label_of(result, tag) for found in faults for tag in found.tags))
    return f"Faulty readings of {listing(tags)} were left out." if tags else "No open instrument faults."
