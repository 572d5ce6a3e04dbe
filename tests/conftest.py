import os

import pytest

pytest.register_assert_rewrite("harness")

from harness.agents import Fleet  # noqa: E402
from harness.lab import IPV4, IPV6, Lab  # noqa: E402


@pytest.fixture
def empty_lab(tmp_path):
    with Lab(tmp_path) as made:
        yield made


@pytest.fixture
def lab(empty_lab):
    return empty_lab.routed()


@pytest.fixture
def fleet(empty_lab):
    with Fleet(empty_lab) as made:
        yield made


@pytest.fixture(params=[IPV4, IPV6], ids=["ipv4", "ipv6"])
def family(request):
    return request.param


def _fail_a_skip_in_ci(result):
    """In CI everything must run."""
    if result.skipped and not hasattr(result, "wasxfail") and os.environ.get("CI"):
        result.outcome = "failed"
        result.longrepr = f"skipped in CI: {result.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _fail_a_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _fail_a_skip_in_ci((yield).get_result())
