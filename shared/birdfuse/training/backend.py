"""Imports Keras once its backend has been told how to run."""

import os

from birdfuse.errors import BirdfuseError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN nearly halves the time of a step, but TensorFlow turns it on only for some processors.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
if (os.cpu_count() or 1) <= 4:
    # The layers are too small to share out: with few cores it is quicker to run the SFIMs side by side.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")

# TensorFlow's first messages, about oneDNN and CUDA, ignore its log level.
_stderr, _nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
os.dup2(_nowhere, 2)
try:
    import keras
except ModuleNotFoundError as error:
    raise BirdfuseError(f"training needs {error.name}: in birdfuse's folder, run `pip install '.[train]'`") from error
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    os.close(_nowhere)

__all__ = ["keras"]
