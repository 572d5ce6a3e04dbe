"""The manual's kubectl and helm commands run as they are shown."""

import pytest

from harness import pages
from harness.cluster import ADMIN_KUBECONFIG

SCRIPTS = pages.scripts_for("cluster")

# Of what a page's commands print.
EXPECTED = {"docs/install.md": ["worker-1, kubeadm worker", "node-apiserver (kubelet)"]}


@pytest.mark.parametrize("page", SCRIPTS)
def test_a_page(cluster, image, page):
    host = cluster.control_plane
    host.run("ln", "-sf", "whyconn", "/run/bin/kubectl-whyconn")
    out = "".join(pages.run(host, script, KUBECONFIG=ADMIN_KUBECONFIG, IMAGE=image)
                  for script in SCRIPTS[page])
    assert all(phrase in out for phrase in EXPECTED.get(page, [])), out
