import pytest

from tests.pools.hub import Hub


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """Shared, so each test uses pools and analysts of its own."""
    with Hub(tmp_path_factory.mktemp("hub")) as running:
        yield running.serve()


@pytest.fixture
def own_hub(tmp_path):
    with Hub(tmp_path) as idle:
        yield idle
