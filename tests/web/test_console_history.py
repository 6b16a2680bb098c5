"""The console's history, undo, restore, erasure and webhooks."""

import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote

from browser import MARKUP, ODD_ID, ConsoleCase
from playwright.sync_api import expect


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        """Keeps the calls out of the tests' output."""


class ConsoleHistory(ConsoleCase):
    def write(self, *prices: tuple[str, int]) -> str:
        documents = [{"id": name, "name": MARKUP, "price": price} for name, price in prices]
        job = self.tenant.finish("indexes/shop/documents:batch", {"documents": documents})
        return str(job["jobId"])

    def prices(self) -> dict[str, float]:
        hits = self.tenant.call("POST", "indexes/shop/search", {})["hits"]
        return {hit["document"]["id"]: hit["document"]["price"] for hit in hits}

    def press(self, name: str) -> None:
        self.main.get_by_role("button", name=name, exact=True).click()

    def test_an_undo_changes_nothing_until_its_dry_run_is_confirmed(self) -> None:
        job = self.write(("kettle", 0), ("junk", 0), (ODD_ID, 0))
        self.write((ODD_ID, 7))
        self.sign_in(f"shop/jobs?job={job}")
        self.press("Undo")
        self.shows("Changed back1kettle", "Deleted1junk", f"changed since1{ODD_ID}")
        expect(self.main.get_by_role("button", name="Undo, changing")).to_be_visible()
        self.assertEqual(self.prices(), {"kettle": 0, "junk": 0, ODD_ID: 7})
        self.check_look("undo")

        self.press("Undo, changing 2 documents")
        self.shows("What it changes", "UndoComplete")
        self.assertEqual(self.prices(), {"kettle": 64.5, ODD_ID: 7})

        self.main.get_by_role("link", name="kettle").click()
        self.shows("− price: 0", "+ price: 64.5", "− barcode: 9007199254740993", "Created")
        self.check_look("history")

    def test_an_index_is_restored_to_a_time(self) -> None:
        # The form takes whole seconds.
        time.sleep(1)
        before = datetime.now().isoformat(timespec="seconds").removesuffix(":00")
        self.write(("kettle", 0), ("junk", 0))
        self.sign_in("shop/jobs")
        self.main.get_by_label("Time").fill(before)
        self.check_look("restore")
        self.press("See what would change")
        self.main.get_by_role("button", name="changing 2 documents").click()
        self.shows("What it changes", "RestoreComplete")
        self.assertEqual(self.prices(), {"kettle": 64.5, ODD_ID: 1})

    def test_a_document_is_erased_once_that_is_confirmed(self) -> None:
        self.write((ODD_ID, 7))
        self.sign_in(f"shop/lookup?id={quote(ODD_ID, safe='')}")
        self.page.once("dialog", lambda dialog: dialog.dismiss())
        self.press("Erase")
        self.assertIn(ODD_ID, self.prices())
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.press("Erase")
        self.shows("EraseComplete", "Documents1Earlier states1")
        self.assertEqual(self.prices(), {"kettle": 64.5})
        self.check_look("erased")

    def test_a_failure_is_dismissed(self) -> None:
        self.sign_in("shop/failures")
        buttons = self.main.get_by_role("button", name="Dismiss")
        expect(buttons).to_have_count(2)
        self.page.once("dialog", lambda dialog: dialog.accept())
        buttons.first.click()
        expect(buttons).to_have_count(1)
        self.assertEqual(len(self.tenant.call("GET", "indexes/shop/failures")["failures"]), 1)

    def test_a_webhook_is_added_tested_and_deleted(self) -> None:
        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Endpoint))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        self.sign_in()
        self.page.get_by_role("link", name="Webhooks").click()
        self.main.get_by_label("URL").fill("ftp://127.0.0.1/")
        self.press("Add")
        expect(self.page.get_by_role("status")).to_contain_text("https://")

        self.main.get_by_label("URL").fill(f"http://127.0.0.1:{server.server_port}/hook")
        self.main.get_by_label("index.lost").uncheck()
        self.press("Add")
        self.shows("whsec_")
        [webhook] = self.tenant.call("GET", "webhooks")["webhooks"]
        self.assertIn("job.failed", webhook["events"])
        self.assertNotIn("index.lost", webhook["events"])
        self.check_look("webhooks")

        self.press("Test")
        self.shows("Complete webhook.test")
        expect(self.main).not_to_contain_text("whsec_")
        self.check_look("deliveries")
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.press("Delete")
        self.shows("There are no webhooks")
