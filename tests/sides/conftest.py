import pytest

from tests.support.few_pairs import NO_PROFILES


@pytest.fixture
def project(project):
    """These tests are of what each side runs, and not of the search for a slowdown's cause."""
    project.env[NO_PROFILES] = "1"
    return project
