"""One real cluster serves all the tests here. It is healed after each, but keeps its objects."""

import pytest

from harness.cluster import Cluster
from harness.shipped import static_file
from harness.whyconn import TOP


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    # At this level the apiserver logs every handshake that a client abandons.
    with Cluster(tmp_path_factory.mktemp("cluster"), apiserver_flags={"v": "5"}) as made:
        yield made


@pytest.fixture
def api_cluster(shared_cluster):
    """For tests that need only the control plane. It has Nodes if an earlier test asked."""
    yield shared_cluster
    shared_cluster.heal()


@pytest.fixture
def cluster(api_cluster):
    return api_cluster.start_nodes()


@pytest.fixture(scope="session")
def image(shared_cluster):
    """The name of the Containerfile's image, which every Node has loaded."""
    static_file("whyconn")
    return shared_cluster.start_nodes().build_image("whyconn", TOP)


def pytest_itemcollected(item):
    """Under xdist they all go to one worker, and so to one cluster."""
    item.add_marker(pytest.mark.xdist_group("cluster"))
