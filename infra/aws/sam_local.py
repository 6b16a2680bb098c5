"""Runs both functions under `sam local`, from an empty database to a searchable document."""

import argparse
import json
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from typing import Any

from rig import containers, servers
from rig.deployment import INDEX, PASSWORD, SCHEMA, kettles
from rig.emulator import HTTP
from rig.process import EVENTS, ROOT, free_port, listens, running
from rig.relay import Relay


class Local:
    def __init__(self, stack: ExitStack, own_image: bool, port: int) -> None:
        network = stack.enter_context(containers.private_network())
        self.servers = stack.enter_context(servers.start())
        self.queue = self.servers.new_queue()
        self.log = self.servers.directory / "start-api.log"
        self.url, self.key = f"http://127.0.0.1:{port}", ""

        def reach(port: int) -> str:
            return f"{network.host}:{stack.enter_context(Relay(port, network.listen)).port}"

        database = self.servers.new_database(PASSWORD)
        url = f"postgres://{database}:{PASSWORD}@{reach(self.servers.postgres_port)}/{database}"
        # The containers reach it over Docker's network, where TLS would be required.
        url += "?sslmode=disable"
        variables = {
            "AWS_ENDPOINT_URL": f"http://{reach(self.servers.aws_port)}",
            "DATABASE_SECRET_ID": self.servers.new_secret(url),
            "TYPESENSE_SECRET_ID": self.servers.new_secret(self.servers.typesense_key),
            "TYPESENSE_URL": f"http://{reach(self.servers.typesense_port)}",
            "PENSTOCK_QUEUE_URL": self.queue,
        }
        file = self.servers.directory / "variables.json"
        file.write_text(json.dumps({"Parameters": variables}))
        self.options = [f"--env-vars={file}", f"--docker-network={network.name}"]
        if own_image:
            self.options += [f"--invoke-image={containers.own_image()}", "--skip-pull-image"]

    def invoke(self, function: str, event: str) -> Any:
        file = (EVENTS / f"{event}.json").relative_to(ROOT)
        print(f"$ sam local invoke {function} --event {file}")
        command = ["sam", "local", "invoke", function, f"--event={file}", *self.options]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        print(done.stdout.strip())
        if done.returncode or not done.stdout.startswith("{") or "errorMessage" in done.stdout:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def start_api(self, stack: ExitStack, port: int) -> None:
        print("$ sam local start-api")
        command = ["sam", "local", "start-api", "--host=127.0.0.1", f"--port={port}"]
        command += ["--warm-containers=LAZY", *self.options]
        stack.enter_context(running(command, self.log, lambda: listens(port), cwd=ROOT))

    def call(self, path: str, body: object, status: int) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"authorization": f"Bearer {self.key}", "content-type": "application/json"}
        request = urllib.request.Request(self.url + path, data, headers)
        try:
            with HTTP.open(request, timeout=600) as response:
                print(f"{request.get_method()} {path}: {response.status}")
                assert response.status == status
                return json.load(response)
        except OSError as error:
            sys.exit(f"{self.log.read_text()}\n{path}: {error}")

    def write_and_find(self) -> None:
        self.call("/v1/indexes", SCHEMA, 201)
        job = self.call(f"{INDEX}/documents:batch", kettles(1), 202)
        assert job["status"] == "pending", job
        # SAM has no SQS poller, so the sample event stands in for the message.
        assert self.servers.receive(self.queue, 20), "the API sent no wake-up"
        assert self.invoke("WorkerFunction", "wake-up") == {"batchItemFailures": []}
        assert self.call(f"/v1/jobs/{job['jobId']}", None, 200)["status"] == "complete"
        (hit,) = self.call(f"{INDEX}/search", {"q": "ketle", "query_by": "title"}, 200)["hits"]
        assert hit["document"] == kettles(1)["documents"][0], hit
        print(f"Searchable: {json.dumps(hit['document'])}")

    def stay(self) -> None:
        print(f"\nexport PENSTOCK_URL={self.url} PENSTOCK_API_KEY={self.key}\n")
        print("Each wake-up now invokes the worker. Ctrl-C stops everything and discards the data.")
        while True:
            if self.servers.receive(self.queue, 1):
                self.invoke("WorkerFunction", "wake-up")


def main() -> None:
    parser = argparse.ArgumentParser("infra/sam-local", description=__doc__)
    parser.add_argument("--stay", action="store_true", help="keep serving afterwards")
    parser.add_argument(
        "--own-image",
        action="store_true",
        help="make a base image from this machine's files, where AWS's cannot be pulled",
    )
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with ExitStack() as stack:
        port = free_port()
        local = Local(stack, arguments.own_image, port)
        assert local.invoke("WorkerFunction", "migrate")["applied"]
        local.key = local.invoke("WorkerFunction", "create-organization")["adminKey"]
        assert local.invoke("ApiFunction", "health")["statusCode"] == 200
        local.start_api(stack, port)
        local.write_and_find()
        if arguments.stay:
            with suppress(KeyboardInterrupt):
                local.stay()


if __name__ == "__main__":
    main()
