"""Train every model on every split, and judge it on the rows that it did not see."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from joblib import effective_n_jobs

from plantrank.errors import PlantrankError
from plantrank.importance.fusion.fitted import Fitted, Trainer
from plantrank.importance.fusion.inputs import Inputs
from plantrank.model.folds import Split, pooled_r2
from plantrank.model.problem import Floats

ERROR_POWER = 4  # a model with 19% more squared error gets half the weight
LEAST_ERROR = 1e-6  # of the target's variance: fits closer than this are equally good


@dataclass(frozen=True)
class Model:
    fits: list[Fitted]  # by split
    skill: float  # R², pooled over the held-out rows


def train_models(
    trainers: Mapping[str, Trainer],
    inputs: Inputs,
    splits: Sequence[Split],
    *,
    seed: int,
    n_jobs: int,
    start_thread: Callable[[], object],
) -> tuple[dict[str, Model], dict[str, str]]:
    """The models that could be trained, and why the others could not."""
    seeds = np.random.default_rng(seed).integers(2**31, size=len(splits)).tolist()
    models, failures = {}, {}
    with ThreadPoolExecutor(effective_n_jobs(n_jobs), initializer=start_thread) as pool:
        jobs = {
            name: [
                pool.submit(trainer, inputs, train, split_seed)
                for (train, _), split_seed in zip(splits, seeds, strict=True)
            ]
            for name, trainer in trainers.items()
        }
        try:
            for name, futures in jobs.items():
                try:
                    fits = [future.result() for future in futures]
                    models[name] = Model(fits, _held_out_r2(fits, inputs, splits))
                except Exception as error:
                    failures[name] = reason_for(error)
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl+C does not wait for the queue
    return models, failures


def skill_weights(skill: Floats) -> Floats:
    """Weights from the ratios of errors, which tell R² 0.999 from 0.95. With no skill at all, equal ones."""
    error = np.maximum(1 - skill, LEAST_ERROR)
    weights = np.maximum(skill, 0) * (error.min() / error) ** ERROR_POWER
    return weights / weights.sum() if weights.any() else np.full(len(skill), 1 / len(skill))


def reason_for(error: Exception) -> str:
    if isinstance(error, PlantrankError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"it failed with {type(error).__name__}: {first_line}"


def _held_out_r2(fits: Sequence[Fitted], inputs: Inputs, splits: Sequence[Split]) -> float:
    actual = np.vstack([inputs.y[test] for _, test in splits])
    predicted = np.vstack([fit.predict(inputs.x[test]) for fit, (_, test) in zip(fits, splits, strict=True)])
    if not np.isfinite(predicted).all():
        raise PlantrankError("its predictions were not all finite numbers")
    return pooled_r2(actual, predicted) if np.ptp(actual, axis=0).any() else 0.0
