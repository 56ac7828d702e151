import json
import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdfuse.errors import DataError
from birdfuse.pipeline import failed
from birdfuse.results import FORMATS, locate_audio, printable
from birdfuse.results.names import safe_name
from birdfuse.results.reading import read_detections, read_files
from tests.results.runs import MANIFEST, contents, heard, rows, write


def test_the_tables_keep_their_columns_and_spelling(tmp_path):
    place = {"recorder_id": "S4A1", "latitude": -1.0, "longitude": -1.0, "time_source": "guano"}
    first = heard("wood/a.wav", (2.25, 1, 0.9), (30, 1, 0.6), started_at="2026-05-01T04:00:00-04:00", **place)
    write(tmp_path, [first, failed("z.wav", "the file is empty")])
    assert (tmp_path / "detections.csv").read_bytes().decode().split("\n")[:2] == [
        "file,start_s,end_s,scientific_name,common_name,confidence,recorded_at,site,recorder_id,latitude,longitude",
        "wood/a.wav,2.250,3.750,Parus major,Great Tit,0.9000,2026-05-01T04:00:02.250-04:00,wood,S4A1,-1.0,-1.0",
    ]
    assert (tmp_path / "species.csv").read_text() == (
        "file,scientific_name,common_name,score,detections\nwood/a.wav,Parus major,Great Tit,0.900000,2\n"
    )
    assert (tmp_path / "files.csv").read_text().splitlines() == [
        "file,status,duration_s,recorded_at,detections,message,site,recorder_id,latitude,longitude,time_source",
        "wood/a.wav,ok,60.000,2026-05-01T04:00:00-04:00,2,,wood,S4A1,-1.0,-1.0,guano",
        "z.wav,failed,,,0,the file is empty,,,,,",
    ]


def test_the_run_records_its_model_settings_and_totals(tmp_path):
    write(tmp_path, [heard("a.wav", (1, 0, 0.9)), failed("b.wav", "bad")], min_confidence=0.7)
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["format_version"], run["runtime"], run["model"]["fingerprint"]) == (1, "none", MANIFEST.fingerprint)
    assert run["options"]["min_confidence"] == 0.7
    assert run["totals"] == {"files": 2, "ok": 1, "partial": 0, "failed": 1, "duration_s": 60, "detections": 1}


def test_confidence_zero_scores_every_listed_species_in_every_file_that_did_not_fail(tmp_path):
    results = [heard("a.wav"), failed("b.wav", "bad")]
    write(tmp_path, results, min_confidence=0)
    assert rows(tmp_path / "species.csv", "file", "score", "detections") == [("a.wav", "0.010000", "0")] * 3
    write(tmp_path, results, min_confidence=0, species_list=["frog"])
    assert rows(tmp_path / "species.csv", "scientific_name") == ["frog"]


@pytest.mark.parametrize("name", ['a,b "c".wav', "鸟/ø.wav", "=cmd|x/@y.wav", "two\nlines.wav", "'quoted.wav"])
def test_any_name_stays_one_cell_of_text(tmp_path, name):
    write(tmp_path, [heard(name, (1, 0, 0.9), recorder_id="=1+1")], formats=FORMATS)
    assert [row.file for row in (*read_detections(tmp_path), *read_files(tmp_path))] == [name, name]
    for table in tmp_path.glob("*.csv"):
        assert not {"=", "@"} & {cell[:1] for line in table.read_text().splitlines() for cell in line.split(",")}
    assert len((tmp_path / "raven.selections.txt").read_text().splitlines()) == 2


@given(st.binary(min_size=1).filter(lambda name: not set(name) & set(b"\0/\\")))
def test_a_printed_name_leads_back_to_its_file(tmp_path_factory, name):
    root, shown = tmp_path_factory.getbasetemp(), printable(os.fsdecode(name))
    assert "\r" not in shown.encode().decode()
    assert locate_audio(root, shown) == root / os.fsdecode(name)


@given(st.text(max_size=300), st.text(max_size=300))
def test_safe_names_are_short_visible_and_distinct(one, other):
    name = safe_name(one)
    assert 0 < len(name.encode()) < 220
    assert "/" not in name
    assert not name.startswith(".")
    assert (name == safe_name(other)) == (one == other)


def test_stale_exports_go_and_the_users_files_stay(tmp_path):
    results = [heard("x/a.wav", (1, 0, 0.9))]
    write(tmp_path, results, formats=FORMATS)
    own = {"notes.txt": b"mine", "raven/x/mine.txt": b"mine too"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    written = write(tmp_path, results)
    assert {name: data for name, data in contents(tmp_path).items() if name not in written.names} == own
    assert not (tmp_path / "audacity").exists()


def test_an_edited_output_is_set_aside(tmp_path):
    results = [heard("a.wav", (1, 0, 0.9))]
    write(tmp_path, results, formats=["raven"])
    (tmp_path / "raven/a.wav.selections.txt").write_text("a week of checking")
    (note,) = write(tmp_path, results, formats=["raven"]).notes
    assert "a.wav.selections.edited-1.txt" in note
    assert (tmp_path / "raven/a.wav.selections.edited-1.txt").read_text() == "a week of checking"


@pytest.mark.parametrize("name", ["species.csv", "BirdNET_CombinedTable.csv"])
def test_a_users_file_with_one_of_our_names_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(DataError, match=f"{name} is in the way"):
        write(tmp_path, [heard("a.wav")], formats=["birdnet-csv"])
    assert contents(tmp_path) == {name: b"mine"}


def test_a_failed_write_leaves_the_earlier_results(tmp_path):
    def breaking():
        yield heard("b.wav", (1, 0, 0.9))
        raise OSError("no space")

    write(tmp_path, [heard("a.wav")])
    before = contents(tmp_path)
    with pytest.raises(OSError, match="no space"):
        write(tmp_path, breaking(), formats=FORMATS)
    assert contents(tmp_path) == before
    assert not (tmp_path / ".birdfuse/draft").exists()


def test_newer_results_are_not_replaced(tmp_path):
    write(tmp_path, [heard("a.wav")])
    (tmp_path / "run.json").write_text('{"format_version": 2}')
    with pytest.raises(DataError, match="newer birdfuse"):
        write(tmp_path, [heard("a.wav")])


def test_memory_does_not_grow_with_the_files(tmp_path):
    def peak_bytes(files):
        tracemalloc.start()
        write(tmp_path, (heard(f"a/{n:06}.wav", (1, 0, 0.9)) for n in range(files)), review_samples=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(3000) < peak_bytes(500) + 100_000
