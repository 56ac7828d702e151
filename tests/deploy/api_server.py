"""A real kube-apiserver over etcd, on loopback. With no controller and no node, it runs nothing."""

import contextlib
import secrets

import httpx

from birdfuse_services.jobs.servers import HOST, Child
from tests.deploy.kubernetes import NAMESPACE
from tests.deploy.tools import reserve_port, run, tool
from tests.service.stack import wait_until

CLUSTER_WIDE = ("Namespace", "CustomResourceDefinition")


class ApiServer(contextlib.ExitStack):
    def start(self, folder):
        port, (etcd, peer) = reserve_port(self), (f"http://{HOST}:{reserve_port(self)}" for _ in range(2))
        token, key = secrets.token_hex(16), folder / "accounts.key"
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        run(tool("openssl"), "genrsa", "-out", key, 2048)
        flags = {
            "etcd": {
                "data-dir": folder / "etcd",
                **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), etcd),
                **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peer),
                "initial-cluster": f"default={peer}",
            },
            "kube-apiserver": {
                "etcd-servers": etcd,
                **dict.fromkeys(("bind-address", "advertise-address"), HOST),
                "secure-port": port,
                "cert-dir": folder / "certificates",
                "token-auth-file": folder / "tokens.csv",
                **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), key),
                "service-account-issuer": "tests",
                "service-cluster-ip-range": "10.0.0.0/24",
                "endpoint-reconciler-type": "none",
                "disable-admission-plugins": "ServiceAccount",
            },
        }
        headers = {"Authorization": f"Bearer {token}"}
        self._http = self.enter_context(
            httpx.Client(base_url=f"https://{HOST}:{port}", headers=headers, verify=False, trust_env=False, timeout=120)
        )
        for name, health in (("etcd", f"{etcd}/health"), ("kube-apiserver", "/readyz")):
            command = [tool(name), *(f"--{flag}={value}" for flag, value in flags[name].items())]
            child = Child(name, command, {}, folder / f"{name}.log")
            self.callback(child.kill)
            child.start()
            wait_until(lambda child=child, health=health: self._answers(child, health), name)

    def _answers(self, child, url):
        assert child.running, child.log.read_text()[-3000:]
        with contextlib.suppress(httpx.TransportError):
            return self._http.get(url).is_success

    def create(self, manifest, dry_run=True):
        """Return the server's refusal and its warnings, as one text that is empty if all is well."""
        version, kind = manifest["apiVersion"], manifest["kind"]
        scope = "" if kind in CLUSTER_WIDE else f"/namespaces/{NAMESPACE}"
        plural = kind.lower().replace("policy", "policie") + "s"
        options = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        reply = self._http.post(
            f"/api{'s' * ('/' in version)}/{version}{scope}/{plural}", params=options, json=manifest
        )
        return " ".join([*reply.headers.get_list("warning"), *([] if reply.is_success else [reply.text])])

    def create_pod(self, name, template):
        """Pod security refuses only pods. The workloads that would make them get a warning at most."""
        metadata = template["metadata"] | {"name": name}
        return self.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
