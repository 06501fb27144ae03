"""Measures one window. It needs nothing but its job, so it can run anywhere and be cached."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from plantrank.analysis.collinearity import measure_collinearity
from plantrank.analysis.effects import effect_curves
from plantrank.analysis.measures import FusionExtras, Measurer, scores
from plantrank.analysis.players import RESPONSES, Players, Response, choose_players
from plantrank.analysis.shares import Shares
from plantrank.analysis.suspects import find_suspects
from plantrank.config.method import MethodSettings
from plantrank.table.rows import Unusable, why_unusable
from plantrank.table.table import Table
from plantrank_reports.result import (
    SHAPLEY_MEASURES,
    WEAK_R2,
    BorutaVerdict,
    Collinearity,
    Effect,
    FusionDetail,
    Halves,
    Score,
    Suspect,
)

VERSION = version("plantrank")


@dataclass(frozen=True)
class Job:
    table: Table
    settings: MethodSettings
    response: Response = "plain"
    shares_only: bool = False  # a baseline window needs nothing else
    extras: FusionExtras = field(default_factory=FusionExtras)

    @cached_property
    def digest(self) -> str:
        """Equal for two jobs that must give the same measurement."""
        table = self.table
        facts = {tag: replace(one, hold=None, regular=False, notes=()) for tag, one in table.tags.items()}
        method = {name: getattr(self.settings, name) for name in MethodSettings.model_fields}
        described = (method, self.response, self.shares_only, table.target, list(table.frame), facts)
        digest = sha256(repr(described).encode())
        digest.update(pd.util.hash_pandas_object(table.frame).to_numpy().tobytes() + table.running.tobytes())
        return digest.hexdigest()


class Measurement(BaseModel):
    rows: int
    unusable: Unusable | None = None
    players: dict[str, list[str]] = {}
    left_out: dict[str, str] = {}
    shares: dict[str, Shares] = {}  # always "asvim"; "fused" where it was asked for
    better_response: Response | None = None  # where this one is weak: the first that is not

    r2: float | None = None
    explained: float | None = None
    measures: dict[str, dict[str, Score]] = {}
    measure_r2: dict[str, float] = {}
    halves: dict[str, Halves] = {}
    runs: dict[str, dict[str, list[float]]] = {}
    boruta: dict[str, BorutaVerdict] = {}
    fusion: FusionDetail | None = None
    collinearity: Collinearity | None = None
    effects: dict[str, Effect] = {}
    suspects: list[Suspect] = []

    def trusted_shares(self, measure: str) -> Shares | None:
        shares = self.shares.get(measure)
        return shares if shares and shares.r2 >= WEAK_R2 else None


def measure(job: Job, n_jobs: int) -> Measurement:
    players = choose_players(job.table, job.settings.groups, job.response)
    found: dict[str, Any] = {
        "rows": len(players.target),
        "players": players.tags,
        "left_out": players.left_out,
    }
    if unusable := why_unusable(job.table, players.target, players.tags):
        return Measurement(unusable=unusable, **found)
    with threadpool_limits(1):  # sums in another order would give other last digits
        measurer = Measurer(players.problem(), job.settings, n_jobs, job.extras)
        runs: dict[str, list[Any]] = {
            name: measurer.repeated(name) for name in dict.fromkeys(("asvim", *job.settings.measures))
        }
        found["shares"] = _shares(runs, list(players.tags))
        if not job.shares_only:
            found |= _ranking(job, runs, list(players.tags))
            found |= _insight(job, players, measurer, found)
    return Measurement(**found)


def _shares(runs: dict[str, list[Any]], players: list[str]) -> dict[str, Shares]:
    shares = {}
    for name, blocks in (("asvim", "within_blocks"), ("fused", "blocks")):
        if name in runs:
            by_player = scores(name, runs[name], players)
            values = np.array([by_player[player].value for player in players])
            r2 = float(np.median([run.r2 for run in runs[name]]))
            shares[name] = Shares.of(players, values, getattr(runs[name][0], blocks), r2)
    return shares


def _ranking(job: Job, runs: dict[str, list[Any]], players: list[str]) -> dict[str, Any]:
    asked = {name: runs[name] for name in job.settings.measures}
    shapley = next(runs[name] for name in SHAPLEY_MEASURES if name in runs)
    alone, unique = (
        np.median([getattr(run, half) for run in runs["asvim"]], axis=0) for half in ("alone", "unique")
    )
    found: dict[str, Any] = {
        "r2": np.median([run.r2 for run in shapley]),
        "explained": np.median([run.explained for run in shapley]),
        "measures": {name: scores(name, repeats, players) for name, repeats in asked.items()},
        "measure_r2": {name: np.median([run.r2 for run in repeats]) for name, repeats in asked.items()},
        "halves": {
            player: Halves(alone=alone[idx], unique=unique[idx]) for idx, player in enumerate(players)
        },
    }
    if job.settings.repeats > 1:
        found["runs"] = {
            name: {player: [run.values[idx] for run in repeats] for idx, player in enumerate(players)}
            for name, repeats in asked.items()
        }
    if "fused" in runs:
        found["fusion"] = runs["fused"][0].detail
    if "boruta" in runs:
        boruta = runs["boruta"][0]
        found["boruta"] = {
            player: BorutaVerdict(verdict=boruta.verdicts[idx], hits=boruta.hits[idx], trials=boruta.trials)
            for idx, player in enumerate(players)
        }
    return found


def _insight(job: Job, players: Players, measurer: Measurer, found: dict[str, Any]) -> dict[str, Any]:
    """What helps to read the ranking: links between tags, suspects, effects, or a better response."""
    plain = players if job.response == "plain" else choose_players(job.table, {}, "plain")
    insight: dict[str, Any] = {
        "collinearity": measure_collinearity(measurer.problem if plain is players else plain.problem()),
        "suspects": find_suspects(job.table, players, found["halves"], measurer),
    }
    trusted = [shares for shares in found["shares"].values() if shares.r2 >= WEAK_R2]
    if trusted and job.response != "change":
        insight["effects"] = effect_curves(job.table, players, trusted[0])
    if found["r2"] < WEAK_R2 and job.settings.preset == "plant":
        others = (response for response in RESPONSES if response != job.response)
        insight["better_response"] = next(
            (other for other in others if _works(job, other, measurer.n_jobs)), None
        )
    return insight


def _works(job: Job, response: Response, n_jobs: int) -> bool:
    players = choose_players(job.table, job.settings.groups, response)
    if why_unusable(job.table, players.target, players.tags):
        return False
    everyone = np.ones((1, len(players.tags)), dtype=bool)
    return bool(Measurer(players.problem(), job.settings, n_jobs).r2_of(everyone)[0] >= WEAK_R2)
