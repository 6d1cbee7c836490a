"""From a model to its one test score, where a runner fits and predicts: bundle, freeze, queue."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from holdout._client.bundles import upload_bundle
from holdout._client.errors import AlreadyScored, HoldoutError, InvalidPipeline, NotFound
from holdout._client.jobs import Job
from holdout._client.options import EvaluateOptions, Part
from holdout._client.replies import Json, Note
from holdout._client.results import Check, Result, with_notes
from holdout._client.sets import TestSet
from holdout._models.bundling.writing import (
    FIT,
    PICKLE,
    PREDICT,
    copy_saved,
    is_saved,
    write_recipe,
)
from holdout._models.checks.transforms import reached_transforms
from holdout._models.describe import describe, spec_hash
from holdout._models.describe.estimators import is_search
from holdout._models.estimators.fitting import features_to_fit, unfitted
from holdout._models.estimators.predictor import Predictor
from holdout._models.estimators.steps import last_step
from holdout._models.evaluate import (
    Evaluation,
    dev_rows_in,
    fit_copy,
    parts_to_fit,
    pop_fit,
    pop_scoring,
    replayed,
    request_to_fit,
)
from holdout._models.evaluate_files import function_request, takes_paths
from holdout._models.freeze import (
    freeze_request,
    score_values,
    send_freeze,
    with_leak_check,
    with_leaked_step,
)
from holdout._models.libraries import installed, is_a
from holdout.protocol.actions import Action
from holdout.protocol.jobs import BUNDLE, Bundle, JobState
from holdout.protocol.options import Option

_OTHER_BYTES = Note(
    "other_bundle",
    "This is the score of an earlier bundle with the same description. The present one differs in "
    "what that leaves out, such as fitted values, a cache or a library's version.",
    options=(Option("supersedes", None, "and a reason, to have it scored too"),),
)


def needs_runner(test_set: TestSet, model: Any, on: Part, options: EvaluateOptions) -> bool:
    """Whether `evaluate` was asked to run the model, or cannot do without. Pops `run`."""
    info, run = test_set.info, options.pop("run", None)
    if run is None:
        is_hidden = info.get("hidden_inputs") and (on == "test" or "dev" not in info["tables"])
        run = bool(is_hidden or options.get("environment") or is_saved(model))
    if not run:  # So that one script can pass these for any set.
        options.pop("quiet", None)
        options.pop("environment", None)
    return run


def evaluate(test_set: TestSet, model: Any, on: Part, options: EvaluateOptions) -> Result | Check:
    """Do what `TestSet.evaluate` documents for `run=True`."""
    if_scored, accept_leak = pop_scoring(options, on)
    quiet = options.pop("quiet", False)
    queuing = {"runs_in": options.pop("environment", None), "accept_leak": accept_leak}
    dev_scores = score_values(options.get("dev_scores"))

    packed = _pack(test_set, model, on, options, accept_leak)
    request, unbundled = packed.request, packed.request["pipeline"]
    if on == "dev":
        job = test_set._queue(queuing | {"on": on, **packed.as_job()})
        check = job.wait(quiet=quiet)
        assert isinstance(check, Check)
        if not packed.leaks:
            test_set._rehearsed[spec_hash(unbundled)] = score_values(check.scores)
        return with_notes(check, packed.leaks)

    # The model is its description, as in a local evaluation. Other bytes for the same description
    # must not buy, or cost, another look.
    for earlier in () if request.get("supersedes") else _with_other_bytes(test_set, packed):
        result = (
            earlier.wait(quiet=quiet) if isinstance(earlier, Job) else _again(test_set, earlier)
        )
        assert isinstance(result, Result)
        if packed.has_learned and if_scored == "raise":
            raise AlreadyScored(
                "A model with these settings was scored already, and this one was fitted anew or "
                "on other rows. Give it a seed and pass its rows as train=, or use fit=True.",
                result=result.raw,
            )
        return with_notes(result, [_OTHER_BYTES])

    rehearsed = test_set._rehearsed.get(spec_hash(unbundled), {})
    request["dev_scores"] = request.get("dev_scores", {}) | rehearsed | dev_scores
    spec = send_freeze(test_set, request | {"pipeline": packed.bundle.added_to(unbundled)})
    if not test_set.info.get("hidden_inputs") or Action.CHECK_LEAKS in test_set.info["allowed"]:
        spec = with_leak_check(test_set, spec, packed.train)
    if spec.result and spec.result.ran:  # After an amendment, its job is another set's.
        return _again(test_set, spec.result)
    return test_set._queue(queuing | {"spec": spec.hash}).wait(quiet=quiet)


def _again(test_set: TestSet, result: Result) -> Result:
    again = replayed(result)
    return replace(again, receipt=test_set.receipt(result.spec, entrant=result.entrant))


def bundled_pipeline(test_set: TestSet, model: Any, options: EvaluateOptions) -> Json:
    """Upload a model, and return the pipeline that `evaluate(run=True)` would freeze."""
    packed = _pack(test_set, model, "test", options, None)
    return packed.bundle.added_to(packed.request["pipeline"])


@dataclass
class _Packed:
    request: Json  # the freeze, without the bundle
    recipe: Json
    train: Any
    has_learned: bool = False
    """It holds fitted values that its description leaves out."""
    leaks: list[Note] = field(default_factory=list)
    bundle: Bundle = field(init=False)

    def as_job(self) -> Json:
        return {"pipeline": self.request["pipeline"], **self.bundle.added_to({})}


def _pack(
    test_set: TestSet, model: Any, on: Part, options: EvaluateOptions, accept_leak: str | None
) -> _Packed:
    """Check and upload a model. What is left in `options` goes to the freeze."""
    info, fit = test_set.info, pop_fit(options)
    if options.pop("inputs", None) is not None:
        raise TypeError("A runner gets the set's own inputs, so leave out inputs=.")
    if options.pop("spec", None) is not None:
        raise TypeError(
            "The bundle is part of a job's spec, so leave out spec=. To freeze it beforehand, pass "
            "bundle(model) to freeze() or make_plan(), and then call run(spec=...)."
        )
    if "inputs" not in info["tables"]:
        message = f"{test_set.name} was sealed without inputs, so a runner has nothing to predict."
        raise NotFound(message, cause="no_inputs")
    features, columns = options.pop("features", None), options.pop("columns", None)
    threshold = options.pop("threshold", None)
    choices: Json = {
        "features": features if isinstance(features, str | None) else list(map(str, features)),
        "columns": None if columns is None else list(map(str, columns)),
        "threshold": None if threshold is None else float(threshold),
    }

    with TemporaryDirectory(prefix="holdout-") as temporary:
        folder = Path(temporary)
        if fit:
            packed = _to_fit(test_set, model, folder, options, choices, fit, on)
        elif takes_paths(test_set, model):
            request = function_request(model, options, choices["threshold"], choices["columns"])
            recipe = {"kind": "function", "versions": _dump(model, folder)}
            packed = _Packed(request, recipe, options.get("train"))
            packed.leaks = dev_rows_in(packed.train, test_set, accept_leak) if on == "dev" else []
        elif is_saved(model):
            packed = _saved(model, folder, options, choices)
        else:
            packed = _fitted(test_set, model, folder, options, choices, on, accept_leak)
        frozen = packed.request["pipeline"].get("threshold")
        write_recipe(
            folder, info, choices | {"fit": fit, "frozen_threshold": frozen} | packed.recipe
        )
        digest = upload_bundle(test_set._connection, folder, name="model.zip")
    packed.bundle = Bundle(digest, PREDICT, FIT if fit else None)
    return packed


def _to_fit(
    test_set: TestSet,
    model: Any,
    folder: Path,
    options: EvaluateOptions,
    choices: Json,
    fit: str,
    on: Part,
) -> _Packed:
    info, model = test_set.info, unfitted(model)
    describe(model)  # Its refusals say more than pickle's.
    versions = _dump(model, folder, is_unfitted=True)
    threshold, search = choices["threshold"], _planned_trials(model)
    if threshold is None and _finds_a_threshold(model, info):
        # The vault cuts the scores where the spec says, and the spec is frozen before the job.
        fitted, rows = fit_copy(test_set, model, fit, on, choices["features"])
        threshold = Predictor.of_fitted(fitted, info, None).outputs.threshold
        features, search = fitted.features, fitted.search
    else:
        *_, rows = parts_to_fit(test_set, fit)
        features = features_to_fit(model, info, rows, choices["features"])

    request = request_to_fit(model, options | {"train": rows}, search)
    added = {} if features.are_all else {"features": features.names}
    request["pipeline"] |= added | ({} if threshold is None else {"threshold": threshold})
    request["pipeline"] |= {"fit": fit}
    recipe = {
        "kind": "estimator",
        "versions": versions,
        "threshold": threshold,
        "seed": request["pipeline"].get("seed"),
        "folds": test_set._table("folds")["fold"] if "folds" in info["tables"] else None,
    }
    return _Packed(request, recipe, rows)


def _fitted(
    test_set: TestSet,
    model: Any,
    folder: Path,
    options: EvaluateOptions,
    choices: Json,
    on: Part,
    accept_leak: str | None,
) -> _Packed:
    if not (hasattr(model, "predict") or hasattr(model, "fit")):
        raise InvalidPipeline(
            f"A {type(model).__name__} has no predict() for a runner to call. Put a script that "
            "uses it in a folder, and pass that to run().",
            cause="no_predict",
        )
    info, train = test_set.info, options.get("train")
    predictor = Predictor.of(model, info, inputs=None, train=train, **choices)
    request = freeze_request(model, options, reached_transforms(model))
    request["pipeline"] |= predictor.additions()

    evaluation = Evaluation(
        test_set=test_set,
        predictor=predictor,
        train=train,
        inputs=None,
        is_fitted_here=False,
        is_order_given=choices["features"] is not None,
        accept_leak=accept_leak,
    )
    leaks = dev_rows_in(train, test_set, accept_leak) if on == "dev" else []
    if (rows := _rows_like_inputs(test_set)) is not None:
        predictor.predict(rows)
        if leak := evaluation.check_fit(rows, on):
            request = with_leaked_step(request, leak.step)
            leaks.append(Note("leak", f"{leak.step} {leak.evidence}."))

    training = predictor.features.training
    outline = training.outline(without=info["columns"]["target"])
    versions = _dump((model, outline, training.target_names, training.is_column), folder)
    recipe = {"kind": "estimator", "versions": versions}
    return _Packed(request, recipe, train, has_learned=True, leaks=leaks)


def _saved(model: Any, folder: Path, options: EvaluateOptions, choices: Json) -> _Packed:
    pipeline, recipe = copy_saved(model, folder)
    pipeline |= {name: value for name, value in choices.items() if value is not None}
    return _Packed(freeze_request(pipeline, options), recipe, options.get("train"))


def _dump(value: Any, folder: Path, *, is_unfitted: bool = False) -> dict[str, str]:
    if not installed("cloudpickle"):
        raise HoldoutError("This needs cloudpickle: run `pip install cloudpickle`.")
    from holdout._models.bundling.pickles import dump
    from holdout._models.bundling.smuggled import refuse_learned_state

    return dump(value, folder / PICKLE, refuse_learned_state if is_unfitted else None)


def _rows_like_inputs(test_set: TestSet) -> Any:
    """Fetch rows to check a fitted model on, in place of the test rows. None if there are none."""
    tables = test_set.info["tables"]
    if part := next((part for part in ("dev", "train") if part in tables), None):
        return test_set._table(part).to_pandas()
    return test_set.examples().to_pandas() if test_set.info.get("hidden_inputs") else None


def _finds_a_threshold(model: Any, info: Json) -> bool:
    """Whether the model's classes may come from another cut of its scores than the vault's own."""
    takes = {metric["takes"] for metric in info["metric_details"]}
    if "classes" not in takes or len(takes) == 1:
        return False
    kinds = ("TunedThresholdClassifierCV", "FixedThresholdClassifier")
    by_decisions = info["value_type"] == "set" and not hasattr(model, "predict_proba")
    return by_decisions or is_a(last_step(model), "sklearn.model_selection", *kinds)


def _planned_trials(model: Any) -> Json:
    from sklearn.model_selection import GridSearchCV, ParameterGrid

    search = last_step(model, through_search=False)
    if isinstance(search, GridSearchCV):
        return {"trials": len(ParameterGrid(search.param_grid))}
    return {"trials": search.n_iter} if is_search(search) and hasattr(search, "n_iter") else {}


def _with_other_bytes(test_set: TestSet, packed: _Packed) -> Iterator[Result | Job]:
    """Yield the results and the jobs under way that differ from this one only in the digest."""
    ours, entrant = packed.bundle, test_set.info["entrant"]
    found: list[tuple[str, str, Result | Job]] = [
        (spec.hash, spec.result.ran.bundle, spec.result)
        for spec in test_set.specs()
        if spec.result and spec.result.ran
    ]
    found += [
        (job.spec, job.raw[BUNDLE]["digest"], job)
        for state in (JobState.QUEUED, JobState.RUNNING)
        for job in test_set.jobs(state=state)
        if job.on == "test"
    ]
    if any(hashed == spec_hash(ours.added_to(packed.request["pipeline"])) for hashed, *_ in found):
        return
    for hashed, digest, earlier in found:
        pipeline = Bundle(digest, ours.command, ours.fit).added_to(packed.request["pipeline"])
        is_ours = not test_set.info["competition"] or earlier.entrant == entrant
        if is_ours and spec_hash(pipeline) == hashed:
            yield earlier
