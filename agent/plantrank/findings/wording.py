"""What a finding says: what happened, the numbers behind it, and what to check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from plantrank.table.table import TagFacts
from plantrank_reports.formats import listing, moment, number, numbers, percent, with_unit
from plantrank_reports.result import Move, Shift

_MOST_NAMES = 3


@dataclass(frozen=True)
class Words:
    headline: str
    detail: str
    advice: str

    @property
    def fields(self) -> dict[str, Any]:
        message = " ".join(filter(None, (self.headline, self.detail, self.advice)))
        return {"headline": self.headline, "detail": self.detail, "advice": self.advice, "message": message}


@dataclass(frozen=True)
class Wording:
    target: str
    tags: Mapping[str, TagFacts]
    zone: str
    state: str | None = None  # of a categorical KPI: the one whose share of time is watched

    def shift(self, shift: Shift, began: datetime | None) -> Words:
        kpi, unit = self.label(self.target), self.tags[self.target].unit
        size, way = abs(shift.actual - shift.expected), shift.actual > shift.expected
        if self.state is None:
            actual, expected = numbers([shift.actual, shift.expected])
            headline = (
                f"{kpi} is {with_unit(number(size), unit)} {'higher' if way else 'lower'} than expected."
            )
            detail = f"Lately it averaged {actual}; under these conditions the baseline predicts {expected}."
        else:
            headline = f"{kpi} is {self.state} {'more' if way else 'less'} often than expected."
            detail = (
                f"Lately that was {percent(shift.actual)} of the time; under these conditions the baseline "
                f"predicts {percent(shift.expected)}."
            )
        if shift.judged < 0.9:
            detail += (
                f" This rests on the {percent(shift.judged)} of rows whose conditions the baseline covers."
            )
        advice = (
            "Check whether its instrument was recalibrated, or something changed that no tag measures: "
            "equipment, tuning or raw material."
        )
        return Words(headline, detail + self._since(began), advice)

    def drift(self, moves: Sequence[Move], began: datetime | None) -> Words:
        kpi = self.label(self.target)
        more, less = (
            [self.label(move.player) for move in moves if (move.new_share > move.old_share) == rising]
            for rising in (True, False)
        )
        if len(moves) > _MOST_NAMES:
            headline = f"What moves {kpi} has changed for {len(moves)} tags."
        elif more and less:
            headline = f"{kpi} now moves more with {listing(more)}, and less with {listing(less)}."
        else:
            headline = f"{kpi} now moves {'more' if more else 'less'} with {listing(more or less)}."
        detail = " ".join(self._move(move) for move in moves) + self._since(began)
        return Words(headline, detail, self._drift_advice(moves[0]))

    def _move(self, move: Move) -> str:
        rising = move.new_share > move.old_share
        cause = {
            "effect": f": the same change in it now has a {'larger' if rising else 'smaller'} effect",
            "movement": f": it varies {'more' if rising else 'less'} than it used to",
            "unclear": "",
        }[move.cause]
        return (
            f"{self.label(move.player)} went from {percent(max(move.old_share, 0))} of the variation "
            f"(rank {move.old_rank}) to {percent(max(move.new_share, 0))} (rank {move.new_rank}){cause}."
        )

    def _drift_advice(self, move: Move) -> str:
        name, facts = self.label(move.player), self.tags.get(move.player)
        if move.cause == "effect":
            return f"Check what changed in how {name} acts: material, equipment, tuning or its scaling."
        if move.cause == "unclear":
            return f"Check for a change that no tag measures, or in how {name} acts together with other tags."
        if facts and facts.role == "disturbance":
            return f"Check the source of {name}: it is outside the operators' control."
        return f"Check whether {name} is being operated or controlled differently."

    def _since(self, began: datetime | None) -> str:
        return f" It began about {moment(began, self.zone)}." if began else ""

    def label(self, name: str) -> str:
        return self.tags[name].label if name in self.tags else name
