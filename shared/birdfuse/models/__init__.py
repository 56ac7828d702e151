"""Model folders, and the runtimes that score with them."""

from birdfuse.models.bundle import STARTER_FOLDER, Model
from birdfuse.models.channel import Channel
from birdfuse.models.manifest import Manifest
from birdfuse.models.runtime import OnnxRuntime, Precision, Runtime

__all__ = ["STARTER_FOLDER", "Channel", "Manifest", "Model", "OnnxRuntime", "Precision", "Runtime"]
