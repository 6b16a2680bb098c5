"""The operator's page, and what a tenant sees of pauses and sleep."""

from typing import Any

from browser import MARKUP, ConsoleCase
from dev import OPERATOR_KEY, Tenant, environment, penstock, start_dev
from playwright.sync_api import expect


class ConsoleOperator(ConsoleCase):
    """It has a server of its own, whose cluster `east` is the shared server's Typesense."""

    server: dict[str, str]

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.server = start_dev(EAST_KEY=environment()["TYPESENSE_API_KEY"])
        address = ("--url", environment()["TYPESENSE_URL"], "--key-env", "EAST_KEY")
        penstock("cluster", "add", "east", *address, "--capacity", "512", server=cls.server)

    def new_tenant(self) -> Tenant:
        tenant = Tenant("--cluster", "default", name=MARKUP, server=self.server)
        self.addCleanup(self.command, "org", "delete", tenant.id, "--yes")
        return tenant

    def command(self, *arguments: str) -> None:
        penstock(*arguments, server=self.server)

    def rows(self, card: str) -> Any:
        heading = self.page.get_by_role("heading", name=card, exact=True)
        return self.main.locator("section", has=heading).locator("tbody tr")

    def press(self, name: str) -> None:
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.get_by_role("button", name=name).click()

    def test_it_shows_clusters_moves_and_who_is_behind(self) -> None:
        late = Tenant("--cluster", "east", name="Harbour Books", server=self.server)
        late.create_index("books", [{"id": n, "name": "Atlas", "price": n} for n in range(1200)])
        self.command("org", "pause", late.id)
        mugs = [{"id": f"m{n}", "name": "Mug", "price": n} for n in range(40)]
        late.call("POST", "indexes/books/documents:batch", {"documents": mugs})
        self.tenant.create_index("held", mugs)
        self.tenant.hold_worker("held", True)
        self.command("org", "move", self.tenant.id, "--to", "east", "--no-wait")

        self.sign_in(key=OPERATOR_KEY)
        self.shows("Operator", "Backlog40", "1 under way", "default → east", "2 of 42")
        expect(self.rows("Clusters")).to_contain_text(["default", "of 512 MiB"])
        expect(self.rows("Clusters").get_by_text("Healthy")).to_have_count(2)
        expect(self.rows("Organizations").first).to_contain_text("Harbour Books Paused")
        self.check_look("operator")

        self.page.get_by_role("link", name="Failures").click()
        expect(self.rows("Organizations").first).to_contain_text(MARKUP)
        self.page.reload()
        expect(self.rows("Organizations").first).to_contain_text(MARKUP)
        self.page.get_by_role("button", name="Resume Harbour Books").click()
        self.shows("Backlog0")
        self.press(f"Cancel {MARKUP}")
        expect(self.rows("Moves")).to_contain_text(["Cancelled"])

        self.page.get_by_role("button", name="Sign out").click()
        self.sign_in()
        self.shows("Overview")

    def test_a_pause_is_confirmed_and_its_tenants_see_it(self) -> None:
        self.sign_in(key=OPERATOR_KEY)
        self.page.get_by_role("button", name="Pause default").click()
        self.assertFalse(self.tenant.call("GET", "indexes/shop")["paused"], "it was not confirmed")
        self.press("Pause default")
        expect(self.rows("Clusters").first).to_contain_text("Paused")

        self.page.get_by_role("button", name="Sign out").click()
        self.sign_in("shop")
        self.shows("The operator has paused its writes")
        self.command("cluster", "resume", "default")
        self.shows("Up to date")

    def test_a_search_wakes_an_index_that_is_shown_asleep(self) -> None:
        self.tenant.finish("indexes/shop/sleep", {})
        self.sign_in("shop")
        self.shows("This index is asleep", "It leaves Typesense's memory")
        self.check_look("asleep")
        self.page.keyboard.press("/")
        self.shows("Copper kettle", "Up to date")

    def test_it_says_what_is_wrong_with_a_cluster(self) -> None:
        without_key = self.server | {"OTHER_KEY": self.server["EAST_KEY"]}
        penstock("cluster", "set", "east", "--key-env", "OTHER_KEY", server=without_key)
        self.sign_in(key=OPERATOR_KEY)
        self.shows("The cluster east needs attention", "OTHER_KEY is not set", "Failing")
        self.check_look("operator-failing")
        self.command("cluster", "set", "east", "--key-env", "EAST_KEY")
