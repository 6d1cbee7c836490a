import pytest

from tests.leaks.exam import Exam
from tests.splitting.conftest import no_provenance  # noqa: F401
from tests.support.plug_ins import while_scoring  # noqa: F401


@pytest.fixture
def exam(sqlite_vault, name):
    return Exam.seal(sqlite_vault, name)


@pytest.fixture
def enter(sqlite_vault, name, new_user):
    """`enter(**settings)` seals a competition, and gives its host and two entrants."""

    def seal(**settings):
        host = Exam.seal(sqlite_vault, name, competition=True, **settings).test_set
        users = [new_user(sqlite_vault) for _ in range(2)]
        for user in users:
            host.grant(user.name, "submitter")
        return host, *(Exam(user.test_set(name)) for user in users)

    return seal
