import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from birdfuse.inspection import find_syllables, inspect_labels
from birdfuse.labels import read_labels
from birdfuse_services.cli.commands.inspect import app

RATE_HZ = 24000


def sing(path, syllable_s, duration_s=6):
    """A tone of this length once a second, over faint noise."""
    time_s = np.arange(duration_s * RATE_HZ) / RATE_HZ
    tones = 0.3 * np.sin(2 * np.pi * 3000 * time_s) * ((time_s - 0.2) % 1 < syllable_s)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tones + np.random.default_rng(0).normal(0, 0.003, len(time_s)), RATE_HZ)


@pytest.mark.parametrize(("syllable_s", "window_s"), [(0.06, 0.1), (0.2, 0.3), (0.4, 0.5), (0.6, 0.5)])
def test_syllables_are_measured_from_the_audio(tmp_path, syllable_s, window_s):
    sing(tmp_path / "wren/a.wav", syllable_s)
    found = inspect_labels(read_labels([tmp_path]))
    assert found.species["wren"].syllables_s == pytest.approx([syllable_s] * 6, abs=0.017)
    assert found.suggested_window_s == window_s


def test_echoes_and_syllables_cut_by_the_block_are_not_counted():
    assert find_syllables(np.array([30, 0, 40, 38, 25, 22, 24, 0, 15, 0, 21, 0], np.float32)) == [(2, 4), (10, 11)]


def test_short_events_are_syllables_and_long_ones_are_measured(make, tmp_path):
    for name in ("a", "b"):
        sing(tmp_path / f"{name}.wav", 0.2)
    rows = "a.wav,0,0.4,wren\na.wav,0.3,0.5,wren\na.wav,2,4,owl\na.wav,60,61,owl\n"
    found = inspect_labels(read_labels([make(tables={"labels.csv": f"file,start_s,end_s,label\n{rows}"})]))
    assert (found.species["wren"].syllables_s, found.species["wren"].labelled_s) == ([0.4, 0.2], 0.5)
    assert found.species["owl"].syllables_s == pytest.approx([0.2, 0.2], abs=0.017)
    assert (found.non_events.recordings, found.non_events.labelled_s) == (1, 6)
    assert found.flawed == {tmp_path / "a.wav": "it ends at 6 s, before a label at 60 s"}


def test_the_command_lists_minutes_duplicates_and_bad_files(make, tmp_path):
    for name in ("[wren]/a.wav", "[wren]/copy.wav"):
        sing(tmp_path / name, 0.2)
    (make("owl/broken.wav") / "owl/gone.wav").symlink_to("nowhere")
    result = CliRunner().invoke(app, [str(tmp_path)], catch_exceptions=False)
    assert [line.split()[:4] for line in result.stdout.splitlines()[1:3]] == [
        ["[wren]", "2", "1", "0.20"],
        ["owl", "0", "0", "0.00"],
    ]
    for words in ("Duplicates: 1", "a.wav = ", "Unreadable: 2", "broken.wav: ", "Suggested window: 300 ms"):
        assert words in result.stdout
    assert result.exit_code == 1


def test_silence_suggests_no_window(tmp_path):
    (tmp_path / "wren").mkdir()
    soundfile.write(tmp_path / "wren/a.wav", np.zeros(RATE_HZ), RATE_HZ)
    result = CliRunner().invoke(app, [str(tmp_path)], catch_exceptions=False)
    assert (result.exit_code, "no window is suggested" in result.stdout) == (0, True)


def test_names_do_not_steer_the_terminal(make):
    output = CliRunner().invoke(app, [str(make("\x1b]0;owl/\x1b]0;a.wav"))], catch_exceptions=False).stdout
    assert ("\x1b" in output, output.count("\\x1b]0;")) == (False, 3)
