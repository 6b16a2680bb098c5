"""The console's synonyms and pins."""

import re
from typing import Any
from urllib.parse import quote

from browser import MARKUP, ODD_ID, ConsoleCase
from playwright.sync_api import expect


class ConsoleRules(ConsoleCase):
    def put(self, kind: str, name: str, rule: dict[str, Any]) -> None:
        self.tenant.finish(f"indexes/shop/{kind}/{quote(name, safe='')}", rule, "PUT")

    def stored(self, kind: str) -> Any:
        return self.tenant.call("GET", f"indexes/shop/{kind}")[kind]

    def found(self, q: str) -> list[str]:
        hits = self.tenant.call("POST", "indexes/shop/search", {"q": q})["hits"]
        return [hit["document"]["id"] for hit in hits]

    def fill(self, label: str, text: str) -> None:
        self.page.get_by_label(label, exact=True).fill(text)

    def press(self, name: str, says: str | None = None) -> None:
        toast = self.page.get_by_role("status")
        toast.evaluate("toast => toast.replaceChildren()")
        self.main.get_by_role("button", name=name).click()
        if says:
            expect(toast).to_contain_text(says)

    def follow(self, name: str) -> None:
        self.main.get_by_role("link", name=name, exact=True).click()

    def test_a_synonym_is_added_edited_and_deleted(self) -> None:
        self.sign_in("shop/synonyms")
        self.shows("There are no synonyms")
        self.follow("Add a synonym")
        self.fill("Words", "kettle, boiler")
        self.press("Save")
        self.shows("Give two or more words")
        self.fill("Words", f"kettle\n boiler \n\n{MARKUP}")
        self.page.keyboard.type(" a/b")
        self.fill("Id", ODD_ID)
        self.check_look("synonym-form")
        self.press("Save", "Saved, and searches see it")
        words = ["kettle", "boiler", f"{MARKUP} a/b"]
        self.assertEqual(self.stored("synonyms"), [{"id": ODD_ID, "synonyms": words}])
        self.assertEqual(self.found("boiler"), ["kettle"])
        self.shows(ODD_ID, ", ".join(words))
        self.check_look("synonyms")

        self.follow(f"Edit {ODD_ID}")
        self.fill("Words", "kettle")
        self.fill("Root", "samovar")
        self.press("Save", "Saved, and searches see it")
        self.shows("samovar also finds kettle")
        self.assertEqual((self.found("samovar"), self.found("boiler")), (["kettle"], []))

        self.page.once("dialog", lambda dialog: dialog.dismiss())
        self.press("Delete")
        self.assertEqual(len(self.stored("synonyms")), 1)
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.press("Delete", "Deleted, and searches see it")
        self.shows("There are no synonyms")
        self.assertEqual(self.found("samovar"), [])
        self.follow("Jobs")
        self.shows("RuleCompleteA change to a synonym or a pin")

    def test_adding_never_replaces_a_rule(self) -> None:
        first = {"id": "pot-pan", "synonyms": ["jug", "ewer"]}
        self.put("synonyms", "pot-pan", first)
        self.sign_in("shop/synonyms?add=1")
        self.fill("Words", "pot\npan")
        for name, problem in (
            ("pot-pan", "The id “pot-pan” is taken"),
            ("..", "A browser cannot send the id"),
            ("x" * 201, "1 to 200 bytes"),
        ):
            self.fill("Id", name)
            self.press("Save")
            expect(self.main.get_by_role("alert")).to_contain_text(problem)
        self.fill("Id", "")
        self.press("Save", "Saved, and searches see it")
        second = {"id": "pot-pan-2", "synonyms": ["pot", "pan"]}
        self.assertEqual(self.stored("synonyms"), [first, second])

    def test_a_pin_is_added_with_several_documents(self) -> None:
        self.sign_in("shop/pins")
        self.follow("Add a pin")
        self.fill("Query", "Copper")
        self.press("Save")
        self.shows("Give a document to pin or to hide")
        self.fill("Pinned document 1", ODD_ID)
        self.press("Pin another")
        self.page.keyboard.type("gone")
        self.fill("Hidden document 1", "kettle")
        self.page.get_by_label("When a search").select_option("contains")
        self.press("Save", "Saved, and searches see it")
        self.assertEqual(
            self.stored("curations"),
            [
                {
                    "id": "copper",
                    "rule": {"query": "copper", "match": "contains"},
                    "includes": [{"id": ODD_ID, "position": 1}, {"id": "gone", "position": 2}],
                    "excludes": [{"id": "kettle"}],
                }
            ],
        )
        self.assertEqual(self.found("copper kettle"), [ODD_ID])
        self.shows("A search that contains “copper”", f"1. {ODD_ID}", "Hides kettle")
        self.check_look("pins")

    def test_editing_a_pin_keeps_what_the_form_does_not_show(self) -> None:
        curation: dict[str, Any] = {
            "id": "sale",
            "rule": {"filter_by": "price:>0", "tags": ["summer"]},
            "includes": [{"id": " two\nlines ", "position": 3}, {"id": "old", "position": 4}],
            "filter_by": "price:<100",
            "sort_by": "price:asc",
            "remove_matched_tokens": False,
            "stop_processing": False,
            "effective_to_ts": 4102444800,
            "metadata": {"banner": MARKUP, "campaign": 9007199254740993},
        }
        self.put("curations", "sale", curation)
        self.sign_in("shop/pins?edit=sale")
        self.shows("Saving keeps these", 'rule.tags: ["summer"]', "9007199254740993")
        self.check_look("pin-form")
        curation["sort_by"] = "price:desc"
        self.put("curations", "sale", curation)
        self.fill("Pinned document 2", "")
        self.fill("Position of document 1", "2")
        self.press("Save", "Saved")
        self.shows("Add a pin")
        curation["includes"] = [{"id": " two\nlines ", "position": 2}]
        self.assertEqual(self.stored("curations"), [curation])

        self.follow("Edit sale")
        self.shows("Edit a pin")
        self.tenant.finish("indexes/shop/curations/sale", None, "DELETE")
        self.press("Save")
        self.shows("has been deleted since you opened it")
        self.page.reload()
        self.shows("There is no pin with the id “sale”")

    def test_a_hit_is_pinned_and_unpinned_for_its_query(self) -> None:
        mugs = [{"id": f"m{n}", "name": "Mug", "price": n} for n in range(4)]
        self.tenant.finish("indexes/shop/documents:batch", {"documents": mugs})
        self.sign_in("shop/search")
        self.shows("6 documents")
        expect(self.main.get_by_role("button", name="Pin to top")).to_have_count(0)
        self.page.get_by_role("textbox", name="Search").fill("Mug ")
        self.press("Pin to top: m1", "Pinned, and searches see it")
        self.press("Pin to top: m0", "Pinned, and searches see it")
        hits = self.main.locator("li.hit")
        expect(hits.nth(0)).to_contain_text("m0 Pinned")
        expect(hits.nth(1)).to_contain_text("m1 Pinned")
        self.assertEqual(len(self.stored("curations")), 1)
        self.check_look("pinned-hits")
        self.press("Unpin: m0", "Unpinned, and searches see it")
        self.press("Unpin: m1", "Unpinned, and searches see it")
        self.assertEqual(self.stored("curations"), [])

        broader = {"query": "mug", "match": "contains"}
        self.put("curations", "a", {"rule": broader, "includes": [{"id": "m2", "position": 1}]})
        self.press("Pin to top: m0", "Pinned, but it is not first")
        self.press("Unpin: m2", "edit that in Pins")

    def test_a_job_that_fails_gives_its_reason(self) -> None:
        # Which rules are refused depends on the version of Typesense.
        failed = {"status": "failed", "error": {"message": f"refused {MARKUP}"}}
        self.page.route(re.compile("/v1/jobs/"), lambda route: route.fulfill(json=failed))
        self.sign_in("shop/synonyms?add=1")
        self.fill("Words", "pot\npan")
        self.press("Save", f"Saved, but refused {MARKUP}")

    def test_a_long_list_has_pages_and_an_edit_returns_to_its_own(self) -> None:
        for n in range(27):
            self.tenant.call("PUT", f"indexes/shop/synonyms/s{n:02}", {"synonyms": ["a", f"b{n}"]})
        self.sign_in("shop/synonyms")
        self.follow("Next page")
        self.follow("Edit s26")
        self.fill("Words", "pot\npan")
        self.press("Save")
        self.shows("s26pot, pan")
        expect(self.main.locator("li.rule")).to_have_count(2)

    def test_a_lesser_key_gets_a_note(self) -> None:
        self.sign_in("shop")
        self.shows("Recent jobs")
        # The form signs in only an admin key.
        key = self.new_key("feed", "ingest")["key"]
        self.page.evaluate("key => sessionStorage.setItem('penstock-key', key)", key)
        for tab in ("Synonyms", "Pins"):
            self.follow(tab)
            self.shows(f"{tab} need an admin key")
            expect(self.main.get_by_role("link", name="Add a")).to_have_count(0)
