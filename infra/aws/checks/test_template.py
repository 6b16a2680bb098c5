"""The template's rules that `sam validate --lint` does not know."""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

import pytest
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

from rig.deployment import INDEX, Deployment
from rig.emulator import bootstrap, settings
from rig.process import ROOT

TEMPLATE = yaml_parse((ROOT / "template.yaml").read_text())
PARAMETERS = TEMPLATE["Parameters"]
RESOURCES = {name: it.get("Properties", {}) for name, it in TEMPLATE["Resources"].items()}
API, WORKER = RESOURCES["ApiFunction"], RESOURCES["WorkerFunction"]
SEARCH = RESOURCES["SearchFunction"]
SCHEDULE = WORKER["Events"]["EveryMinute"]["Properties"]
ALARMS = [name for name, it in TEMPLATE["Resources"].items() if it["Type"].endswith("::Alarm")]
#: The alarms on metrics that the functions publish themselves.
OWN_ALARMS = [name for name in ALARMS if RESOURCES[name]["Namespace"] == "Penstock"]


def test_the_queue_outwaits_the_worker() -> None:
    queue = RESOURCES["WakeQueue"]
    assert queue["VisibilityTimeout"] >= 6 * WORKER["Timeout"]
    receives = queue["RedrivePolicy"]["maxReceiveCount"]
    assert receives >= 5
    assert receives * queue["VisibilityTimeout"] < queue["MessageRetentionPeriod"]
    assert queue["MessageRetentionPeriod"] < RESOURCES["DeadLetterQueue"]["MessageRetentionPeriod"]


