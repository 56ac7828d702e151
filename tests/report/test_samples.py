import io
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter, periodogram
from scipy.stats import kstest

from benchmarks.report import numbered_species
from birdfuse.audio import probe
from birdfuse.results.report import clips
from birdfuse.results.report.sampling import MAX_CLIPS, MAX_SAMPLES_A_SPECIES, MIN_CLIPS
from tests.audio.recordings import Metered, encode, error_db, song
from tests.report.reports import RATE_HZ, clip_of, data_of, report, result, tones, write_wav


def samples_of(path):
    return [species["samples"] for species in data_of(path)["species"]]


def decode_mu_law(content):
    prediction, scale = np.frombuffer(content, "<f4", 2)
    codes = np.frombuffer(content, np.int8, offset=8) / 127
    return lfilter([1], [1, -prediction], scale * np.sign(codes) * (256 ** np.abs(codes) - 1) / 255)


def archive(files):
    """Hour-long files, in which confidence rises with the file's number and with time."""
    for number in range(files):
        found = [(at, 0, (number + at / 50) / files) for at in range(50)]
        yield result(f"{number:03}.wav", found, duration_s=3600)


def test_samples_and_any_leading_part_of_them_are_uniform(tmp_path):
    [samples] = samples_of(report(tmp_path, archive(100)))
    confidences = [sample["confidence"] for sample in samples]
    assert len(set(confidences)) == MAX_SAMPLES_A_SPECIES
    assert kstest(confidences, "uniform").pvalue > 0.05
    assert kstest(confidences[:30], "uniform").pvalue > 0.05


def test_the_page_is_the_same_each_time_and_keeps_samples_as_files_are_added(tmp_path):
    write_wav(tmp_path / "000.wav", tones(55, []))
    first = report(tmp_path, archive(4)).read_bytes()
    assert report(tmp_path, archive(4)).read_bytes() == first
    before, after = (
        [(sample["file"], sample["start_s"]) for sample in samples_of(report(tmp_path, archive(files)))[0]]
        for files in (4, 5)
    )
    kept = [sample for sample in after if sample[0] != "004.wav"]
    assert 50 < len(kept) < 100
    assert kept == before[: len(kept)]


@pytest.mark.parametrize(
    ("hours", "options", "wanted"),
    [
        (0.1, {}, [22, 21, 2]),
        (3, {}, [52, 51, 2]),
        (50, {}, [100, 100, 2]),
        (0.1, {"review_samples": 150}, [150, 150, 2]),
    ],
)
def test_samples_grow_with_the_run_and_rare_species_leave_their_share_to_others(tmp_path, hours, options, wanted):
    found = [(at, at % 2) for at in range(350)] + [(351, 2), (352, 2)]
    path = report(tmp_path, [result("a.wav", found, duration_s=hours * 3600)], **options)
    assert list(map(len, samples_of(path))) == wanted


@pytest.mark.parametrize("species", [MIN_CLIPS, 400, MAX_CLIPS + 10])
def test_each_species_is_heard_until_the_cap(tmp_path, species):
    found = [(at, at % species) for at in range(5 * species)]
    run = [result("a.wav", found, duration_s=60 if species == MIN_CLIPS else 10**6)]
    heard = data_of(report(tmp_path, run, numbered_species(species)))["species"]
    names = {sample["clip"]["id"] for one in heard for sample in (one["best"], *one["samples"]) if sample["clip"]}
    assert len(names) <= MAX_CLIPS
    assert sum(bool(one["best"]["clip"]) for one in heard) == min(species, MAX_CLIPS)
    assert all(one["samples"] for one in heard) == (species < MAX_CLIPS)


@pytest.mark.parametrize(("model_rate_hz", "stated_mb"), [(24_000, 38), (44_100, 76)])
def test_full_length_clips_at_the_cap_fit_the_stated_size(model_rate_hz, stated_mb):
    rate_hz = clips.clip_rate_hz(model_rate_hz)
    noise = np.random.default_rng(0).normal(0, 0.2, round(clips.MAX_CLIP_S * rate_hz)).astype(np.float32)
    assert MAX_CLIPS * len(clips.encode_mp3(noise, rate_hz)) * 4 / 3 < stated_mb * 1e6
    assert clips.MAX_MU_LAW_CLIPS * len(clips.encode_mu_law(noise, rate_hz)) * 4 / 3 < stated_mb * 1e6


