import pytest

from tests.support.project import REPOSITORY


@pytest.fixture(params=["0.14", "0.13"])
def tinygrad_env(request):
    """Variables under which a program imports each supported tinygrad."""
    if request.param == "0.14":
        return {}
    older = REPOSITORY / ".tools/tinygrad-0.13"
    assert older.is_dir(), '"make test" installs it'
    return {"PYTHONPATH": str(older)}
