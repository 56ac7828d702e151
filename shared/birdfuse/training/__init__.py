"""Training. Needs the `train` extra."""

from birdfuse.training.observer import Observer
from birdfuse.training.run import train

__all__ = ["Observer", "train"]
