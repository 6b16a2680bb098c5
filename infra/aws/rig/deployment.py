"""One deployment: a database, secrets and a queue of its own, each reached through a relay."""

import json
import os
from contextlib import ExitStack
from typing import Any

from rig.emulator import Function, emulate, gateway_event, sample
from rig.relay import Relay
from rig.servers import Servers

PASSWORD = "first-password"
#: The API function's variables, as the template sets them.
API_VARIABLES = {"DATABASE_POOL_SIZE": "1", "MALLOC_MMAP_THRESHOLD_": "524288"}
INDEX = "/v1/indexes/products"
SCHEMA = {"slug": "products", "fields": [{"name": "title", "type": "string"}]}


def kettles(count: int) -> dict[str, Any]:
    return {"documents": [{"id": f"k{n}", "title": f"Copper kettle {n}"} for n in range(count)]}


class Deployment:
    def __init__(self, servers: Servers, stack: ExitStack) -> None:
        self.servers, self.stack = servers, stack
        self.database = servers.new_database(PASSWORD)
        self.postgres = stack.enter_context(Relay(servers.postgres_port))
        self.typesense = stack.enter_context(Relay(servers.typesense_port))
        self.sqs = stack.enter_context(Relay(servers.aws_port))
        self.queue = servers.new_queue()
        self.key = ""
        url = f"postgres://{self.database}:{PASSWORD}@{self.address()}"
        self.variables = {
            name: os.environ[name]
            for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION")
        } | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{servers.aws_port}",
            "AWS_ENDPOINT_URL_SQS": f"http://127.0.0.1:{self.sqs.port}",
            "DATABASE_SECRET_ID": servers.new_secret(url),
            "TYPESENSE_SECRET_ID": servers.new_secret(servers.typesense_key),
            "TYPESENSE_URL": f"http://127.0.0.1:{self.typesense.port}",
            "PENSTOCK_QUEUE_URL": self.queue,
            "PENSTOCK_DEPLOYMENT": "checked",
        }
        self.api = self.function("api", timeout=29, **API_VARIABLES)
        self.worker = self.function("worker")

    def address(self) -> str:
        return f"127.0.0.1:{self.postgres.port}/{self.database}"

    def function(self, name: str, timeout: int = 60, **variables: str) -> Function:
        """Starts an emulator for a function, whose process starts at its first invocation."""
        variables = self.variables | variables | {"AWS_LAMBDA_FUNCTION_TIMEOUT": str(timeout)}
        return self.stack.enter_context(emulate(name, variables, self.servers.directory))

    def set_up(self) -> None:
        assert self.worker.invoke(sample("migrate"))["applied"]
        self.key = self.worker.invoke(sample("create-organization"))["adminKey"]
        self.call("POST", "/v1/indexes", SCHEMA, 201)
        # Leaves no work and no message, so that a test sees only its own.
        self.worker.invoke(sample("schedule"))
        self.servers.receive(self.queue, 0)

    def set_secret(self, variable: str, value: object) -> None:
        text = value if isinstance(value, str) else json.dumps(value)
        self.servers.secrets.put_secret_value(SecretId=self.variables[variable], SecretString=text)

    def sql(self, statement: str) -> Any:
        return self.servers.sql(statement, self.database)

    def send(self, event: object, status: int) -> Any:
        answer = self.api.invoke(event)
        assert answer.get("statusCode") == status, answer
        return json.loads(answer["body"])

    def call(self, method: str, target: str, body: object = None, status: int = 200) -> Any:
        return self.send(gateway_event(method, target, self.key, body), status)

    def write(self, count: int) -> str:
        return str(self.call("POST", f"{INDEX}/documents:batch", kettles(count), 202)["jobId"])

    def counts(self, job: str) -> Any:
        return self.call("GET", f"/v1/jobs/{job}")["counts"]

    def found(self) -> int:
        query = {"q": "kettle", "query_by": "title"}
        return int(self.call("POST", f"{INDEX}/search", query)["found"])

    def messages(self) -> Any:
        event = self.servers.receive(self.queue, 20)
        assert event, "no message arrived"
        return event

    def waiting(self) -> int:
        """Messages on the queue, delayed ones included."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesDelayed"]
        answer = self.servers.sqs.get_queue_attributes(QueueUrl=self.queue, AttributeNames=names)
        return sum(int(count) for count in answer["Attributes"].values())
