"""The package as users get it: outside the checkout, with none of the extras."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from birdfuse import synthetic

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def test_help_imports_nothing_heavy():
    code = "import sys, birdfuse_services.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "httpx", "tensorflow", "celery"} & set(loaded)


def built_wheel(folder):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_the_base_install_identifies_without_tensorflow(tmp_path, source):
    programs = tmp_path / "env" / "bin"
    subprocess.run([*UV, "venv", "--python", sys.executable, programs.parent], check=True)
    install = ["pip", "install", "--python", programs / "python", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*UV, *install, source(tmp_path / "dist")], check=True)
    soundfile.write(tmp_path / "a.flac", synthetic.soundscape(4, [(1, 0)], np.random.default_rng(0)), 48_000)

    def run(program, *arguments):
        return subprocess.run([programs / program, *arguments], cwd=tmp_path, capture_output=True, text=True)

    assert "No module named 'tensorflow'" in run("python", "-c", "import tensorflow").stderr
    identified = run("birdfuse", "identify", "a.flac", "--out", "out", "--min-confidence", "0")
    assert identified.returncode == 0, identified.stderr
    with (tmp_path / "out" / "species.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 18
    for arguments, extra in ((["train", ".", "--out", "model"], "[train]"), (["up"], "[service]")):
        refused = run("birdfuse", *arguments)
        assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
        assert extra in refused.stderr


@pytest.mark.slow
def test_the_demo_finds_its_songs_and_points_to_its_report(tmp_path):
    command = [sys.executable, "-m", "birdfuse_services.cli.demo"]
    *_, summary, last = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    found, songs, false = (int(word) for word in summary.split() if word.isdigit())
    assert found >= 0.95 * songs
    assert false <= 0.05 * songs
    assert (tmp_path / last.split()[1]).is_file()
