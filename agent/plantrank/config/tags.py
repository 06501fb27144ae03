"""Settings of one tag, and of the filter that says when the plant runs."""

from typing import Literal, Self

from pydantic import model_validator

from plantrank.config.formula import parse_formula
from plantrank_connectors.durations import Duration, PositiveDuration, parse_duration
from plantrank_connectors.settings import Settings

TagKind = Literal["number", "state", "lab", "counter", "angle"]
Role = Literal["adjustable", "disturbance", "consequence"]

_SAMPLE_KEYS = ("kind", "interpolation", "max_hold", "aliases")


class TagSettings(Settings):
    label: str | None = None
    unit: str | None = None
    role: Role | None = None
    kind: TagKind | None = None  # left out: a number or a state, as the samples show
    interpolation: Literal["step", "linear"] | None = None  # left out: as the source says, or step
    max_hold: PositiveDuration | None = None
    delay: Duration = parse_duration("0s")
    min: float | None = None
    max: float | None = None
    formula: str | None = None
    aliases: tuple[str, ...] = ()
    check_frozen: bool = True  # false: it may stay at one value for any time, like a standby pump's flow

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("'min' must be below 'max'")
        if self.interpolation == "linear" and self.kind in ("state", "lab"):
            raise ValueError(f'a {self.kind} tag cannot have interpolation = "linear"')
        if self.formula is not None:
            parse_formula(self.formula)
            if key := next((key for key in _SAMPLE_KEYS if getattr(self, key)), None):
                raise ValueError(f"a formula has no samples of its own; set {key!r} on its inputs")
        return self


class RunningCondition(Settings):
    """The plant runs while every condition holds."""

    tag: str
    above: float | None = None
    below: float | None = None
    equals: str | float | None = None
    settle: Duration = parse_duration("0s")

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if (self.above is None and self.below is None) == (self.equals is None):
            raise ValueError("needs either 'equals', or 'above' and/or 'below'")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("'above' must be less than 'below'")
        return self
