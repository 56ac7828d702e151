"""A file's result, placed in time and space."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone

from birdfuse.audio import printable
from birdfuse.pipeline import FileResult
from birdfuse.results.sites import Site, parse_zone


@dataclass(frozen=True, slots=True)
class Recording:
    result: FileResult
    file: str
    site: str
    """From the sites table, or else the top folder; empty for a file in no folder."""
    latitude: float | None
    longitude: float | None
    started_at: datetime | None
    """Naive where no offset is known."""
    local_zone: tzinfo | None
    """The zone that the user gave, in which days and hours are counted."""
    message: str
    """The result's message, and any doubt about its time."""

    @classmethod
    def place(cls, result: FileResult, site: Site | None = None, timezone: str = "") -> "Recording":
        file, metadata = printable(result.file), result.metadata
        zone_name = (site and site.timezone) or timezone
        zone = parse_zone(zone_name) if zone_name else None
        started_at, doubt = _in_zone(metadata.started_at, zone)
        position = site if site and site.latitude is not None else metadata
        site_name = site.site if site else file.partition("/")[0] if "/" in file else ""
        message = "; ".join(filter(None, (printable(result.message), doubt)))
        return cls(result, file, site_name, position.latitude, position.longitude, started_at, zone, message)

    def time_at(self, offset_s: float) -> datetime | None:
        """The clock time so far into the file, with the offset that the file states, if it states one."""
        start, elapsed = self.started_at, timedelta(milliseconds=round(offset_s * 1000))
        if start is None or start.tzinfo is None:
            return start and start + elapsed
        # Adding within a zone would follow the wall clock across a change of daylight saving.
        return (start.astimezone(UTC) + elapsed).astimezone(start.tzinfo)

    def local_time_at(self, offset_s: float) -> datetime | None:
        """As `time_at`, but in the user's zone if there is one. Days and hours of activity come from this."""
        time = self.time_at(offset_s)
        return time.astimezone(self.local_zone) if time and time.tzinfo and self.local_zone else time

    @property
    def zone_name(self) -> str:
        """The zone of `local_time_at`, or empty if that is unknown."""
        if self.started_at and self.local_zone:
            return str(self.local_zone)
        offset = self.started_at.utcoffset() if self.started_at else None
        return "" if offset is None else str(fixed_zone(offset))

    def hours(self) -> Iterator[tuple[datetime | None, float]]:
        """Cut the analysed audio at each local hour: yield each piece's start and its length in seconds."""
        offset_s, duration_s = 0.0, self.result.duration_s or 0.0
        while offset_s < duration_s:
            time = self.local_time_at(offset_s)
            length_s = duration_s - offset_s
            if time:
                length_s = min(length_s, 3600 - time.minute * 60 - time.second - time.microsecond // 1000 / 1000)
            yield time, length_s
            offset_s += max(length_s, 0.001)


def _in_zone(time: datetime | None, zone: tzinfo | None) -> tuple[datetime | None, str]:
    if time is None or time.tzinfo or zone is None:
        return time, ""
    if time.replace(tzinfo=zone).utcoffset() != time.replace(tzinfo=zone, fold=1).utcoffset():
        return time, f"the start time has no offset, as the clocks of {zone} repeat or skip it"
    return time.replace(tzinfo=zone), ""
