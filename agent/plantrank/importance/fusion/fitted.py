"""What the methods need of a trained model, whoever built it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from plantrank.importance.fusion.inputs import Inputs, Matrix
from plantrank.model.problem import Floats, Indices

Kind: TypeAlias = Literal["trees", "linear", "network", "other"]  # says how a model can be explained
Explainer: TypeAlias = Callable[[Matrix], Floats]  # rows to their SHAP values, (rows, players, outputs)


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    kind: Kind
    target: Any  # of all rows, in the form that the estimator was given
    predict: Callable[[Matrix], Floats]  # (rows, outputs), on the scale of `Inputs.y`
    explain: Explainer | None = None  # None leaves it to the shap package


Trainer: TypeAlias = Callable[[Inputs, Indices, int], Fitted]  # (inputs, training rows, seed)
