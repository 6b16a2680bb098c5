"""What API Gateway does to a request, and Lambda's limits. The Rust suite tries many more ids."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from rig.deployment import INDEX, Deployment
from rig.emulator import gateway_event, sample
from rig.gateway import gateway


def store(aws: Deployment, *ids: str) -> None:
    documents = [{"id": name, "title": "Kettle", "_version": 10} for name in ids]
    aws.call("POST", f"{INDEX}/documents:batch", {"documents": documents}, 202)


def delete(aws: Deployment, decoded_id: str, query: str = "", status: int = 202) -> Any:
    event = gateway_event("DELETE", f"{INDEX}?{query}", aws.key)
    return aws.send(event | {"rawPath": f"{INDEX}/documents/{decoded_id}"}, status)


def test_a_path_that_the_gateway_has_decoded_never_names_something_else(aws: Deployment) -> None:
    names = ["a#b", "a?b", "a\\b", "a%20b", "a b", "a/b", "..", "../../products", "größe", "100%"]
    store(aws, *names)
    for name in names:
        for query, result in ("_version=5", "stale"), ("", "deleted"):
            (receipt,) = delete(aws, name, query)["receipts"]
            assert (receipt["documentId"], receipt["result"]) == (name, result)
    assert aws.call("GET", INDEX)["documents"] == 0


def test_a_path_that_the_gateway_may_have_cut_is_refused(aws: Deployment) -> None:
    store(aws, "page", "page?id=2")
    assert "documents?id=" in delete(aws, "page", status=400)["detail"]
    aws.call("DELETE", f"{INDEX}/documents?id=page%3Fid%3D2", status=202)
    assert [it["id"] for it in aws.call("GET", f"{INDEX}/documents")["documents"]] == ["page"]


def test_a_raw_comparison_in_the_query_is_served(aws: Deployment) -> None:
    aws.write(1)
    aws.worker.invoke(sample("wake-up"))
    assert aws.call("GET", "/collections/products/documents/search?q=<kettle>")["found"] == 1


def test_an_import_full_of_quotes_stays_within_lambdas_limits(
    aws: Deployment, tmp_path: Path
) -> None:
    documents = [{"id": f"k{n:02}", "title": "Kettle", "notes": '"' * 100_000} for n in range(20)]
    file = tmp_path / "quotes.jsonl"
    file.write_text("\n".join(map(json.dumps, documents)))
    events: list[Any] = []
    with gateway(aws.api, events) as url:
        command = [os.environ["PENSTOCK_BIN"], "import", str(file), "--index=products", "--no-wait"]
        subprocess.run(command, env={"PENSTOCK_URL": url, "PENSTOCK_API_KEY": aws.key}, check=True)
    assert any(event["headers"].get("content-encoding") == "gzip" for event in events)
    assert aws.call("GET", f"{INDEX}/documents/k19")["document"] == documents[19]

    aws.worker.invoke(sample("wake-up"))
    assert len(aws.call("POST", f"{INDEX}/search", {"per_page": 15})["hits"]) == 15
    assert "6 MB" in aws.call("POST", f"{INDEX}/search", {"per_page": 18}, 400)["detail"]
