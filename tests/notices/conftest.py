from contextlib import ExitStack
from unittest.mock import patch

import pytest

from holdout_service.api import delivering
from holdout_service.testing import temporary_vault
from tests.conftest import Clock
from tests.support.databases import behind_the_server, empty_database
from tests.support.receivers import receiving


@pytest.fixture(scope="module")
def _calling_vault_on(tmp_path_factory):
    started = {}
    with ExitStack() as stack:
        stack.enter_context(patch.object(delivering, "POLL_SECONDS", 0.03))

        def vault_on(kind):
            if kind not in started:
                url = stack.enter_context(empty_database(kind, tmp_path_factory.mktemp(kind)))
                clock, settings = Clock(), {"notice_hosts": "127.0.0.1", "rate_limit": 0}
                served = temporary_vault(
                    database=url, clock=clock, notice_timeout_seconds=300, **settings
                )
                started[kind] = stack.enter_context(served)
                started[kind].database, started[kind].clock = url, clock
            return started[kind]

        yield vault_on


@pytest.fixture
def admin(request, _calling_vault_on):
    """The admin of a vault that may call loopback, with its `.clock`. SQLite, if not told."""
    vault = _calling_vault_on(getattr(request, "param", "sqlite"))
    yield vault
    with behind_the_server(vault.database) as connection:
        connection.exec_driver_sql("DELETE FROM subscriptions")
    vault.clock.time = None


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda tls=None: stack.enter_context(receiving(tls))


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()
