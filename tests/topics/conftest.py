import pytest

from support.topics import Feed, Receiver


@pytest.fixture
def feed(shared_tc):
    return Feed(shared_tc)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
