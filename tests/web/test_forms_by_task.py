"""What the forms ask for depends on the set's task."""

from playwright.sync_api import expect


def test_the_forms_ask_for_boxes_and_take_an_answer_about_them(sqlite_vault, name, open_as):
    boxes = [{"image_id": n, "label": "cat", "x": n, "y": 5, "w": 9, "h": 4} for n in range(8)]
    inputs = [{"image_id": n, "light": 1} for n in range(8)]
    sqlite_vault.seal(name, boxes, inputs=inputs)
    page = open_as(sqlite_vault)

    page.goto(f"/sets/{name}/submit")
    expect(page.locator("main")).to_contain_text("A row for each box in the 8 test images")
    page.goto(f"/sets/{name}/run")
    expect(page.locator("[name=read_as]")).to_have_count(1)
