"""What the console's tests share. Screenshots are left in target/screenshots."""

import os
import shutil
import unittest
from pathlib import Path
from typing import Any

from dev import Tenant, penstock
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)><b>\"'&amp;</b>"
ODD_ID = f"../a b?c=%2F#{MARKUP}"
DOCUMENTS: list[dict[str, Any]] = [
    {"id": "kettle", "name": "Copper kettle", "price": 64.5, "barcode": 9007199254740993},
    {"id": ODD_ID, "name": f"Lantern {MARKUP} <mark>x</mark>", "price": 1, MARKUP: MARKUP},
    {"id": f"bad{MARKUP}", "name": "Tent", "price": MARKUP},
    {"id": "unpriced", "name": "Stove"},
]


class ConsoleCase(unittest.TestCase):
    """A page in the browser, and an organization with the index `shop`."""

    browser: Any

    @classmethod
    def setUpClass(cls) -> None:
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        cls.addClassCleanup(cls.browser.close)
        expect.set_options(timeout=30_000)
        penstock("plan", "set", MARKUP, "--documents", "1000")

    def new_tenant(self) -> Tenant:
        return Tenant("--plan", MARKUP)

    def setUp(self) -> None:
        self.tenant = self.new_tenant()
        self.tenant.create_index("shop", DOCUMENTS)
        self.page = self.browser.new_page(viewport={"width": 1280, "height": 900})
        self.addCleanup(self.page.close)
        self.main = self.page.get_by_role("main")
        self.trouble: list[object] = []
        self.page.on("pageerror", lambda error: self.trouble.append(error))
        self.page.on("console", self.note_message)
        self.page.on("request", self.note_request)

    def note_message(self, message: Any) -> None:
        if "Failed to load resource" not in message.text and message.type == "error":
            self.trouble.append(message.text)

    def note_request(self, request: Any) -> None:
        if not request.url.startswith(self.tenant.url) or "ss_admin" in request.url:
            self.trouble.append(request.url)

    def tearDown(self) -> None:
        self.assertEqual(self.trouble, [])

    def sign_in(self, place: str = "", key: str | None = None) -> None:
        self.page.goto(f"{self.tenant.url}/console#/{place}")
        expect(self.page.get_by_label("Admin key")).to_be_focused()
        self.page.get_by_label("Admin key").fill(key or self.tenant.key)
        self.page.keyboard.press("Enter")

    def shows(self, *texts: str) -> None:
        for text in texts:
            expect(self.main).to_contain_text(text)

    def new_key(self, name: str, scope: str) -> Any:
        return self.tenant.call("POST", "keys", {"name": name, "scopes": [scope]})

    def check_look(self, name: str) -> None:
        """Checks that no text has become markup, and that the page fits, wide and narrow."""
        self.assertEqual(self.main.locator("img, i, script").count(), 0, name)
        for scheme, width in (("dark", 360), ("light", 1280)):
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size({"width": width, "height": 800})
            spill = "(e => e.scrollWidth - e.clientWidth)(document.documentElement)"
            self.assertLessEqual(self.page.evaluate(spill), 0, f"{name} at {width}")
            path = Path(os.environ["SCREENSHOTS"], f"{name}-{scheme}.png")
            self.page.screenshot(path=path, full_page=True, caret="initial")
