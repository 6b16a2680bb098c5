"""The API does what its OpenAPI description says, whatever Schemathesis sends."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from dev import OPERATOR_KEY, ROOT, Tenant, start_dev

# These would take away the index or the key that the other operations need.
LAST = "deleteIndex|revokeKey"


class Fuzz(unittest.TestCase):
    def test_the_description_is_valid(self) -> None:
        subprocess.run(["openapi-spec-validator", ROOT / "docs/openapi.json"], check=True)

    def test_no_request_draws_an_answer_that_is_not_described(self) -> None:
        tenant = Tenant()
        tenant.create_index("sample", [{"id": "oar-1", "name": "Copper kettle", "price": 64.5}])
        # A webhook's address is left out, since the server would call whatever host was made up.
        self.fuzz(tenant.url, tenant.key, "--exclude-operation-id-regex", f"{LAST}|createWebhook")
        self.fuzz(tenant.url, tenant.key, "--include-operation-id-regex", LAST)

    def test_nor_does_a_request_of_the_operator(self) -> None:
        # A cluster's address is left out, since the server would call whatever host was made up.
        choices = ["--include-path-regex", "^/v1/operator/"]
        choices += ["--exclude-operation-id-regex", "addCluster|changeCluster"]
        self.fuzz(start_dev()["PENSTOCK_URL"], OPERATOR_KEY, *choices)

    def fuzz(self, url: str, key: str, *choices: str) -> None:
        command = [
            *("schemathesis", "--config-file", str(Path(__file__).with_name("schemathesis.toml"))),
            *("run", f"{url}/openapi.json"),
            *("--header", f"Authorization: Bearer {key}"),
            *("--seed", os.environ.get("FUZZ_SEED", "1")),
            *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "10")),
        ]
        with tempfile.TemporaryDirectory() as scratch:
            self.assertEqual(subprocess.run([*command, *choices], cwd=scratch).returncode, 0)
