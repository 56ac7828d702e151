from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdfuse.errors import DataError
from birdfuse.pipeline import failed
from birdfuse.results import Recording, ResultOptions
from birdfuse.results.sites import parse_zone
from tests.results.runs import heard, rows, write


@pytest.mark.parametrize(
    ("start", "zone", "expected"),
    [
        (None, "Europe/Oslo", ""),
        ("2026-05-01T04:00:00", None, "2026-05-01T04:02:00.000"),
        ("2026-05-01T04:00:00", "europe/oslo", "2026-05-01T04:02:00.000+02:00"),
        ("2026-05-01T04:00:00", "UTC-3:30", "2026-05-01T04:02:00.000-03:30"),
        ("2026-05-01T04:00:00Z", "Europe/Oslo", "2026-05-01T04:02:00.000+00:00"),
        ("2026-03-29T01:59:00", "Europe/Oslo", "2026-03-29T03:01:00.000+02:00"),
    ],
)
def test_a_detections_clock_time(tmp_path, start, zone, expected):
    write(tmp_path, [heard("a.wav", (120, 0, 0.9), duration_s=300, started_at=start)], timezone=zone)
    assert rows(tmp_path / "detections.csv", "recorded_at") == [expected]


@pytest.mark.parametrize("start", ["2026-10-25T02:30:00", "2026-03-29T02:30:00"])
def test_a_time_that_the_clocks_repeat_or_skip_gets_no_guessed_offset(tmp_path, start):
    write(tmp_path, [heard("a.wav", started_at=start)], timezone="Europe/Oslo")
    ((time, status, message),) = rows(tmp_path / "files.csv", "recorded_at", "status", "message")
    assert (time, status) == (start, "ok")
    assert "repeat or skip" in message


@pytest.mark.parametrize("zone", ["EST", "Mars/Olympus", "UTC+25", "../../etc/passwd", "America/", "5"])
def test_an_unclear_zone_is_refused(zone):
    with pytest.raises(DataError, match="is not a time zone"):
        ResultOptions.gather(timezone=zone)


@given(st.integers(-14 * 60, 14 * 60), st.sampled_from(["{}{}:{:02}", "UTC{}{:02}{:02}", "gmt {}{:02}:{:02}"]))
def test_offsets_are_read_and_stored_exactly(minutes, spelling):
    stored = ResultOptions(timezone=spelling.format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))).timezone
    assert parse_zone(stored).utcoffset(None) == timedelta(minutes=minutes)


@given(st.datetimes(datetime(2026, 10, 23), datetime(2026, 10, 26)), st.floats(0.001, 200_000))
def test_the_hours_of_a_recording_add_up_to_it(start, duration_s):
    recording = Recording.place(heard("a.wav", duration_s=duration_s, started_at=start), timezone="Europe/Oslo")
    hours = list(recording.hours())
    assert sum(length_s for _, length_s in hours) == pytest.approx(duration_s, abs=0.002)
    assert all((time.minute, time.second) == (0, 0) for time, _ in hours[1:])


def test_days_split_at_local_midnight_and_keep_their_zeros(tmp_path):
    results = [
        heard("a/1.wav", (10, 0, 0.9), (60, 1, 0.9), duration_s=180, started_at="2026-05-02T03:59:00Z"),
        heard("a/2.wav", started_at="2026-05-03T12:00:00Z"),
        failed("a/3.wav", "bad"),
        heard("b/undated.wav", (1, 0, 0.9)),
    ]
    write(tmp_path, results, timezone="America/Puerto_Rico")
    assert rows(tmp_path / "daily_effort.csv", "site", "date", "recorded_minutes", "detections", "timezone") == [
        ("a", "2026-05-01", "1.0000", "1", "America/Puerto_Rico"),
        ("a", "2026-05-02", "2.0000", "1", "America/Puerto_Rico"),
        ("a", "2026-05-03", "1.0000", "0", "America/Puerto_Rico"),
        ("b", "", "1.0000", "1", "unknown"),
    ]
    daily = tmp_path / "daily_detections.csv"
    assert rows(daily, "common_name") == ["Blackbird", "Great Tit"] * 4
    assert "".join(rows(daily, "detections")) == "10010010"


def test_the_day_on_which_clocks_go_back_has_25_hours(tmp_path):
    results = [heard("a.wav", duration_s=26 * 3600, started_at="2026-10-25T00:00:00")]
    write(tmp_path, results, timezone="Europe/Oslo", species_list=["frog"])
    assert rows(tmp_path / "daily_detections.csv", "scientific_name", "detections", "recorded_minutes") == [
        ("frog", "0", "1500.0000"),
        ("frog", "0", "60.0000"),
    ]


def test_sites_match_by_folder_or_recorder(tmp_path):
    (table := tmp_path / "sites.csv").write_text(
        "Our sites\nSite;Folder;Recorder;Lat;Lon;Time zone\n"
        "Ridge;Card1\\;;59,5;10,25;Europe/Oslo\nGully;card1/moved;;;;\nPond;;s4a1;;;UTC-4\nMarsh;;;;;\nLost;typo;;;;\n"
    )
    stated = {"started_at": "2026-05-01T04:00:00", "recorder_id": "S4A1", "latitude": 1, "longitude": 2}
    names = ["card1/a.wav", "card1/moved/a.wav", "card10/a.wav", "marsh/a.wav"]
    results = [*(heard(name, **stated) for name in names), heard("other/deep/a.wav")]
    (note,) = write(tmp_path / "out", results, sites=table, timezone="UTC").notes
    assert "match no file: Lost. " in note
    assert rows(tmp_path / "out/files.csv", "site", "latitude", "recorded_at") == [
        ("Ridge", "59.5", "2026-05-01T04:00:00+02:00"),
        ("Gully", "1.0", "2026-05-01T04:00:00+00:00"),
        ("Pond", "1.0", "2026-05-01T04:00:00-04:00"),
        ("Marsh", "1.0", "2026-05-01T04:00:00+00:00"),
        ("other", "", ""),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B,b,91,0,", "latitude"),
        ("B,b,10,,", "both latitude and longitude"),
        ("B,b,,,Nowhere", "not a time zone"),
        ("B,A/,,,", "an earlier row"),
        (",b,,,", "site is empty"),
    ],
)
def test_a_bad_site_names_its_line(tmp_path, row, cause):
    (table := tmp_path / "sites.csv").write_text(f"site,folder,latitude,longitude,timezone\nA,a,,,\n{row}\n")
    with pytest.raises(DataError, match=f"line 3: .*{cause}"):
        ResultOptions.gather(sites=table)
