"""Secrets Manager: the shapes of a secret, and its rotation."""

import pg8000.native
import pytest

from rig.deployment import INDEX, PASSWORD, Deployment
from rig.emulator import sample
from rig.process import eventually

AWKWARD = "p@ss:w/rd?#%41 &sslmode=é'\"+"


def test_a_rotated_password_is_read_again(aws: Deployment) -> None:
    aws.sql(f"ALTER USER {aws.database} PASSWORD 'second'")
    aws.set_secret("DATABASE_SECRET_ID", f"postgres://{aws.database}:second@{aws.address()}\n")
    processes = [aws.api.pid(), aws.worker.pid()]
    aws.postgres.cut()

    aws.write(1)
    aws.worker.invoke(aws.messages())
    assert aws.found() == 1
    assert [aws.api.pid(), aws.worker.pid()] == processes


def test_warm_instances_follow_the_secret_to_a_new_address(aws: Deployment) -> None:
    processes = [aws.api.pid(), aws.worker.pid()]
    moved = f"127.0.0.1:{aws.servers.postgres_port}/{aws.database}"
    aws.set_secret("DATABASE_SECRET_ID", f"postgres://{aws.database}:{PASSWORD}@{moved}")
    aws.postgres.refusing = True
    aws.postgres.cut()

    # The first call may still get a pooled connection that it does not know is closed.
    eventually(lambda: aws.api.invoke(sample("health"))["statusCode"] == 200, "the API has moved")
    job = aws.write(1)

    def complete() -> bool:
        aws.worker.invoke(sample("wake-up"))
        return bool(aws.counts(job)["complete"])

    eventually(complete, "the worker has moved")
    assert [aws.api.pid(), aws.worker.pid()] == processes


def test_an_address_applies_to_a_url_too(empty: Deployment) -> None:
    url = f"postgres://{empty.database}:{PASSWORD}@127.0.0.1:{empty.postgres.port}/absent"
    empty.set_secret("DATABASE_SECRET_ID", url)
    worker = empty.function("worker", DATABASE_ADDRESS=empty.address())
    assert worker.invoke(sample("migrate"))["applied"]
    assert empty.sql("SELECT to_regclass('documents') IS NOT NULL") == [[True]]


def test_a_refused_typesense_key_is_read_again_and_fails_no_write(aws: Deployment) -> None:
    aws.set_secret("TYPESENSE_SECRET_ID", "revoked")
    worker = aws.function("worker")
    job = aws.write(1)
    worker.invoke(aws.messages())
    assert aws.counts(job)["pending"] == 1
    aws.call("POST", f"{INDEX}/search", {"q": "*"}, 503)

    aws.set_secret("TYPESENSE_SECRET_ID", {"apiKey": aws.servers.typesense_key})
    worker.invoke(aws.messages())
    assert (aws.counts(job)["complete"], aws.found()) == (1, 1)


def test_a_secret_that_rds_manages_works_with_an_address(empty: Deployment) -> None:
    empty.sql(f"ALTER USER {empty.database} PASSWORD {pg8000.native.literal(AWKWARD)}")
    empty.set_secret("DATABASE_SECRET_ID", {"username": empty.database, "password": AWKWARD})
    assert "set DatabaseAddress" in empty.worker.invoke(sample("migrate"))["errorMessage"]

    worker = empty.function("worker", DATABASE_ADDRESS=f"{empty.address()}?sslmode=disable")
    assert worker.invoke(sample("migrate"))["applied"]


def test_a_json_secret_names_its_own_server_and_insists_on_tls(empty: Deployment) -> None:
    login = {"username": empty.database, "password": PASSWORD, "dbname": empty.database}
    server = {"engine": "postgres", "host": "127.0.0.1", "port": empty.postgres.port}
    empty.set_secret("DATABASE_SECRET_ID", login | server)
    assert "does not support TLS" in empty.worker.invoke(sample("migrate"))["errorMessage"]


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        ('{"password": "hunter2"', "bad JSON"),
        ('{"password": "hunter2"}', 'has no "username"'),
        ('{"username": "me", "password": "hunter2", "host": "127.0.0.1"}', "names no database"),
        ("hunter2", "the database URL cannot be read"),
        ("postgres://me:hunter2@127.0.0.1:port/db", "the database URL cannot be read"),
    ],
)
def test_a_bad_secret_is_explained_and_not_quoted(
    empty: Deployment, secret: str, cause: str
) -> None:
    empty.set_secret("DATABASE_SECRET_ID", secret)
    message = empty.worker.invoke(sample("migrate"))["errorMessage"]
    assert cause in message
    assert "hunter2" not in message + empty.worker.log.read_text()

    url = f"postgres://{empty.database}:{PASSWORD}@{empty.address()}"
    empty.set_secret("DATABASE_SECRET_ID", url)
    assert empty.worker.invoke(sample("migrate"))["applied"]


def test_a_missing_secret_is_named(empty: Deployment) -> None:
    answer = empty.function("worker", DATABASE_SECRET_ID="absent").invoke(sample("migrate"))
    assert "cannot use the secret absent" in answer["errorMessage"]
    assert "ResourceNotFoundException" in answer["errorMessage"]
