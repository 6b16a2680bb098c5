from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from rig.deployment import Deployment
from rig.servers import Servers, dev, start


@pytest.fixture(scope="session")
def servers() -> Iterator[Servers]:
    with start() as servers:
        yield servers


@pytest.fixture(scope="session")
def east(servers: Servers) -> Iterator[dict[str, Any]]:
    """What it takes to add a second Typesense as a cluster, with its key in a secret."""
    with dev() as (_, variables):
        secret = servers.new_secret(variables["TYPESENSE_API_KEY"])
        yield {"name": "east", "urls": [variables["TYPESENSE_URL"]], "keySecret": secret}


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
