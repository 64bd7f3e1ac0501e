import pytest

from tests.support.machine import require_system_program


@pytest.fixture(autouse=True)
def needs_bubblewrap(bubblewrap):
    """The shell of a terminal task has no other back end."""


@pytest.fixture
def system_python():
    require_system_program("python3")
