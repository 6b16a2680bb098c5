"""A pytest plugin that gives every Typesense client the node and the key in the environment.

It is for a suite that has them written into its files. They are the two settings that a user
changes to move to Penstock, and the rest, such as the timeout, stay as the suite has them.
"""

import os
from typing import Any

from typesense.configuration import Configuration

configure = Configuration.__init__


def configure_from_environment(self: Configuration, settings: dict[str, Any]) -> None:
    node = {key: os.environ[f"TYPESENSE_{key.upper()}"] for key in ("protocol", "host", "port")}
    configure(self, settings | {"nodes": [node], "api_key": os.environ["TYPESENSE_API_KEY"]})


def pytest_configure() -> None:
    Configuration.__init__ = configure_from_environment
