import io
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from birdfuse.audio import probe, read_blocks, read_clip
from birdfuse.errors import AudioError
from tests.audio.recordings import Metered, blocks_and_fault, chunk, comment, form, join, pcm, read, riff, song, wav

SONG = np.round(song(2, 8000) * 32768) / 32768
GUANO = chunk(b"guan", b"GUANO|Version:1.0\nSerial:ABC")


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *[("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")],
        *[("WAVEX", "PCM_24"), ("WAVEX", "FLOAT"), ("RF64", "PCM_24"), ("W64", "PCM_16"), ("CAF", "PCM_16")],
        *[("AIFF", "PCM_S8"), ("AIFF", "PCM_24"), ("AIFF", "FLOAT"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")],
        ("WAV", "IMA_ADPCM"),
    ],
)
@pytest.mark.parametrize("channels", [1, 2])
def test_samples_equal_libsndfiles_whatever_the_suffix(tmp_path, container, subtype, channels):
    path = tmp_path / "named wrongly.mp3"
    soundfile.write(path, song(11, 8000)[:, None] * [1, 0.5][:channels], 8000, subtype, format=container)
    wanted = soundfile.read(path, always_2d=True)[0].mean(axis=1)
    info, samples, fault = read(path, name=path.name)
    assert (info.rate_hz, info.channels, info.frames, fault) == (8000, channels, pytest.approx(len(wanted), abs=10), "")
    np.testing.assert_allclose(samples, wanted, atol=1e-3 if "ADPCM" in subtype else 1e-7)
    np.testing.assert_array_equal(read_clip(path, info, 10.25, 10.5, 8000), samples[82_000:84_000])


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(riff(form(), chunk(b"data", pcm(SONG), 0)), id="size 0"),
        pytest.param(riff(form(), chunk(b"data", pcm(SONG), 0xFFFFFFFF)), id="streamed"),
        pytest.param(riff(form(), chunk(b"data", pcm(SONG), 8000)), id="stale size"),
        pytest.param(riff(form(), chunk(b"data", pcm(SONG), 32_044)), id="header counted as audio"),
        pytest.param(riff(chunk(b"data", pcm(SONG)), form()), id="format last"),
        pytest.param(wav(SONG, before=chunk(b"junk", b"odd")), id="padded chunk"),
        pytest.param(wav(SONG, before=chunk(b"junk", b"odd")[:-1]), id="unpadded chunk"),
        pytest.param(wav(SONG, after=chunk(b"iXML", b"x" * 9000)), id="long chunk after"),
        pytest.param(wav(SONG) + b"\0" * 9000, id="zeros after"),
        pytest.param(wav(SONG) + b"ID3\x03\0\0" + b"\xff" * 9000, id="tag after"),
    ],
)
def test_untidy_headers_give_all_the_audio_and_nothing_else(data):
    info, samples, fault = read(data)
    assert (info.duration_s, info.problem, fault) == (2, "", "")
    np.testing.assert_array_equal(samples, SONG)


def test_metadata_is_found_after_odd_data_without_its_pad_byte():
    data = riff(form(bits=8), chunk(b"data", b"\x80" * 801)[:-1], GUANO)
    assert read(data)[0].metadata.recorder_id == "ABC"


def test_a_file_cut_short_is_read_as_far_as_it_goes():
    info, samples, fault = read(wav(SONG)[: 44 + 16_001])
    assert info.duration_s == 1
    assert fault == info.problem == "cut short: it holds 1.00 s of the 2.00 s that its header states"
    np.testing.assert_array_equal(samples, SONG[:8000])


def test_a_compressed_wav_cut_short_is_partial():
    soundfile.write(file := io.BytesIO(), SONG, 8000, "ULAW", format="WAV")
    assert read(file.getvalue()[:-8000])[2] == "cut short: it holds 1.00 s of the 2.00 s that its header states"


def test_a_file_that_shrinks_after_the_probe_is_partial():
    blocks, fault = blocks_and_fault(io.BytesIO(wav(SONG)[: 44 + 16_001]), probe(io.BytesIO(wav(SONG)), ""))
    assert (len(join(blocks)), fault[:9]) == (8000, "cut short")


