"""One `penstock dev` for most of the checks, and an organization of its own for each."""

import atexit
import json
import os
import shutil
import signal
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from pg8000.native import Connection

ROOT = Path(__file__).parents[2]
OURS = ("PENSTOCK_", "DATABASE_", "TYPESENSE_URL", "TYPESENSE_API", "EMBEDDINGS_")
OPERATOR_KEY = "the-operator-key-of-these-checks"


@cache
def environment() -> dict[str, str]:
    """Starts the shared server on first use, and gives the variables that reach it."""
    return start_dev()


def start_dev(**variables: str) -> dict[str, str]:
    """Starts a server with these variables, and gives those that reach it."""
    home = Path(tempfile.mkdtemp(prefix="penstock-web-"))
    atexit.register(shutil.rmtree, home)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    inherited |= {"PENSTOCK_OPERATOR_KEY": OPERATOR_KEY, "PENSTOCK_WEBHOOK_ALLOW": "127.0.0.1/32"}
    inherited |= variables
    command = [os.environ["PENSTOCK_BIN"], "dev", "--listen", "127.0.0.1:0"]
    server = subprocess.Popen(command, cwd=home, env=inherited, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    atexit.register(server.send_signal, signal.SIGINT)
    assert server.stdout and any("Ctrl-C" in line for line in server.stdout), "dev did not start"
    lines = (home / ".penstock/env").read_text().splitlines()
    return inherited | dict(line.split("=", 1) for line in lines)


def penstock(*arguments: str, server: dict[str, str] | None = None) -> str:
    command = [os.environ["PENSTOCK_BIN"], *arguments]
    return subprocess.check_output(command, env=server or environment(), text=True)


class Tenant:
    def __init__(
        self, *options: str, name: str = "shop", server: dict[str, str] | None = None
    ) -> None:
        self.server = server or environment()
        self.url = self.server["PENSTOCK_URL"]
        created = json.loads(penstock("org", "create", name, "--json", *options, server=server))
        self.id: str = created["id"]
        self.key: str = created["adminKey"]

    def call(self, method: str, path: str, body: Any = None, key: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {key or self.key}"}
        with urlopen(Request(f"{self.url}/v1/{path}", data, headers, method=method)) as response:
            return json.loads(response.read() or "null")

    def finish(self, path: str, body: Any, method: str = "POST") -> Any:
        """Starts a job, and gives it once it has ended."""
        job = self.call(method, path, body)
        for _ in range(6):
            job = self.call("GET", f"jobs/{job['jobId']}?wait=20")
            if job["status"] != "pending":
                return job
        raise TimeoutError(job)

    def create_index(self, slug: str, documents: list[dict[str, Any]]) -> None:
        fields = [{"name": "name", "type": "string"}, {"name": "price", "type": "float"}]
        self.call("POST", "indexes", {"slug": slug, "fields": fields})
        self.finish(f"indexes/{slug}/documents:batch", {"documents": documents})

    def hold_worker(self, slug: str, held: bool) -> None:
        """Puts the index in the pause that follows an outage, or ends that pause."""
        address = urlsplit(self.server["DATABASE_URL"])
        with Connection(
            address.username, address.hostname, port=address.port, password=address.password
        ) as database:
            database.run(
                "WITH paused AS (UPDATE leases SET token = NULL, locked_by = NULL,"
                " available_at = :until WHERE index_id = :index)"
                " UPDATE schedule SET in_line = false, due_at = :until WHERE index_id = :index",
                until="2999-01-01" if held else "2000-01-01",
                index=self.call("GET", f"indexes/{slug}")["id"].removeprefix("idx_"),
            )
