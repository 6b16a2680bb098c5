"""docs/operations.md and docs/operator.md say what the functions do."""

import json
import re
from typing import Any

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


def test_every_task_is_listed_and_runs_as_printed(aws: Deployment, east: dict[str, Any]) -> None:
    (acme,) = aws.worker.invoke({"task": "listOrganizations"})["organizations"]
    page = (ROOT / "docs/operator.md").read_text().replace('"ID"', json.dumps(acme["id"]))
    page = page.replace('"URL"', json.dumps(east["urls"][0]))
    page = page.replace('"ARN"', json.dumps(east["keySecret"]))
    events = {it["task"]: it for it in map(json.loads, re.findall(r'\| `(\{"task".*?)`', page))}
    known = aws.worker.invoke({"task": ""})["errorMessage"]
    assert set(events) == set(re.findall(r"`(\w+)`", known))

    first = ["setPlan", "deletePlan", "setPlan", "addCluster", "removeCluster", "addCluster"]
    first += ["drainCluster", "cancelDrain", "moveOrganization", "cancelMove"]
    last = ["deleteOrganization"]
    for task in *first, *(task for task in events if task not in first + last), *last:
        assert "errorMessage" not in aws.worker.invoke(events[task]), task
