import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from birdfuse import synthetic

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

QUICK_RECIPE = """
[network]
stem_width = 8
stages = [[8, 0], [16, 1], [32, 1]]
feature_width = 48

[fitting]
batch_size = 32
learning_rate = 0.01
epochs = 4
epoch_windows = 2400
head_epochs = 1
final_epochs = 0
validation_share = 0.25
from_starter = false
"""


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real recordings in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def synthetic_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic") / "songs"
    synthetic.write_training_set(folder, seed=0)
    return folder


@pytest.fixture(scope="session")
def quick_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "quick.toml"
    path.write_text(QUICK_RECIPE)
    return path


@pytest.fixture(scope="session")
def synthetic_model(synthetic_data, quick_recipe, tmp_path_factory):
    """A model of the invented birds. Set BIRDFUSE_TEST_MODEL to a folder to keep it between runs."""
    folder = Path(os.environ.get("BIRDFUSE_TEST_MODEL") or tmp_path_factory.mktemp("model") / "synthetic")
    if not folder.exists():
        arguments = ["train", synthetic_data, "--out", folder, "--recipe", quick_recipe]
        subprocess.run([sys.executable, "-m", "birdfuse_services.cli", *arguments], check=True)
    return folder
