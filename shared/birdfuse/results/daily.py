"""Detections and effort for each site and day, with the zeros that occupancy models need."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from birdfuse.results.options import NEVER
from birdfuse.results.output import Output
from birdfuse.results.recording import Recording
from birdfuse.tabular import as_text

DAILY_DETECTIONS_FILE, DAILY_EFFORT_FILE = DAILY_TABLES = ("daily_detections.csv", "daily_effort.csv")
DETECTION_COLUMNS = ("site", "date", "scientific_name", "common_name", "detections", "recorded_minutes")
EFFORT_COLUMNS = ("site", "date", "recorded_minutes", "files", "detections", "timezone", "latitude", "longitude")


@dataclass(slots=True)
class _Day:
    recorded_s: float = 0.0
    files: int = 0
    zones: set[str] = field(default_factory=set)
    position: tuple[float | None, float | None] = (None, None)
    detections: Counter[int] = field(default_factory=Counter)


class DailyWriter:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._days: defaultdict[tuple[str, str], _Day] = defaultdict(_Day)

    def add(self, recording: Recording) -> None:
        seconds: defaultdict[str, float] = defaultdict(float)
        for time, length_s in recording.hours():
            seconds[_date(time)] += length_s
        for date, length_s in seconds.items():
            day = self._days[recording.site, date]
            day.recorded_s += length_s
            day.files += 1
            day.zones.add(recording.zone_name or "unknown")
            if day.position[0] is None:
                day.position = recording.latitude, recording.longitude
        for detection in recording.result.detections:
            date = _date(recording.local_time_at(detection.start_s)) if len(seconds) > 1 else next(iter(seconds))
            self._days[recording.site, date].detections[detection.species] += 1

    def finish(self) -> None:
        output = self._output
        write_detections = output.table(DAILY_DETECTIONS_FILE, DETECTION_COLUMNS)
        write_effort = output.table(DAILY_EFFORT_FILE, EFFORT_COLUMNS)
        if output.run.options.species:
            shown = [at for at, threshold in enumerate(output.thresholds) if threshold != NEVER]
        else:
            shown = sorted({species for day in self._days.values() for species in day.detections})
        for (site, date), day in sorted(self._days.items()):
            visit, minutes = (as_text(site), date), f"{day.recorded_s / 60:.4f}"
            zones = " ".join(sorted(day.zones))
            write_effort((*visit, minutes, day.files, day.detections.total(), zones, *day.position))
            for species in shown:
                write_detections((*visit, *output.name_cells[species], day.detections[species], minutes))


def _date(time: datetime | None) -> str:
    return time.date().isoformat() if time else ""
