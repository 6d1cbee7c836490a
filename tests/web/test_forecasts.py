"""Series are sealed with their history, and forecast, in the pages."""

import pytest

from tests.tasks.test_forecasting import FUTURE, PAST, csv
from tests.web.steps import file, follow, press, says


@pytest.mark.heavy
def test_labels_are_sealed_with_their_history(sqlite_vault, new_user, open_as, name):
    ada = new_user(sqlite_vault)
    page = open_as(ada)
    follow(page, "Seal labels")
    page.get_by_label("Drop the labels").set_input_files(file("test.csv", csv(FUTURE)))
    page.get_by_text("The labels are series").click()
    page.get_by_label("Drop their history").set_input_files(file("train.csv", csv(PAST)))

    says(page, "repeating the last season")
    page.get_by_label("Season with its steps").fill("7")
    page.get_by_role("textbox", name="Name").fill(name)
    press(page, "Answer")
    page.get_by_label("Seal it with these rules").check()
    press(page, "Seal")

    says(page, "forecasting")
    assert len(ada.test_set(name).train()) == PAST.height
    assert ada.test_set(name).info["task_options"]["season"] == 7
