"""Settings of how importances are measured."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from plantrank_connectors.durations import Duration
from plantrank_connectors.settings import Settings

Measure = Literal["asvim", "svim", "pvim", "ivim", "boruta", "fused"]
Preset = Literal["plant", "paper"]
Strategy = Literal[
    "weighted",
    "mean",
    "median",
    "mode",
    "box_whiskers",
    "tau",
    "majority_vote",
    "rate_kendall",
    "rate_spearman",
    "permutation",
    "shap",
    "integrated_gradients",
]


class MethodSettings(Settings):
    measures: Annotated[tuple[Measure, ...], Field(min_length=1)] = ("asvim", "fused")
    preset: Preset = "plant"
    groups: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(default_factory=dict)
    longest_delay: Duration | None = None  # left out: a twentieth of the window
    by: str | None = None  # a state tag, or "shift"
    fusion: Strategy = "weighted"
    fusion_rows: Literal["held_out", "training"] = "held_out"
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    budget: Annotated[int, Field(ge=2, le=10_000)] | None = None  # coalitions for a sampled `svim`
    random_state: Annotated[int, Field(ge=0, lt=2**31)] = 0

    @field_validator("groups")
    @classmethod
    def _no_tag_is_in_two_groups(cls, groups: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        group_of: dict[str, str] = {}
        for group, tags in groups.items():
            for tag in tags:
                if group_of.setdefault(tag, group) != group:
                    raise ValueError(
                        f"{tag!r} is in both {group_of[tag]!r} and {group!r}; a tag can be in one group"
                    )
        return groups

    def only(self, measure: Measure) -> "MethodSettings":
        """For one run of one measure, and nothing else of a KPI's settings."""
        kept: dict[str, Any] = {name: getattr(self, name) for name in MethodSettings.model_fields}
        kept |= {"measures": (measure,), "repeats": 1, "by": None}
        return MethodSettings.model_construct(**kept)
