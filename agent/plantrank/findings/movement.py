"""Tags whose share moved only because they vary more or less than they did."""

from datetime import datetime

import numpy as np

from plantrank.analysis.days import Wander
from plantrank.findings.case import USUAL_DAYS, Case
from plantrank.findings.moves import by_player, move_between, shares_and_ranks
from plantrank_reports.result import Move

_BUDGET = 0.03  # of the false alerts
_LASTS = 14  # days
_LARGE = 0.2  # of the KPI's variation
_RATIO = 2.0  # of the swing within a day, on nearly every day: a season does not come that suddenly


def varying_tags(case: Case) -> list[tuple[Move, datetime]]:
    reading, days = case.reading, case.reading.days
    n_days = len(days)
    if case.once or n_days < _LASTS + USUAL_DAYS or max(case.spans(case.troubles), default=0) < _LASTS:
        return []
    lately, earlier = slice(-_LASTS, None), slice(-_LASTS - USUAL_DAYS, -_LASTS)
    parts, rest = by_player(reading, reading.set_parts), float(np.nanvar(np.r_[reading.residual, 0]))
    old, new = (
        shares_and_ranks({player: part[days.rows(span)] for player, part in parts.items()}, rest)
        for span in (earlier, lately)
    )
    found = []
    for player in (player for player in parts if abs(new[player][0] - old[player][0]) >= _LARGE):
        part = np.where(reading.lacks(reading.rows.players.get(player, [])), np.nan, parts[player])
        floor = (0.02 * reading.response.kpi_spread) ** 2
        swing = np.log(np.maximum(days.means(part**2) - days.means(part) ** 2, 0) + floor) / 2
        if np.isnan(swing[lately]).any() or np.isnan(swing[earlier]).mean() > 0.5:
            continue
        way = np.sign(new[player][0] - old[player][0])
        step = Wander.of(swing[:-_LASTS]).step(swing[-_LASTS - USUAL_DAYS :], _LASTS)
        steady = np.quantile(way * (swing[lately] - np.nanmedian(swing[earlier])), 0.2) >= np.log(_RATIO) / 2
        if (
            steady
            and way * step.size >= np.log(_RATIO)
            and way * step.z >= case.bar(_BUDGET, len(reading.parts))
        ):
            found.append((move_between(player, old, new, "movement"), days.start_of(n_days - _LASTS)))
    return found
