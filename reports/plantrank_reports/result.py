"""The result document: what one run found in one window. It is stored, printed and rendered.

Times are in UTC. A number that is not known is None, never NaN.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

SCHEMA_VERSION = 1
WEAK_R2 = 0.3  # below it a ranking leaves most of the KPI unexplained, and only sure drivers get a place
SHAPLEY_MEASURES = ("svim", "asvim")

RankingStatus = Literal["stable", "drift", "no_baseline", "weak_model", "no_data"]
NoDataCause = Literal["stopped", "empty", "too_few", "constant", "no_tags"]
FindingKind = Literal["kpi_change", "kpi_shift", "ranking_drift", "instrument"]  # the weightiest first
FindingState = Literal["new", "open", "resolved"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Score(Part):
    """A player's importance, with its 95% interval. Rank 1 matters most."""

    value: float
    low: float
    high: float
    rank: int


class Estimate(Part):
    """An amount in the KPI's unit, with its 95% interval."""

    value: float
    low: float
    high: float


class Timing(Part):
    """How late a tag acts on the KPI, in rows. `delay` is when 63% of a step's effect has arrived."""

    delay: float  # below zero for a follower
    low: float
    high: float
    dead_time: int
    follows: bool = False  # it only moves after the KPI, so it is a result of it
    loop: bool = False  # it both leads and follows the KPI, as a controller's output does
    configured: bool = False  # the delay comes from the config


class Player(Part):
    """What is ranked: one tag, or a configured group of tags."""

    label: str
    tags: list[str]


class TagHealth(Part):
    """One tag in this window, the target included."""

    label: str
    unit: str | None = None
    role: str | None = None  # adjustable, disturbance or consequence
    kind: str = "number"  # number, state, lab, counter or angle
    coverage: float  # share of the running rows that have a usable value
    samples: int | None = None
    bad_samples: int | None = None
    left_out: str | None = None  # why no model saw it
    notes: list[str] = []


class Period(Part):
    start: datetime
    end: datetime


class Event(Part):
    """Something that happened to a tag in this window and needs no alert."""

    tag: str
    what: Literal["off", "frozen", "vanished", "bad", "out_of_range"]  # "off" keeps its rows in the models
    spans: list[Period]
    hours: float
    value: float | None = None  # at which it stood
    kpi_during: float | None = None  # of "off": the KPI's mean in those rows, and in the window's others
    kpi_otherwise: float | None = None


class Trace(Part):
    """One tag over time, averaged down to at most a few hundred points."""

    tag: str
    times: list[datetime]
    values: list[float | None]
    expected: list[float | None] | None = None  # what the baseline predicts


class Fault(Part):
    """The detail of an instrument finding."""

    problem: Literal["frozen", "vanished", "bad", "out_of_range"]
    spans: list[Period]
    value: float | None = None  # at which the first of the finding's tags stood
    trace: Trace | None = None  # of the first of the finding's tags, unmasked


class Shift(Part):
    """The detail of a KPI shift, in the KPI's unit."""

    actual: float
    expected: float
    judged: float  # share of the rows whose conditions the baseline covers


class Change(Part):
    """The detail of a KPI change, in the KPI's unit."""

    usual: float
    actual: float  # since it began
    limit: float | None = None  # that it broke
    # What the two are of. A day's swing is the typical step from one row to the next.
    aspect: Literal["mean", "highs", "lows", "swing"] = "mean"


class ChangedEffect(Part):
    """What a tag does to the KPI on its way from `low_x` to `high_x`, before a drift and since."""

    tag: str
    how: Literal["new", "lost", "reversed", "stronger", "weaker"]
    low_x: float | str  # text for a state
    high_x: float | str
    before: float
    after: Estimate
    # The two curves, with the other tags held equal. Empty for a state.
    x: list[float] = []
    y_before: list[float] = []
    y_after: list[float] = []


class Move(Part):
    """One player of a ranking drift."""

    player: str
    old_share: float
    new_share: float
    old_rank: int
    new_rank: int
    cause: Literal["effect", "movement", "unclear"]  # its effect per unit changed, or how much it varies
    effect: ChangedEffect | None = None


class Finding(Part):
    id: str  # the same from `new` to `resolved`; what `acknowledge` takes
    kind: FindingKind
    tags: list[str]
    state: FindingState
    headline: str  # one short sentence, fit for a subject line
    detail: str
    advice: str  # what to check
    message: str  # the three together
    began: datetime | None = None  # about when
    raised: datetime | None = None  # the end of the window in which it was new
    acknowledged: bool = False
    fault: Fault | None = None
    change: Change | None = None
    shift: Shift | None = None
    moves: list[Move] = []


