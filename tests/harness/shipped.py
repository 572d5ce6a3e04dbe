"""What users get: the static binary and the files around it."""

import pytest

from .whyconn import TOP

STATIC = TOP / "build/static"


def static_file(name):
    """One of the files in build/static. Without it the test is skipped."""
    if not (STATIC / name).exists():
        pytest.skip(f"no build/static/{name} (see docs/testing.md)")
    return STATIC / name
