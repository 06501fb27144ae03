"""How far to believe a ranking, and why."""

import math
from dataclasses import dataclass

from plantrank_reports.formats import count, percent
from plantrank_reports.narrative.ranking import label_of, labels_of, main_measure, models_disagree
from plantrank_reports.narrative.sentences import DISAGREEMENT, rows_words
from plantrank_reports.result import WEAK_R2, Result

_HIGH_R2, _MODERATE_R2 = 0.8, 0.5
# A true R² of 0.8 is measured to within about 0.13 by 30 independent values, and 0.07 by 100.
_HIGH_VALUES, _MODERATE_VALUES = 100, 30
_ROWS_OF_A_CHANGE = 4  # in version 0.1


@dataclass(frozen=True)
class Trust:
    level: str
    why: str


def trust_of(result: Result) -> Trust | None:
    """None where there is no ranking to trust."""
    if not result.ranked_measures:
        return None
    r2 = result.measure_r2.get(result.ranked_measures[0], 0.0)
    n_values = result.rows if result.independent_values is None else result.independent_values
    doubts = _doubts(result)
    if r2 < _MODERATE_R2 or n_values < _MODERATE_VALUES or main_measure(result) is None:
        level = "low"
    else:
        level = "high" if r2 >= _HIGH_R2 and n_values >= _HIGH_VALUES and not doubts else "moderate"
    said = [_skill(result, r2), _evidence(result, n_values), *_method(result), *doubts, _faults(result)]
    return Trust(level, " ".join(filter(None, said)))


def _explained(r2: float) -> str:
    """Rounded down, so that a model just short of a level does not seem to reach it."""
    return percent(math.floor(round(100 * r2, 6)) / 100) if r2 >= 0.01 else "none"


def _skill(result: Result, r2: float) -> str:
    unseen = "rows" if result.start is None or result.settings.get("preset") == "paper" else "periods"
    skill = f"The model explains {_explained(r2)} of the variation on {unseen} it has not seen."
    if r2 < WEAK_R2:
        return (
            f"{skill} The tags named surely move with the KPI, but most of what moves it is not among them."
        )
    return skill


def _evidence(result: Result, n_values: int) -> str | None:
    only = "only " if n_values < _HIGH_VALUES else ""
    rows = count(result.rows, "row") + (f" of {rows_words(result, 1)}" if result.interval_seconds else "")
    if n_values >= result.rows:
        return f"It rests on only {rows}." if only else None
    return f"It rests on {only}about {count(n_values, 'independent value')}, in {rows}."


def _doubts(result: Result) -> list[str]:
    """What keeps even a well-fitting model from high trust."""
    doubts = [DISAGREEMENT] if models_disagree(result) else []
    if tags := [tag for suspect in result.suspects if suspect.kind == "consequence" for tag in suspect.tags]:
        doubts.append(f"{labels_of(result, tags)} may be a result of the KPI.")
    if result.settings.get("preset") == "paper" and result.start is not None:
        doubts.append("Those rows were picked at random, which flatters a model of a time series.")
    return doubts


def _method(result: Result) -> list[str]:
    said = []
    if result.response == "change":
        if result.moving_mean_rows:
            how = f"swings about its moving mean over {rows_words(result, result.moving_mean_rows)}"
        else:
            how = f"changes over {rows_words(result, _ROWS_OF_A_CHANGE)}"
        said.append(f"The ranking is of how {label_of(result, result.target)} {how}, not of its level.")
    if result.delays:
        said.append("Each tag counts together with its delayed averages.")
    return said


def _faults(result: Result) -> str | None:
    if result.settings.get("preset") == "paper" and result.baseline is None and not result.findings:
        return "Instruments were not checked."
    tags = [tag for found in result.findings if found.kind == "instrument" for tag in found.tags]
    return (
        f"Faulty readings of {labels_of(result, list(dict.fromkeys(tags)))} were left out." if tags else None
    )
