import os

import pytest

pytest.register_assert_rewrite("harness")

from harness.lab import IPV4, IPV6, Lab  # noqa: E402


@pytest.fixture
def empty_lab(tmp_path):
    with Lab(tmp_path) as made:
        yield made


@pytest.fixture
def lab(empty_lab):
    return empty_lab.routed()


@pytest.fixture(params=[IPV4, IPV6], ids=["ipv4", "ipv6"])
def family(request):
    return request.param


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI everything must run, so a skip is a failure."""
    result = (yield).get_result()
    if result.skipped and os.environ.get("CI"):
        result.outcome = "failed"
        result.longrepr = f"skipped in CI: {result.longrepr[2]}"
