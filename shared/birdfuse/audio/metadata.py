"""When, where and by what a recording was made. Each field is read alone, and a bad one is left unknown."""

import re
import struct
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from birdfuse.audio.info import RecorderMetadata

CHUNKS = (b"guan", b"wamd", b"bext", b"LIST")
"""The WAV chunks that hold metadata."""

_WAMD_SERIAL, _WAMD_TIME, _WAMD_POSITIONS = 0x02, 0x05, (0x14, 0x06)
_AUDIOMOTH_TIME = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d(?:\.\d+)?) (\d\d)/(\d\d)/(\d{4})(?: (\(UTC)(?:([+-])(\d\d?)(?::(\d\d))?)?\))?"
)
_NAME_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)([01]\d)\2([0-3]\d)[-_T $]?([0-2]\d)([-_.:]?)([0-5]\d)\6([0-5]\d)"
    r"(?:(?:\.|_(?=\d{3}(?!\d)))(\d{1,6}))?(?!\d)"
    r"(Z(?![A-Za-z])|(?!-0000)[+-](?:0\d|1[0-4]):?(?:00|30|45)(?!\d))?"
)
_NAME_AS_ISO = "{0}-{2}-{3}T{4}:{6}:{7}.{8:0<3}{9}"
_NAME_SERIAL = re.compile(r"([0-9A-F]{16}|(?:S[M4]|2M)[A-Z0-9]\d{5})_")
# An editor stamps the time of its export, which says nothing of when the birds sang.
_EDITORS = re.compile("nuendo|cubase|wavelab|pro ?tools|reaper|logic|audition|adobe|audacity|izotope|ardour", re.I)


class _Clues(NamedTuple):
    time: datetime | None = None
    recorder_id: str = ""
    position: tuple[float, float] | None = None


def read_metadata(name: str, chunks: Mapping[bytes, bytes], comments: str = "") -> RecorderMetadata:
    """Take each field from the first source that has it, but a time with an offset before any time without."""
    sources = {
        "guano": _guano(_text(chunks.get(b"guan", b""))),
        "audiomoth": _audiomoth(_text(chunks.get(b"LIST", b"")) + comments),
        "wamd": _wamd(chunks.get(b"wamd", b"")),
        "bwf": _bwf(chunks.get(b"bext", b"")),
        "name": _file_name(name.rpartition("/")[2]),
    }
    times = [(source, clues.time) for source, clues in sources.items() if clues.time]
    time_source, started_at = min(times, key=lambda found: found[1].tzinfo is None, default=("", None))
    recorder_id = next((clues.recorder_id for clues in sources.values() if clues.recorder_id), "")
    latitude, longitude = next((clues.position for clues in sources.values() if clues.position), (None, None))
    return RecorderMetadata(
        started_at=started_at,
        time_source=time_source,
        recorder_id="".join(filter(str.isprintable, recorder_id[:64])),
        latitude=latitude,
        longitude=longitude,
    )


def _text(data: bytes) -> str:
    return data.decode(errors="replace").strip("\0 ")


def _time(iso: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(iso)
    except ValueError:
        return None
    # A date alone is no time, and a clock that was never set counts from 1970.
    return time if len(iso) > len("2000-01-01") and 1970 < time.year < 2100 else None


def _position(latitude: str, longitude: str) -> tuple[float, float] | None:
    try:
        north, east = float(latitude), float(longitude)
    except ValueError:
        return None
    # A recorder without a fix writes 0, 0.
    return (north, east) if abs(north) <= 90 and abs(east) <= 180 and (north or east) else None


def _guano(text: str) -> _Clues:
    if not text:
        return _Clues()
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in text.split("\n"))}
    degrees = fields.get("Loc Position", "").replace(", ", " ").split()
    position = _position(*degrees) if len(degrees) == 2 else None
    # Song Meters write offsets such as -6:00, which ISO 8601 lacks.
    timestamp = re.sub(r"([+-])(\d:\d\d)$", r"\g<1>0\2", fields.get("Timestamp", ""))
    return _Clues(_time(timestamp), fields.get("Serial", ""), position)


def _audiomoth(text: str) -> _Clues:
    serial = re.search(r"AudioMoth ([0-9A-F]{16})", text) or re.search(r"during deployment ([0-9A-F]{16})", text)
    time = None
    if found := _AUDIOMOTH_TIME.search(text):
        clock, day, month, year, zoned, sign, hours, minutes = found.groups("")
        offset = f"{sign or '+'}{hours:0>2}:{minutes:0>2}" if zoned else ""
        time = _time(f"{year}-{month}-{day}T{clock}{offset}")
    return _Clues(time, serial[1] if serial else "")


def _wamd(data: bytes) -> _Clues:
    if not data:
        return _Clues()
    fields: dict[int, str] = {}
    at = 0
    while at + 6 <= len(data):
        key, size = struct.unpack_from("<HI", data, at)
        fields[key] = _text(data[at + 6 : at + 6 + size])
        at += 6 + size
    # The Echo Meter's form has no hemisphere letters and loses the longitude's sign, so it is not used.
    places = "\n".join(fields.get(key, "")[:100] for key in _WAMD_POSITIONS).replace(" ", "")
    position = None
    if found := re.search(r",([\d.]+),([NS]),([\d.]+),([EW])", places):
        position = _position("-" * (found[2] == "S") + found[1], "-" * (found[4] == "W") + found[3])
    return _Clues(_time(fields.get(_WAMD_TIME, "")), fields.get(_WAMD_SERIAL, ""), position)


def _bwf(data: bytes) -> _Clues:
    originator = _text(data[256:288])
    if not data or _EDITORS.search(originator):
        return _Clues()
    # The standard allows several separators.
    date, clock = (re.sub(r"\D", "", _text(field)) for field in (data[320:330], data[330:338]))
    return _Clues(_time(f"{date}T{clock}"), originator.partition("S#")[2].strip())


def _file_name(name: str) -> _Clues:
    if re.fullmatch(r"(?!\d{8})5[7-9A-F][0-9A-F]{6}\.WAV", name):  # early AudioMoths: Unix seconds, 2016 to 2020
        return _Clues(datetime.fromtimestamp(int(name[:8], 16), UTC))
    times = (_time(_NAME_AS_ISO.format(*found.groups(""))) for found in _NAME_TIME.finditer(name))
    serial = _NAME_SERIAL.match(name)
    return _Clues(next(filter(None, times), None), serial[1] if serial else "")
