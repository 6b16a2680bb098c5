"""A second cluster, a move and sleep, with keys in secrets and a worker that only SQS wakes."""

from typing import Any

from rig.deployment import API_VARIABLES, INDEX, Deployment
from rig.emulator import gateway_event

OPERATOR_KEY = "the-operator-key"


def open_operator_routes(aws: Deployment) -> None:
    secret = aws.servers.new_secret(OPERATOR_KEY)
    aws.api = aws.function("api", 29, PENSTOCK_OPERATOR_SECRET_ID=secret, **API_VARIABLES)


def operate(aws: Deployment, method: str, path: str, body: object = None, status: int = 200) -> Any:
    return aws.send(gateway_event(method, f"/v1/operator/{path}", OPERATOR_KEY, body), status)


def test_an_upgrade_ends_with_functions_that_have_no_typesense_url(
    aws: Deployment, east: dict[str, Any]
) -> None:
    operate(aws, "GET", "clusters", status=404)
    open_operator_routes(aws)
    aws.call("GET", "/v1/operator/clusters", status=401)
    aws.write(30)
    aws.worker.invoke(aws.messages())

    assert operate(aws, "POST", "clusters", east)["healthy"]
    operate(aws, "POST", "clusters/default/drain", {"to": "east"})
    while (state := operate(aws, "GET", "moves")["moves"][0]["state"]) in ("copying", "switching"):
        aws.worker.invoke(aws.messages())
        assert aws.found() == 30
    assert state == "complete"
    operate(aws, "DELETE", "clusters/default")

    unset = {"TYPESENSE_URL": "", "TYPESENSE_SECRET_ID": ""}
    aws.api, aws.worker = aws.function("api", 29, **unset), aws.function("worker", 60, **unset)
    aws.write(31)
    aws.worker.invoke(aws.messages())
    assert aws.found() == 31


def test_no_other_secret_is_sent_to_a_cluster(aws: Deployment, east: dict[str, Any]) -> None:
    open_operator_routes(aws)
    database = aws.variables["DATABASE_SECRET_ID"]
    for arn in database, database.rsplit("-", 1)[0]:
        refusal = operate(aws, "POST", "clusters", east | {"keySecret": arn}, 409)
        assert "has another use" in refusal["detail"]


def test_a_search_of_a_sleeping_index_wakes_the_worker(aws: Deployment) -> None:
    aws.api = aws.function("api", 29, PENSTOCK_WAKE_WAIT="0.2", **API_VARIABLES)
    aws.write(3)
    aws.worker.invoke(aws.messages())
    job = aws.call("POST", f"{INDEX}/sleep", status=202)["jobId"]
    while aws.call("GET", f"/v1/jobs/{job}")["status"] == "pending":
        aws.worker.invoke(aws.messages())
    assert aws.counts(aws.write(4))["complete"] == 4

    aws.call("POST", f"{INDEX}/search", {"q": "*"}, 503)
    aws.worker.invoke(aws.messages())
    assert aws.found() == 4
