"""The API does what its OpenAPI description says, whatever Schemathesis sends."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from dev import ROOT, Tenant

# These would take away the index or the key that the other operations need.
LAST = "deleteIndex|revokeKey"


class Fuzz(unittest.TestCase):
    def test_the_description_is_valid(self) -> None:
        subprocess.run(["openapi-spec-validator", ROOT / "docs/openapi.json"], check=True)

    def test_no_request_draws_an_answer_that_is_not_described(self) -> None:
        tenant = Tenant()
        tenant.create_index("sample", [{"id": "oar-1", "name": "Copper kettle", "price": 64.5}])
        command = [
            *("schemathesis", "--config-file", str(Path(__file__).with_name("schemathesis.toml"))),
            *("run", f"{tenant.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {tenant.key}"),
            *("--seed", os.environ.get("FUZZ_SEED", "1")),
            *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "10")),
        ]
        for choice in ("--exclude-operation-id-regex", "--include-operation-id-regex"):
            with tempfile.TemporaryDirectory() as scratch:
                ran = subprocess.run([*command, choice, LAST], cwd=scratch)
            self.assertEqual(ran.returncode, 0)
