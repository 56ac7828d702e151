"""Where recorders stood, and in which time zone."""

import re
from collections.abc import Sequence
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, ValidationError, model_validator

from birdfuse.records import Record, explain
from birdfuse.tabular import fold, read_table

_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")
_COLUMNS = {
    "folder": ("directory", "path"),
    "recorder_id": ("recorder", "device", "device_id", "serial"),
    "latitude": ("lat",),
    "longitude": ("lon", "long", "lng"),
    "timezone": ("zone", "tz", "utc_offset"),
}


@lru_cache(maxsize=1024)
def parse_zone(name: str) -> tzinfo:
    """Read `America/Puerto_Rico`, `UTC`, `UTC-4` or `+05:30`. Raises `ValueError`."""
    folded = fold(name).replace("\N{MINUS SIGN}", "-")
    if folded in ("utc", "gmt", "z"):
        return timezone(timedelta())
    if offset := _OFFSET.fullmatch(folded):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    # An abbreviation such as EST or IST means different things in different places.
    if "/" in name:
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            for known in available_timezones():
                if known.casefold() == folded.replace(" ", "_"):
                    return ZoneInfo(known)
    raise ValueError(f"{name!r} is not a time zone; give a name such as America/Puerto_Rico, or an offset, as in UTC-4")


def _known_zone(name: str) -> str:
    return name and str(parse_zone(name))


Name = Annotated[str, Field(max_length=1024)]
Zone = Annotated[str, Field(max_length=64), AfterValidator(_known_zone)]


class Site(Record):
    """Applies to the files in `folder`, from `recorder_id`, or both. With neither, the folder is the site's name."""

    site: Name = Field(min_length=1)
    folder: Name = ""
    recorder_id: Name = ""
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    timezone: Zone = ""

    @model_validator(mode="after")
    def _whole_position(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        return self

    @property
    def key(self) -> tuple[tuple[str, ...], str]:
        folder = self.folder or ("" if self.recorder_id else self.site)
        return PurePosixPath(fold(folder).replace("\\", "/").strip("/")).parts, fold(self.recorder_id)


def read_sites(path: Path) -> tuple[Site, ...]:
    sites: dict[object, Site] = {}
    for row in read_table(path, {"site": ("site_name", "site_id", "location", "station")}, _COLUMNS):
        texts = {name: row[name] for name in ("folder", "recorder_id", "timezone")}
        degrees = {name: row.number(name) for name in ("latitude", "longitude") if row[name]}
        try:
            site = Site.model_validate({"site": row.text("site"), **texts, **degrees})
        except ValidationError as error:
            raise row.fault(explain(error).replace("Value error, ", "")) from None
        if sites.setdefault(site.key, site) != site:
            raise row.fault("an earlier row says something else of the same folder and recorder")
    return tuple(sites.values())


class SiteFinder:
    """Recorders get moved, so the deepest folder wins; at one depth, a row that also names the recorder."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = {site.key: site for site in sites}
        self.unused = set(self._sites.values())

    def find(self, file: str, recorder_id: str) -> Site | None:
        if not self._sites:
            return None
        folders = tuple(fold(file).split("/")[:-1])
        for depth in range(len(folders), -1, -1):
            for recorder in (fold(recorder_id), ""):
                if site := self._sites.get((folders[:depth], recorder)):
                    self.unused.discard(site)
                    return site
        return None
