"""Each transform against a reference that shares no code with it."""

import librosa
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

from birdfuse.errors import PluginError
from birdfuse.recipes import load_recipe
from birdfuse.spectrograms import create_plugin
from birdfuse.spectrograms.chirplet_banks import FastChirpletBank
from birdfuse.spectrograms.imaging import ImageParameters, render, resize_matrix, scale_to_peak


def noise(samples):
    return np.random.default_rng(0).uniform(-1, 1, (1, samples)).astype(np.float32)


def paper_plugin(name):
    recipe = load_recipe("paper")
    (channel,) = (channel for channel in recipe.channels if channel.plugin == name)
    return create_plugin(name, channel.parameters, recipe.rate_hz, recipe.window_samples)


@pytest.mark.parametrize("frame", [160, 512])
def test_stft_is_scipys(frame):
    parameters = {"frame_s": frame / 24_000, "hop_s": 0.005, "low_hz": 0, "high_hz": 12_000, "height": frame // 2 + 1}
    sound = noise(7200)
    window = scipy.signal.get_window("hann", frame)
    _, _, expected = scipy.signal.stft(sound[0], window=window, nperseg=frame, noverlap=frame - 120, boundary=None)
    power = create_plugin("stft", parameters, 24_000, 7200).power(sound)[0]
    np.testing.assert_allclose(power.T, np.abs(expected[:, : len(power)] * window.sum()) ** 2, rtol=1e-2, atol=1e-3)


def test_mel_bands_are_librosas():
    sound = noise(7200)
    plugin = create_plugin("mel", {"hop_s": 0.01}, 24_000, 7200)
    expected = librosa.feature.melspectrogram(
        y=sound[0],
        sr=24_000,
        n_fft=512,
        hop_length=240,
        center=False,
        n_mels=64,
        fmin=150,
        fmax=11_000,
        htk=True,
        norm=None,
    )
    np.testing.assert_allclose(plugin.power(sound)[0].T, expected, rtol=1e-3)


def test_the_papers_mel_channel_is_32_mfccs_less_the_first():
    sound = noise(13_230)
    frames = librosa.util.frame(sound[0], frame_length=2205, hop_length=1544)
    power = np.abs(scipy.fft.rfft(frames * scipy.signal.get_window("hamming", 2205)[:, None], 4096, axis=0)) ** 2
    bands = librosa.filters.mel(sr=44_100, n_fft=4096, n_mels=64, htk=True, norm=None) @ power
    expected = librosa.feature.mfcc(S=librosa.power_to_db(bands, top_db=60), n_mfcc=32)[1:]
    np.testing.assert_allclose(paper_plugin("mel").cepstra(sound)[0].T, expected, atol=1e-3)


def test_fast_chirplets_are_scipys_one_octave_sweeps():
    chirplets = FastChirpletBank().chirplets(22_050)
    assert [len(chirplets), len(chirplets[0]), len(chirplets[-1])] == [50, 2205, 73]
    for row, start_hz, duration_s in [(0, 184.63, 0.1), (49, 5512.5, 0.0033493)]:
        times_s = np.linspace(0, duration_s, len(chirplets[row]))
        sweep = scipy.signal.chirp(times_s, start_hz, duration_s, 2 * start_hz, "logarithmic")
        np.testing.assert_allclose(chirplets[row], sweep * scipy.signal.windows.hann(len(sweep)) ** 2, atol=5e-3)


def test_fast_chirplet_transform_is_convolution_then_smoothing():
    sound, bank = noise(13_230), FastChirpletBank()
    envelopes = np.sqrt(paper_plugin("chirplet").power(sound)[0, :, :, 0])
    assert envelopes.shape == (131, 50)
    hop_samples = 32_768 / (2 * 163)
    for row in (0, 17, 49):
        chirplet = bank.chirplets(44_100)[row]
        rectified = np.abs(np.convolve(sound[0], chirplet))
        smooth = scipy.ndimage.gaussian_filter1d(rectified, 1 / (2 * np.pi * 0.001), mode="constant", truncate=6)
        positions = (len(chirplet) - 1) // 2 + hop_samples * np.arange(131)
        np.testing.assert_allclose(envelopes[:, row], np.interp(positions, np.arange(len(smooth)), smooth), rtol=5e-3)


@pytest.mark.parametrize(("row", "plane", "octaves"), [(0, 0, -0.3), (20, 1, 0.3), (47, 0, -0.3)])
def test_sweep_bank_is_correlation_with_scipys_chirps(row, plane, octaves):
    sound = noise(7200)
    centre_hz = librosa.mel_frequencies(48, fmin=250, fmax=10_500, htk=True)[row]
    times_s, ends_hz = (np.arange(240) + 0.5) / 24_000, centre_hz * 2 ** (np.array([-0.5, 0.5]) * octaves)
    sweep = scipy.signal.chirp(times_s, ends_hz[0], 0.01, ends_hz[1], "logarithmic", complex=True)
    expected = np.abs(np.correlate(sound[0], sweep * np.sin(np.pi * times_s / 0.01) ** 2))[2::148] ** 2
    power = create_plugin("chirplet", {"height": 48, "width": 48}, 24_000, 7200).power(sound)
    np.testing.assert_allclose(power[0, :, row, plane], expected, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize(("name", "row"), [("stft", 22), ("mel", 38), ("chirplet", 41)])
def test_a_tone_lights_its_own_row_counted_from_the_lowest(name, row):
    tone = np.sin(2 * np.pi * 3975 * np.arange(7200) / 24_000).astype(np.float32)[None]
    image = create_plugin(name, {}, 24_000, 7200)(tone)[0]
    assert image.max() == 255
    assert abs(image.mean(axis=(1, 2)).argmax() - row) <= 3


def test_levels_run_from_black_at_the_range_to_white_at_the_peak():
    power = np.array([1e-9, 1e-6, 1e-3, 1], np.float32).reshape(1, 4, 1, 1) * 37
    np.testing.assert_allclose(scale_to_peak(power, 60).ravel(), [0, 0, 0.5, 1], atol=1e-6)


@pytest.mark.parametrize(("rows", "planes"), [(96, 1), (48, 2)])
def test_contrast_is_the_level_above_scipys_moving_mean_of_the_rows(rows, planes):
    levels = np.random.default_rng(0).random((3, 24, rows, planes), np.float32)
    envelopes = scipy.ndimage.uniform_filter1d(levels.mean(axis=1, keepdims=True), rows // 4 + 1, 2, mode="nearest")
    expected = np.clip(0.09 + (levels - envelopes) * 45 / 30, 0, 1).swapaxes(1, 2) * 255
    images = render(levels, ImageParameters(height=rows, width=24, range_db=45, contrast_db=30))
    np.testing.assert_allclose(images, expected, atol=0.51)


def test_contrast_hides_a_microphones_colour_but_not_a_steady_whistle():
    sound = noise(7200) + 0.3 * np.sin(2 * np.pi * 3000 * np.arange(7200) / 24_000, dtype=np.float32)
    sounds = np.concatenate([sound, scipy.signal.lfilter([0.4], [1, -0.6], sound)]).astype(np.float32)
    plain, flat = (
        create_plugin("mel", {"contrast_db": contrast_db}, 24_000, 7200)(sounds).astype(int)
        for contrast_db in (None, 33)
    )
    assert np.abs(flat[0] - flat[1]).mean() < 2 < 10 < np.abs(plain[0] - plain[1]).mean()
    whistle_row = plain[0].mean(axis=(1, 2)).argmax()
    assert flat[:, whistle_row].mean() > 3 * flat.mean()


def test_jet_runs_from_blue_to_red():
    levels = np.broadcast_to(np.linspace(0, 1, 8, dtype=np.float32)[None, :, None, None], (1, 8, 8, 1))
    image = render(levels, ImageParameters(height=8, width=8, colour_map="jet"))[0]
    assert [image[0, 0].tolist(), image[0, -1].tolist()] == [[0, 0, 128], [128, 0, 0]]


def test_enlarging_is_scipys_linear_zoom():
    values = noise(31)[0]
    expected = scipy.ndimage.zoom(values, 224 / 31, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(resize_matrix(31, 224) @ values, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("stft", {"heigth": 64}, "heigth"),
        ("stft", {"high_hz": 13_000}, "half the rate"),
        ("mel", {"frame_s": 0.4}, "longer than the window"),
        ("mel", {"mfccs": 100}, "cannot exceed"),
        ("wavelet", {}, "not installed; there are: chirplet, mel"),
    ],
)
def test_bad_parameters_are_refused_by_name(name, parameters, cause):
    with pytest.raises(PluginError, match=f"'{name}'.*{cause}"):
        create_plugin(name, parameters, 24_000, 7200)