class Baseline(Part):
    """The period that counts as normal, and how this window compares with it."""

    start: datetime
    end: datetime
    windows: int  # that `scores` come from: they do not overlap
    left_out: list[Period] = []  # stretches that were not normal, and those of `baseline.except`
    measure: str | None = None  # of `scores`
    scores: dict[str, Score] = {}
    kendall_tau: float | None = None
    ndcg: float | None = None
    fused_agrees: bool | None = None  # only in results of version 0.1
    judged: float | None = None  # share of this window's rows whose conditions the baseline covers


class Effect(Part):
    """How the KPI moves with a player. The tag is always taken `shifted` rows earlier than the KPI.

    For a categorical target, the KPI is the share of rows in `Result.target_state`.
    """

    tag: str  # on the horizontal axis: the player, or the first tag of a group
    shifted: int = 0
    x: list[float] | list[str]  # the middle of each band of the tag's values, or its states
    y: list[float]  # the KPI there, with the other tags held equal
    y_low: list[float] = []  # its 95% band
    y_high: list[float] = []
    observed: list[float] = []  # the KPI's plain mean in each band or state
    rows: list[int] = []  # in each band or state
    together: bool = False  # the tag never moves without its linked tags, so `y` is the KPI as observed
    # For numbers: the KPI's plain mean where the tag was at most `low_x`, and where at least `high_x`.
    # The two are round numbers near the quartiles, to be quoted with all their digits.
    low_x: float | None = None
    high_x: float | None = None
    low_y: float | None = None
    high_y: float | None = None
    # How much of `high_y - low_y` is the tag's own; for states, of the last's `observed` less the first's.
    own: Estimate | None = None  # None: the data cannot tell
    linked_own: Estimate | None = None  # where `together`: the same for its linked set as a whole
    differs_by: str | None = None  # a key of `Result.splits`: no pooled optimum may be quoted
    same_direction: tuple[int, int] | None = None  # in so many of so many earlier windows
    points: list[tuple[float, float]] = []  # a sample of the rows: (tag, KPI)
    trace: Trace | None = None  # the shifted tag, at the times of `Result.trace`


class StateSummary(Part):
    """The rows of one grade, mode or shift."""

    rows: int
    mean: float  # of the KPI
    r2: float | None = None
    scores: dict[str, Score] = {}  # ASVIM: only for the split that `by` names, and with enough rows
    own: dict[str, Estimate] = {}  # by player: for the move in `Split.between`


class Split(Part):
    """The window by the states of one tag, or by shift."""

    label: str
    asked: bool  # through `by`; otherwise it is here because an effect differs between its states
    states: dict[str, StateSummary]
    between: dict[str, tuple[float, float]] = {}  # by player: values of its tag that every state has run at
    differing: dict[str, Literal["sign", "size"]] = {}  # by player


class FusionDetail(Part):
    """Vectors are named "model/method", such as "forest/shap"."""

    strategy: str
    vectors: dict[str, dict[str, float]]  # on one scale, by player
    skill: dict[str, float]  # held-out R², by model
    weights: dict[str, float]  # by vector; they sum to 1
    discarded: dict[str, str] = {}  # the reason, by vector or model
    agreement: float | None = None  # 0 to 1, over all players
    agreed: bool = True  # False: the vectors disagree too much to show a confident order
    player_agreement: dict[str, float] = {}  # 0 to 1


class Collinearity(Part):
    tags: list[str]  # the rows and columns of `correlation`
    correlation: list[list[float | None]]
    vif: dict[str, float | None]  # None: the other tags reproduce it exactly
    condition_index: float | None = None
    clusters: list[list[str]] = []  # linked tags


class Halves(Part):
    """The two halves of ASVIM: what a player explains alone, and what is lost without it."""

    alone: float
    unique: float


class BorutaVerdict(Part):
    verdict: Literal["confirmed", "tentative", "rejected"]
    hits: int
    trials: int


class Suspect(Part):
    """Tags for the user to decide on. None of them is dropped."""

    kind: Literal["consequence", "duplicate"]  # "duplicate": only in results of version 0.1
    tags: list[str]
    r2_without: float | None = None
    message: str


class Performance(Part):
    """How the KPI did in the latest step, or in the second period of a comparison."""

    period: Period
    mean: float
    # Each is None with too little history. Nine in ten usual steps lie from `low` to `high`.
    usual: float | None = None
    low: float | None = None
    high: float | None = None
    standing: Literal["usual", "higher", "lower"] | None = None
    judgement: Literal["better", "worse"] | None = None  # of "higher" or "lower", where `better` is set
    since: datetime | None = None  # where it has surely stayed higher or lower: since when
    low_limit: float | None = None
    high_limit: float | None = None
    hours_outside: float | None = None  # the limits, in `period`
    trend: Trace | None = None  # a mean for each of the last steps, the latest included


class AccountLine(Part):
    """One cause of a difference in the KPI."""

    # A tag's level moved; its effect changed; or something lasted for only a part of the second period.
    cause: Literal["move", "effect", "passing"]
    players: list[str]  # several: they cannot be told apart. The values are the first's.
    amount: Estimate
    usual: float | str | None = None  # text: a state
    now: float | str | None = None
    outside: bool = False  # beyond the baseline's range: the amount counts only the way up to its edge
    sentence: str


