from datetime import UTC, datetime

import crowsetta
import pyarrow.parquet
import pytest

from birdfuse.pipeline import failed
from birdfuse.results import FORMATS
from birdfuse.results.exports import parquet
from tests.results.runs import contents, heard, rows, write

RESULTS = [
    heard("x,y/a.1.flac", (2, 0, 0.9), duration_s=10.25, rate_hz=16_000, started_at="2026-05-01T04:00:00+10:00"),
    heard("x,y/a.1.wav", (1, 1, 0.8), (1.125, 2, 0.7), duration_s=20.5, started_at="2026-05-01T05:00:00"),
    failed("x,y/bad.wav", "bad"),
    heard("x,y/quiet.wav", duration_s=1_000_000.125),
    heard("z.wav", (3, 0, 0.6)),
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    write(folder, RESULTS, root="/audio", formats=FORMATS)
    return folder


def test_crowsetta_reads_a_recordings_raven_table(out):
    boxes = crowsetta.formats.bbox.Raven.from_file(out / "raven/x,y/a.1.wav.selections.txt").to_bbox()
    assert [(box.onset, box.offset, box.label) for box in boxes] == [(1, 2.5, "Parus major"), (1.125, 2.625, "frog")]


def test_the_combined_raven_table_runs_end_to_end_over_the_listed_files(out):
    table = crowsetta.formats.bbox.Raven.from_file(out / "raven.selections.txt").df
    assert list(table["Selection"]) == [1, 2, 3, 4]
    assert list(table["begin_time_s"]) == [2, 11.25, 11.375, 1_000_033.875]
    assert list(table["File Offset (s)"]) == [2, 1, 1.125, 3]
    assert list(table["high_freq_hz"]) == [8000, 12_000, 12_000, 12_000]
    listed = [f"/audio/{result.file}" for result in RESULTS if result.status == "ok"]
    assert (out / "raven.list.txt").read_text().splitlines() == listed
    assert list(table["Begin Path"]) == [listed[0], listed[1], listed[1], listed[3]]


def test_crowsetta_reads_audacity_labels_and_equal_stems_stay_apart(out):
    assert sorted(contents(out / "audacity")) == [f"x,y/a.1.{kind}.labels.txt" for kind in ("flac", "wav")] + [
        "z.wav.labels.txt"
    ]
    labels = crowsetta.formats.seq.AudSeq.from_file(out / "audacity/x,y/a.1.wav.labels.txt")
    assert list(zip(labels.start_times, labels.end_times, labels.labels, strict=True)) == [
        (1, 2.5, "Parus major_Great Tit"),
        (1.125, 2.625, "frog"),
    ]


def test_kaleidoscope_gets_its_own_column_names(out):
    columns = ("INDIR", "FOLDER", "IN FILE", "OFFSET", "DURATION", "TOP1MATCH", "TOP1DIST")
    first = ("/audio", "x,y", "a.1.flac", "2.000", "1.500", "Blackbird", "0.9000")
    assert rows(out / "kaleidoscope.csv", *columns)[0] == first


def test_birdnet_csv_quotes_a_comma_in_a_path(out):
    assert (out / "BirdNET_CombinedTable.csv").read_text().splitlines()[:2] == [
        "Start (s),End (s),Scientific name,Common name,Confidence,File",
        '2.000,3.500,Turdus merula,Blackbird,0.9000,"/audio/x,y/a.1.flac"',
    ]


def test_parquet_holds_the_detections_and_only_known_instants(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 3)
    write(tmp_path, RESULTS, formats=["parquet"])
    table = pyarrow.parquet.read_table(tmp_path / "detections.parquet").to_pydict()
    assert table["file"] == rows(tmp_path / "detections.csv", "file")
    assert table["confidence"] == [0.9, 0.8, 0.7, 0.6]
    assert table["recorded_at_utc"] == [datetime(2026, 4, 30, 18, 0, 2, tzinfo=UTC), None, None, None]
    write(tmp_path, [heard("a.wav")], formats=["parquet"])
    assert pyarrow.parquet.read_table(tmp_path / "detections.parquet").num_rows == 0


def test_no_name_leads_an_export_out_of_its_folder(tmp_path):
    results = [heard(name, (1, 0, 0.9)) for name in ("../../../../up.wav", "/abs.wav", "鸟" * 83 + ".wav")]
    written = write(tmp_path / "out", results, formats=["audacity"])
    assert len(contents(tmp_path / "out/audacity")) == 3
    assert len(contents(tmp_path)) == len(written.names)
