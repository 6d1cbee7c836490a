from pathlib import Path

import pytest
from standardwebhooks import Webhook

from holdout_service.testing import temporary_vault
from tests.support.receivers import SECRET_PATH, receiving


@pytest.mark.heavy
def test_subscribe_test_witness_resume_and_remove(logged_out):
    cli = logged_out
    with temporary_vault(notice_hosts="127.0.0.1") as vault, receiving() as receiver:
        cli.be(vault)
        cli("seal", "churn", "labels.csv", "--metric", "accuracy")
        made = cli.json("notify", "churn", "-", "--on", "look,gate", stdin=receiver.url.encode())
        assert made["on"] == ["look", "gate"]
        assert made["secret"] in cli("notify", "churn", receiver.url).out

        cli("notify", "churn", "--test", made["id"])
        (post,) = receiver.posts
        Webhook(made["secret"]).verify(post.body, post.headers)
        Path("notice.json").write_bytes(post.body)
        cli("witness", "churn", "notice.json")
        receiver.status = 500
        assert cli.json("notify", "churn", "--test", made["id"], status=1)["cause"] == "status_500"

        assert cli.json("notify", "churn", "--resume", made["id"])["state"] == "active"
        listed = cli("notify", "churn").out
        assert made["id"] in listed
        assert SECRET_PATH not in listed + cli("notify", receiver.url, status=2).err
        cli("notify", "churn", "--remove", made["id"])
        cli("notify", "churn", "--remove", made["id"], status=5)
