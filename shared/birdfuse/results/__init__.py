"""From each file's result to tables, exports and a report. `identify` and the service both write through here."""

from birdfuse.audio import locate_audio, printable
from birdfuse.results.options import FORMATS, ResultOptions
from birdfuse.results.output import OpenAudio, Output, Writer
from birdfuse.results.recording import Recording
from birdfuse.results.run import Run, Totals
from birdfuse.results.sites import Site
from birdfuse.results.writing import Written, write_results

__all__ = [
    "FORMATS",
    "OpenAudio",
    "Output",
    "Recording",
    "ResultOptions",
    "Run",
    "Site",
    "Totals",
    "Writer",
    "Written",
    "locate_audio",
    "printable",
    "write_results",
]
