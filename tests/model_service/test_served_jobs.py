"""Jobs whose fusion worker uses the Serving stand-in, which `birdfuse sync` feeds."""

import signal

import pytest

from birdfuse.results import ResultOptions
from tests.model_service.jobs import (
    assert_close,
    birdfuse,
    finish,
    read_tables,
    scores_of,
    start_command,
    wait_for_hold_up,
    write_archive,
)
from tests.model_service.models import model_with_swapped_species
from tests.service.stack import Stack, wait_until
from tests.serving.server import StandIn

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(servers, synthetic_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    config = folder / "models" / "models.config"
    serving = StandIn(folder, f"--model_config_file={config}", "--model_config_file_poll_wait_seconds=1")
    settings = {"BIRDFUSE_SERVING_ADDRESS": serving.address, "BIRDFUSE_RECONCILE_S": "1"}
    with Stack(servers.environment(database=7) | settings, folder) as stack:
        stack.children["serving"] = serving
        stack.start_all()
        stack.client.publish_model("birds", synthetic_model)
        start_command(stack, "sync", "sync", config.parent, "--watch")
        wait_until(config.exists, "Serving's config")
        serving.start()
        yield stack


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("audio") / "archive")


@pytest.fixture(scope="module")
def clean(served, archive):
    tables = finish(served, served.client.submit(archive, model="birds:1"), served.folder / "clean")
    assert tables["detections.csv"]
    return tables


def identify(stack, archive, out, *options):
    birdfuse(stack, "identify", archive, "--out", out, "--precision", "float32", "--workers", "1", *options)
    return read_tables(out)


def test_a_served_job_agrees_with_identify(served, archive, clean, synthetic_model, tmp_path):
    assert_close(clean, identify(served, archive, tmp_path, "--model", synthetic_model))


def test_the_published_starter_is_exported_and_served(served, archive, tmp_path):
    assert birdfuse(served, "models", "publish") == "starter:1 is published and current.\n"
    tables = finish(served, served.client.submit(archive, options=ResultOptions(min_confidence=0)), tmp_path / "job")
    expected = scores_of(identify(served, archive, tmp_path / "local", "--min-confidence", "0"))
    assert max(expected.values()) > 0
    assert scores_of(tables) == pytest.approx(expected, abs=0.001 + 1e-9)


def test_a_job_outlasts_serving_being_away(served, archive, clean, tmp_path):
    served.children["serving"].signal(signal.SIGKILL)
    served.children["serving"].wait(60)
    job = served.client.submit(archive, model="birds:1")
    wait_for_hold_up(served, job, "Serving cannot be reached")
    served.children["serving"].start()
    assert finish(served, job, tmp_path) == clean


def test_a_promotion_mid_job_changes_only_later_jobs(served, archive, clean, synthetic_model, tmp_path):
    versions, sync = served.folder / "models" / "birds", served.children["sync"]
    served.children["mel"].stop()
    earlier = served.client.submit(archive, model="birds")
    sync.stop()
    served.client.publish_model("birds", model_with_swapped_species(synthetic_model, tmp_path / "swapped"))
    served.client.promote_model("birds", 2)
    birdfuse(served, "sync", versions.parent, **served.environment)
    assert sorted(path.name for path in versions.iterdir()) == ["1", "2"]
    assert served.client.status(earlier.id).state == "running"
    sync.start()
    served.start("mel")
    assert finish(served, earlier, tmp_path / "earlier") == clean
    wait_until(lambda: not (versions / "1").exists(), "the old version to go")
    served.children["serving"].wait_until_unloaded("birds", 1)
    later = served.client.submit(archive, model="birds")
    swapped = scores_of(finish(served, later, tmp_path / "later"))
    assert swapped != scores_of(clean)
    assert sorted(swapped.values()) == sorted(scores_of(clean).values())

    # After a rollback Serving lacks the version again, and a job submitted at once must wait for it.
    sync.stop()
    served.client.rollback_model("birds")
    at_once = served.client.submit(archive, model="birds")
    wait_for_hold_up(served, at_once, "has not loaded")
    sync.start()
    assert finish(served, at_once, tmp_path / "at-once") == clean
    assert [job.model.version for job in (earlier, later, at_once)] == [1, 2, 1]
