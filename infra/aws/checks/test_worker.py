"""The worker within Lambda's limits: deadlines, chained wake-ups, batches and freezes."""

import itertools
import json
import os
import signal
import time
from typing import Any

from rig.deployment import Deployment
from rig.emulator import Function, sample
from rig.process import eventually

IMPORT = b"/documents/import"


def event(**bodies: object) -> Any:
    record = sample("wake-up")["Records"][0]
    records = [record | {"messageId": it, "body": json.dumps(bodies[it])} for it in bodies]
    return {"Records": records}


def failures(answer: Any) -> list[str]:
    return [failure["itemIdentifier"] for failure in answer["batchItemFailures"]]


def hurried(aws: Deployment, batch_size: int) -> Function:
    """A worker with a timeout of 6 s. A turn may take 3 s, so it starts none after 1.5 s."""
    settings = {"PENSTOCK_IMPORT_TIMEOUT": "1.5", "PENSTOCK_BATCH_SIZE": str(batch_size)}
    return aws.function("worker", 6, **settings)


def test_a_worker_killed_by_its_timeout_loses_nothing(aws: Deployment) -> None:
    worker, imports = hurried(aws, batch_size=10), itertools.count(1)

    def stop_in_mid_drain(data: bytes) -> None:
        # At most two imports are in flight, so by the fourth some have been settled.
        if IMPORT in data and next(imports) == 4:
            os.kill(worker.pid(), signal.SIGSTOP)

    aws.typesense.on_request = stop_in_mid_drain
    job = aws.write(50)
    assert "Task timed out" in worker.invoke_raw(aws.messages())
    counts = aws.counts(job)
    assert counts["failed"] == 0 and counts["complete"] > 0 and counts["pending"] > 0
    ((in_flight,),) = aws.sql("SELECT cardinality(in_flight) FROM leases WHERE token IS NOT NULL")
    assert 0 < in_flight <= 10

    def finished() -> bool:
        worker.invoke(sample("schedule"))
        return bool(aws.counts(job)["complete"] == 50)

    eventually(finished, "the schedule to finish the job")
    assert aws.found() == 50


def test_it_stops_in_time_and_hands_on_until_the_tenth_hop(aws: Deployment) -> None:
    worker = hurried(aws, batch_size=1)
    aws.typesense.on_request = lambda data: time.sleep(0.1 if IMPORT in data else 0)
    job = aws.write(200)
    aws.messages()

    assert failures(worker.invoke(event(new={"hops": 0}, old={"hops": 9}))) == []
    left = aws.counts(job)["pending"]
    assert 0 < left < 200
    assert aws.sql("SELECT token FROM leases") == [[None]]
    handed_on = aws.messages()
    assert [json.loads(record["body"]) for record in handed_on["Records"]] == [{"hops": 10}]

    assert failures(worker.invoke(handed_on)) == []
    assert 0 < aws.counts(job)["pending"] < left
    assert aws.waiting() == 0

    assert worker.invoke(sample("schedule"))["more"]
    assert [json.loads(record["body"]) for record in aws.messages()["Records"]] == [{"hops": 1}]


def test_a_retry_comes_by_a_delayed_message_before_the_schedule(aws: Deployment) -> None:
    aws.typesense.refusing = True
    aws.typesense.cut()
    job = aws.write(2)
    assert failures(aws.worker.invoke(aws.messages())) == []
    assert aws.counts(job)["pending"] == 2

    aws.typesense.refusing = False
    aws.worker.invoke(aws.messages())
    assert aws.counts(job)["complete"] == 2


def test_wake_ups_during_a_backoff_share_one_delayed_message(aws: Deployment) -> None:
    aws.write(1)
    aws.messages()
    aws.sql("UPDATE leases SET available_at = now() + interval '50 seconds'")
    aws.sql("UPDATE schedule SET due_at = now() + interval '50 seconds'")
    for _ in range(5):
        aws.worker.invoke(sample("wake-up"))
    assert aws.waiting() == 1
    assert aws.servers.receive(aws.queue, 0) is None


def test_only_a_foreign_message_is_returned_to_the_queue(aws: Deployment) -> None:
    job = aws.write(1)
    assert failures(aws.worker.invoke(event(ours={"hops": 0}, foreign="hello"))) == ["foreign"]
    assert aws.counts(job)["complete"] == 1


def test_without_postgres_one_wake_up_is_kept_and_no_age_is_reported(aws: Deployment) -> None:
    reported = aws.worker.metric("OldestOutboxAge")
    aws.postgres.refusing = True
    aws.postgres.cut()

    assert failures(aws.worker.invoke(event(a={"hops": 0}, b={"hops": 0}))) == ["a"]
    assert "PostgreSQL is unavailable" in aws.worker.invoke(sample("schedule"))["errorMessage"]
    assert aws.worker.metric("OldestOutboxAge") == reported
    assert aws.call("GET", "/v1/indexes", status=503)["code"] == "unavailable"


def test_it_answers_before_its_timeout_when_postgres_hangs(aws: Deployment) -> None:
    worker = aws.function("worker", 3, PENSTOCK_IMPORT_TIMEOUT="0.1")
    aws.postgres.silent = True
    assert failures(worker.invoke(event(a={"hops": 0}))) == ["a"]
    assert "just before the function's timeout" in worker.logged("the drain failed")[0]["error"]


def test_a_timeout_too_short_for_a_turn_is_named(aws: Deployment) -> None:
    answer = aws.function("worker", 10).invoke(sample("schedule"))
    assert "raise the function's timeout" in answer["errorMessage"]


def test_both_functions_survive_a_freeze_that_kills_their_connections(aws: Deployment) -> None:
    aws.write(1)
    aws.worker.invoke(aws.messages())
    assert aws.found() == 1

    processes = [aws.api.pid(), aws.worker.pid()]
    for process in processes:
        os.kill(process, signal.SIGSTOP)
    for relay in aws.postgres, aws.typesense, aws.sqs:
        relay.forget()
    # Longer than a process keeps an idle connection. This needs real time to pass.
    time.sleep(10.5)
    for process in processes:
        os.kill(process, signal.SIGCONT)

    job = aws.write(2)
    assert failures(aws.worker.invoke(aws.messages())) == []
    assert (aws.counts(job)["complete"], aws.found()) == (2, 2)
    assert [aws.api.pid(), aws.worker.pid()] == processes
