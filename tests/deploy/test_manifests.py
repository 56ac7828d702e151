"""Every overlay, before a real Kubernetes API server, and what the manifests promise beyond their schemas."""

import functools
import os
import re

import pytest
import yaml

from birdfuse_services.jobs.settings import Settings
from tests.deploy import compose
from tests.deploy.api_server import ApiServer
from tests.deploy.keda import KEDA
from tests.deploy.kubernetes import NAMESPACE, Manifests
from tests.deploy.rehearsal import KNOWN_SETTINGS
from tests.deploy.tools import ROOT
from tests.service.stack import wait_until

pytestmark = pytest.mark.slow

OVERLAYS = ["base", *(f"overlays/{path.name}" for path in sorted((ROOT / "k8s" / "overlays").iterdir()))]
KEDA_CRDS = ROOT.parent / "shared" / "keda-crds"
PROMETHEUS, STRANGER = ("monitoring", {}), ("default", {"role": "worker", "queue": "fusion"})
rendered = functools.cache(Manifests)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ApiServer() as server:
        server.start(tmp_path_factory.mktemp("kubernetes"))
        assert not server.create(rendered("base").of("Namespace")[NAMESPACE], dry_run=False)
        unconfined = {"metadata": {}, "spec": {"containers": [{"name": "main", "image": "any"}]}}
        wait_until(lambda: "Forbidden" in server.create_pod("unconfined", unconfined), "pod security to be enforced")
        yield server


@pytest.fixture(scope="module")
def keda_server(server):
    if not KEDA_CRDS.is_dir():
        pytest.skip("KEDA's schemas in ../shared/keda-crds are absent")
    for path in KEDA_CRDS.glob("*.yaml"):
        server.create(yaml.safe_load(path.read_text()), dry_run=False)
    wait_until(lambda: "404 page" not in faults(server, rendered("base"), keda=True), "KEDA's kinds")
    return server


def faults(server, manifests, keda=False):
    objects = [found for found in manifests.objects if found["kind"] != "Namespace"]
    assert {found["metadata"].get("namespace") for found in objects} == {NAMESPACE}
    replies = [server.create(found) for found in objects if found["apiVersion"].startswith("keda.sh") == keda]
    replies += [server.create_pod(*pair) for pair in manifests.templates().items() if not keda]
    assert replies
    return "\n".join(filter(None, replies))


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_api_server_accepts_the_overlay_and_its_pods(server, overlay):
    assert rendered(overlay).of("Namespace") == rendered("base").of("Namespace")
    assert faults(server, rendered(overlay)) == ""


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_kedas_schemas_accept_the_overlay(keda_server, overlay):
    assert faults(keda_server, rendered(overlay), keda=True) == ""


def test_the_sites_choices_work_together(server, tmp_path):
    site = ROOT / "k8s" / "overlays" / "site"
    text = re.sub(r"# (?=- \.\./\.\./(?!components/onnx))", "", (site / "kustomization.yaml").read_text())
    (tmp_path / "kustomization.yaml").write_text(text.replace("../..", os.path.relpath(ROOT / "k8s", tmp_path)))
    manifests = Manifests(tmp_path)
    assert faults(server, manifests) == ""
    images = {name: template["spec"]["containers"][0]["image"] for name, template in manifests.templates().items()}
    assert images.pop("serving").endswith("-gpu")
    assert all(re.fullmatch(r"registry\.example\.invalid/birdfuse-[a-z-]+:[\d.]+", image) for image in images.values())
    assert "trainer-gpu" in images["trainer-cron"]
    assert "worker-pcen" in images


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (("terminationGracePeriodSeconds", "terminationGraceSeconds"), "unknown field"),
        (("runAsNonRoot: true", "runAsNonRoot: false"), r"pods .* is forbidden: violates PodSecurity"),
    ],
)
def test_the_api_server_refuses_a_broken_copy(server, edit, complaint):
    assert re.search(complaint, faults(server, Manifests("base", edit)))


def test_kedas_schemas_refuse_a_broken_copy(keda_server):
    assert "unknown field" in faults(keda_server, Manifests("base", ("cooldownPeriod", "coolDown")), keda=True)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_workloads_have_what_they_need(overlay, secrets):
    manifests = rendered(overlay)
    scaled = [found["spec"]["scaleTargetRef"]["name"] for found in manifests.of("ScaledObject").values()]
    deployments, templates = manifests.of("Deployment"), manifests.templates()
    assert sorted(scaled) == sorted(set(deployments) - {"api", "reconciler"})
    assert not any("replicas" in deployments[name]["spec"] for name in scaled), "each apply would undo KEDA's work"
    for name in (*scaled, "api"):
        assert manifests.of("PodDisruptionBudget")[name]["spec"]["selector"] == deployments[name]["spec"]["selector"]
        if name.startswith("worker"):
            assert (
                templates[name]["spec"]["terminationGracePeriodSeconds"] > Settings.model_fields["task_limit_s"].default
            )
    assert templates["trainer-cron"] == templates["trainer"]
    for name, container in manifests.plan(secrets).containers.items():
        assert container.probes or name == "publish"
        assert {variable for variable in container.environment if variable.startswith("BIRDFUSE_")} <= KNOWN_SETTINGS
    if "serving" in deployments:
        assert manifests.of("Service")["serving"]["spec"]["clusterIP"] == "None"


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_network_lets_in_only_who_is_needed(overlay):
    manifests = rendered(overlay)
    peers = {name: manifests.peer(name) for name in manifests.templates()}
    for name, peer in peers.items():
        assert manifests.allows(peer, ("kube-system", {}), 53, "UDP")
        assert manifests.allows(peer, None, 443) == (overlay == "overlays/outside" and name != "publish")
        if port := manifests.templates()[name]["metadata"].get("annotations", {}).get("prometheus.io/port"):
            assert manifests.allows(PROMETHEUS, peer, int(port))
        for port in (6379, 8500, 8501, 9000, 9100):
            assert not manifests.allows(STRANGER, peer, port)
    assert manifests.allows(STRANGER, peers["api"], 8000)
    if "redis" in peers:
        assert manifests.allows(KEDA, peers["redis"], 6379)
    if "serving" in peers:
        assert [name for name, peer in peers.items() if manifests.allows(peer, peers["serving"], 8500)] == [
            "worker-fusion"
        ]


def test_compose_and_kubernetes_pin_the_same_images(secrets, secrets_file):
    for overlay, overrides in (("base", ()), ("overlays/gpu", ("gpu",))):
        plans = rendered(overlay).plan(secrets), compose.plan(compose.render(secrets_file, *overrides))
        assert len({frozenset(container.image for container in plan.containers.values()) for plan in plans}) == 1
