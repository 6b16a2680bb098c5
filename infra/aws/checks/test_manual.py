"""docs/operations.md says what the functions do."""

import json
import re

import pytest

from rig.deployment import Deployment
from rig.emulator import settings
from rig.process import ROOT

MANUAL = (ROOT / "docs/operations.md").read_text()


@pytest.mark.parametrize("name", ["api", "worker"])
def test_every_setting_is_in_the_table_with_its_default(name: str) -> None:
    table = dict(re.findall(r"^\| `([A-Z_]+)` \| ?([^|]*?) \|", MANUAL, re.MULTILINE))
    read = settings(name)
    assert "DATABASE_POOL_SIZE" in read
    assert {variable: table.get(variable) for variable in read} == read


def test_every_task_is_listed_and_runs_as_printed(aws: Deployment) -> None:
    (acme,) = aws.worker.invoke({"task": "listOrganizations"})["organizations"]
    printed = re.findall(r'\| `(\{"task".*?)`', MANUAL.replace("ORGANIZATION", acme["id"]))
    events = {event["task"]: event for event in map(json.loads, printed)}
    known = aws.worker.invoke({"task": ""})["errorMessage"]
    assert set(events) == set(re.findall(r"`(\w+)`", known))

    plan, unused_plan, delete = map(events.pop, ["setPlan", "deletePlan", "deleteOrganization"])
    for event in plan, unused_plan, plan, *events.values(), delete:
        assert "errorMessage" not in aws.worker.invoke(event), event
