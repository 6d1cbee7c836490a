"""A test set, as the client sees it. Its methods are grouped by who calls them."""

from holdout._sets.amending import Amending
from holdout._sets.custody import Custody
from holdout._sets.display import Display
from holdout._sets.evaluation import Evaluation
from holdout._sets.history import History
from holdout._sets.parts import Parts
from holdout._sets.planning import Planning
from holdout._sets.reports import Reports


class TestSet(Evaluation, Parts, Planning, History, Reports, Custody, Amending, Display):
    """One sealed test set. Get it from `Vault.test_set`, `Vault.seal` or `Vault.split`."""

    __test__ = False  # pytest would collect it from users' test modules
