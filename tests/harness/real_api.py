"""What agents need from a real apiserver when they run as plain processes, without the chart."""

import json

from . import agents
from .cluster import SERVICE_IP

RBAC = "rbac.authorization.k8s.io"
SLICE_SIZE = 100  # the EndpointSlice controller's


class RealApi:
    """A namespace whose service account has the rights that docs/agent.md lists, and no others."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        cluster.kubectl("create", "namespace", namespace)
        cluster.kubectl("create", "serviceaccount", "agent", "--namespace", namespace)
        slices = {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"],
                  "verbs": ["list", "watch"]}
        cluster.apply(
            *self._grant("Role", slices, namespace=namespace),
            *self._grant("Role", {**slices, "resourceNames": ["kubernetes"]}, namespace="default"),
            *self._grant("ClusterRole", {"apiGroups": [""], "resources": ["nodes"],
                                         "verbs": ["get", "list", "watch"]}))
        self.token = cluster.kubectl("create", "token", "agent", "--namespace", namespace).stdout

    def _grant(self, kind, rule, **where):
        common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": self.namespace, **where}}
        account = {"kind": "ServiceAccount", "name": "agent", "namespace": self.namespace}
        return [{**common, "kind": kind, "rules": [rule]},
                {**common, "kind": f"{kind}Binding", "subjects": [account],
                 "roleRef": {"apiGroup": RBAC, "kind": kind, "name": self.namespace}}]

    def environment(self, host, address=SERVICE_IP, port=443):
        """Gives the host the service account, and returns a pod's environment."""
        ca = self.cluster.control_plane.path("/etc/kubernetes/pki/ca.crt").read_text()
        return agents.give_service_account(host, self.token, ca, address, port, self.namespace)

    def enlist(self, entries, port=agents.PORT):
        """Writes the first slices anew, as many as the entries fill."""
        items = [agents.endpoint_slice(f"agents-{start}", entries[start:start + SLICE_SIZE], port,
                                       namespace=self.namespace)
                 for start in range(0, len(entries), SLICE_SIZE)]
        self.cluster.kubectl("apply", "--server-side", "--validate=false", "-f", "-", timeout=300,
                             input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    def route_service_ip(self, *hosts):
        """Does kube-proxy's work for the API's Service."""
        for host in hosts:
            host.nft("table ip service { chain nat { type nat hook output priority -100\n"
                     f"ip daddr {SERVICE_IP} tcp dport 443 dnat to "
                     f"{self.cluster.control_plane.address}:6443; }}; }}")
