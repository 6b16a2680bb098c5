"""What an operator does by invoking the worker, and the schema versions that code refuses."""

import pytest

from rig.deployment import Deployment
from rig.emulator import sample


def test_nothing_runs_until_the_database_is_migrated(empty: Deployment) -> None:
    assert empty.api.invoke(sample("health"))["statusCode"] == 503
    assert "migrate" in empty.worker.invoke(sample("create-organization"))["errorMessage"]

    assert empty.worker.invoke(sample("migrate"))["applied"][0] == "0001_tenants"
    assert empty.worker.invoke(sample("migrate")) == {"applied": []}
    assert empty.api.invoke(sample("health"))["statusCode"] == 200


def test_both_functions_refuse_a_schema_that_broke_with_them(aws: Deployment) -> None:
    aws.sql("INSERT INTO schema_migrations VALUES (9999, 'later', '', true)")
    aws.postgres.cut()
    assert aws.api.invoke(sample("health"))["statusCode"] == 503
    assert "upgrade Penstock" in aws.worker.invoke(sample("schedule"))["errorMessage"]


def test_organizations_are_listed_and_deleted(aws: Deployment) -> None:
    aws.write(2)
    assert aws.worker.invoke({"task": "backlog"})["backlog"] == 2
    (acme,) = aws.worker.invoke({"task": "listOrganizations"})["organizations"]
    assert acme["name"] == "Acme"

    aws.worker.invoke({"task": "deleteOrganization", "id": acme["id"]})
    assert aws.worker.invoke({"task": "listOrganizations"}) == {"organizations": []}
    aws.call("GET", "/v1/indexes", status=401)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({}, "expected SQS messages"),
        ({"task": "migrat"}, "expected one of `migrate`"),
        ({"task": "migrate", "dryRun": True}, "unknown field `dryRun`"),
        ({"task": "createOrganization"}, "missing field `name`"),
        ({"task": "createOrganization", "name": ""}, "needs a name"),
    ],
)
def test_a_mistyped_task_is_refused(empty: Deployment, event: object, cause: str) -> None:
    assert cause in empty.worker.invoke(event)["errorMessage"]
    assert empty.sql("SELECT to_regclass('schema_migrations')") == [[None]]
