import csv
import gzip
import shutil
import tracemalloc

import pytest

from birdfuse.audio import find_audio, probe, read_blocks
from birdfuse.errors import AudioError
from tests.audio.recordings import read

PARTIAL = {"audiomoth_cut_short.WAV", "rf64_first_600kB.wav", "adts-mpeg4.aac"}


@pytest.fixture
def recorders(shared_data):
    return shared_data / "recorders"


def test_each_file_gives_the_length_and_start_in_the_manifest(recorders, capfd):
    rows = list(csv.DictReader((recorders / "manifest.csv").read_text(encoding="utf-8").splitlines()))
    assert find_audio([recorders]).names == sorted(row["file"] for row in rows)
    for row in (row for row in rows if row["duration_s"]):
        name = row["file"]
        info, samples, fault = read(recorders / name, 24_000, name)
        assert [info.duration_s, len(samples) / 24_000] == pytest.approx([float(row["duration_s"])] * 2, abs=2e-3), name
        assert bool(fault) == (name in PARTIAL), name
        if row["recorded_at"]:
            assert info.metadata.started_at.isoformat() == row["recorded_at"], name
    assert capfd.readouterr().err == ""


def test_wac_is_refused_and_the_broken_aac_is_partial(recorders):
    with pytest.raises(AudioError, match="Kaleidoscope"):
        probe(recorders / "test-wac-1.wac", "")
    _, samples, fault = read(recorders / "adts-mpeg4.aac")
    assert (len(samples), fault) == (16 * 8000, "damaged at 16.0 s")


@pytest.mark.parametrize(
    ("name", "position"),
    [("ABMI-1046-NW_20240313_110010.wav", (54.5, -115)), ("Echometer.wav", (50.7179417, -1.7611083))],
)
def test_positions(recorders, name, position):
    found = probe(recorders / name, name).metadata
    assert (found.latitude, found.longitude) == position


@pytest.mark.slow
def test_a_real_rf64_of_2_gb_streams(recorders, tmp_path):
    path = tmp_path / "big.wav"
    with gzip.open(recorders / "Testfile_SEQ_RF64_Big.wav.gz") as packed, path.open("wb") as file:
        shutil.copyfileobj(packed, file)
    tracemalloc.start()
    try:
        info = probe(path, path.name)
        length = sum(block.length for block in read_blocks(path, info, rate_hz=24_000, margin_s=1))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        path.unlink()
    assert (info.frames, length) == (399_914_469, round(399_914_469 / 4))
    assert peak_bytes < 60e6
