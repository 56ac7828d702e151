"""Labelled recordings, read from folders and tables as people have them."""

from birdfuse.labels.duplicates import content_hash
from birdfuse.labels.reading import read_labels, read_noise
from birdfuse.labels.records import Event, LabelledRecording, LabelledSet

__all__ = ["Event", "LabelledRecording", "LabelledSet", "content_hash", "read_labels", "read_noise"]
