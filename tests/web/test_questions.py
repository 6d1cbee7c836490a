"""The review's questions are answered where they stand."""

from playwright.sync_api import expect

from tests.splitting.tables import visits
from tests.web.steps import file, follow, press, says


def csv(table):
    return table.to_csv(index=False).encode()


def test_a_split_s_questions_are_answered_in_its_review(sqlite_vault, new_user, open_as, name):
    ada = new_user(sqlite_vault)
    table = visits().assign(code=lambda rows: rows.y + 7, copy=lambda rows: rows.y)
    table["y"] = table.y.astype("Int64").mask(table.index == 3)
    page = open_as(ada)
    follow(page, "Split a table")
    page.get_by_label("Drop the table").set_input_files(file("visits.csv", csv(table)))

    says(page, "The vault has 4 questions")
    for answer in (
        "Leave out rows that have no label to",
        "Group: none",
        "Drop: copy",
        "Keep: code",
    ):
        page.get_by_role("radio", name=answer).check()
    press(page, "Answer")
    says(page, "The sealer chose to keep it")

    # An answer can be taken back.
    page.get_by_role("group", name="Your answers").get_by_label("Group: none").uncheck()
    expect(page.get_by_label("Seal it with these rules")).to_have_count(0)
    press(page, "Review")
    page.get_by_role("radio", name="Group: patient_id").check()
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Answer")
    page.get_by_label("Seal it with these rules").check()
    press(page, "Split and seal")
    page.wait_for_url(f"**/sets/{name}*")

    decisions = ada.test_set(name).info["decisions"]
    assert decisions.pop("drop_unlabelled")
    assert decisions == {"group": "patient_id", "drop": ["copy"], "keep": ["code"]}


def test_a_seal_offers_the_inputs_columns_and_one_kind_of_private_rows(
    sqlite_vault, new_user, open_as, name
):
    ada, table = new_user(sqlite_vault), visits()
    labels = table[["id", "y"]].assign(part=["Public", "Private"] * 300)
    page = open_as(ada)
    follow(page, "Seal labels")
    page.get_by_label("Drop the inputs").set_input_files(
        file("x.csv", csv(table.drop(columns="y")))
    )
    page.get_by_label("Drop the labels").set_input_files(file("y.csv", csv(labels)))
    page.get_by_text("Groups, weights").click()
    page.get_by_role("combobox", name="Group Rows of").select_option("patient_id")
    page.get_by_role("combobox", name="Private rows").select_option("part")
    page.get_by_label("Make it a competition").check()
    page.get_by_label("Share of private rows").fill("0.3")
    press(page, "Review")
    says(page, "from a column or from a share, not both")

    page.get_by_label("Share of private rows").fill("")
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Review")
    page.get_by_label("Seal it with these rules").check()
    press(page, "Seal")
    page.wait_for_url(f"**/sets/{name}*")
    says(page, "of which 300 are private")
    assert ada.test_set(name).info["columns"]["group"] == "patient_id"
