"""The base of every record, and the array types that the stages pass on."""

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Images = NDArray[np.uint8]
"""Spectrograms, `[n, height, width, planes]`."""
Windows = NDArray[np.int16]
"""Pre-emphasised sound, `[n, samples]`, each row scaled to its own peak."""


class Record(BaseModel):
    """Immutable, and strict about unknown keys so that a misspelt setting is never dropped."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def explain(error: ValidationError) -> str:
    """Put a validation error on one line."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in error.errors()
    )
