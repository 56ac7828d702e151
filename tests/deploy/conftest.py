import numpy as np
import pytest
import soundfile

from birdfuse import identify, synthetic
from birdfuse.pipeline.plan import MAX_SHARD_SPANS
from tests.deploy.images import Images
from tests.deploy.tools import ROOT, read_secrets, run
from tests.service.archive import tables


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return Images(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="session")
def secrets_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("secrets") / "env"
    run("sh", ROOT / "deploy" / "secrets.sh", path)
    return path


@pytest.fixture(scope="session")
def secrets(secrets_file):
    return read_secrets(secrets_file)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """Enough files for three shards, and the tables that `identify` makes of them."""
    archive, out = tmp_path_factory.mktemp("recordings"), tmp_path_factory.mktemp("identified")
    for number in range(2 * MAX_SHARD_SPANS + 1):
        sound = synthetic.song(number % len(synthetic.SPECIES), np.random.default_rng(number), 24_000)
        soundfile.write(archive / f"{number:03}.wav", np.pad(sound[:7200] / 4, 2400), 24_000)
    identify(archive, out, workers=1, min_confidence=0)
    return archive, tables(out)
