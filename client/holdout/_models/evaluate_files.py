"""Evaluating a function from the paths of images or audio to their predictions."""

from typing import Any

from holdout._client.options import EvaluateOptions, Part
from holdout._client.replies import Json
from holdout._client.requests import given
from holdout._client.results import Check, Result, with_notes
from holdout._client.sets import TestSet
from holdout._models.describe import describe, spec_hash
from holdout._models.estimators.paths import Predict, predict_files
from holdout._models.evaluate import dev_rows_in, pop_scoring, replayed
from holdout._models.freeze import freeze_request, score_values, send_freeze, with_leak_check
from holdout._models.tables import Table


def takes_paths(test_set: TestSet, model: Any) -> bool:
    is_function = callable(model) and not hasattr(model, "predict")
    return is_function and test_set._has_files("inputs")


def evaluate(
    test_set: TestSet, predict: Predict, on: Part, options: EvaluateOptions
) -> Result | Check:
    if_scored, accept_leak = pop_scoring(options, on)
    if others := sorted(options.keys() & {"fit", "features", "inputs", "spec"}):
        raise TypeError(f"A function is given the files' paths, so leave out {others[0]}=.")
    train, threshold = options.get("train"), options.pop("threshold", None)
    named = options.pop("columns", None)
    columns = None if named is None else list(map(str, named))
    request = function_request(predict, options, threshold, columns)
    pipeline = spec_hash(request["pipeline"])

    if on == "dev":
        leaks = dev_rows_in(train, test_set, accept_leak)
        values, sent = predict_files(test_set.info, predict, _dev_inputs(test_set), columns)
        check = test_set.check(
            values,
            on="dev",
            threshold=threshold,
            accept_leak=accept_leak if leaks else None,
            **sent,
        )
        if not leaks:
            test_set._rehearsed[pipeline] = score_values(check.scores)
        return with_notes(check, leaks)

    request["dev_scores"] = test_set._rehearsed.get(pipeline, {}) | request.get("dev_scores", {})
    spec = with_leak_check(test_set, send_freeze(test_set, request), train)
    if if_scored == "return" and spec.result:
        return replayed(spec.result)
    values, sent = predict_files(test_set.info, predict, test_set.inputs(spec), columns)
    return test_set.submit(spec, values, if_scored=if_scored, accept_leak=accept_leak, **sent)


def function_request(
    predict: Predict, options: EvaluateOptions, threshold: float | None, columns: list[str] | None
) -> Json:
    request = freeze_request(predict, options)
    request["pipeline"] |= describe(given(threshold=threshold, columns=columns))
    return request


def _dev_inputs(test_set: TestSet) -> Table:
    """Return the dev rows as test rows are served. Their own paths would name their classes."""
    return test_set.examples() if "dev" in test_set.info["tables"] else test_set.dev()
