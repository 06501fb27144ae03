"""What is learnt once and kept: plain data that travels as JSON, with arrays in it."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from plantrank.model.problem import Floats


def _as_array(given: Any) -> Floats:
    if isinstance(given, dict):
        return np.array(given["values"], dtype=np.float64).reshape(given["shape"])
    return np.asarray(given, dtype=np.float64)


def _as_data(array: Floats) -> dict[str, Any]:
    """With its shape, which an empty list would lose."""
    return {"shape": array.shape, "values": np.where(np.isnan(array), None, array).ravel().tolist()}  # type: ignore[call-overload]


Array: TypeAlias = Annotated[Floats, PlainValidator(_as_array), PlainSerializer(_as_data)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
