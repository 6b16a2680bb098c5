"""From an API Gateway event to a searchable document."""

import gzip
import json
import re

import pytest

from rig.deployment import INDEX, PASSWORD, Deployment, kettles
from rig.emulator import gateway_event, sample
from rig.pgbouncer import pgbouncer
from rig.process import eventually

NO_FAILURES: dict[str, list[object]] = {"batchItemFailures": []}


def test_a_write_wakes_the_worker_and_becomes_searchable(aws: Deployment) -> None:
    job = aws.write(3)
    assert (aws.counts(job)["pending"], aws.found()) == (3, 0)

    assert aws.worker.invoke(aws.messages()) == NO_FAILURES
    assert (aws.counts(job)["complete"], aws.found()) == (3, 3)
    assert aws.waiting() == 0


def test_the_schedule_makes_up_for_a_lost_message(aws: Deployment) -> None:
    job = aws.write(3)
    aws.messages()
    aws.sql("UPDATE outbox SET queued_at = queued_at - interval '400 seconds'")
    aws.sql("UPDATE outbox SET due_at = due_at - interval '400 seconds'")

    aws.worker.invoke(sample("schedule"))
    assert (aws.counts(job)["complete"], aws.found()) == (3, 3)
    aws.worker.invoke(sample("schedule"))
    # Zeros are reported too, or an idle deployment would look dead.
    assert aws.worker.metric("Backlog") == [0, 3, 0]
    before, behind, after = aws.worker.metric("OldestOutboxAge")
    assert (before, after) == (0, 0) and 400 <= behind < 500


def test_logs_and_metrics_follow_a_job_and_hold_no_secret(aws: Deployment) -> None:
    body = {"documents": [*kettles(2)["documents"], {"id": "untitled"}]}
    job = aws.call("POST", f"{INDEX}/documents:batch", body, 202)["jobId"]
    aws.worker.invoke(aws.messages())

    assert (aws.api.metric("Accepted"), aws.api.metric("Failed")) == ([2], [1])
    assert aws.worker.metric("Projected") == [2]
    (accepted,) = [line for line in aws.api.lines() if line.get("job_id") == job]
    (settled,) = [line for line in aws.worker.lines() if job in line.get("job_ids", "")]
    for function, line in (aws.api, accepted), (aws.worker, settled):
        log = function.log.read_text()
        assert f"END RequestId: {line['request_id']}" in log
        assert not [it for it in (aws.key, PASSWORD, aws.servers.typesense_key) if it in log]


def test_a_compressed_body_passes_the_gateway(aws: Deployment) -> None:
    body = gzip.compress(json.dumps(kettles(5)).encode())
    event = gateway_event("POST", f"{INDEX}/documents:batch", aws.key, body)
    event["headers"] |= {"content-encoding": "gzip", "content-type": "application/octet-stream"}
    job = aws.send(event, 202)
    assert job["counts"]["pending"] == 5
    assert job["links"]["self"] == f"https://api.example.com/v1/jobs/{job['jobId']}"


def test_tenants_cannot_read_the_metrics_route(aws: Deployment) -> None:
    aws.call("GET", "/metrics", status=404)


def use_every_kind_of_write(aws: Deployment) -> None:
    aws.write(300)
    aws.call("PATCH", f"{INDEX}/documents/k0", {"title": "Teapot"}, 202)
    aws.call("DELETE", f"{INDEX}/documents/k1", status=202)
    assert aws.worker.invoke(sample("wake-up")) == NO_FAILURES
    assert aws.found() == 298

    def finish(path: str, body: object) -> None:
        job = aws.call("POST", path, body, 202)["jobId"]

        def complete() -> bool:
            assert aws.worker.invoke(sample("wake-up")) == NO_FAILURES
            return bool(aws.call("GET", f"/v1/jobs/{job}")["status"] == "complete")

        eventually(complete, path)

    finish(f"{INDEX}/reindex", {})
    finish(f"{INDEX}/audit", {})
    sync = aws.call("POST", f"{INDEX}/syncs", {}, 201)["syncId"]
    finish(f"{INDEX}/documents:batch?sync={sync}", kettles(290))
    finish(f"/v1/syncs/{sync}/commit", {})
    assert aws.found() == 290
    assert "turns" in aws.worker.invoke(sample("schedule"))


def test_it_all_passes_through_pgbouncer(empty: Deployment) -> None:
    with pgbouncer(empty.servers.postgres_port, empty.database, PASSWORD) as port:
        empty.postgres.target = port
        empty.set_up()
        use_every_kind_of_write(empty)
        assert [it for it in empty.worker.lines() if it.get("level") in ("WARN", "ERROR")] == []


PINS = re.compile(
    r"^(SET|RESET|PREPARE|EXECUTE|DEALLOCATE|DISCARD|DECLARE|LISTEN|LOAD|LOCK)\b"
    r"|\bCREATE TEMP|\b(set_config|nextval|setval|pg_(try_)?advisory_lock\w*)\(",
    re.IGNORECASE,
)


def test_no_statement_would_pin_rds_proxy(aws: Deployment) -> None:
    log = aws.servers.directory / "postgres/log"
    aws.sql(f"ALTER ROLE {aws.database} SET log_statement = 'all'")
    start = log.stat().st_size
    aws.api, aws.worker = aws.function("api"), aws.function("worker")
    use_every_kind_of_write(aws)

    entry = r"LOG:  (?:statement|execute (\S+)): (.*(?:\n\t.*)*)"
    statements = re.findall(entry, log.read_bytes()[start:].decode())
    assert any("SELECT enqueue(" in text for _, text in statements)
    assert {name for name, _ in statements} <= {"", "<unnamed>"}
    assert [text for _, text in statements if PINS.search(text.strip()) or len(text) > 16000] == []


@pytest.mark.parametrize("fault", ["silent", "refusing"])
def test_writes_succeed_without_sqs_and_stop_trying_it(aws: Deployment, fault: str) -> None:
    setattr(aws.sqs, fault, True)
    aws.sqs.cut()
    aws.api = aws.function("api")
    for count in range(1, 6):
        aws.write(count)

    warnings = aws.api.logged("a wake-up was not sent")
    assert [warning["failures"] for warning in warnings] == [1, 2]
    assert fault != "silent" or "no answer in 250 ms" in warnings[0]["error"]
    aws.worker.invoke(sample("schedule"))
    assert aws.found() == 5


@pytest.mark.parametrize("title", ["Kettle", None])
def test_the_largest_batch_fits_in_128_megabytes(aws: Deployment, title: str | None) -> None:
    documents = [{"id": f"k{n}", "title": title, "notes": "n" * 6650} for n in range(5000)]
    body = gzip.compress(json.dumps({"documents": documents}).encode(), 1)
    event = gateway_event("POST", f"{INDEX}/documents:batch", aws.key, body)
    event["headers"]["content-encoding"] = "gzip"
    job = aws.send(event, 202)["jobId"]
    aws.worker.invoke(sample("wake-up"))

    assert aws.counts(job)["complete" if title else "failed"] == 5000
    table = "documents" if title else "dead_letters"
    assert aws.sql(f"SELECT count(*) FROM {table}") == [[5000]]
    assert max(aws.api.peak_megabytes(), aws.worker.peak_megabytes()) < 128
