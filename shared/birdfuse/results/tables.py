"""The three tables. Their columns are fixed: new ones go at the end."""

from collections import Counter
from datetime import datetime

from birdfuse.results.options import NEVER
from birdfuse.results.output import Output
from birdfuse.results.recording import Recording
from birdfuse.tabular import as_text

DETECTIONS_FILE, SPECIES_FILE, FILES_FILE = TABLES = ("detections.csv", "species.csv", "files.csv")
_PLACE = ("site", "recorder_id", "latitude", "longitude")
DETECTION_COLUMNS = ("file", "start_s", "end_s", "scientific_name", "common_name", "confidence", "recorded_at", *_PLACE)
SPECIES_COLUMNS = ("file", "scientific_name", "common_name", "score", "detections")
FILE_COLUMNS = ("file", "status", "duration_s", "recorded_at", "detections", "message", *_PLACE, "time_source")


class TableWriter:
    def __init__(self, output: Output) -> None:
        self._names = output.name_cells
        self._detections = output.table(DETECTIONS_FILE, DETECTION_COLUMNS)
        self._species = output.table(SPECIES_FILE, SPECIES_COLUMNS)
        self._files = output.table(FILES_FILE, FILE_COLUMNS)
        every_pair = output.run.options.min_confidence == 0
        self._always = [at for at, threshold in enumerate(output.thresholds) if every_pair and threshold != NEVER]

    def add(self, recording: Recording) -> None:
        result, file = recording.result, as_text(recording.file)
        place = (as_text(recording.site), as_text(result.metadata.recorder_id), recording.latitude, recording.longitude)
        for start_s, end_s, species, confidence in result.detections:
            span, time = (f"{start_s:.3f}", f"{end_s:.3f}"), iso_time(recording.time_at(start_s))
            self._detections((file, *span, *self._names[species], f"{confidence:.4f}", time, *place))
        counts = Counter(detection.species for detection in result.detections)
        for species in (result.scores and self._always) or sorted(counts):
            self._species((file, *self._names[species], f"{result.scores[species]:.6f}", counts[species]))
        duration = "" if result.duration_s is None else f"{result.duration_s:.3f}"
        start = iso_time(recording.started_at).replace(".000", "")
        outcome = (len(result.detections), as_text(recording.message))
        self._files((file, result.status, duration, start, *outcome, *place, result.metadata.time_source))

    def finish(self) -> None:
        pass


def iso_time(time: datetime | None) -> str:
    return time.isoformat(timespec="milliseconds") if time else ""