def test_joined_files_are_partial():
    assert "joined" in read(wav(SONG) * 2)[2]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\0" * 50_000, "zeros"),
        (pcm(SONG + 0.01), "header is missing"),
        (b"\xff\xfb\x90\x00" + np.random.default_rng(0).bytes(200_000), "not a known audio format"),
        (b"Site,Date\nA,2024\n", "not a known audio format"),
        (b"WAac\x01\x02" + b"\0" * 50, "WAC.*Kaleidoscope"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (riff(form()), "no data chunk"),
        (riff(chunk(b"data", pcm(SONG))), "no format chunk"),
        (riff(form(), chunk(b"data", b""), GUANO), "no audio"),
        (riff(chunk(b"junk", b"") * 100_000), "damaged"),
        (riff(form(rate_hz=1), chunk(b"data", pcm(SONG))), "sample rate, 1 Hz"),
        (riff(form(rate_hz=2**31), chunk(b"data", pcm(SONG))), "sample rate"),
        (riff(form(channels=0), chunk(b"data", pcm(SONG))), "channel count"),
        (riff(form(channels=60_000), chunk(b"data", pcm(SONG))), "channel count"),
        (riff(form(768_000, 64), chunk(b"data", pcm(SONG))), "samples a second"),
        (riff(form(tag=0x7777), chunk(b"data", pcm(SONG))), "cannot be decoded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gives_its_cause(data, cause):
    with pytest.raises(AudioError, match=cause):
        probe(io.BytesIO(data), "a.wav")


def test_w4v_is_refused_with_advice():
    with pytest.raises(AudioError, match=r"W4V.*Kaleidoscope"):
        probe(io.BytesIO(riff(form(tag=0x5741, bits=4), chunk(b"data", pcm(SONG)))), "A.W4V")


def gap(count):
    return np.array([1 if count >> bit & 1 else -1 for bit in range(32)] + [0] * 224) / 32768


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 4) | st.integers(131_000, 131_400), st.integers(1, 700)), min_size=1, max_size=4)
)
def test_triggered_gaps_are_put_back_at_any_alignment(stretches):
    sounds = [np.resize(SONG[1:], length) for length, _ in stretches]
    stored = [part for sound, (_, count) in zip(sounds, stretches, strict=True) for part in (sound, gap(count))]
    wanted = np.concatenate([np.pad(sound, (0, 256 * n)) for sound, (_, n) in zip(sounds, stretches, strict=True)])
    file = io.BytesIO(wav(np.concatenate(stored)))
    info, samples, _ = read(file, name="card/20240903_193130T.WAV")
    assert info.frames == len(wanted)
    np.testing.assert_array_equal(samples, wanted)
    for start in range(0, len(wanted), 70_001):
        np.testing.assert_array_equal(
            read_clip(file, info, start / 8000, start / 8000 + 1, 8000), wanted[start:][:8000]
        )


@pytest.mark.parametrize("note", ["Amplitude threshold was 4%", "Frequency trigger (40.0kHz and window length of 16"])
def test_a_renamed_triggered_file_is_known_by_its_comment(note):
    data = wav(np.concatenate([SONG, gap(1000), SONG]), before=comment(note))
    assert probe(io.BytesIO(data), "owl.wav").duration_s == 36


def test_an_absurd_gap_is_refused():
    with pytest.raises(AudioError, match="31 days"):
        probe(io.BytesIO(wav(gap(2**32 - 1))), "20240903_193130T.WAV")


def test_a_probe_reads_only_the_header():
    file = Metered(wav(song(60, 8000), after=GUANO))
    assert probe(file, "20240903_193130.WAV").duration_s == 60
    assert file.bytes_read < 5000


@pytest.mark.parametrize("rf64", [True, False])
def test_a_file_past_4_gib_streams_in_flat_memory(tmp_path, rf64):
    size = 2**32 + 10**8
    ds64 = chunk(b"ds64", struct.pack("<QQQI", size + 80, size, size // 2, 0)) if rf64 else b""
    header = riff(ds64, form(192_000), chunk(b"data", b"", 0xFFFFFFFF if rf64 else size % 2**32))
    with (tmp_path / "sparse.wav").open("w+b") as file:
        file.write((b"RF64" if rf64 else b"RIFF") + header[4:])
        file.seek(len(header) + size - 384_000)
        file.write(pcm(song(1, 192_000)))
        info = probe(file, "")
        assert (info.frames, info.problem) == (size // 2, "")
        tracemalloc.start()
        peaks = [b.samples.max() for b in read_blocks(file, info, rate_hz=24_000, margin_s=0, first_block=1115)]
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peaks == pytest.approx([0] * 29 + [0.4], abs=0.05)
    assert peak_bytes < 30e6


def test_plain_wav_loads_no_ffmpeg(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(SONG))
    code = """import sys, pathlib, birdfuse.audio as audio
path = pathlib.Path(sys.argv[1])
audio.read_clip(path, audio.probe(path, ""), 0, 1, 24_000)
assert not {"av", "scipy"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.wav"], check=True)
