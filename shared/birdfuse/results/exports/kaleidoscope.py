"""One table for Kaleidoscope, which shows a species and a score only under its own column names."""

from birdfuse.results.output import Output
from birdfuse.results.recording import Recording
from birdfuse.tabular import as_text

_COLUMNS = (
    *("INDIR", "FOLDER", "IN FILE", "OFFSET", "DURATION", "TOP1MATCH", "TOP1DIST"),
    *("scientific_name", "common_name", "confidence", "lat", "lon"),
)


class KaleidoscopeWriter:
    def __init__(self, output: Output) -> None:
        self._names = output.name_cells
        self._root = output.run.audio_root or "."
        self._write_row = output.table("kaleidoscope.csv", _COLUMNS)

    def add(self, recording: Recording) -> None:
        folder, _, name = recording.file.rpartition("/")
        path = [as_text(part) for part in (self._root, folder, name)]
        for start_s, end_s, species, confidence in recording.result.detections:
            (scientific, common), score = self._names[species], f"{confidence:.4f}"
            match = (f"{start_s:.3f}", f"{end_s - start_s:.3f}", common or scientific, score)
            self._write_row((*path, *match, scientific, common, score, recording.latitude, recording.longitude))

    def finish(self) -> None:
        pass
