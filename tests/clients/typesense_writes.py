"""Goes through Typesense's write API with Typesense's own client, and fails at a wrong answer."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import typesense
from typesense.exceptions import (
    ObjectAlreadyExists,
    ObjectNotFound,
    RequestMalformed,
    RequestUnauthorized,
)

url, admin_key = sys.argv[1:]


def connect(key: str) -> Any:
    settings = {"nodes": [url], "api_key": key, "connection_timeout_seconds": 60, "num_retries": 0}
    return typesense.Client(settings)


def check(seen: object, expected: object) -> None:
    assert seen == expected, f"{seen!r} is not {expected!r}"


def check_raises(error: type[Exception], call: Callable[..., object], *arguments: object) -> None:
    try:
        answer = call(*arguments)
    except error:
        return
    raise AssertionError(f"{answer!r} is not {error.__name__}")


def check_finds(query: str, ids: list[str], key: str = admin_key, name: str = "books") -> None:
    """Searches until it finds these ids, since on a busy machine a search may not wait enough."""
    documents, deadline = connect(key).collections[name].documents, time.monotonic() + 120
    while True:
        answer = documents.search({"q": query, "query_by": "title", "sort_by": "year:asc"})
        found = [hit["document"]["id"] for hit in answer["hits"]]
        if found == ids or time.monotonic() > deadline:
            return check(found, ids)
        time.sleep(0.05)


client = connect(admin_key)
books = client.collections["books"]


def collections() -> None:
    check(client.operations.is_healthy(), True)
    fields = [{"name": "title", "type": "string"}, {"name": "year", "type": "int32"}]
    schema = {"name": "books", "fields": fields, "default_sorting_field": "year"}
    check_raises(ObjectNotFound, books.retrieve)
    check(client.collections.create(schema)["num_documents"], 0)
    check_raises(ObjectAlreadyExists, client.collections.create, schema)
    check_raises(RequestMalformed, client.collections.create, {"name": "empty", "fields": []})
    books.update({"fields": [{"name": "shelf", "type": "string", "optional": True, "facet": True}]})
    check([field["name"] for field in books.retrieve()["fields"]], ["title", "year", "shelf"])
    check([collection["name"] for collection in client.collections.retrieve()], ["books"])


def documents() -> None:
    emma = {"id": "emma", "title": "Emma", "year": 1815}
    check(books.documents.create(emma), emma)
    check_raises(ObjectAlreadyExists, books.documents.create, emma)
    check_raises(RequestMalformed, books.documents.upsert, emma | {"year": "1816"})
    coerced = books.documents.upsert(emma | {"year": "1816"}, {"dirty_values": "coerce_or_reject"})
    check(coerced["year"], 1816)
    check(books.documents["emma"].update({"shelf": "a"}), coerced | {"shelf": "a"})
    books.documents["emma"].update({"$operations": {"increment": {"year": -1}}})
    check(books.documents["emma"].retrieve(), emma | {"shelf": "a"})
    check_finds("emma", ["emma"])

    unnamed = books.documents.create({"title": "Draft", "year": 1})
    check(books.documents[unnamed["id"]].delete(), unnamed)
    check_raises(ObjectNotFound, books.documents[unnamed["id"]].retrieve)
    check_raises(ObjectNotFound, books.documents[unnamed["id"]].update, {"year": 2})


def import_and_export() -> None:
    tales = [{"id": f"t{n}", "title": "Sea tale", "year": 1900 + n} for n in range(5)]
    lines = books.documents.import_(tales, {"action": "create", "return_id": True}, batch_size=2)
    check(lines, [{"id": tale["id"], "success": True} for tale in tales])
    changes = [{"id": "t0", "shelf": "a"}, {"id": "absent", "shelf": "a"}]
    lines = books.documents.import_(changes, {"action": "update", "return_doc": True})
    check((lines[0]["document"], lines[1]["code"]), (tales[0] | {"shelf": "a"}, 404))
    as_text = books.documents.import_(json.dumps(tales[1]), {"action": "upsert"})
    check(json.loads(as_text), {"success": True})

    check(books.documents.update({"shelf": "b"}, {"filter_by": "year:>1900"}), {"num_updated": 4})
    check(books.documents.delete({"filter_by": "shelf:=b && year:>1902"}), {"num_deleted": 2})
    exported = books.documents.export({"filter_by": "shelf:=b", "include_fields": "id"})
    check([json.loads(line) for line in exported.split("\n")], [{"id": "t1"}, {"id": "t2"}])
    check(books.retrieve()["num_documents"], 4)
    check_finds("sea", ["t0", "t1", "t2"])


def aliases() -> None:
    alias = {"name": "library", "collection_name": "books"}
    check(client.aliases.upsert("library", {"collection_name": "books"}), alias)
    check(client.aliases.retrieve(), {"aliases": [alias]})
    check_finds("emma", ["emma"], name="library")
    check(client.aliases["library"].delete(), alias)
    check_raises(ObjectNotFound, client.aliases["library"].retrieve)


def synonyms_and_overrides() -> None:
    books.synonyms.upsert("water", {"synonyms": ["sea", "ocean"]})
    check(books.synonyms["water"].retrieve()["synonyms"], ["sea", "ocean"])
    check_finds("ocean", ["t0", "t1", "t2"])
    rule = {"query": "sea", "match": "exact"}
    books.overrides.upsert("hide", {"rule": rule, "excludes": [{"id": "t1"}]})
    check([override["id"] for override in books.overrides.retrieve()["overrides"]], ["hide"])
    check_finds("sea", ["t0", "t2"])
    check(books.overrides["hide"].delete(), {"id": "hide"})
    check(books.synonyms["water"].delete(), {"id": "water"})
    check_finds("ocean", [])

    client.synonym_sets["words"].upsert({"items": [{"id": "a", "synonyms": ["tale", "story"]}]})
    pin = {"id": "a", "rule": rule, "includes": [{"id": "emma", "position": 1}]}
    client.curation_sets["pins"].upsert({"items": [pin]})
    books.update({"synonym_sets": ["words"], "curation_sets": ["pins"]})
    check_finds("story", ["t0", "t1", "t2"])
    check_finds("sea", ["emma", "t0", "t1", "t2"])


def keys() -> None:
    rights = {"description": "Site", "actions": ["documents:search"], "collections": ["books"]}
    key = client.keys.create(rights)
    check(client.keys[key["id"]].retrieve()["value_prefix"], key["value"][:4])
    assert key["id"] in [listed["id"] for listed in client.keys.retrieve()["keys"]]
    check_finds("tale", ["t0", "t1", "t2"], key["value"])
    check_raises(RequestUnauthorized, connect(key["value"]).collections["books"].delete)

    def scoped(parent: str, **parameters: object) -> str:
        return str(client.keys.generate_scoped_search_key(parent, parameters).decode())

    shelf_b = scoped(key["value"], filter_by="shelf:=b", expires_at=int(time.time()) + 3600)
    check_finds("*", ["t1", "t2"], shelf_b)
    for refused in scoped(key["value"], expires_at=1), scoped(key["value"] + "x", limit_hits=1):
        check_raises(RequestUnauthorized, check_finds, "*", [], refused)
    check(client.keys[key["id"]].delete(), {"id": key["id"]})
    check_raises(RequestUnauthorized, check_finds, "*", [], shelf_b)


def truncate_and_drop() -> None:
    check(books.documents.delete({"truncate": True}), {"num_deleted": 4})
    check_finds("*", [])
    check(books.delete()["name"], "books")
    check(client.collections.retrieve(), [])


collections()
documents()
import_and_export()
aliases()
synonyms_and_overrides()
keys()
truncate_and_drop()
