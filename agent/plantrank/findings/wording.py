"""What a finding says: what happened, the numbers behind it, and what to check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from plantrank.table.table import TagFacts
from plantrank_reports.formats import listing, moment, number, numbers, percent, signed, with_unit
from plantrank_reports.result import Move, Shift

_HOW = {
    "new": "now moves with {}",
    "lost": "no longer moves with {}",
    "reversed": "now moves the other way with {}",
    "stronger": "now moves more with {}",
    "weaker": "now moves less with {}",
}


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
            "equipment, tuning or raw material. If it is here to stay, accept it with plantrank rebaseline."
        )
        return Words(headline, detail + self.since(began), advice)

    def drift(self, moves: Sequence[Move], began: datetime | None, rivals: Sequence[str]) -> Words:
        kpi = self.label(self.target)
        if len(moves) > 2:
            headline = (
                f"What moves {kpi} has changed for {listing([self.label(one.player) for one in moves], 3)}."
            )
        else:
            headline = f"{kpi} {', and '.join(map(self._what_changed, moves))}."
        detail = " ".join(map(self._move, moves)) + self.since(began)
        if rivals:
            detail += (
                f" The change could also lie in {listing([self.label(one) for one in rivals])}, "
                "which moved alike."
            )
        return Words(headline, detail, self._drift_advice(moves[0]))

    def _what_changed(self, move: Move) -> str:
        how = move.effect.how if move.effect else "stronger" if move.new_share > move.old_share else "weaker"
        return _HOW[how].format(self.label(move.player))

    def _move(self, move: Move) -> str:
        name, effect = self.label(move.player), move.effect
        old, new = percent(max(move.old_share, 0)), percent(max(move.new_share, 0))
        if effect is None:
            varies = f": it varies {'more' if move.new_share > move.old_share else 'less'} than it used to"
            return f"{name} went from {old} of the variation to {new}{varies * (move.cause == 'movement')}."
        if isinstance(effect.low_x, str) or isinstance(effect.high_x, str):
            step = f"{effect.low_x} to {effect.high_x}"
        else:
            step = with_unit(
                " to ".join(numbers([effect.low_x, effect.high_x], 7)), self.tags[effect.tag].unit
            )
        scale, unit = (100, "points") if self.state else (1, self.tags[self.target].unit)
        amounts = [
            scale * value
            for value in (effect.before, effect.after.value, effect.after.low, effect.after.high)
        ]
        before, after, low, high = numbers(amounts, 2)
        before, after = signed(before), signed(after)
        return (
            f"Taking {self.label(effect.tag)} from {step} used to change {self.label(self.target)} by "
            f"{with_unit(before, 'points' if unit == '%' else unit)}, and now "
            f"changes it by {after} ({low} to {high})."
        )

    def _drift_advice(self, move: Move) -> str:
        name, facts = self.label(move.player), self.tags.get(move.player)
        if move.cause != "movement":
            return (
                f"Check what changed in how {name} acts: material, equipment, tuning or its scaling. "
                "If it is here to stay, accept it with plantrank rebaseline."
            )
        if facts and facts.role == "disturbance":
            return f"Check the source of {name}: it is outside the operators' control."
        return f"Check whether {name} is being operated or controlled differently."

    def since(self, began: datetime | None) -> str:
        return f" It began about {moment(began, self.zone)}." if began else ""

    def label(self, name: str) -> str:
        return self.tags[name].label if name in self.tags else name