@pytest.mark.parametrize("start_s", [0, 4, 9.5])
def test_a_clip_holds_its_detection_at_the_stated_place(tmp_path, start_s):
    sound = tones(10, [(start_s, 3000)])
    write_wav(tmp_path / "a.wav", sound)
    path = report(tmp_path, [result("a.wav", [(start_s, 0)])])
    [[sample]] = samples_of(path)
    heard, first = decode_mu_law(clip_of(path, sample)), round(sample["clip"]["start_s"] * RATE_HZ)
    assert first <= start_s * RATE_HZ <= first + len(heard) - RATE_HZ // 2
    wanted = sound[first : first + len(heard)]
    assert error_db(heard * wanted.std() / heard.std(), wanted) < -30


@pytest.mark.parametrize("encoding", ["mu-law", "mp3"])
def test_a_faint_high_call_survives_under_wind(encoding):
    time_s = np.arange(2 * RATE_HZ) / RATE_HZ
    sound = (0.6 * np.sin(2 * np.pi * 61.3 * time_s) + 0.002 * np.sin(2 * np.pi * 10_500 * time_s)).astype(np.float32)
    if encoding == "mp3":
        heard = soundfile.read(io.BytesIO(clips.encode_mp3(sound, RATE_HZ)))[0]
    else:
        heard = decode_mu_law(clips.encode_mu_law(sound, RATE_HZ))
    frequencies_hz, power = periodogram(heard, RATE_HZ, "hann")
    assert power[abs(frequencies_hz - 10_500) < 50].sum() > 0.5 * power[frequencies_hz > 1000].sum()


def test_digital_silence_makes_a_silent_clip(tmp_path):
    write_wav(tmp_path / "a.wav", np.zeros(3 * RATE_HZ))
    path = report(tmp_path, [result("a.wav", [(1, 0)])])
    assert not decode_mu_law(clip_of(path, samples_of(path)[0][0])).any()


def test_a_clip_that_cannot_be_read_loses_only_itself(tmp_path):
    def open_audio(name):
        if name == "away.wav":
            raise ConnectionError("store.internal:9000 refused")
        return nullcontext(tmp_path / name)

    write_wav(tmp_path / "shorter.wav", tones(5, []))
    (tmp_path / "emptied.wav").touch()
    names = ("away.wav", "emptied.wav", "gone.wav")
    results = [*(result(name, [(1, 0)]) for name in names), result("shorter.wav", [(1, 0), (30, 0)])]
    path = report(tmp_path, results, open_audio=open_audio)
    samples = {(sample["file"], sample["start_s"]): sample for sample in samples_of(path)[0]}
    assert {key: sample["clip"].get("problem") for key, sample in samples.items()} == {
        ("away.wav", 1): "the recording could not be read",
        ("emptied.wav", 1): "the file is empty",
        ("gone.wav", 1): "cannot be read: No such file or directory",
        ("shorter.wav", 1): None,
        ("shorter.wav", 30): "the recording now ends before it",
    }
    assert len(decode_mu_law(clip_of(path, samples["shorter.wav", 1]))) == 2 * RATE_HZ


def test_a_format_that_cannot_seek_is_read_once_for_all_its_clips(tmp_path):
    sound = song(60, RATE_HZ)
    content = encode(tmp_path / "a.wav", sound, RATE_HZ, codec="adpcm_ima_wav").read_bytes()
    assert probe(tmp_path / "a.wav", "a.wav").split_blocks is None
    source = Metered(content)
    found = [(at + 0.2, 0) for at in range(0, 58, 2)]
    path = report(tmp_path, [result("a.wav", found)], open_audio=lambda _: nullcontext(source))
    assert source.bytes_read < 4 * len(content)
    for sample in samples_of(path)[0]:
        heard, first = decode_mu_law(clip_of(path, sample)), round(sample["clip"]["start_s"] * RATE_HZ)
        assert np.corrcoef(heard, sound[first : first + 2 * RATE_HZ])[0, 1] > 0.99


def test_a_short_run_loads_no_encoder_or_template_engine(tmp_path):
    code = """import pathlib, sys, benchmarks.report as bench
bench.write_report(bench.SIZES["two-hours"], pathlib.Path(sys.argv[1]))
print(*{"av", "jinja2", "scipy", "soundfile"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).strip() == ""
