"""A verifier trusts the key that it is given or has pinned, and never one from a file."""

import json

import pytest

import holdout
from holdout._client.login import home
from holdout._proofs.pins import pin_key
from tests.proofs.forger import VAULT, Log, Signer
from tests.support.data import LABELS, score
from tests.support.messages import refused_with


def repin(key):
    [pin] = (home() / "keys").iterdir()
    url = pin.read_text().splitlines()[1]
    pin.write_text(f"{key}\n{url}\n")
    return pin


@pytest.fixture
def forged(tmp_path):
    (tmp_path / "forged.json").write_text(json.dumps(Log().score(1, 1).export()))
    return tmp_path / "forged.json"


def test_without_a_key_nothing_verifies(forged):
    with pytest.raises(holdout.HoldoutError, match="key=") as error:
        holdout.verify(forged)
    assert [option.name for option in error.value.options] == ["key"]


def test_the_key_is_pinned_on_first_use(sqlite_vault, name, forged, tmp_path):
    receipt = score(sqlite_vault.seal(name, LABELS), 3).receipt.save(tmp_path / "receipt.json")
    assert holdout.verify(receipt).raw["key"] == sqlite_vault.key()
    assert sqlite_vault.token not in "".join(it.read_text() for it in home().glob("keys/*"))
    for file, key in ((forged, None), (receipt, VAULT.key)):
        with refused_with(holdout.VerificationFailed, cause="untrusted_key"):
            holdout.verify(file, key=key)


def test_a_changed_key_is_refused_until_it_is_named(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS)
    pin_key(sqlite_vault._connection)
    repin(VAULT.key)

    with refused_with(holdout.VerificationFailed, cause="untrusted_key") as failure:
        score(test_set, 3)
    assert failure.value.result.look == 1
    with refused_with(holdout.VerificationFailed, cause="key_changed"):
        pin_key(sqlite_vault._connection)
    with refused_with(holdout.VerificationFailed, cause="other_key"):
        pin_key(sqlite_vault._connection, VAULT.key)
    pin_key(sqlite_vault._connection, sqlite_vault.key())
    assert score(test_set, 3).replayed


def test_a_new_token_excuses_a_new_vault_but_not_a_new_key(sqlite_vault, new_user):
    key, _ = pin_key(sqlite_vault._connection)
    newcomer = new_user(sqlite_vault)._connection
    repin(Signer(2, key.name).key)
    with refused_with(holdout.VerificationFailed, cause="key_changed"):
        pin_key(newcomer)
    repin(VAULT.key)
    assert [note.code for note in pin_key(newcomer)[1]] == ["other_vault"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_is_read_as_any_shell_saves_it(forged, tmp_path, encoding):
    (tmp_path / "vault.pub").write_bytes(f"{VAULT.key}\r\n".encode(encoding))
    assert holdout.verify(forged, key=tmp_path / "vault.pub").raw["key"] == VAULT.key


@pytest.mark.parametrize("key", ["", "a+b+c", VAULT.key[:-1], "x" + VAULT.key, "\0", "x" * 5000])
def test_what_is_no_key_says_where_to_get_one(forged, key):
    with refused_with("invalid_request", match="`holdout key`"):
        holdout.verify(forged, key=key)


def test_a_file_cannot_be_its_own_key(forged):
    with pytest.raises(holdout.HoldoutError, match="neither a vault's key"):
        holdout.verify(forged, key=forged)
