import errno
import os
from pathlib import Path

import pytest

from birdfuse.audio import find_audio, is_audio_name, probe
from birdfuse.errors import AudioError, DataError
from tests.audio.recordings import song, wav


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(wav(song(1, 8000)))


def test_cards_as_they_are_copied(tmp_path):
    names = ["card 1/20240101_000000.WAV", "card 2/20240101_000000.WAV", "Sør, 鸟/a.b.Flac", "x.wav/a.mp3", "z.wac"]
    make(tmp_path, *names, "card 1/._20240101_000000.WAV", ".Trashes/a.wav", "card 1/CONFIG.TXT")
    assert find_audio([tmp_path]) == (tmp_path, sorted(names))
    assert all(probe(tmp_path / name, name).duration_s == 1 for name in names)


def test_the_root_is_what_the_paths_share(tmp_path, monkeypatch):
    make(tmp_path, "a/1.wav", "a/deep/2.wav", "b/3.bin", "c/4.wav")
    monkeypatch.chdir(tmp_path / "a")
    assert find_audio([Path("1.wav")]) == (tmp_path / "a", ["1.wav"])
    paths = [Path(), Path("deep"), Path("1.wav"), Path("../b/3.bin")]
    assert find_audio(paths) == (tmp_path, ["a/1.wav", "a/deep/2.wav", "b/3.bin"])


def test_links_are_followed_once_and_never_upwards(tmp_path):
    make(tmp_path, "audio/real/1.wav", "elsewhere/2.wav", "neighbour/3.wav")
    for name, target in {"alias": "real", "real/loop": "..", "up": "..", "disk": "../elsewhere", "me": "me"}.items():
        (tmp_path / "audio" / name).symlink_to(target)
    assert find_audio([tmp_path / "audio"]).names == ["disk/2.wav", "real/1.wav"]


def test_a_name_that_is_not_utf8_is_found_and_read(tmp_path):
    make(tmp_path, os.fsdecode(b"caf\xe9/\xff.wav"))
    root, [name] = find_audio([tmp_path])
    assert probe(root / name, name).duration_s == 1


def test_what_cannot_be_read_is_listed_and_explained(tmp_path, monkeypatch):
    make(tmp_path, "locked/1.wav")
    (tmp_path / "gone.wav").symlink_to("nowhere")
    (tmp_path / "self.wav").symlink_to("self.wav")
    os.mkfifo(tmp_path / "pipe.wav")
    scandir = os.scandir

    def refuse(path):  # permissions do not bind root
        if Path(path).name == "locked":
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    causes = {
        "gone.wav": "a broken link",
        "locked": "the folder cannot be listed: Permission denied",
        "pipe.wav": "not a regular file",
        "self.wav": "a broken link",
    }
    assert find_audio([tmp_path]).names == list(causes)
    for name, cause in causes.items():
        with pytest.raises(AudioError, match=cause):
            probe(tmp_path / name, name)
    with pytest.raises(DataError, match="locked: Permission denied"):
        find_audio([tmp_path / "locked"])


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(DataError, match="typo: No such file"):
        find_audio([tmp_path, tmp_path / "typo"])


def test_names_in_a_bucket():
    assert all(map(is_audio_name, ["a.WAV", "a/b.c.opus", "a.w4v"]))
    assert not any(map(is_audio_name, ["._a.wav", "a/.b/c.wav", "a.wav/", "a.wav.txt", "wav"]))
