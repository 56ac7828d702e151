"""Each container's own command and environment, run from a clean install of its Dockerfile target."""

import re
import runpy
import time

import pytest

from birdfuse import BirdfuseError, synthetic
from birdfuse.recipes import load_recipe
from birdfuse.results import ResultOptions
from birdfuse_services.jobs.ledger import Ledger, backlog_key
from birdfuse_services.jobs.model_records import TrainingRequest
from tests.deploy import compose
from tests.deploy.keda import Scaler, queue_of
from tests.deploy.kubernetes import Manifests
from tests.deploy.prometheus import Prometheus
from tests.deploy.rehearsal import Rehearsal
from tests.deploy.tools import ROOT, run
from tests.service.archive import record
from tests.service.stack import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

SERVERS = ("redis", "store")


def assert_keda_watches_its_queue(manifests, rehearsal, secrets, name):
    assert Scaler(manifests, rehearsal, secrets, name).key == backlog_key(queue_of(rehearsal, name)), "another queue"


def test_the_compose_file_passes_the_smoke_script_and_trains(images, secrets_file, quick_recipe, tmp_path):
    plan = compose.plan(compose.render(secrets_file))
    with Rehearsal(plan, images, tmp_path) as rehearsal:
        rehearsal.start(*plan.containers)
        assert rehearsal.smoke().startswith("ok: starter:1 on tensorflow-serving")
        redis, client = rehearsal.backend().redis, rehearsal.client()
        assert redis.config_get("appendonly", "maxmemory-policy") == {
            "appendonly": "yes",
            "maxmemory-policy": "noeviction",
        }

        job = client.submit(record(tmp_path / "clip.wav", 5), options=ResultOptions(formats=["parquet"]))
        assert client.wait(job.id).state == "done"

        # Training, and a job's last step, import packages that starting does not.
        rehearsal.stop("sync")
        synthetic.write_training_set(tmp_path / "songs", recordings=2)
        recipe = load_recipe(quick_recipe)
        fitting = recipe.fitting.model_copy(update={"epochs": 1, "final_epochs": 0, "epoch_windows": 64})
        recipe = recipe.model_copy(update={"fitting": fitting, "channels": recipe.channels[:1]})
        client.upload_dataset("songs", tmp_path / "songs")
        started = client.start_training(TrainingRequest(model="birds", data=["songs"], recipe=recipe))
        ended = client.wait_for_training(started.request.id)
        assert str(ended.version) == "birds:1", ended


@pytest.fixture(scope="module")
def cluster(images, secrets, tmp_path_factory):
    """The base and the example plugin's worker."""
    manifests, folder = Manifests("overlays/pcen"), tmp_path_factory.mktemp("cluster")
    plan = manifests.plan(secrets)
    with Rehearsal(plan, images, folder) as rehearsal:
        for names in (SERVERS, ["api"], ["publish"], set(plan.containers) - {"trainer", "trainer-cron"}):
            rehearsal.start(*names)
        yield manifests, rehearsal


def test_the_manifests_pass_the_smoke_script(cluster, secrets):
    manifests, rehearsal = cluster
    assert rehearsal.smoke().startswith("ok: starter:1 on tensorflow-serving")
    for name in manifests.of("Deployment"):
        if name.startswith("worker"):
            assert_keda_watches_its_queue(manifests, rehearsal, secrets, name)
    assert queue_of(rehearsal, "worker-pcen") == "spectrogram.pcen"
    assert Scaler(manifests, rehearsal, secrets, "serving").key == backlog_key("fusion")
    rehearsal.start("trainer")  # With nothing queued, it must exit with 0.


def test_the_smoke_script_fails_and_says_why(cluster, synthetic_model):
    with pytest.raises(AssertionError, match="failed: there is no model named absent"):
        cluster[1].smoke("--model", "absent")
    with pytest.raises(AssertionError, match="starter:1 is not the model in"):
        cluster[1].smoke("--folder", synthetic_model)


def test_the_smoke_script_refuses_other_scores(tmp_path):
    for name, score in (("served", 0.51), ("local", 0.5)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "species.csv").write_text(f"file,scientific_name,score\n0.wav,Avis una,{score}\n")
    smoke = runpy.run_path(str(ROOT / "deploy" / "smoke.py"))
    with pytest.raises(BirdfuseError, match=r"by up to 0\.01"):
        smoke["check_scores"](tmp_path / "served", tmp_path / "local", smoke["TOLERANCES"]["float32"])


