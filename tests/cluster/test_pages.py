"""The manual's kubectl and helm commands run as they are shown."""

import pytest

from harness import pages
from harness.cluster import ADMIN_KUBECONFIG

SCRIPTS = pages.scripts_for("cluster")

# Of what a page's commands print. Only the kubelet's key gets the Service IP out of the API.
EXPECTED = {"docs/install.md": ["worker-1, kubeadm worker", "service-apiserver"]}


@pytest.mark.parametrize("page", SCRIPTS)
def test_a_page(cluster, image, page):
    host = cluster.control_plane
    host.run("ln", "-sf", "whyconn", "/run/bin/kubectl-whyconn")
    out = "".join(pages.run(host, script, KUBECONFIG=ADMIN_KUBECONFIG, IMAGE=image)
                  for script in SCRIPTS[page])
    assert all(phrase in out for phrase in EXPECTED.get(page, [])), out
