"""Reads a queue's length as KEDA's Redis scaler does."""

import redis

from birdfuse_services.jobs.ledger import Ledger
from tests.service.stack import wait_until

LENGTH = """
local count = {zset = 'ZCARD', set = 'SCARD', hash = 'HLEN', list = 'LLEN', none = 'LLEN'}
return redis.call(count[redis.call('TYPE', KEYS[1]).ok], KEYS[1])
"""
KEDA = "keda", {}


class Scaler:
    """One workload's ScaledObject, connected with nothing but what the manifests and the Secret give it."""

    def __init__(self, manifests, rehearsal, secrets, workload):
        (scaled,) = [
            s for s in manifests.of("ScaledObject").values() if s["spec"]["scaleTargetRef"]["name"] == workload
        ]
        parameters = manifests.keda_parameters(scaled, secrets)
        host, port = parameters["address"].split(":")
        assert host.endswith(".svc"), "KEDA runs in another namespace"
        pod, port = manifests.resolve(host, int(port))
        assert manifests.allows(KEDA, manifests.peer(pod), port), "KEDA cannot reach Redis"
        self.key = parameters["listName"]
        self._redis = redis.Redis("127.0.0.1", rehearsal.port(pod, port), password=parameters["password"])

    def length(self):
        return self._redis.eval(LENGTH, 1, self.key)


def queue_of(rehearsal, name):
    """The queue that a running worker has joined."""
    ledger, pid = Ledger(rehearsal.backend()), str(rehearsal.children[name].process.pid)

    def joined():
        return [queue for queue in ledger.queues() for worker in ledger.workers(queue) if worker.split("-")[-2] == pid]

    return wait_until(joined, f"{name} to join a queue")[0]
