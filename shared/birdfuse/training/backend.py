"""Imports Keras once its backend has been told how to run."""

import os

from birdfuse.errors import BirdfuseError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN nearly halves the time of a step, but TensorFlow turns it on only for some processors.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
if (os.cpu_count() or 1) <= 4:
    # The layers are too small to share out: with few cores it is quicker to run the SFIMs side by side.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")

try:
    import keras
except ModuleNotFoundError as error:
    raise BirdfuseError(f"training needs {error.name}: in birdfuse's folder, run `pip install '.[train]'`") from error

__all__ = ["keras"]