class MovedTag(Part):
    """A tag that is far from its usual range. It needs no model."""

    tag: str
    usual: float
    low: float
    high: float
    now: float
    distance: float  # signed, in standard deviations of its usual days


class Difference(Part):
    """Why the KPI's mean differs from the usual, or between periods. The parts sum to `after - before`."""

    before: float
    after: float
    by_player: dict[str, float]  # what each player's changed level accounts for, largest first
    other: float  # changed effects, and the time of day
    unexplained: float
    before_period: Period | None = None
    after_period: Period | None = None
    change: Estimate | None = None  # `after - before`; its interval is what chance alone could give
    lines: list[AccountLine] = []  # those worth telling, largest first
    rest: Estimate | None = None  # all that `lines` leave, `unexplained` included
    moved: list[MovedTag] = []  # furthest first
    tried: list[AccountLine] = []  # in a comparison: an adjustable tag that moved, with all the unexplained


class Trial(Part):
    """A setting worth trying. `gain` is how much better the KPI should get, in its unit: above zero."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    tag: str
    present: float = Field(alias="from")
    to: float
    gain: float
    low: float
    high: float
    wait_hours: float  # for the response
    support_hours: float  # of steady running near `to`, with the other tags about as they are
    conclusive: bool = True  # False: even `trial_days` may be too few to show so small a gain
    trial_days: int  # after which `command` can judge it
    command: str


class Diagnosis(Part):
    """One reason why there is no ranking, or a setting that would give one."""

    message: str
    setting: str | None = None  # a line of config to paste


class Result(Part):
    schema_version: int = SCHEMA_VERSION
    kpi: str
    start: datetime | None = None  # None for data with no times
    end: datetime | None = None
    rows: int
    r2: float | None = None
    explained: float | None = None
    response: Literal["level", "change"] = "level"  # "change": departures from a moving mean
    ranking_status: RankingStatus
    measures: dict[str, dict[str, Score]] = {}  # by measure, then by player, best first
    findings: list[Finding] = []

    target: str
    target_mean: float | None = None
    target_state: str | None = None  # of a categorical target: the state that effects are told for
    timezone: str = "UTC"
    interval_seconds: float | None = None  # of a row; None for data with no times
    moving_mean_rows: int | None = None  # where `response` is "change"; version 0.1 took changes over 4 rows
    independent_values: int | None = None  # what the rows are worth, since neighbours repeat each other
    delays: bool = False  # each player is its tag together with delayed averages of it
    timing: dict[str, Timing] = {}  # by tag: drivers and followers
    drivers: list[str] | None = None  # the players that surely act, best first; None: not tested
    linked: list[list[str]] = []  # sets of players that cannot be told apart
    reason: str | None = None  # for weak_model, no_data and no_baseline: why, and what might help
    no_data_cause: NoDataCause | None = None
    measure_r2: dict[str, float] = {}  # of each measure's own best model
    players: dict[str, Player] = {}
    tags: dict[str, TagHealth] = {}
    halves: dict[str, Halves] = {}
    boruta: dict[str, BorutaVerdict] = {}
    runs: dict[str, dict[str, list[float]]] = {}  # each repeat's value, by measure and player
    fusion: FusionDetail | None = None
    collinearity: Collinearity | None = None
    effects: dict[str, Effect] = {}  # by player, for the leading ones
    suspects: list[Suspect] = []
    baseline: Baseline | None = None
    compared: bool = False  # the second result of `compare`, whose baseline is the first period
    performance: Performance | None = None
    difference: Difference | None = None
    trials: list[Trial] = []  # largest gain first
    no_trial: dict[str, str] = {}  # by adjustable tag: why none is offered
    splits: dict[str, Split] = {}  # by state tag, or "shift"
    diagnoses: list[Diagnosis] = []
    events: list[Event] = []
    trace: Trace | None = None  # of the KPI
    stops: list[Period] = []
    notes: list[str] = []
    settings: dict[str, Any] = {}  # with `version`, what reproduces this result
    version: str = ""

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @property
    def ranked_measures(self) -> list[str]:
        """The measures whose model is good enough to rank by, the Shapley ones first."""
        if self.ranking_status in ("weak_model", "no_data"):
            return []
        best = max(self.measure_r2.values(), default=0.0)  # below zero where the level wanders by itself
        least = min(WEAK_R2, best / 2, best) if self.drivers else WEAK_R2
        good = [name for name in self.measures if self.measure_r2.get(name, 0.0) >= least]
        order = (*SHAPLEY_MEASURES, "fused", *good)
        return sorted(good, key=order.index)

    @property
    def active_findings(self) -> list[Finding]:
        """The findings that still need someone: neither resolved nor acknowledged."""
        return [found for found in self.findings if found.state != "resolved" and not found.acknowledged]
