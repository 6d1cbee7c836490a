"""What a person does on a page."""

from playwright.sync_api import expect


def file(name, content):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name, exact=True).click()
    return started.value.path()


def says(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