def test_sqs_takes_partial_answers_and_a_concurrency_that_aws_allows() -> None:
    source = WORKER["Events"]["WakeUps"]["Properties"]
    assert source["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert source["BatchSize"] <= 10 and "MaximumBatchingWindowInSeconds" not in source
    limit = PARAMETERS[source["ScalingConfig"]["MaximumConcurrency"]["Ref"]]
    assert 2 <= limit["MinValue"] <= limit["Default"] <= limit["MaxValue"] <= 1000
    # A throttled message counts as a failed one, and a throttled schedule reports no age.
    assert "ReservedConcurrentExecutions" not in WORKER
    assert WORKER.get("RecursiveLoop", "Terminate") == "Terminate"


def test_the_schedule_runs_each_minute_and_does_not_pile_up() -> None:
    assert PARAMETERS[SCHEDULE["ScheduleExpression"]["Ref"]]["Default"] == "rate(1 minute)"
    assert WORKER["Timeout"] <= 60
    assert WORKER["EventInvokeConfig"]["MaximumRetryAttempts"] == 0
    assert SCHEDULE["RetryPolicy"]["MaximumRetryAttempts"] == 0


def test_the_api_has_the_default_stage_and_route() -> None:
    assert "StageName" not in RESOURCES["HttpApi"]
    assert [list(event["Properties"]) for event in API["Events"].values()] == [["ApiId"]]
    # Longer than a request's deadline, and shorter than the gateway's timeout.
    assert 25 < API["Timeout"] == SEARCH["Timeout"] < 30


def test_every_documented_search_has_the_function_for_searches() -> None:
    routed = {event["Properties"]["Path"] for event in SEARCH["Events"].values()}
    paths = json.loads((ROOT / "docs/openapi.json").read_text())["paths"]
    searches = {path for path in paths if path.endswith("search")}
    assert len(searches) == 4
    assert {path for path in routed if not path.startswith("/api/v1/")} == searches
    assert SEARCH["Role"] == API["Role"]


def test_the_stage_is_throttled() -> None:
    limits = deployed()["HttpApiApiGatewayDefaultStage"]["DefaultRouteSettings"]
    for name in "ThrottlingRateLimit", "ThrottlingBurstLimit":
        limit = PARAMETERS[limits[name]["Ref"]]
        # 0 would refuse every request, and an account's own limit is 10,000 a second.
        assert 1 <= limit["MinValue"] <= limit["Default"] <= 1000


def deployed() -> dict[str, Any]:
    """The properties of the resources that SAM makes of the template."""
    template = copy.deepcopy(TEMPLATE)
    for resource in template["Resources"].values():
        for name in {"CodeUri", "ContentUri"} & set(resource.get("Properties", {})):
            resource["Properties"][name] = "s3://bucket/key"
    resources = Translator({}, Parser()).translate(template, {})["Resources"]
    return {name: resource.get("Properties", {}) for name, resource in resources.items()}


def test_no_resource_has_a_name_that_a_second_stack_would_share() -> None:
    names = {
        f"{resource}.{key}": json.dumps(value)
        for resource, properties in deployed().items()
        for key, value in properties.items()
        # These two name a metric, and a stage inside the stack's own API.
        if key.endswith("Name") and key not in ("MetricName", "StageName")
    }
    assert "ApiLogs.LogGroupName" in names
    own = re.compile(r'AWS::StackName|"Ref": "(Api|Search|Worker)Function"')
    assert {key: name for key, name in names.items() if not own.search(name)} == {}


def statements(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        yield from [node] if "Effect" in node else statements(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from statements(child)


def test_the_roles_name_every_action_and_resource() -> None:
    assert "Role" in API and "Role" in WORKER
    grants = [it for it in statements(RESOURCES) if it["Effect"] == "Allow" and "Resource" in it]
    assert grants
    for grant in grants:
        assert "*" not in json.dumps(grant["Action"])
        for_vpc = all(action.startswith("ec2:") for action in grant["Action"])
        assert for_vpc or "*" not in json.dumps(grant["Resource"])
    for role in "ApiRole", "WorkerRole":
        assert "arn:" not in json.dumps(RESOURCES[role]["ManagedPolicyArns"])
    for function in API, WORKER:
        assert "RetentionInDays" in RESOURCES[function["LoggingConfig"]["LogGroup"]["Ref"]]


def test_every_alarm_notifies_and_silence_raises_the_lag_alarm() -> None:
    assert {"LagAlarm", "DeadLetterAlarm", "ServerErrorAlarm", "WorkerErrorAlarm"} <= set(ALARMS)
    for name in ALARMS:
        assert RESOURCES[name]["AlarmActions"] == [{"Ref": "AlarmTopic"}]
        assert f"## {name}" in (ROOT / "docs/operations.md").read_text()
    lag = RESOURCES["LagAlarm"]
    assert PARAMETERS[lag["Threshold"]["Ref"]]["Default"] == 300
    assert lag["TreatMissingData"] == "breaching"
    assert lag["EvaluationPeriods"] >= 3
    errors = RESOURCES["WorkerErrorAlarm"]
    assert (errors["Namespace"], errors["MetricName"]) == ("AWS/Lambda", "Errors")
    assert errors["Dimensions"] == [{"Name": "FunctionName", "Value": {"Ref": "WorkerFunction"}}]


def test_an_alarm_on_the_scheduled_run_has_the_schedules_period() -> None:
    def resolve(value: Any, schedule: str) -> Any:
        if not isinstance(value, dict):
            return value
        condition, then, otherwise = value["Fn::If"]
        parameter, expected = TEMPLATE["Conditions"][condition]["Fn::Equals"]
        assert parameter == SCHEDULE["ScheduleExpression"]
        return resolve(then if schedule == expected else otherwise, schedule)

    seconds = {"rate(1 minute)": 60, "rate(15 minutes)": 900, "rate(1 hour)": 3600}
    for schedule in PARAMETERS["WorkerSchedule"]["AllowedValues"]:
        for name in *OWN_ALARMS, "WorkerErrorAlarm":
            assert resolve(RESOURCES[name]["Period"], schedule) == seconds[schedule]


@pytest.mark.parametrize("name", ["ApiFunction", "SearchFunction", "WorkerFunction"])
def test_a_function_reads_every_variable_that_the_template_sets(name: str) -> None:
    binary = TEMPLATE["Resources"][name]["Metadata"]["BuildProperties"]["Binary"]
    # The SDK and glibc read these two.
    read = set(settings(binary)) | {"AWS_ENDPOINT_URL", "MALLOC_MMAP_THRESHOLD_"}
    for section in TEMPLATE["Globals"]["Function"], RESOURCES[name]:
        assert set(section["Environment"]["Variables"]) <= read


@pytest.mark.parametrize("name", ["api", "worker"])
def test_a_bootstrap_needs_no_newer_glibc_than_amazon_linux_2023_has(name: str) -> None:
    versions = re.findall(rb"GLIBC_2\.(\d+)", bootstrap(name).read_bytes())
    assert max(map(int, versions)) <= 34


def test_the_alarm_and_the_dashboard_watch_what_the_functions_publish(aws: Deployment) -> None:
    aws.write(1)
    aws.call("POST", f"{INDEX}/documents:batch", {"documents": [{"id": "untitled"}]}, 202)
    worker = aws.function("worker", WORKER["Timeout"])
    assert worker.invoke(json.loads(SCHEDULE["Input"]))["turns"]
    published = {
        (directive["Namespace"], metric["Name"], dimension, line[dimension])
        for line in aws.api.lines() + worker.lines()
        for directive in line.get("_aws", {}).get("CloudWatchMetrics", [])
        for metric in directive["Metrics"]
        for (dimension,) in directive["Dimensions"]
    }

    stack = TEMPLATE["Globals"]["Function"]["Environment"]["Variables"]["PENSTOCK_DEPLOYMENT"]
    assert stack == {"Ref": "AWS::StackName"}
    assert "WrongClusterAlarm" in OWN_ALARMS
    for name in OWN_ALARMS:
        alarm = RESOURCES[name]
        (dimension,) = alarm["Dimensions"]
        assert dimension["Value"] == stack
        assert (alarm["Namespace"], alarm["MetricName"], dimension["Name"], "checked") in published

    body = RESOURCES["Dashboard"]["DashboardBody"]["Fn::Sub"]
    body = re.sub(r"\$\{.*?}", "1", body.replace("${AWS::StackName}", "checked"))
    widgets = [widget["properties"] for widget in json.loads(body)["widgets"]]
    shown = [tuple(metric) for widget in widgets for metric in widget.get("metrics", [])]
    assert {metric for metric in shown if metric[0] == "Penstock"} == published
