"""Train the models and measure their vectors: everything that comes before a strategy is chosen."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from plantrank.config.method import Preset
from plantrank.errors import DataError
from plantrank.importance.fusion.fitted import Trainer
from plantrank.importance.fusion.inputs import make_inputs, spread
from plantrank.importance.fusion.models import MODELS
from plantrank.importance.fusion.training import reason_for, skill_weights, train_models
from plantrank.importance.fusion.vectors import Examiner, OwnMethod, Vector, make_sample
from plantrank.model.folds import Split, blocked_folds, random_split
from plantrank.model.problem import Problem

MIN_ROWS = 10
MAX_TRAINING_ROWS = 6000


@dataclass(frozen=True)
class Evidence:
    players: tuple[str, ...]
    vectors: dict[tuple[str, str], Vector]  # by model and method
    skill: dict[str, float]  # held-out R², by model
    failures: dict[str, str]  # the reason, by model or "model/method"


def gather_evidence(
    problem: Problem,
    *,
    preset: Preset,
    rows: Literal["held_out", "training"],
    models: Mapping[str, Any],
    methods: Mapping[str, OwnMethod],
    seed: int,
    n_jobs: int,
) -> Evidence:
    """`models` and `methods` are the user's. They join the built-in ones, or replace those of their name."""
    n_rows = len(problem.y)
    if n_rows < MIN_ROWS:
        raise DataError(f"The fused measure needs at least {MIN_ROWS} rows, and there are {n_rows}.")
    splits = _splits(n_rows, preset, seed)
    training = [train[idx :: len(splits)] for idx, (train, _) in enumerate(splits)]
    sample = make_sample([test for _, test in splits] if rows == "held_out" else training)
    trainers = _trainers(preset, models, methods)
    libraries = ThreadpoolController()  # those loaded by now; finding them is slow
    vectors = {}
    # Recording also silences the threads in which scikit-learn resets the filters for a moment.
    with libraries.limit(limits=1), warnings.catch_warnings(record=True, action="ignore"):
        inputs = make_inputs(problem, preset)
        # OpenMP's limit holds only for the thread that sets it.
        start_thread = partial(libraries.limit, limits=1, user_api="openmp")
        trained, failures = train_models(
            trainers, inputs, splits, seed=seed, n_jobs=n_jobs, start_thread=start_thread
        )
        skill = {name: model.skill for name, model in trained.items()}
        weights = skill_weights(np.array(list(skill.values()))) if skill else ()
        for (name, model), weight in zip(trained.items(), weights, strict=True):
            examiner = Examiner(model.fits, weight, inputs, sample, seed)
            for method, measure in examiner.methods(methods).items():
                try:
                    if (vector := measure()) is not None:
                        vectors[name, method] = vector
                except Exception as error:
                    failures[f"{name}/{method}"] = reason_for(error)
    return Evidence(problem.players, vectors, skill, failures)


def _trainers(
    preset: Preset, models: Mapping[str, Any], methods: Mapping[str, OwnMethod]
) -> dict[str, Trainer]:
    if preset == "plant" and not models and not methods:
        return MODELS
    from plantrank.importance.fusion.library_models import LIBRARY_MODELS, train_own  # slow to import

    built_in = LIBRARY_MODELS if preset == "paper" or methods else MODELS
    return built_in | {name: partial(train_own, estimator) for name, estimator in models.items()}


def _splits(n_rows: int, preset: Preset, seed: int) -> list[Split]:
    if preset == "paper":
        return random_split(n_rows, seed)
    return [(spread(train, MAX_TRAINING_ROWS), test) for train, test in blocked_folds(n_rows)]
