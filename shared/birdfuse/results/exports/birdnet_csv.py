"""BirdNET-Analyzer's combined CSV, for scripts that already read it."""

from birdfuse.results.output import Output
from birdfuse.results.recording import Recording
from birdfuse.tabular import as_text

_COLUMNS = ("Start (s)", "End (s)", "Scientific name", "Common name", "Confidence", "File")


class BirdnetCsvWriter:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._write_row = output.table("BirdNET_CombinedTable.csv", _COLUMNS)

    def add(self, recording: Recording) -> None:
        path = as_text(self._output.audio_path(recording))
        for start_s, end_s, species, confidence in recording.result.detections:
            scientific, common = self._output.name_cells[species]
            span = (f"{start_s:.3f}", f"{end_s:.3f}")
            self._write_row((*span, scientific, common or scientific, f"{confidence:.4f}", path))

    def finish(self) -> None:
        pass
