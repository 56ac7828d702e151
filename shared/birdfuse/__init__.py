"""Names the birds in large audio archives."""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from birdfuse.errors import BirdfuseError
    from birdfuse.evaluation import evaluate
    from birdfuse.local import identify
    from birdfuse.models import Model
    from birdfuse.training import train

# ONNX Runtime starts uploading usage events as it is imported, unless told not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["BirdfuseError", "Model", "evaluate", "identify", "train"]
_HOMES = dict(zip(__all__, ["errors", "models", "evaluation", "local", "training"], strict=True))


def __getattr__(name: str) -> object:
    """Import on first use, so that `--help` needs no NumPy and `identify` no TensorFlow."""
    if name not in _HOMES:
        raise AttributeError(f"module 'birdfuse' has no attribute {name!r}")
    return getattr(importlib.import_module(f"birdfuse.{_HOMES[name]}"), name)
