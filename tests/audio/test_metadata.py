import io
import struct
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birdfuse.audio import AudioInfo, probe
from tests.audio.recordings import chunk, comment, encode, song, wav

MOTH = "24E144055E080032"


def metadata(name="a.wav", chunks=b""):
    info = probe(io.BytesIO(wav(song(0.01, 8000), after=chunks)), name)
    return AudioInfo.model_validate_json(info.model_dump_json()).metadata


def iso(found):
    return found.started_at and found.started_at.isoformat()


def guano(text):
    return chunk(b"guan", f"GUANO|Version: 1.0\n{text}".encode())


def wamd(fields):
    return chunk(b"wamd", b"".join(struct.pack("<HI", key, len(text)) + text.encode() for key, text in fields.items()))


def bext(originator, stamp):
    return chunk(b"bext", bytes(256) + originator.encode().ljust(64, b"\0") + stamp.encode() + bytes(264))


@pytest.mark.parametrize(
    ("name", "time", "recorder_id"),
    [
        ("20240903_193130.WAV", "2024-09-03T19:31:30", ""),
        (f"card/{MOTH}_20240903_193130T.WAV", "2024-09-03T19:31:30", MOTH),
        ("SM304290_0+1_20211001_120004.wav", "2021-10-01T12:00:04", "SM304290"),
        ("FNQ-RBS_20190102_044802_010.wav", "2019-01-02T04:48:02.010000", ""),
        ("site.2.20190102T044802Z.flac", "2019-01-02T04:48:02+00:00", ""),
        ("20190102T044802+1000_site.wav", "2019-01-02T04:48:02+10:00", ""),
        ("20190102_044802-0330.wav", "2019-01-02T04:48:02-03:30", ""),
        ("20190102_044802-0001.wav", "2019-01-02T04:48:02", ""),
        ("20190102_044802-050000.wav", "2019-01-02T04:48:02", ""),
        ("20190102_044802Zambia.wav", "2019-01-02T04:48:02", ""),
        ("2019-01-02 04-48-02.mp3", "2019-01-02T04:48:02", ""),
        ("S4A03895_20190522$060000.wav", "2019-05-22T06:00:00", "S4A03895"),
        ("SMM01234_20190522_060000.wav", "2019-05-22T06:00:00", "SMM01234"),
        ("12345678_201905_20190522_060000.wav", "2019-05-22T06:00:00", ""),
        ("5E90A4D4.WAV", "2020-04-10T16:54:44+00:00", ""),
        ("58123456.WAV", None, ""),
        ("19700101_000010.WAV", None, ""),
        ("20241399_250000.wav", None, ""),
        ("20240903_193130/XC173429.mp3", None, ""),
        ("caf\udce9.wav", None, ""),
    ],
)
def test_file_names(name, time, recorder_id):
    found = metadata(name)
    assert (iso(found), found.time_source, found.recorder_id) == (time, "name" if time else "", recorder_id)


@pytest.mark.parametrize(
    ("rest", "offset"),
    [
        (f"(UTC) by AudioMoth {MOTH} at gain setting 2 while battery state was < 3.6V", "+00:00"),
        (f"(UTC-5) by AudioMoth {MOTH} at medium gain. Recording stopped due to low voltage.", "-05:00"),
        (f"(UTC+5:30) during deployment {MOTH} at medium gain", "+05:30"),
        (f"(UTC-0:30) by AudioMoth {MOTH}", "-00:30"),
        (f"by AudioMoth {MOTH}", ""),
    ],
)
def test_audiomoth_comments_put_the_day_first(rest, offset):
    found = metadata("20200101_000000.WAV", comment(f"Recorded at 23:32:00 01/05/2021 {rest}"))
    assert (iso(found), found.time_source, found.recorder_id) == (f"2021-05-01T23:32:00{offset}", "audiomoth", MOTH)


@pytest.mark.parametrize("suffix", ["flac", "mp3", "opus", "m4a"])
def test_a_comment_survives_conversion(tmp_path, suffix):
    tags = {"comment": f"Recorded at 23:32:00 01/05/2021 (UTC+1) by AudioMoth {MOTH}"}
    found = probe(encode(tmp_path / f"a.{suffix}", song(1, 8000), 8000, tags=tags), "").metadata
    assert (iso(found), found.recorder_id) == ("2021-05-01T23:32:00+01:00", MOTH)


@pytest.mark.parametrize(
    "stamp", ["2022-08-15T21:34:14-06:00", " 2022-08-15 21:34:14-0600", "2022-08-15 21:34:14-6:00"]
)
def test_guano(stamp):
    found = metadata(chunks=guano(f"Timestamp: {stamp}\r\nSerial: SMU01\nLoc Position: -1 -1.5"))
    assert (iso(found), found.recorder_id) == ("2022-08-15T21:34:14-06:00", "SMU01")
    assert (found.latitude, found.longitude) == (-1, -1.5)


def test_wamd():
    found = metadata(chunks=wamd({2: "S4A17781", 5: "2024-03-13 11:00:10-06:00", 0x14: "WGS84,54.5,S,115.25,W,10"}))
    assert (iso(found), found.time_source, found.recorder_id) == ("2024-03-13T11:00:10-06:00", "wamd", "S4A17781")
    assert (found.latitude, found.longitude) == (-54.5, -115.25)


def test_bwf_gives_a_recorders_time_but_not_an_editors():
    found = metadata(chunks=bext("Sound Dev: 702T S#GR11", "2018:12:3112-40-06"))
    assert (iso(found), found.time_source, found.recorder_id) == ("2018-12-31T12:40:06", "bwf", "GR11")
    assert metadata(chunks=bext("Nuendo", "2022-12-0210:21:06")).started_at is None


def test_guano_comes_first_unless_only_another_source_states_an_offset():
    moth = comment("Recorded at 01:00:00 01/05/2021 (UTC)")
    assert metadata(chunks=moth + guano("Timestamp: 2021-05-01T02:00:00Z")).time_source == "guano"
    assert metadata(chunks=moth + guano("Timestamp: 2021-05-01T02:00:00")).time_source == "audiomoth"


@pytest.mark.parametrize("position", ["0 0", "nan nan", "91 0", "north", "1,5 2,5", ""])
def test_a_bad_field_costs_only_itself(position):
    found = metadata("20240903_193130.WAV", guano(f"Timestamp: 2021-05-01\nLoc Position: {position}\nSerial: A1"))
    assert (iso(found), found.recorder_id, found.latitude, found.longitude) == ("2024-09-03T19:31:30", "A1", None, None)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1)), st.integers(-24, 28))
def test_any_time_in_a_name_comes_back_with_its_offset(clock, half_hours):
    time = clock.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=30 * half_hours)))
    assert iso(metadata(f"X_{time:%Y%m%dT%H%M%S%z}.wav")) == time.isoformat()


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([b"guan", b"wamd", b"bext", b"LIST"]),
    st.sampled_from([b"", b"Timestamp:2024-01-01T", b"Loc Position:", b"Serial:", b"Recorded at 99:00:00 00/00/0000"]),
    st.binary(max_size=400),
    st.text(),
)
def test_no_metadata_fails_the_audio(kind, start, rest, name):
    found = metadata(name, chunk(kind, start + rest))
    assert found.recorder_id.isprintable()
    assert bool(found.started_at) == bool(found.time_source)
