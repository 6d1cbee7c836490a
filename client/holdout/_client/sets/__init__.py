"""A test set, as the client sees it: one class, whose methods have a file for each subject.

base.py         info, refresh, task, rows, metrics, classes, notes, state, looks_left
parts.py        train, dev, folds, leaks      ┐
freezing.py     freeze                        │ a submitter's path, in order:
scoring.py      inputs, check, submit, pick   │ each builds on the one above it
evaluation.py   evaluate                      ┘
planning.py     make_plan, plan, plans, abandon_plan
history.py      specs, spec, leaderboard, compare, log
proofs.py       checkpoint, receipt, witness, export, report
custody.py      grant, top_up, amend, close, reveal, retire and the rest of a custodian's work

The last four build on base.py alone.
"""

from holdout._client.sets.custody import Custody
from holdout._client.sets.evaluation import Evaluation
from holdout._client.sets.history import History
from holdout._client.sets.planning import Planning
from holdout._client.sets.proofs import Proofs


class TestSet(Evaluation, Planning, History, Proofs, Custody):
    """One sealed test set. Get it from `Vault.test_set`, `Vault.seal` or `Vault.split`.

    A pipeline is frozen, its predictions are made from the inputs, and they are scored once:

        spec = churn.freeze({"model": "xgboost", "params": params}, name="deep")
        inputs = churn.inputs(spec).to_pandas()
        result = churn.submit(spec, predict(inputs), ids=inputs["id"])

    `evaluate` does all three for a scikit-learn model. Wherever a method takes a spec, it may be a
    `Spec`, its hash, a prefix of that, its name, or its pipeline as a dict or a `Path`.
    """

    __test__ = False  # pytest would collect it from users' test modules
