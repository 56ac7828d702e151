"""A whole training run, with its trainer stopped and then killed, and the object store away, on the way."""

import os
import signal
from pathlib import Path

import pytest

from birdfuse import synthetic
from birdfuse.labels import content_hash
from birdfuse.recipes import load_recipe
from birdfuse_services.jobs.model_records import TrainingRequest
from birdfuse_services.jobs.registry import Registry
from tests.model_service.jobs import birdfuse, start_command
from tests.model_service.models import altered_model, model_with_swapped_species
from tests.service.stack import wait_until

pytestmark = pytest.mark.slow


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(not Path(f"/proc/{os.getpid()}/task/{os.getpid()}/children").exists(), reason="needs Linux's /proc")
def test_a_run_outlives_its_trainers_and_replaces_a_worse_version(
    servers, stack, synthetic_model, quick_recipe, tmp_path
):
    synthetic.write_training_set(tmp_path / "songs", seed=5, recordings=4)
    # The current version has learned all but one recording of each species, so only those can be compared on.
    hashes = {path: content_hash(path) for path in (tmp_path / "songs").rglob("*.wav")}
    unseen = {hashes[min(folder.iterdir())] for folder in (tmp_path / "songs").iterdir()}
    swapped = model_with_swapped_species(synthetic_model, tmp_path / "swapped")
    worse = altered_model(swapped, tmp_path / "worse", trained_on=tuple(set(hashes.values()) - unseen))
    stack.start("api")
    client = stack.client
    client.publish_model("birds", worse)
    client.publish_model("parent", synthetic_model)
    client.upload_dataset("songs", tmp_path / "songs")
    recipe = load_recipe(quick_recipe)
    recipe = recipe.model_copy(update={"fitting": recipe.fitting.model_copy(update={"epochs": 1, "final_epochs": 1})})
    client.start_training(TrainingRequest(id="run", model="birds", data=["songs"], recipe=recipe, start_from="parent"))

    def start_trainer(name):
        return start_command(stack, name, "trainer", "--work", tmp_path / "work", BIRDFUSE_LEASE_S="3")

    stopped = start_trainer("stopped")
    wait_until(lambda: client.training_run("run").heartbeats, "the first attempt")
    stopped.stop()
    assert (client.training_run("run").state, client.training_run("run").attempts) == ("queued", 0)

    killed = start_trainer("killed")
    wait_until(lambda: list((tmp_path / "work").glob("*/.model.training/*/*")), "training to start")
    children = Path(f"/proc/{killed.process.pid}/task/{killed.process.pid}/children").read_text().split()
    killed.signal(signal.SIGKILL)
    assert children
    wait_until(lambda: not any(map(is_alive, children)), "the killed trainer's child to die")

    last = start_trainer("last")
    wait_until(lambda: "Resuming" in last.log.read_text(), "training to resume", timeout_s=400)
    servers.minio.stop(0)
    try:
        wait_until(lambda: "cannot be reached" in last.log.read_text(), "publishing to wait", timeout_s=400)
    finally:
        servers.minio.start()
    assert last.process.wait(500) == 0, last.log.read_text()
    run = client.training_run("run")
    assert (run.state, run.attempts, str(run.version)) == ("done", 2, "birds:2"), last.log.read_text()
    assert "Resuming an interrupted run." in run.notes
    assert run.verdict.new_cmap > run.verdict.current_cmap
    assert run.verdict.recordings >= len(synthetic.SPECIES)
    assert Registry(stack.backend.store).resolve("birds") == run.version
    assert "birds:2 is published and current: its cmAP" in birdfuse(stack, "training", "status", "run")
    assert list((tmp_path / "work").iterdir()) == []
