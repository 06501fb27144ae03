"""Settings of one tag, and of the filter that says when the plant runs."""

from typing import Literal

from plantrank_connectors.durations import Duration, PositiveDuration, parse_duration
from plantrank_connectors.settings import Settings

TagKind = Literal["number", "state", "lab", "counter", "angle"]
Role = Literal["adjustable", "disturbance", "consequence"]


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


class RunningCondition(Settings):
    """The plant runs while every condition holds."""

    tag: str
    above: float | None = None
    below: float | None = None
    equals: str | float | None = None
    settle: Duration = parse_duration("0s")
