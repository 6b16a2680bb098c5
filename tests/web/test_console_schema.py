"""What the console makes of a schema: its fields, options and warnings, and a search's facets."""

import re
from typing import Any

from browser import MARKUP, ConsoleCase
from playwright.sync_api import expect

ODD_BRAND = f"a`b\\ && (c), {MARKUP}*\\"
SCHEMA = {
    "slug": "gear",
    "defaultSortingField": "stock",
    "tokenSeparators": ["_"],
    "symbolsToIndex": ["+", "#"],
    "fields": [
        {"name": "name", "type": "string", "infix": True, "stem": True, "locale": "en"},
        {"name": "brand", "type": "string", "facet": True},
        {"name": "price", "type": "float", "facet": True},
        {"name": "stock", "type": "int32", "facet": True},
        {"name": "sale", "type": "bool", "facet": True},
        {"name": "note", "type": "string", "index": False, "optional": True},
        {"name": "maker", "type": "object", "facet": True, "optional": True},
    ],
}
KEYS = ("id", "name", "brand", "price", "stock", "sale", "maker")
ROWS = [
    ("a", "Tent", "Acme", 30, 10, True, {"city": "Oslo"}),
    ("b", "Stove", "Acme", 64.99, 200, False, {"city": "Bern"}),
    ("c", "Tent peg", ODD_BRAND, 100, 10, True, {"city": "Oslo"}),
    ("d", "Lamp", "", 45, -5, False, {"city": "Long " * 60}),
]


class ConsoleSchema(ConsoleCase):
    def setUp(self) -> None:
        super().setUp()
        self.tenant.call("POST", "indexes", SCHEMA)
        documents = [dict(zip(KEYS, row, strict=True)) for row in ROWS]
        self.tenant.finish("indexes/gear/documents:batch", {"documents": documents})

    def choose(self, field: str, text: str) -> None:
        facet = self.main.get_by_role("list", name=field, exact=True)
        facet.get_by_role("link", name=text, exact=True).click()

    def finds(self, *ids: str) -> None:
        expect(self.main.locator("li.hit a.id")).to_have_text(list(ids))

    def test_a_facet_value_filters_and_can_be_undone(self) -> None:
        self.sign_in("gear/search")
        self.shows("4 documents", "priceFrom 30 to 100", "stockFrom -5 to 200")
        expect(self.main.get_by_role("list", name="price")).to_have_count(0)
        expect(self.main.get_by_role("link", name="Long Long")).to_have_count(0)
        self.check_look("facets")
        for field, text, ids in (
            ("brand", f"{ODD_BRAND} 1", "c"),
            ("brand", "(empty) 1", "d"),
            ("stock", "200 1", "b"),
            ("stock", "-5 1", "d"),
            ("sale", "false 2", "bd"),
            ("maker.city", "Bern 1", "b"),
        ):
            self.choose(field, text)
            self.finds(*ids)
            self.choose(field, text)
            self.shows("4 documents")

        self.choose("brand", "Acme 2")
        self.finds("b", "a")
        self.page.get_by_role("textbox", name="Filter").fill("price:>90 || price:<40")
        self.finds("a")
        self.choose("sale", "true 1")
        self.page.reload()
        self.finds("a")
        self.check_look("facets-chosen")
        self.main.get_by_role("link", name="Remove the filter brand: Acme").click()
        self.shows("2 documents")

    def test_a_choice_can_be_undone_when_the_search_fails(self) -> None:
        self.sign_in('gear/search?facets=[["colour","red"],7]')
        self.shows("does not declare")
        self.main.get_by_role("link", name="Remove the filter colour: red").click()
        self.shows("4 documents")

    def test_the_fields_tab_shows_options_and_found_fields(self) -> None:
        self.sign_in("gear/fields")
        self.shows("locale: en", "infix", "stem", "index: false", "maker.city foundstring")
        self.shows("Default sorting fieldstock", "Token separators_", "Symbols to index+ #")
        self.check_look("schema")

    def test_an_index_from_before_there_were_separators_shows_none(self) -> None:
        def drop_separators(route: Any) -> None:
            answer = self.tenant.call("GET", "indexes")
            for index in answer["indexes"]:
                del index["tokenSeparators"]
            route.fulfill(json=answer)

        self.page.route(re.compile(r"/v1/indexes\?"), drop_separators)
        self.sign_in("gear/fields")
        self.shows("Token separatorsNone")

    def test_warnings_show_on_every_tab(self) -> None:
        # Which options are lacking depends on the version of Typesense, so one warning is added.
        def add_warning(route: Any) -> None:
            answer = self.tenant.call("GET", "indexes")
            for index in answer["indexes"]:
                index["warnings"].append(f"the field {MARKUP}")
            route.fulfill(json=answer)

        self.page.route(re.compile(r"/v1/indexes\?"), add_warning)
        self.sign_in("gear")
        for tab in ("Activity", "Synonyms", "Fields"):
            self.main.get_by_role("link", name=tab, exact=True).click()
            expect(self.main.get_by_label("Warnings")).to_contain_text(f"The field {MARKUP}")
        self.check_look("warnings")