def test_prometheus_scrapes_every_pod_and_raises_the_alerts(cluster, tmp_path):
    manifests, rehearsal = cluster
    prometheus, client, backend = Prometheus(manifests, rehearsal, tmp_path), rehearsal.client(), rehearsal.backend()
    clip = record(tmp_path / "clip.wav", 5)
    client.wait(client.submit(clip).id)
    pods = set(manifests.of("Deployment"))
    wait_until(lambda: {series["pod"] for series in prometheus.query("up == 1")} == pods, "every pod to be scraped")
    documented = "".join(re.findall(r"(?m)^\| `birdfuse_.*\n", (ROOT / "docs" / "operations.md").read_text()))
    # Nothing has been retried, so that counter has no series yet.
    for name in set(re.findall(r"birdfuse_[a-z_]+[a-z]", prometheus.rules + documented)) - {"birdfuse_retries_total"}:
        wait_until(lambda name=name: prometheus.query(f'{{__name__=~"{name}(_count)?"}}'), name)
    wait_until(lambda: not prometheus.alerts(), "a healthy service to raise no alert")

    rehearsal.stop("worker-segment")
    job = client.submit(clip)
    backend.redis.hset(f"birdfuse:job:{job.id}.1:about", "moved_at", time.time() - 3600)
    assert Ledger(backend).idle_s(f"{job.id}.1") > 3000
    expected = {("BirdfuseWorkerAbsent", "segment"), ("BirdfuseJobStuck", None)}
    wait_until(lambda: prometheus.alerts() == expected, "the alerts of a job with no worker")
    with pytest.raises(AssertionError, match=r"not done after 1 s\s+segment: no worker"):
        rehearsal.smoke("--timeout", 1)
    rehearsal.stop("reconciler")
    wait_until(lambda: prometheus.alerts() == {("BirdfuseReconcilerSilent", None)}, "the reconciler's alert")
    rehearsal.start("worker-segment", "reconciler")


def test_the_worker_image_holds_no_tensorflow(images):
    script = "from importlib.util import find_spec; print(bool(find_spec('tensorflow')))"
    assert [run(images.programs(target) / "python", "-c", script) for target in ("worker", "fusion")] == [
        "False\n",
        "True\n",
    ]


def test_the_gpu_trainers_packages_resolve(images):
    """They are gigabytes, and do nothing without a GPU."""
    images.build("trainer-gpu", "--dry-run")


@pytest.mark.parametrize(
    ("edit", "name", "complaint"),
    [
        (("- --host\n", "- --hots\n"), "api", "No such option"),
        (
            ('- 0.0.0.0\n        - --port\n        - "8000', '- 127.0.0.1\n        - --port\n        - "8000'),
            "api",
            "unreachable",
        ),
        (("/readyz", "/ready"), "api", "no such path"),
        (("/healthz", "/health"), "reconciler", "no such path"),
        (("BIRDFUSE_JOB_SHARDS", "BIRDFUSE_SHARDS"), "reconciler", "no setting"),
        (('SHARDS: "192"', "SHARDS: many"), "reconciler", "BIRDFUSE_JOB_SHARDS: Input should be"),
        (("http://store:9000", "http://minio:9000"), "reconciler", "minio is no service"),
        (("- mel\n", "- mell\n"), "worker-mel", "mell"),
        (("queue:spectrogram.mel", "queue:mel"), "worker-mel", "another queue"),
        (("metadata.name: keda", "metadata.name: kedo"), "worker-mel", "KEDA cannot reach Redis"),
    ],
)
def test_a_broken_copy_of_the_manifests_fails(images, secrets, tmp_path, edit, name, complaint):
    manifests = Manifests("base", edit)

    def rehearse():
        with Rehearsal(manifests.plan(secrets), images, tmp_path) as rehearsal:
            rehearsal.start("redis", name)
            assert_keda_watches_its_queue(manifests, rehearsal, secrets, name)

    with pytest.raises(AssertionError, match=complaint):
        rehearse()


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [(("[worker, segment]", "[worker, segments]"), "No such command"), (("9100/healthz", "9100/up"), "no such path")],
)
def test_a_broken_copy_of_the_compose_file_fails(images, secrets_file, tmp_path, edit, complaint):
    plan = compose.plan(compose.render(secrets_file, edit=edit))
    with Rehearsal(plan, images, tmp_path) as rehearsal, pytest.raises(AssertionError, match=complaint):
        rehearsal.start("segment")
