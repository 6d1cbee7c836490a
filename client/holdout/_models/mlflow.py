"""Linking specs and results with the MLflow run that is active, if the script uses MLflow."""

import logging
import re
import sys

from holdout._client.results import Result
from holdout.protocol.specs import short

_log = logging.getLogger("holdout")


def active_run_id() -> str | None:
    # Not an import: that takes seconds, and a script without MLflow has no run.
    active_run = getattr(sys.modules.get("mlflow"), "active_run", None)
    run = active_run and active_run()
    return str(run.info.run_id) if run else None


def log_result(result: Result) -> None:
    """Log a result's scores, tags and JSON to the active run, if there is one."""
    if active_run_id() is None:
        return
    mlflow, prefix = sys.modules["mlflow"], f"holdout.{_key(result.test_set)}"
    metrics = {
        f"{prefix}.{_key(metric)}{suffix}": value
        for metric, score in (result.scores or {}).items()
        for suffix, value in (("", score.value), (".low", score.low), (".high", score.high))
    }
    tags = {f"{prefix}.spec": result.spec, f"{prefix}.look": result.look}
    if result.leak:
        tags[f"{prefix}.leak"] = str(result.leak)
        if result.leak.rows:  # beside the scores, in a table of runs
            metrics[f"{prefix}.leaked_rows"] = result.leak.rows
    try:
        mlflow.set_tags(tags)
        mlflow.log_metrics(metrics, step=result.look)
        mlflow.log_dict(result.raw, f"holdout/{_key(result.test_set)}-{short(result.spec)}.json")
    # The look is spent, so nothing may keep its score from the caller. Even a warning can raise.
    except Exception as error:
        _log.warning("The result is safe in the vault, but MLflow did not take it: %s", error)


def _key(name: str) -> str:
    """Return a name in the characters that MLflow allows.

    >>> _key("ndcg@10")
    'ndcg_at_10'
    """
    return re.sub(r"[^\w.-]", "_", name.replace("@", "_at_"))
