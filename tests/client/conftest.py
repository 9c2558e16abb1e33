import pytest

from tests.client.hostile import Hostile


@pytest.fixture
def hostile(tmp_path):
    aggregator = Hostile(tmp_path)
    aggregator.server.start()
    yield aggregator
    aggregator.server.stop(0).wait()
