"""`cargo lambda watch`, whose deadline is not Lambda's, and which has no queue and no secrets."""

import json
import subprocess

from rig.deployment import PASSWORD, Deployment
from rig.emulator import bootstrap
from rig.process import EVENTS, ROOT, free_port, listens, running


def test_the_worker_drains_under_cargo_lambda_watch(aws: Deployment) -> None:
    job, port, log = aws.write(2), free_port(), aws.servers.directory / "watch.log"
    address = ["--invoke-address=127.0.0.1", f"--invoke-port={port}"]
    watch = ["cargo", "lambda", "watch", "--only-lambda-apis", *address]
    invoke = ["cargo", "lambda", "invoke", "worker", *address, f"--data-file={EVENTS}/wake-up.json"]
    variables = {
        "AWS_LAMBDA_RUNTIME_API": f"http://127.0.0.1:{port}/.rt/worker",
        "AWS_LAMBDA_FUNCTION_NAME": "worker",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
        "DATABASE_URL": f"postgres://{aws.database}:{PASSWORD}@{aws.address()}",
        "TYPESENSE_URL": aws.variables["TYPESENSE_URL"],
        "TYPESENSE_API_KEY": aws.servers.typesense_key,
    }
    with (
        running(watch, log, lambda: listens(port), cwd=ROOT),
        running([bootstrap("worker")], log, lambda: True, env=variables),
    ):
        answer = subprocess.check_output(invoke, cwd=ROOT, timeout=60)
    assert json.loads(answer) == {"batchItemFailures": []}
    assert aws.counts(job)["complete"] == 2
