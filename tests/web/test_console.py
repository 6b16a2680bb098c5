"""The console, in headless Chromium."""

import re

from browser import MARKUP, ODD_ID, ConsoleCase
from playwright.sync_api import expect


class Console(ConsoleCase):
    def test_only_a_current_admin_key_signs_in(self) -> None:
        self.sign_in(key="ss_admin_wrong")
        self.shows("The key is unknown")
        self.sign_in(key="ключ")
        self.shows("That is not a key")
        self.sign_in(key=self.new_key("feed", "ingest")["key"])
        self.shows("needs an admin key")
        admin = self.new_key("second", "admin")
        self.sign_in(key=f" {admin['key']} ")
        self.shows("Overview", "2 of 1,000")
        self.page.reload()
        self.shows("Overview")
        self.tenant.call("DELETE", f"keys/{admin['id']}")
        self.shows("Sign in", "revoked")
        self.sign_in()
        self.page.get_by_role("button", name="Sign out").click()
        self.shows("Sign in")
        self.assertEqual(self.page.evaluate("sessionStorage.length + localStorage.length"), 0)

    def test_markup_stays_text_and_every_page_fits_in_both_themes(self) -> None:
        key = self.new_key(MARKUP, "ingest")["key"]
        self.tenant.call("POST", "indexes/shop/heartbeat", {"version": "<i>2</i>"}, key)
        job = self.tenant.call("GET", "indexes/shop/jobs")["jobs"][0]["jobId"]
        odd_id = self.page.evaluate("encodeURIComponent", ODD_ID)
        pages = {
            "overview": ("", [f"Plan: {MARKUP}", "2 writes made searchable"]),
            "activity": ("shop", [f"{MARKUP} <i>2</i>", "Alive", "2 created, 2 failed"]),
            "job": (f"shop/jobs?job={job}", [f"bad{MARKUP}", "missing_field"]),
            "failures": ("shop/failures", [f"bad{MARKUP}", "expected float"]),
            "search": ("shop/search?q=lantern", [ODD_ID, f"Lantern {MARKUP} <mark>x</mark>"]),
            "lookup": (f"shop/lookup?id={odd_id}", ["It is searchable", f"Not indexed{MARKUP}"]),
            "fields": ("shop/fields", ["pricefloat"]),
            "missing": ("nowhere", ["no index named “nowhere”"]),
        }
        self.sign_in()
        self.shows("Overview")
        for name, (place, texts) in pages.items():
            self.page.goto(f"{self.tenant.url}/console#/{place}")
            self.shows(*texts)
            self.check_look(name)

    def test_the_policy_refuses_markup_from_a_string(self) -> None:
        self.page.goto(f"{self.tenant.url}/console/")
        self.shows("Sign in")
        with self.assertRaisesRegex(Exception, "TrustedHTML"):
            self.page.evaluate("document.body.innerHTML = '<b>'")
        self.page.wait_for_timeout(0)
        self.page.remove_listener("console", self.note_message)
        self.trouble.clear()

    def test_a_replay_says_how_it_went(self) -> None:
        self.sign_in("shop/failures")
        toast = self.page.get_by_role("status")
        self.page.get_by_role("button", name="Replay unpriced").click()
        expect(toast).to_have_text("Replayed 1 write: 1 failed again")
        fields = [{"name": "name", "type": "string"}]
        self.tenant.finish("indexes/shop/reindex", {"fields": fields})
        self.shows("Version 2")
        self.page.get_by_role("button", name="Replay all").click()
        expect(toast).to_have_text("Replayed 2 writes: 2 went through")
        self.shows("There are no failed writes")
        self.assertEqual(self.tenant.call("POST", "indexes/shop/search", {})["found"], 4)

    def test_the_lookup_gives_the_reason(self) -> None:
        self.sign_in("shop/lookup")
        box = self.page.get_by_label("Document id")

        def ask(document: str, *texts: str) -> None:
            box.fill(document)
            box.press("Enter")
            self.shows(*texts)

        ask("kettle", "It is searchable", "9007199254740993", "Not indexedbarcode", "Upsert")
        ask("unpriced", "Its write was refused", "missing_field")
        ask("KETTLE", "It is not stored")
        self.page.go_back()
        expect(box).to_have_value("unpriced")
        patch = {"documents": [{"id": "kettle", "price": "free"}]}
        self.tenant.finish("indexes/shop/documents:batchUpdate", patch)
        ask("kettle", "An older version is searchable")
        self.tenant.finish("indexes/shop/documents:batchDelete", {"ids": ["kettle"]})
        self.shows("It was deleted")

    def test_it_works_by_keyboard_and_a_refresh_disturbs_nothing(self) -> None:
        self.sign_in("shop")
        self.main.get_by_role("img", name="Arrow keys").press("Home")
        self.shows("· 0 writes made searchable")
        self.page.keyboard.press("/")
        self.page.keyboard.type("ketle")
        expect(self.main.locator("mark")).to_have_text("kettle")
        self.shows("1 document in")
        self.page.keyboard.press("Tab")
        self.page.keyboard.type("colour:red")
        self.shows("does not declare")
        self.page.get_by_label("Filter").fill("")
        self.main.get_by_text("Whole document").press("Enter")
        more = [{"id": n, "name": "Mug", "price": n} for n in range(123)]
        self.tenant.finish("indexes/shop/documents:batch", {"documents": more})
        self.shows("Documents125")
        expect(self.main.get_by_text("Whole document")).to_be_focused()
        expect(self.main.locator("pre")).to_be_visible()
        expect(self.page.get_by_role("textbox", name="Search")).to_have_value("ketle")

        self.page.get_by_role("button", name="Theme").press("Enter")
        self.page.reload()
        expect(self.page.locator("html")).to_have_css("color-scheme", "dark")

    def test_long_lists_have_pages(self) -> None:
        broken = [{"id": f"n{n:02}", "name": "Mug"} for n in range(30)]
        self.tenant.finish("indexes/shop/documents:batch", {"documents": broken})
        self.sign_in("shop/failures")
        self.page.get_by_role("link", name="Next page").click()
        expect(self.main.locator("li.failure")).to_have_count(7)
        self.page.get_by_role("link", name="n29").click()
        self.shows("Its write was refused")

    def test_a_held_worker_shows_as_backlog_and_progress(self) -> None:
        self.tenant.hold_worker("shop", True)
        mugs = [{"id": n, "name": "Mug", "price": n} for n in range(40)]
        self.tenant.call("POST", "indexes/shop/documents:batch", {"documents": mugs})
        self.tenant.call("POST", "indexes/shop/reindex", {})
        self.sign_in("shop")
        self.shows("Reindexing", "Backlog40", "Copying documents", "0 of 42", "0 of 40")
        self.tenant.hold_worker("shop", False)
        self.shows("Up to date", "Version 2", "40 created", "42 writes made searchable")

    def test_it_says_when_the_server_is_out_of_reach_and_recovers(self) -> None:
        self.sign_in()
        self.shows("Throughput")
        self.page.route(re.compile("/v1/"), lambda route: route.abort())
        self.shows("Penstock cannot be reached", "Throughput")
        self.page.unroute_all()
        expect(self.page.get_by_role("alert")).to_have_count(0)
