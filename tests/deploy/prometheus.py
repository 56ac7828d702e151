"""A real Prometheus, with birdfuse's alert rules, over a rehearsal of the manifests."""

import contextlib
import json
import re

import httpx

from birdfuse_services.jobs.servers import HOST, Child
from tests.deploy.tools import ROOT, reserve_port, tool


class Prometheus:
    def __init__(self, manifests, rehearsal, folder):
        """It finds pods by their annotations. An alert fires as soon as its condition holds."""
        self.rules = (ROOT / "deploy" / "alerts.yml").read_text()
        (folder / "alerts.yml").write_text(re.sub(r"for: \d+m", "for: 0m", self.rules))
        targets = [
            {"targets": [f"{HOST}:{rehearsal.port(pod, int(port))}"], "labels": {"pod": pod}}
            for pod, template in manifests.templates().items()
            if (port := template["metadata"].get("annotations", {}).get("prometheus.io/port"))
        ]
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.yml"],
            "scrape_configs": [{"job_name": "pods", "static_configs": targets}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self._address = f"{HOST}:{reserve_port(rehearsal)}"
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"]
        command = [tool("prometheus"), *flags, f"--web.listen-address={self._address}"]
        self._child = Child("prometheus", command, {}, folder / "prometheus.log")
        rehearsal.callback(self._child.kill)
        self._child.start()

    def query(self, expression):
        """The labels of each series that answers."""
        assert self._child.running, self._child.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            reply = httpx.get(f"http://{self._address}/api/v1/query", params={"query": expression}, trust_env=False)
            if reply.status_code != 503:
                return [series["metric"] for series in reply.raise_for_status().json()["data"]["result"]]
        return []

    def alerts(self):
        return {(alert["alertname"], alert.get("queue")) for alert in self.query("ALERTS")}
