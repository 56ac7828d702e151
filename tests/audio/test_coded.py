"""Compressed formats: time, splitting, damage, and what FFmpeg may touch."""

import io

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from birdfuse.audio import AudioInfo, probe, read_clip
from birdfuse.errors import AudioError
from tests.audio.recordings import Metered, blocks_and_fault, encode, error_db, join, read, song, wav

KINDS = ["wav", "flac", "aiff", "mp3", "aac", "m4a", "opus", "ogg"]
LONG_S = 335
ADTS_DELAY = 1024
"""A bare AAC stream has nowhere to say how much of its start is the encoder's."""


def write(path, samples):
    if path.suffix == ".wav":
        path.write_bytes(wav(samples))
    elif path.suffix == ".ogg":
        with soundfile.SoundFile(path, "w", 8000, 1, compression_level=0) as file:
            for second in np.array_split(samples, len(samples) // 8000):
                file.write(second)
    else:
        encode(path, samples, 8000, **({"movflags": "faststart"} if path.suffix == ".m4a" else {}))
    return path.read_bytes()


@pytest.fixture(scope="module")
def long_song():
    return song(LONG_S, 8000)


@pytest.fixture(scope="module", params=KINDS)
def long(request, tmp_path_factory, long_song):
    return request.param, write(tmp_path_factory.mktemp("long") / f"a.{request.param}", long_song)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short")
    return {kind: write(folder / f"a.{kind}", song(20, 8000)) for kind in KINDS}


def assert_in_time(kind, samples, long_song, start_s):
    """One sample early or late would leave an error near 0 dB."""
    start = start_s * 8000 - (ADTS_DELAY if kind == "aac" else 0)
    assert error_db(samples, long_song[start : start + len(samples)]) < -10


def test_a_long_file_splits_without_drift_or_difference(long, long_song):
    kind, data = long
    info = AudioInfo.model_validate_json(probe(io.BytesIO(data), "").model_dump_json())
    whole, fault = blocks_and_fault(io.BytesIO(data), info)
    assert (fault, len(join(whole))) == ("", pytest.approx(info.duration_s * 8000))
    assert info.duration_s == pytest.approx(LONG_S, abs=0.3 if kind == "aac" else 1e-6)
    for index in (1, 29, 30, 32):
        assert_in_time(kind, join([whole[index]]), long_song, 10 * index)
    assert 30 % info.split_blocks == 0
    for first, stop in [(0, 2), (30, None), (31, 32)]:
        file = Metered(data)
        span, _ = blocks_and_fault(file, info, first_block=first, stop_block=stop)
        assert [block.samples.tobytes() for block in span] == [block.samples.tobytes() for block in whole[first:stop]]
        assert file.bytes_read < 0.6 * len(data) + (400_000 if kind == "ogg" else 0)  # bisection in a small file
    for start_s in (7, 123, 333):
        assert_in_time(kind, read_clip(io.BytesIO(data), info, start_s, start_s + 1, 8000), long_song, start_s)


def test_vorbis_seeks_to_the_sample_among_clicks(tmp_path):
    rng = np.random.default_rng(0)
    clicks = rng.normal(0, 0.3, 441_000) * np.repeat(rng.random(1000) ** 8, 441)
    soundfile.write(path := tmp_path / "a.ogg", clicks, 44_100)
    info, wanted = probe(path, ""), soundfile.read(path)[0]
    for tenth in range(10, 99, 2):
        clip = read_clip(path, info, tenth / 10, tenth / 10 + 0.1, 44_100)
        np.testing.assert_allclose(clip, wanted[tenth * 4410 :][:4410], atol=1e-5)


def test_a_file_cut_short_says_so_and_gives_what_it_has(long, long_song):
    kind, data = long
    info, samples, fault = read(data[: len(data) // 10 + 7])
    assert "cut short" in fault or (kind == "aac" and "damaged" in fault)
    assert info.duration_s == pytest.approx(LONG_S / 10, abs=6)
    assert len(samples) / 8000 == pytest.approx(info.duration_s, abs=0.2)
    assert_in_time(kind, samples[200_000:208_000], long_song, 25)


@pytest.mark.parametrize("kind", ["flac", "m4a", "opus", "ogg"])
def test_damage_inside_a_file_becomes_silence_and_shifts_nothing(short, kind, long_song):
    data = bytearray(short[kind])
    data[len(data) // 2 : len(data) // 2 + 3000] = np.random.default_rng(0).bytes(3000)
    _, samples, fault = read(bytes(data))
    assert fault.startswith(("damaged at", "audio is missing at"))
    assert len(samples) == 160_000
    assert_in_time(kind, samples[144_000:152_000], long_song, 18)


@pytest.mark.parametrize("filler", [b"\0", b"\x55"])
@pytest.mark.parametrize("kind", ["mp3", "aac"])
def test_damage_inside_a_bare_stream_is_reported_and_passed(short, kind, filler):
    data = bytearray(short[kind])
    data[20_000:24_000] = filler * 4000
    _, samples, fault = read(bytes(data))
    assert fault
    assert len(samples) > 17 * 8000


def test_mp3_tags_and_padding_are_no_damage(short):
    art = b"ID3\x03\0\0\x01\0\0\0" + b"\0" * 2**21
    ape = b"APETAGEX\xd0\x07\0\0" + b"\x20\0\0\0" + b"\0" * 16
    for data in (
        art + short["mp3"],
        short["mp3"] + b"TAG" + b"x" * 125,
        short["mp3"] + ape,
        short["mp3"] + b"\0" * 5000,
    ):
        _, samples, fault = read(data)
        assert (len(samples), fault) == (pytest.approx(160_000, abs=2000), "")


def test_an_mp3_without_a_length_header_is_measured(tmp_path):
    samples = np.concatenate([np.zeros(80_000, np.float32), song(10, 8000)])
    info, got, fault = read(encode(tmp_path / "a.mp3", samples, 8000, write_xing="0"))
    assert (info.frames, fault) == (len(got), "")
    assert info.duration_s == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("kind", ["mp3", "opus"])
def test_joined_files_are_read_to_the_true_end(short, tmp_path, kind):
    info, samples, fault = read(short[kind] + write(tmp_path / f"b.{kind}", song(5, 8000)))
    assert fault == ""
    assert [info.duration_s, len(samples) / 8000] == pytest.approx([25, 25], abs=0.5)


def test_a_change_of_channels_is_followed_and_a_change_of_rate_is_reported(short, tmp_path):
    stereo = encode(tmp_path / "a.mp3", np.stack([song(5, 8000)] * 2, axis=1), 8000, layout="stereo")
    _, samples, fault = read(short["mp3"] + stereo.read_bytes())
    assert (samples[-24_000:-8000].std(), fault) == (pytest.approx(0.28, abs=0.03), "")
    faster = encode(tmp_path / "b.mp3", song(5, 16_000), 16_000)
    assert "sample rate changes" in read(short["mp3"] + faster.read_bytes())[2]


def test_a_flac_that_was_never_finished_is_measured(short):
    data = bytearray(short["flac"])
    data[22:26] = bytes(4)
    info, samples, fault = read(bytes(data))
    assert (info.duration_s, len(samples), fault) == (20, 160_000, "")


@pytest.mark.parametrize(("suffix", "codec"), [("wma", None), ("webm", None), ("m4a", "alac")])
def test_rarer_formats_are_read(tmp_path, suffix, codec):
    info, samples, fault = read(encode(tmp_path / f"a.{suffix}", song(12, 16_000), 16_000, codec=codec))
    assert fault == ""
    assert [info.duration_s, len(samples) / 8000] == pytest.approx([12, 12], abs=0.2)
    assert samples.std() == pytest.approx(0.28, abs=0.02)


@pytest.mark.parametrize("failure", [OSError("outage"), ValueError("outage"), EOFError(), KeyboardInterrupt()])
@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "m4a", "opus"])
def test_a_failure_of_the_source_passes_unchanged_at_every_read(short, kind, failure, capfd):
    def use(file):
        blocks_and_fault(file, probe(file, ""), first_block=1)

    use(counted := Metered(short[kind]))
    for reads in range(counted.reads):
        with pytest.raises(type(failure)) as caught:
            use(Metered(short[kind], reads, failure))
        assert caught.value is failure
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:20,\n{other}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(short, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(short["mp3"])
    (tmp_path / "list.m3u8").write_text(text.format(other=tmp_path / "other.mp3"))
    with pytest.raises(AudioError, match="not a known audio format"):
        probe(tmp_path / "list.m3u8", "list.m3u8")


@pytest.mark.parametrize("kind", KINDS)
def test_any_corruption_gives_finite_audio_or_an_audio_error_in_silence(short, kind, capfd):
    @settings(max_examples=20, deadline=None, derandomize=True, database=None)
    @given(st.lists(st.tuples(st.integers(0, 90) | st.integers(0, 9000), st.integers(0, 255)), max_size=6))
    def check(changes):
        data = bytearray(short[kind][:20_000])
        for at, value in changes:
            data[at] = value
        try:
            info = probe(io.BytesIO(data), "")
        except AudioError:
            return
        blocks, _ = blocks_and_fault(io.BytesIO(data), info, stop_block=3)
        assert all(np.isfinite(block.samples).all() and block.length > 0 for block in blocks)

    check()
    assert capfd.readouterr().err == ""
