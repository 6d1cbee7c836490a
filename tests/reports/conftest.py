import pytest

from tests.reports.stories import Story
from tests.support.databases import KINDS
from tests.vault.contest import Contest


@pytest.fixture(scope="module")
def tell(_vault_on, tmp_path_factory):
    """`tell(kind, **options)` plays a story that lasts as long as the module."""
    stories = []

    def play(kind="sqlite", **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOLDOUT_HOME", str(tmp_path_factory.mktemp("home")))
            stories.append(Story(_vault_on(kind), **options))
        return stories[-1]

    yield play
    for story in stories:
        story.close()


@pytest.fixture(scope="module", params=KINDS)
def story(request, tell):
    return tell(request.param)


@pytest.fixture
def host(sqlite_vault, name, new_user):
    return lambda **settings: Contest(sqlite_vault, name, new_user, settings)
