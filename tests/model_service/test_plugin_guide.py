"""docs/plugins.md, step by step, with the example package installed apart."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from birdfuse import synthetic
from birdfuse.models import Model
from birdfuse.models.history import FUSION, HISTORY_FILE, History
from tests.model_service.jobs import birdfuse, finish, read_tables, scores_of, wait_for_hold_up, write_archive

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "birdfuse-pcen"


@pytest.fixture(scope="module")
def with_pcen(tmp_path_factory):
    """The variables under which a process sees the plugin."""
    target = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", target, EXAMPLE], check=True)
    return {"PYTHONPATH": str(target)}


def test_the_example_keeps_the_contract(with_pcen):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", EXAMPLE]
    subprocess.run(command, env=os.environ | with_pcen, check=True)


def test_a_fourth_spectrogram_goes_from_training_to_a_job(stack, with_pcen, synthetic_data, synthetic_model, tmp_path):
    model, archive = tmp_path / "with-pcen", write_archive(tmp_path / "archive")
    assert "pcen" in birdfuse(stack, "plugins", **with_pcen)
    options = ["--out", model, "--start-from", synthetic_model, "--add-channel", "pcen"]
    birdfuse(stack, "train", synthetic_data, *options, **with_pcen)
    assert [channel.plugin for channel in Model.load(model).manifest.channels] == ["stft", "mel", "chirplet", "pcen"]
    curves = History.model_validate_json((model / HISTORY_FILE).read_text()).curves
    assert {curve.name for curve in curves} == {"pcen", FUSION}

    stack.start_all()  # None of these processes has the plugin.
    birdfuse(stack, "models", "publish", model)
    job = stack.client.submit(archive, model="with-pcen")
    wait_for_hold_up(stack, job, "pcen")
    assert "pcen" in birdfuse(stack, "status", job.id).replace("with-pcen", "")
    stack.start("pcen", **with_pcen)
    tables = finish(stack, job, tmp_path / "job")

    birdfuse(stack, "identify", archive, "--model", model, "--out", tmp_path / "local", "--workers", "1", **with_pcen)
    assert tables == read_tables(tmp_path / "local")
    for index, species in enumerate(synthetic.SPECIES):
        heard = {name: score for (file, name), score in scores_of(tables).items() if file == f"{index}.wav"}
        assert max(heard, key=heard.get) == species.scientific_name
