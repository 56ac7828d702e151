import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from birdfuse.errors import DataError
from birdfuse.labels import read_labels
from birdfuse.results.clips import choose, cut_clips
from birdfuse.results.reading import DetectionRow
from birdfuse_services.cli.main import app
from tests.results.runs import contents, heard, rows, write

RATE_HZ = 16_000
SOUND = np.random.default_rng(0).integers(-9000, 9000, 10 * RATE_HZ, np.int16)


@pytest.fixture
def results(tmp_path):
    for card in "ab":
        (tmp_path / "audio" / card).mkdir(parents=True)
        soundfile.write(tmp_path / "audio" / card / "1.wav", SOUND, RATE_HZ)
    found = [heard("a/1.wav", (0, 0, 0.6), (4, 0, 0.9)), heard("b/1.wav", (4, 0, 0.8), (8.5, 2, 0.7))]
    write(tmp_path / "results", found, root=tmp_path / "audio")
    return tmp_path / "results"


def test_the_best_clips_hold_the_audio_that_their_names_give(results, tmp_path):
    out = tmp_path / "clips"
    assert CliRunner().invoke(app, ["clips", str(results), "--out", str(out), "--per-species", "2"]).exit_code == 0
    names = rows(out / "clips.csv", "clip")
    assert names == [
        "Turdus merula_Blackbird/0.800_2_b_1_4.00s_5.50s.wav",
        "Turdus merula_Blackbird/0.900_1_a_1_4.00s_5.50s.wav",
        "frog/0.700_1_b_1_8.50s_10.00s.wav",
    ]
    assert np.array_equal(soundfile.read(out / names[1], dtype="int16")[0], SOUND[3 * RATE_HZ : 13 * RATE_HZ // 2])
    assert soundfile.info(out / names[2]).duration == 2.5


def test_a_random_sample_is_even_and_follows_its_seed():
    detections = [DetectionRow("a.wav", n, n + 1, "frog", "", n / 2000, None, "") for n in range(2000)]
    sample = choose(detections, 200, seed=1)
    assert sample == choose(reversed(detections), 300, seed=1)[:200] != choose(detections, 200, seed=2)
    assert np.mean([row.confidence for _, row in sample]) == pytest.approx(0.5, abs=0.06)


def test_a_lost_recording_costs_only_its_own_clips(results, tmp_path):
    moved = (tmp_path / "audio").rename(tmp_path / "moved")
    with pytest.raises(DataError, match="--audio"):
        cut_clips(results, tmp_path / "clips")
    (moved / "b/1.wav").unlink()
    cut = cut_clips(results, tmp_path / "clips", audio_root=moved)
    assert (cut.clips, [problem[:8] for problem in cut.problems]) == (2, ["b/1.wav:"])


def test_clips_never_join_other_files(results, tmp_path):
    before = contents(tmp_path)
    with pytest.raises(DataError, match="new or empty folder"):
        cut_clips(results, tmp_path / "audio")
    assert contents(tmp_path) == before


def test_a_mangled_table_names_its_line(results, tmp_path):
    table = results / "detections.csv"
    table.write_text(table.read_text().replace("0.9000", "nan"))
    with pytest.raises(DataError, match=r"detections\.csv, line 3"):
        cut_clips(results, tmp_path / "clips")


def test_clips_of_one_recording_train_as_one_group_whatever_its_name(tmp_path):
    soundfile.write(tmp_path / "05:00:00.wav", SOUND, RATE_HZ)
    write(tmp_path / "results", [heard("05:00:00.wav", (0, 0, 0.6), (4, 0, 0.9))], root=tmp_path)
    cut_clips(tmp_path / "results", tmp_path / "clips")
    assert read_labels([tmp_path / "clips"]).grouping.startswith("2 recordings in 1 groups")


@pytest.mark.parametrize("field", ["model", "audio_root"])
def test_a_mangled_run_record_is_named(results, tmp_path, field):
    (results / "run.json").write_text(f'{{"format_version": 1, "{field}": 3}}')
    with pytest.raises(DataError, match=r"run\.json: not a record"):
        cut_clips(results, tmp_path / "clips")
