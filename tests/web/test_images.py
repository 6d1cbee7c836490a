"""Images on the pages."""

import zipfile

import pytest

from tests.support.media import pets, zipped
from tests.web.steps import file, follow, press, says


@pytest.mark.heavy
def test_a_table_and_its_zipped_images_are_split_and_downloaded(
    sqlite_vault, new_user, open_as, name
):
    images, page = pets(20), open_as(new_user(sqlite_vault))
    table = "path,label\n" + "".join(f"{path},{path[:3]}\n" for path in images)
    follow(page, "Split a table")
    page.get_by_label("Drop the table").set_input_files(file("flat.zip", zipped({"a.png": b"x"})))
    says(page, "The folder has no folder for each class")

    page.get_by_label("Drop the table").set_input_files(file("labels.csv", table.encode()))
    page.locator("summary", has_text="The rows name images").click()
    page.get_by_role("textbox", name="Name").fill(name)
    page.get_by_label("Drop a zip file of them").set_input_files(file("pets.zip", zipped(images)))
    says(page, "neutral ids")
    page.get_by_label("Seal it with these rules").check()
    press(page, "Split and seal")

    with page.expect_download() as download:
        page.get_by_role("link", name="Train as Zip").click()
    names = zipfile.ZipFile(download.value.path()).namelist()
    assert sum(path.startswith("dog/r") for path in names) == 16
