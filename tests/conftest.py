"""One vault serves most tests, so each test takes its own `name` and its own users."""

import gc
import random
import secrets
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import holdout
from holdout_service.store import keys
from holdout_service.testing import temporary_vault
from tests.support.databases import KINDS, empty_database

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

# With every library loaded, a full collection is slow, and by default it comes often.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()  # Later garbage collections skip the libraries.


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data in ../shared/data is not beside this checkout")
    return SHARED_DATA


class Clock:
    """The real time, until a test sets it."""

    time = None

    def __call__(self):
        return self.time or datetime.now(UTC)

    def set(self, text):
        self.time = datetime.fromisoformat(text)

    def advance(self, **amount):
        self.time = self() + timedelta(**amount)


_CLOCK = Clock()


@pytest.fixture
def clock():
    """The clock of `vault` and `sqlite_vault`."""
    yield _CLOCK
    _CLOCK.time = None


def _same_fingerprint_key(kind):
    """A small split is drawn with the vault's key, and must be the same in every run."""
    create = keys.Keyring.create

    def create_fixed(keyring, session, name):
        source = SimpleNamespace(token_bytes=random.Random(kind).randbytes)
        with patch.object(keys, "secrets", source if name == keys.FINGERPRINTS else secrets):
            create(keyring, session, name)

    return patch.object(keys.Keyring, "create", create_fixed)


@pytest.fixture
def fixed_draws():
    """For a test that starts a vault of its own."""
    with _same_fingerprint_key("own"):
        yield


@pytest.fixture(scope="session")
def _vault_on(tmp_path_factory):
    started = {}
    with ExitStack() as stack:

        def vault_on(kind):
            if kind not in started:
                url = stack.enter_context(empty_database(kind, tmp_path_factory.mktemp(kind)))
                served = temporary_vault(database=url, clock=_CLOCK, rate_limit=0)
                with _same_fingerprint_key(kind):
                    started[kind] = stack.enter_context(served)
                started[kind].database = url
            return started[kind]

        yield vault_on


@pytest.fixture(params=KINDS)
def vault(request, _vault_on):
    """The admin's client, on each kind of database in turn, whose URL is `.database`."""
    return _vault_on(request.param)


@pytest.fixture
def sqlite_vault(_vault_on):
    """The admin's client, for tests in which the kind of database plays no part."""
    return _vault_on("sqlite")


@pytest.fixture(params=KINDS)
def database(request, tmp_path):
    """The URL of an empty database of each kind in turn, for a vault of the test's own."""
    with empty_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture
def name():
    """A name that no other test uses."""
    return f"set-{secrets.token_hex(4)}"


@pytest.fixture
def new_user():
    """`new_user(vault, "ada")` gives a new user's client, with their unique name as `.name`."""
    with ExitStack() as stack:

        def add(vault, prefix="user", **options):
            user = vault.users.add(f"{prefix}-{secrets.token_hex(4)}", **options)
            client = stack.enter_context(holdout.Vault(vault.url, user["token"]))
            client.name = user["name"]
            return client

        yield add


@pytest.fixture(autouse=True)
def _no_saved_login(monkeypatch, tmp_path_factory):
    home = tmp_path_factory.getbasetemp() / f"home-{secrets.token_hex(6)}"
    monkeypatch.setenv("HOLDOUT_HOME", str(home))
    for variable in ("HOLDOUT_URL", "HOLDOUT_TOKEN", "HOLDOUT_DATABASE", "HOLDOUT_DATA"):
        monkeypatch.delenv(variable, raising=False)
