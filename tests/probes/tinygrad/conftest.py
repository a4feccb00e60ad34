import os

import pytest

from tests.support.project import REPOSITORY

# "make test-tinygrad" sets it.
CHECKOUT = os.environ.get("TINYGRAD_CHECKOUT")


def _variables(release):
    if release == "0.14":
        return {}
    folder = CHECKOUT or REPOSITORY / f".tools/tinygrad-{release}"
    assert os.path.isdir(f"{folder}/tinygrad"), '"make test" installs it'
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(params=["checkout"] if CHECKOUT else ["0.14", "0.13", "0.12", "0.11"])
def tinygrad_env(request):
    """Variables under which a program imports each supported tinygrad."""
    return _variables(request.param)


@pytest.fixture(params=["checkout"] if CHECKOUT else ["0.14", "0.13"])
def recent_tinygrad_env(request):
    """Those whose lines `inspect` can follow."""
    return _variables(request.param)
