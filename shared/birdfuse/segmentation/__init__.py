"""Which windows hold sound."""

from birdfuse.segmentation.energy import EnergySegmenter
from birdfuse.segmentation.noise_floor import NoiseFloorSegmenter
from birdfuse.segmentation.passage import Passage, Picks, pre_emphasise, to_windows

__all__ = ["EnergySegmenter", "NoiseFloorSegmenter", "Passage", "Picks", "pre_emphasise", "to_windows"]
