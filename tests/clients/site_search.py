"""Calls each engine, document and search method of elastic-site-search against PENSTOCK_URL."""

import os
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from elastic_site_search.client import (  # type: ignore[import-not-found, import-untyped, unused-ignore]
    Client,
    HttpException,
)

HOST = urlsplit(os.environ["PENSTOCK_URL"]).netloc
KEY = os.environ["PENSTOCK_API_KEY"]
ENGINE = "python-client"
BOOKS = (ENGINE, "books")


def book(external_id: str, title: str, pages: int) -> dict[str, Any]:
    fields = [
        {"name": "title", "type": "string", "value": title},
        {"name": "pages", "type": "integer", "value": pages},
        {"name": "genre", "type": "enum", "value": title.split()[0]},
    ]
    return {"external_id": external_id, "fields": fields}


def same(got: object, expected: object) -> None:
    assert got == expected, f"expected {expected!r}, got {got!r}"


def refusal(call: Callable[[], object]) -> int:
    try:
        call()
    except HttpException as error:
        return int(error.status)
    raise AssertionError("the call was not refused")


def ids(documents: list[dict[str, Any]]) -> list[str]:
    return [document["external_id"] for document in documents]


def set_up(client: Client) -> None:
    same(client.create_engine(ENGINE)["body"]["slug"], ENGINE)
    same(refusal(lambda: client.create_engine(ENGINE)), 400)
    assert client.engine(ENGINE)["body"] in client.engines(1, 100)["body"]
    created = client.create_document_type(*BOOKS)["body"]
    same(client.document_type(*BOOKS)["body"], created)
    same(client.document_types(ENGINE)["body"], [created])


def write(client: Client) -> None:
    same(client.create_document(*BOOKS, book("a.1", "Oak", 1))["body"]["pages"], 1)
    same(client.create_or_update_document(*BOOKS, book("a.1", "Oak tables", 2))["status"], 200)
    same(client.update_document(*BOOKS, "a.1", {"pages": 30})["body"]["title"], "Oak tables")
    sent = [book("b", "Elm", 1), book("a.1", "Elm", 1), book("x", "Ash", 1)]
    same(client.create_documents(*BOOKS, sent)["body"], [True, False, True])
    sent = [book("b", "Oak chairs", 1), book("y", "Ash", 1)]
    same(client.create_or_update_documents(*BOOKS, sent)["body"], [True, True])
    sent = [book("c", "Maple syrup", 10), {"external_id": "z", "fields": [{"name": "title"}]}]
    good, bad = client.create_or_update_documents_verbose(*BOOKS, sent)["body"]
    assert good is True and bad.startswith("Invalid field definition"), bad
    sent = [{"external_id": "b", "fields": {"pages": 20}}]
    same(client.update_documents(*BOOKS, sent)["body"], [True])
    same(client.destroy_document(*BOOKS, "x"), {"status": 204})
    same(client.destroy_documents(*BOOKS, ["y"])["body"], [True])
    same(ids(client.documents(*BOOKS)["body"]), ["a.1", "b", "c"])
    same(ids(client.documents(*BOOKS, 2, 2)["body"]), ["c"])
    same(client.document(*BOOKS, "b")["body"]["pages"], 20)
    same(refusal(lambda: client.document(*BOOKS, "x")), 404)


def search(client: Client) -> None:
    by_pages = {"sort_field": {"books": "pages"}, "sort_direction": {"books": "asc"}}
    deadline = time.monotonic() + 120
    while True:
        hits = client.search(ENGINE, None, by_pages)["body"]["records"]["books"]
        if [hit["pages"] for hit in hits] == [10, 20, 30]:
            break
        assert time.monotonic() < deadline, hits
        time.sleep(0.05)
    options = {"facets": {"books": ["genre"]}, "filters": {"books": {"genre": "Oak"}}, **by_pages}
    answer = client.search_document_type(*BOOKS, "oak", options)["body"]
    same(ids(answer["records"]["books"]), ["b", "a.1"])
    same((answer["info"]["books"]["facets"], answer["errors"]), ({"genre": {"Oak": 2}}, {}))
    same(ids(client.suggest(ENGINE, "map")["body"]["records"]["books"]), ["c"])
    same(ids(client.suggest_document_type(*BOOKS, "oak ch")["body"]["records"]["books"]), ["b"])
    boosted = client.search(ENGINE, "oak", {"functional_boosts": {"books": {"pages": "linear"}}})
    same(list(boosted["body"]["errors"]), ["functional_boosts"])


def main() -> None:
    client = Client(api_key=KEY, host=HOST)
    set_up(client)
    write(client)
    search(client)
    same(Client(access_token=KEY, host=HOST).engine(ENGINE)["body"]["document_count"], 3)
    same(refusal(Client(api_key="wrong", host=HOST).engines), 401)
    same(refusal(lambda: client.analytics_searches(ENGINE)), 404)
    same(client.destroy_document_type(*BOOKS), {"status": 204})
    same(client.destroy_engine(ENGINE), {"status": 204})
    same(refusal(lambda: client.engine(ENGINE)), 404)
    print("ok")


if __name__ == "__main__":
    main()
