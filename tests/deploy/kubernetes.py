"""Renders an overlay, and reads it as a cluster would."""

import re

import yaml

from tests.deploy.containers import Container, Plan
from tests.deploy.tools import ROOT, edited, run, tool

NAMESPACE = "birdfuse"
TARGETS = {"birdfuse-pcen": "plugin"}
PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")


def selects(selector, labels):
    assert all(term["operator"] == "In" for term in selector.get("matchExpressions", []))
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(term["key"]) in term["values"] for term in selector.get("matchExpressions", [])
    )


class Manifests:
    def __init__(self, folder, edit=None):
        text = run(tool("kustomize"), "build", ROOT / "k8s" / folder)
        self.objects = list(yaml.safe_load_all(edited(text, edit)))

    def of(self, kind):
        return {found["metadata"]["name"]: found for found in self.objects if found["kind"] == kind}

    def templates(self):
        """Each workload's pod, with the volumes that its controller would add."""
        specs = {
            name: found["spec"] for k in ("Deployment", "StatefulSet", "Job") for name, found in self.of(k).items()
        }
        specs |= {f"{name}-cron": found["spec"]["jobTemplate"]["spec"] for name, found in self.of("CronJob").items()}
        templates = {}
        for name, spec in specs.items():
            claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", [])]
            volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
            pod = spec["template"]["spec"]
            templates[name] = spec["template"] | {"spec": pod | {"volumes": pod["volumes"] + volumes}}
        return templates

    def peer(self, pod):
        return NAMESPACE, self.templates()[pod]["metadata"]["labels"]

    def allows(self, source, target, port, protocol="TCP"):
        """Whether the network policies let one peer call another. A peer is a namespace and labels; None is outside."""
        return self._passes("Egress", source, target, port, protocol) and self._passes(
            "Ingress", target, source, port, protocol
        )

    def _passes(self, direction, own, other, port, protocol):
        specs = [policy["spec"] for policy in self.of("NetworkPolicy").values() if own and own[0] == NAMESPACE]
        specs = [
            s for s in specs if direction in s.get("policyTypes", ["Ingress"]) and selects(s["podSelector"], own[1])
        ]
        for rule in (rule for spec in specs for rule in spec.get(direction.lower(), [])):
            ports = [(entry["port"], entry.get("protocol", "TCP")) for entry in rule.get("ports", [])]
            peers = rule.get("to") or rule.get("from")
            if (not ports or (port, protocol) in ports) and (not peers or any(_covers(p, other) for p in peers)):
                return True
        return not specs

    def resolve(self, host, port):
        """The pod and port behind a Service."""
        service = self.of("Service").get(host.removesuffix(f".{NAMESPACE}.svc"))
        assert service, f"{host} is no service"
        (entry,) = [entry for entry in service["spec"]["ports"] if entry["port"] == port]
        (pod,) = [
            name for name in self.templates() if service["spec"]["selector"].items() <= self.peer(name)[1].items()
        ]
        return pod, entry.get("targetPort", port)

    def keda_parameters(self, scaled_object, secrets):
        (trigger,) = scaled_object["spec"]["triggers"]
        spec = self.of("TriggerAuthentication")[trigger["authenticationRef"]["name"]]["spec"]
        maps, secret = self.of("ConfigMap"), {"birdfuse": secrets}
        return (
            trigger["metadata"]
            | {ref["parameter"]: maps[ref["name"]]["data"][ref["key"]] for ref in spec["configMapTargetRef"]}
            | {ref["parameter"]: secret[ref["name"]][ref["key"]] for ref in spec["secretTargetRef"]}
        )

    def plan(self, secrets):
        def route(source, host, port):
            pod, port = self.resolve(host, port)
            return (pod, port) if self.allows(source and self.peer(source), self.peer(pod), port) else None

        containers = {}
        for pod, template in self.templates().items():
            spec, before = template["spec"], []
            assert spec["enableServiceLinks"] is False
            for entry in (*spec.get("initContainers", []), *spec["containers"]):
                name = pod if entry["name"] == "main" else entry["name"]
                containers[name] = self._container(pod, spec, entry, before, secrets)
                before = [name]
        return Plan(containers, route)

    def _container(self, pod, spec, entry, after, secrets):
        maps, environment, mounts = self.of("ConfigMap"), {}, {}

        def expand(text):
            return re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], text)

        for source in entry.get("envFrom", []):
            environment |= maps[source["configMapRef"]["name"]]["data"]
        for variable in entry.get("env", []):
            ref = variable.get("valueFrom", {}).get("secretKeyRef")
            value = {"birdfuse": secrets}[ref["name"]][ref["key"]] if ref else expand(variable["value"])
            environment[variable["name"]] = value
        for mount in entry["volumeMounts"]:
            (volume,) = [volume for volume in spec["volumes"] if volume["name"] == mount["name"]]
            files = "configMap" in volume and maps[volume["configMap"]["name"]]["data"]
            mounts[mount["mountPath"]] = files or f"{pod}-{volume['name']}"
        image = TARGETS.get(entry["image"], entry["image"].removeprefix("birdfuse-"))
        arguments, exits = list(map(expand, entry["args"])), "restartPolicy" in spec
        return Container(pod, image, entry.get("command"), arguments, environment, mounts, _probes(entry), after, exits)


def _covers(rule_peer, peer):
    if peer is None:
        return False
    own_namespace = {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}
    in_namespace = selects(rule_peer.get("namespaceSelector", own_namespace), {"kubernetes.io/metadata.name": peer[0]})
    return in_namespace and selects(rule_peer.get("podSelector", {}), peer[1])


def _probes(entry):
    numbers = {port["name"]: port["containerPort"] for port in entry.get("ports", [])}
    found = [(kind, dict(how)) for probe in PROBES for kind, how in entry.get(probe, {}).items() if kind in HANDLERS]
    for _, how in found:
        if isinstance(how.get("port"), str):
            how["port"] = numbers[how["port"]]
    return [{kind: how} for kind, how in found]
