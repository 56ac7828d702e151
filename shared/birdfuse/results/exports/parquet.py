"""The detections table as Parquet, with types and with no spreadsheet guards."""

from datetime import UTC

from birdfuse.results.output import Output
from birdfuse.results.recording import Recording
from birdfuse.results.tables import DETECTION_COLUMNS, iso_time

GROUP_ROWS = 50_000
_NUMBERS = ("start_s", "end_s", "confidence", "latitude", "longitude")


class ParquetWriter:
    def __init__(self, output: Output) -> None:
        import pyarrow
        import pyarrow.parquet

        # A timestamp column has one zone, so `recorded_at` stays text and the instant gets its own column.
        columns = [(name, pyarrow.float64() if name in _NUMBERS else pyarrow.string()) for name in DETECTION_COLUMNS]
        columns.append(("recorded_at_utc", pyarrow.timestamp("ms", "UTC")))
        schema = pyarrow.schema(columns, {"model": output.run.fingerprint, "runtime": output.run.runtime})
        sink = output.enter_context((output.folder / "detections.parquet").open("wb"))
        self._file = output.enter_context(pyarrow.parquet.ParquetWriter(sink, schema))
        self._species = output.species
        self._rows: list[tuple[object, ...]] = []

    def add(self, recording: Recording) -> None:
        place = (recording.site, recording.result.metadata.recorder_id, recording.latitude, recording.longitude)
        for start_s, end_s, index, confidence in recording.result.detections:
            species, time = self._species[index], recording.time_at(start_s)
            bout = (round(start_s, 3), round(end_s, 3), species.scientific_name, species.common_name, confidence)
            instant = time.astimezone(UTC) if time and time.tzinfo else None
            self._rows.append((recording.file, *bout, iso_time(time) or None, *place, instant))
            if len(self._rows) == GROUP_ROWS:
                self._write_group()

    def finish(self) -> None:
        if self._rows:
            self._write_group()

    def _write_group(self) -> None:
        import pyarrow

        columns = [list(column) for column in zip(*self._rows, strict=True)]
        self._file.write_table(pyarrow.table(columns, schema=self._file.schema))
        self._rows.clear()
