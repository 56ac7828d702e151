import numpy as np
import pytest
import scipy.signal
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from birdfuse.pipeline import plan_file, segment
from birdfuse.recipes import load_recipe
from birdfuse.segmentation import Passage, pre_emphasise, to_windows

DEFAULT, PAPER = load_recipe("default"), load_recipe("paper")


def recording(duration_s, beeps, rate_hz, hiss=1e-3):
    """`beeps` holds the start and amplitude of each 0.1 s tone."""
    sound = np.random.default_rng(0).normal(0, hiss, round(duration_s * rate_hz))
    tone = np.sin(2 * np.pi * 3000 * np.arange(rate_hz // 10) / rate_hz) * scipy.signal.windows.tukey(rate_hz // 10)
    for start_s, amplitude in beeps:
        sound[round(start_s * rate_hz) :][: len(tone)] += amplitude * tone
    return sound.astype(np.float32)


def segment_file(folder, sound, recipe, limit_s=600):
    path = folder / "a.wav"
    soundfile.write(path, sound, recipe.rate_hz, "FLOAT")
    parts = [segment(span, path, recipe) for span in plan_file("a.wav", path, recipe, limit_s)]
    starts_s = np.concatenate([part.reading.starts for part in parts]) / recipe.rate_hz
    return starts_s, np.concatenate([part.windows for part in parts])


def test_pre_emphasis_is_scipys_filter():
    sound = recording(0.1, [], 24_000, hiss=0.3)
    np.testing.assert_allclose(pre_emphasise(sound, 0.95), scipy.signal.lfilter([1, -0.95], 1, sound), atol=1e-6)


def test_energy_is_taken_over_50_ms_hamming_frames_that_overlap_by_30_percent():
    sound = recording(1, [(0.4, 1)], 44_100)
    starts, energies = PAPER.segmenter.energies(Passage(sound, 44_100, 0, 0, len(sound)))
    assert set(np.diff(starts)) == {1544}
    expected = np.convolve(sound.astype(float) ** 2, scipy.signal.windows.hamming(2205) ** 2, "valid")[::1544]
    np.testing.assert_allclose(energies[: len(expected)], expected, rtol=1e-4)


def test_the_papers_segmenter_keeps_what_has_over_half_the_whole_files_peak_energy(tmp_path):
    sound = recording(35, [(2, 0.8), (14, 0.6), (31, 1)], 44_100)
    starts_s, _ = segment_file(tmp_path, sound, PAPER, limit_s=10)
    np.testing.assert_allclose(starts_s, [2, 31], atol=0.05)


def test_a_bang_hides_no_faint_call_from_the_default_segmenter(tmp_path):
    starts_s, _ = segment_file(tmp_path, recording(9, [(2, 0.003), (4, 1), (7, 0.003)], 24_000), DEFAULT)
    assert np.abs(starts_s[:, None] + 0.15 - [2.05, 4.05, 7.05]).min(axis=0).max() < 0.04


@pytest.mark.parametrize(("hiss", "most"), [(0, 0), (0.1, 10)], ids=["digital silence", "steady hiss"])
def test_steady_sound_gives_few_windows(tmp_path, hiss, most):
    assert len(segment_file(tmp_path, recording(21, [], 24_000, hiss), DEFAULT)[0]) <= most


@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=["default", "paper"])
@pytest.mark.parametrize(("duration_s", "start_s"), [(5, 0), (5, 4.9), (10.1, 10), (20, 9.95), (0.2, 0.1)])
def test_a_call_at_an_edge_lies_in_a_window(tmp_path, recipe, duration_s, start_s):
    starts_s, _ = segment_file(tmp_path, recording(duration_s, [(start_s, 0.5)], recipe.rate_hz), recipe)
    assert ((starts_s <= start_s + 0.03) & (starts_s + 0.3 >= start_s + 0.07)).any()
    assert starts_s.min() >= 0
    assert starts_s.max() <= max(0, duration_s - 0.3) + 1e-9


@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=["default", "paper"])
def test_windows_do_not_depend_on_where_spans_are_cut(tmp_path, recipe):
    sound = recording(43, [(start_s, 0.5) for start_s in np.arange(0.1, 42, 0.41)], recipe.rate_hz)
    for whole, cut in zip(
        segment_file(tmp_path, sound, recipe), segment_file(tmp_path, sound, recipe, 10), strict=True
    ):
        assert len(whole) > 50
        np.testing.assert_array_equal(whole, cut)


@given(st.integers(-20, 10), st.integers(0, 1000))
def test_gain_changes_no_window(power_of_two, seed):
    sound = recording(2, [(seed / 600, 0.1)], 24_000)
    passages = [Passage(each, 24_000, 0, 0, len(sound)) for each in (sound, sound * np.float32(2.0**power_of_two))]
    first, second = (to_windows(p.cut(DEFAULT.segmenter.pick(p, 7200, 0).starts, 7200)) for p in passages)
    assert np.abs(first).max() == 32_767
    np.testing.assert_array_equal(first, second)
