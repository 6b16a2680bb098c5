from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from rig.deployment import Deployment
from rig.servers import Servers, start


@pytest.fixture(scope="session")
def servers() -> Iterator[Servers]:
    with start() as servers:
        yield servers


@pytest.fixture
def empty(servers: Servers) -> Iterator[Deployment]:
    """A deployment as `sam deploy` leaves it, before any migration."""
    with ExitStack() as stack:
        yield Deployment(servers, stack)


@pytest.fixture
def aws(empty: Deployment) -> Deployment:
    """A migrated deployment, with an organization and an empty index."""
    empty.set_up()
    return empty
