"""Real PostgreSQL and Typesense, with moto as SQS and Secrets Manager."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
import pg8000.native

from rig.process import free_port, listens, running


def unique_name() -> str:
    return f"penstock_{uuid.uuid4().hex[:12]}"


@dataclass
class Servers:
    directory: Path
    postgres_port: int
    postgres_password: str
    typesense_port: int
    typesense_key: str
    aws_port: int

    def sql(self, statement: str, database: str = "postgres") -> Any:
        login = {"password": self.postgres_password, "port": self.postgres_port}
        connection = pg8000.native.Connection("postgres", "127.0.0.1", database, **login)
        with closing(connection):
            return connection.run(statement)

    def new_database(self, password: str) -> str:
        """Creates a database whose owner has its name and, as on RDS, is not a superuser."""
        name = unique_name()
        self.sql(f"CREATE USER {name} PASSWORD {pg8000.native.literal(password)}")
        self.sql(f"CREATE DATABASE {name} OWNER {name}")
        return name

    def new_secret(self, text: str) -> str:
        return str(self.secrets.create_secret(Name=unique_name(), SecretString=text)["ARN"])

    def new_queue(self) -> str:
        return str(self.sqs.create_queue(QueueName=unique_name())["QueueUrl"])

    def receive(self, queue: str, seconds: int) -> dict[str, Any] | None:
        """Takes messages as Lambda's poller does, and makes an event of them."""
        answer = self.sqs.receive_message(
            QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=seconds
        )
        records = []
        for message in answer.get("Messages", []):
            self.sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
            record = {"messageId": message["MessageId"], "body": message["Body"]}
            records.append(record | {"eventSource": "aws:sqs"})
        return {"Records": records} if records else None

    @cached_property
    def sqs(self) -> Any:
        return boto3.client("sqs", endpoint_url=f"http://127.0.0.1:{self.aws_port}")

    @cached_property
    def secrets(self) -> Any:
        return boto3.client("secretsmanager", endpoint_url=f"http://127.0.0.1:{self.aws_port}")


@contextmanager
def dev() -> Iterator[tuple[Path, dict[str, str]]]:
    """Runs `penstock dev`, and gives its directory and the variables that reach its servers."""
    with tempfile.TemporaryDirectory(prefix="penstock-aws-") as name:
        directory, env = Path(name), Path(name, "env")
        command = [os.environ["PENSTOCK_BIN"], "dev", f"--dir={directory}", "--listen=127.0.0.1:0"]
        with running(command, directory / "dev.log", env.exists):
            yield directory, dict(line.split("=", 1) for line in env.read_text().splitlines())


@contextmanager
def start() -> Iterator[Servers]:
    """Starts the servers. The functions get their own databases, which `dev`'s worker ignores."""
    with ExitStack() as stack:
        (directory, variables), port = stack.enter_context(dev()), free_port()
        moto = ["moto_server", "--host", "127.0.0.1", "--port", str(port)]
        stack.enter_context(running(moto, directory / "moto.log", lambda: listens(port)))

        postgres, typesense = (urlsplit(variables[f"{it}_URL"]) for it in ("DATABASE", "TYPESENSE"))
        assert postgres.port and postgres.password and typesense.port
        key = variables["TYPESENSE_API_KEY"]
        yield Servers(directory, postgres.port, postgres.password, typesense.port, key, port)
