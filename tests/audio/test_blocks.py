import io

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from birdfuse.audio import BLOCK_S, probe, read_blocks, read_clip
from tests.audio.recordings import blocks_and_fault, chunk, error_db, form, join, read, riff, song, wav


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    from_hz=st.sampled_from([8000, 11_025, 24_000, 24_001, 44_100, 48_000]),
    whole_blocks=st.integers(0, 2),
    extra_frames=st.sampled_from([0, 2, 100, 7001]),
    margin_s=st.sampled_from([0, 0.123, 1, 12]),
)
def test_blocks_tile_the_file_as_one_resampling_would(from_hz, whole_blocks, extra_frames, margin_s):
    frames = whole_blocks * BLOCK_S * from_hz + extra_frames or 50
    samples = np.random.default_rng(0).integers(-9000, 9000, frames).astype(np.float32) / 32768
    wanted = soxr.resample(samples, from_hz, 24_000)
    file = io.BytesIO(wav(samples, from_hz))
    info = probe(file, "")
    blocks = list(read_blocks(file, info, rate_hz=24_000, margin_s=margin_s))
    np.testing.assert_allclose(join(blocks), wanted, atol=1e-5)
    margin = round(margin_s * 24_000)
    for index, block in enumerate(blocks):
        start = index * 240_000
        assert (block.index, block.lead, block.samples.dtype) == (index, min(margin, start), np.float32)
        np.testing.assert_allclose(block.samples, wanted[start - block.lead : start + 240_000 + margin], atol=1e-5)
        [alone] = read_blocks(file, info, rate_hz=24_000, margin_s=margin_s, first_block=index, stop_block=index + 1)
        np.testing.assert_array_equal(alone.samples, block.samples)
    assert blocks_and_fault(file, info, 24_000, margin_s, first_block=len(blocks)) == ([], "")


@pytest.mark.parametrize("from_hz", [32_000, 44_100, 48_000, 250_000, 384_000])
def test_the_band_is_flat_to_11_khz_and_nothing_above_folds_into_it(from_hz):
    def gain_db(tone_hz):
        tone = 0.5 * np.sin(2 * np.pi * tone_hz * np.arange(from_hz // 2) / from_hz)
        return 10 * np.log10(1e-20 + read(wav(tone, from_hz), 24_000)[1][1200:-1200].var() / tone.var())

    assert [gain_db(500), gain_db(11_000)] == pytest.approx([0, 0], abs=0.05)
    assert gain_db(12_500) < -80


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0, 1, -1, 1)])
def test_a_dead_or_inverted_channel_costs_no_level(gains):
    voice = song(2, 8000)
    hiss = np.random.default_rng(0).normal(0.05, 0.002, (len(voice), len(gains)))
    samples = read(wav(voice[:, None] * gains + hiss))[1]
    assert error_db(samples - samples.mean(), voice) < -35


def test_a_channel_that_dies_part_way_is_dropped_from_there():
    voice = song(30, 8000)
    stereo = np.stack([voice, voice], axis=1)
    stereo[80_000:, 0] = 0
    assert error_db(read(wav(stereo))[1][160_000:], voice[160_000:]) < -60


def test_wind_out_of_phase_does_not_cancel_a_bird_in_phase():
    voice, wind = song(2, 8000) / 4, 0.8 * np.sin(2 * np.pi * 20 * np.arange(16_000) / 8000)
    assert error_db(read(wav(np.stack([voice + wind, voice - wind], axis=1)))[1], voice) < -60


def test_digital_silence_stays_zero():
    assert not read(wav(np.zeros((48_000, 2)), 48_000))[1].any()


@pytest.mark.parametrize(("dtype", "channels"), [("<f4", 1), ("<f8", 2)])
def test_values_that_are_not_finite_spoil_nothing_around_them(dtype, channels):
    samples = song(1, 16_000).astype(dtype).repeat(channels)
    samples[:4] = np.nan, np.inf, -np.inf, np.finfo(dtype).max
    data = riff(form(16_000, channels, 8 * samples.itemsize, tag=3), chunk(b"data", samples.tobytes()))
    got = read(data)[1]
    assert np.abs(got).max() < 1
    assert error_db(got[200:-200], song(1, 8000)[200:-200]) < -60


@pytest.mark.parametrize(("start_s", "end_s"), [(0.5, 1.25), (-1, 1), (1.5, 9), (5, 6), (1, 1)])
def test_a_clip_is_what_the_file_holds_of_it(start_s, end_s):
    file = io.BytesIO(wav(song(2, 44_100), 44_100))
    info, samples, _ = read(file)
    wanted = samples[max(0, round(start_s * 8000)) : round(end_s * 8000)]
    np.testing.assert_allclose(read_clip(file, info, start_s, end_s, 8000), wanted, atol=1e-5)
