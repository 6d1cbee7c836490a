import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from holdout_service.testing import temporary_vault
from tests.support.data import LABELS
from tests.support.processes import wait_until
from tests.support.receivers import SECRET_PATH, receiving
from tests.web.browsers import PHONE, serious_violations


@pytest.mark.heavy
def test_a_subscription_is_made_tested_resumed_and_removed_on_its_page(open_as):
    with temporary_vault(notice_hosts="127.0.0.1") as vault, receiving() as receiver:
        churn, page = vault.seal("churn", LABELS, metrics=["accuracy"]), open_as(vault)
        page.goto("/sets/churn")
        page.get_by_role("link", name="Notices").click()
        page.get_by_label("Address").first.fill(receiver.url.replace("127.0.0.1", "localhost"))
        page.get_by_role("button", name="Subscribe").click()
        expect(page.get_by_text("HOLDOUT_NOTICE_HOSTS")).to_be_visible()

        page.get_by_label("Address").first.fill(receiver.url)
        page.get_by_label("A job ends").uncheck()
        page.get_by_label("Few looks are This").fill("5")
        page.get_by_role("button", name="Subscribe").click()
        secret = page.get_by_text("whsec_").inner_text().strip()
        (subscription,) = churn.subscriptions()
        assert subscription.on == ["look", "leak", "looks-left:5", "gate", "closing:24", "reveal"]

        page.get_by_role("button", name="Test").click()
        expect(page.get_by_text("took the test message")).to_be_visible()
        Webhook(secret).verify(receiver.posts[0].body, receiver.posts[0].headers)

        receiver.status = 410
        churn.close()
        wait_until(lambda: churn.subscriptions()[0].state == "stopped", "the 410")
        page.reload()
        expect(page.get_by_text("410 Gone")).to_be_visible()
        assert SECRET_PATH not in page.content()
        assert serious_violations(page) == []
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        receiver.status = 200
        page.get_by_role("button", name="Resume").click()
        receiver.until("set.closed")
        expect(page.get_by_text("The subscription goes on")).to_be_visible()
        page.get_by_role("button", name="Remove").click()
        expect(page.get_by_text("No subscription yet")).to_be_visible()
