"""The result document: what one run found in one window. It is stored, printed and rendered.

Times are in UTC. A number that is not known is None, never NaN.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

SCHEMA_VERSION = 1
WEAK_R2 = 0.3  # below it, made-up tags can rank first, so no form of a result shows a ranking
SHAPLEY_MEASURES = ("svim", "asvim")

RankingStatus = Literal["stable", "drift", "no_baseline", "weak_model", "no_data"]
NoDataCause = Literal["stopped", "empty", "too_few", "constant", "no_tags"]
FindingKind = Literal["instrument", "kpi_shift", "ranking_drift"]
FindingState = Literal["new", "open", "resolved"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Score(Part):
    """A player's importance, with its 95% interval. Rank 1 matters most."""

    value: float
    low: float
    high: float
    rank: int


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
    trace: Trace | None = None  # of the first of the finding's tags, unmasked


class Shift(Part):
    """The detail of a KPI shift, in the KPI's unit."""

    actual: float
    expected: float
    judged: float  # share of the rows whose conditions the baseline covers


class Move(Part):
    """One player of a ranking drift."""

    player: str
    old_share: float
    new_share: float
    old_rank: int
    new_rank: int
    cause: Literal["effect", "movement", "unclear"]  # its effect per unit changed, or how much it varies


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
    shift: Shift | None = None
    moves: list[Move] = []


class Baseline(Part):
    """The period that counts as normal, and how this window compares with it."""

    start: datetime
    end: datetime
    windows: int  # usable for drift: they overlap neither each other nor this window
    measure: str | None = None  # the one that `scores` and the drift test use
    scores: dict[str, Score] = {}
    kendall_tau: float | None = None
    ndcg: float | None = None
    fused_agrees: bool | None = None  # with a drift found on the Shapley measure
    judged: float | None = None  # share of this window's rows whose conditions the baseline covers


class Effect(Part):
    """How the KPI moves with a player: accumulated local effects, plus the KPI's mean.

    For a categorical target, the KPI is the share of rows in `Result.target_state`.
    """

    tag: str  # on the horizontal axis: the player, or the leading tag of a group
    x: list[float] | list[str]  # the tag's values, or its states
    y: list[float]
    together: bool = False  # the tag never moves without its linked tags, so this is the KPI as observed
    # For numbers: the tag's quartiles, and the curve's mean below the first and above the third.
    low_x: float | None = None
    high_x: float | None = None
    low_y: float | None = None
    high_y: float | None = None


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

    kind: Literal["consequence", "duplicate"]
    tags: list[str]
    r2_without: float | None = None
    message: str


class Difference(Part):
    """Why the KPI's mean differs between two periods, in its unit. The parts sum to `after - before`."""

    before: float
    after: float
    by_player: dict[str, float]  # what each player's changed level accounts for, largest first
    other: float  # tags acting together
    unexplained: float


class Result(Part):
    schema_version: int = SCHEMA_VERSION
    kpi: str
    start: datetime | None = None  # None for data with no times
    end: datetime | None = None
    rows: int
    r2: float | None = None
    explained: float | None = None
    response: Literal["level", "change"] = "level"
    ranking_status: RankingStatus
    measures: dict[str, dict[str, Score]] = {}  # by measure, then by player, best first
    findings: list[Finding] = []

    target: str
    target_mean: float | None = None
    target_state: str | None = None  # of a categorical target: the state that effects are told for
    timezone: str = "UTC"
    delays: bool = False  # each player is its tag together with delayed averages of it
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
    difference: Difference | None = None  # from `compare`: how this period differs from the other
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
        good = [name for name in self.measures if self.measure_r2.get(name, 0.0) >= WEAK_R2]
        order = (*SHAPLEY_MEASURES, "fused", *good)
        return sorted(good, key=order.index)

    @property
    def active_findings(self) -> list[Finding]:
        """The findings that still need someone: neither resolved nor acknowledged."""
        return [found for found in self.findings if found.state != "resolved" and not found.acknowledged]
