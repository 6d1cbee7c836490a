import pytest


def test_tagging_archiving_and_listing(cli, sqlite_vault, name, new_user):
    cli.be(cora := new_user(sqlite_vault))
    cli("seal", name, "labels.csv", "--tag", "EU,retail", "--tag", "q1")
    assert cli.json("tag", name, "q1", "--remove")["tags"] == ["eu", "retail"]

    header, row = cli("list", "--tag", "eu", "--state", "Open", "--mine").rows
    shown = dict(zip(header, row, strict=True))
    assert (shown["owner"], shown["looks left"]) == (cora.name, "20 of 20")
    assert "age" in shown
    cli("archive", name)
    assert "holdout list --state archived" in cli("list").out
    cli("archive", name, "--undo")
    assert name in cli("list").out


@pytest.mark.heavy
def test_disabling_names_the_sets_and_hands_them_over(cli, sqlite_vault, name, new_user):
    ada, heir = new_user(sqlite_vault), new_user(sqlite_vault)
    ada.seal(name, "labels.csv")
    left = cli("user", "disable", ada.name)
    assert name in left.out
    assert "--transfer-to" in left.out
    assert not left.err

    assert name in cli("user", "disable", ada.name, "--transfer-to", heir.name).out
    assert [found["name"] for found in heir.test_sets(mine=True)] == [name]
